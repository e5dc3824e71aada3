//! Linux and macOS.

use std::fs::{self, File, Metadata, Permissions};
use std::io::{self, IsTerminal};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};

use rustix::process::{Resource, Signal};
use tokio::signal::unix::{SignalKind, signal};

use crate::util::sync::{Cancel, RUNTIME};

pub const IS_WINDOWS: bool = false;

/// The absolute path with every link resolved.
pub fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    fs::canonicalize(path)
}

/// Creates a symlink at `path` that points to `target`.
pub fn create_link(target: &Path, path: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, path)
}

/// The target of a symlink, as git would store it.
pub fn read_link(path: &Path) -> io::Result<Vec<u8>> {
    Ok(fs::read_link(path)?.into_os_string().into_encoded_bytes())
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Whether the error may mean that another program has the file open.
pub fn may_be_in_use(_error: &io::Error) -> bool {
    false
}

/// Removes a file, a symlink or a whole directory.
pub fn remove(path: &Path, metadata: &Metadata) -> io::Result<()> {
    if metadata.is_dir() {
        fs::remove_dir_all(path)
    } else {
        fs::remove_file(path)
    }
}

/// The target to give a link in `from` that leads to the directory `to`. It is relative, so that
/// it holds in any checkout.
pub fn link_target(from: &Path, to: &Path) -> PathBuf {
    pathdiff::diff_paths(to, from).unwrap_or_else(|| to.to_owned())
}

/// Whether a link to a directory can be made in `dir`.
pub fn can_link_in(_dir: &Path) -> io::Result<bool> {
    Ok(true)
}

/// The permission bits, on systems that have them.
pub fn mode(metadata: &Metadata) -> Option<u32> {
    Some(metadata.mode() & 0o7777)
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

/// Creates a file that must not exist yet. The umask applies to `mode`.
pub fn create_file(path: &Path, mode: u32) -> io::Result<File> {
    File::options()
        .write(true)
        .create_new(true)
        .mode(mode)
        .open(path)
}

/// How many files this process may have open. macOS allows 256 by default.
pub fn open_file_limit() -> Option<u64> {
    rustix::process::getrlimit(Resource::Nofile).current
}

/// Stops this process, as Ctrl-Z does, and returns once it is continued.
pub fn suspend() -> io::Result<()> {
    Ok(rustix::process::kill_current_process_group(Signal::TSTP)?)
}

/// Makes `kill`, and closing the terminal, clean up like Ctrl-C.
pub fn cancel_on_termination(cancel: &Cancel) {
    let mut kinds = vec![SignalKind::terminate()];
    // `nohup` ignores SIGHUP and redirects the output. A handler would defeat it.
    if io::stdout().is_terminal() {
        kinds.push(SignalKind::hangup());
    }
    for kind in kinds {
        let cancel = cancel.clone();
        RUNTIME.spawn(async move {
            if let Ok(mut signals) = signal(kind)
                && signals.recv().await.is_some()
            {
                cancel.cancel();
            }
        });
    }
}

/// A running program. It stays in our process group, so that it can prompt on the terminal.
pub struct Child(std::process::Child);

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        command.spawn().map(Self)
    }

    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.try_wait()
    }

    /// Returns once it has ended.
    pub fn kill(&mut self) -> io::Result<()> {
        self.0.kill()?;
        self.0.wait().map(drop)
    }
}
