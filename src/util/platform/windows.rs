//! Windows. A symlink needs Developer Mode there, so links to directories are junctions, which the
//! standard library reports as symlinks too.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::fs::{FileTypeExt, symlink_dir, symlink_file};
use std::path::{Component, Path, PathBuf, Prefix};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};
use process_wrap::std::{ChildWrapper, CommandWrap, JobObject};
use tokio::signal::windows::ctrl_break;
use walkdir::WalkDir;

use crate::util::sync::{Cancel, RUNTIME};

pub const IS_WINDOWS: bool = true;

/// The absolute path with every link resolved.
pub fn canonicalize(path: impl AsRef<Path>) -> io::Result<PathBuf> {
    fs::canonicalize(path).map(without_verbatim_prefix)
}

/// Git does not take a path that starts with `\\?\`, and such a path is below no other. The
/// standard library puts the prefix back where a path is too long without it.
fn without_verbatim_prefix(path: PathBuf) -> PathBuf {
    let mut parts = path.components();
    let Some(Component::Prefix(prefix)) = parts.next() else {
        return path;
    };
    let plain = match prefix.kind() {
        Prefix::VerbatimDisk(letter) => format!("{}:", char::from(letter)),
        Prefix::VerbatimUNC(host, share) => format!(r"\\{}\{}", host.display(), share.display()),
        _ => return path,
    };
    Path::new(&plain).components().chain(parts).collect()
}

/// Creates a link at `path` that points to `target`: a junction, if that can stand for it.
pub fn create_link(target: &Path, path: &Path) -> io::Result<()> {
    // This turns forward slashes into backslashes. Windows follows no link that has the former.
    let target: PathBuf = target.components().collect();
    if target.is_absolute() && !target.is_file() {
        return junction::create(&target, path);
    }
    // A link is made while it is staged, where it leads nowhere, so only the name tells its kind.
    if target.extension().is_some() {
        symlink_file(&target, path)
    } else {
        symlink_dir(&target, path)
    }
}

/// The target of a symlink or a junction, as git would store it.
pub fn read_link(path: &Path) -> io::Result<Vec<u8>> {
    let target = without_verbatim_prefix(fs::read_link(path)?);
    Ok(target.to_string_lossy().replace('\\', "/").into_bytes())
}

/// Tries for two seconds, since a virus scanner or an indexer opens each new file, and nothing that
/// is open can be moved.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    let pauses = ConstantBuilder::new()
        .with_delay(Duration::from_millis(50))
        .with_max_times(40);
    let rename = || fs::rename(from, to);
    let retries = rename.retry(pauses).sleep(std::thread::sleep);
    retries.when(may_be_in_use).call()
}

/// Whether the error may mean that another program has the file open.
pub fn may_be_in_use(error: &io::Error) -> bool {
    const ACCESS_DENIED: i32 = 5;
    const SHARING_VIOLATION: i32 = 32;
    matches!(
        error.raw_os_error(),
        Some(ACCESS_DENIED | SHARING_VIOLATION)
    )
}

/// Removes a file, a link or a whole directory.
pub fn remove(path: &Path, metadata: &Metadata) -> io::Result<()> {
    let remove = || {
        if metadata.is_dir() {
            fs::remove_dir_all(path)
        } else if metadata.file_type().is_symlink_dir() {
            fs::remove_dir(path)
        } else {
            fs::remove_file(path)
        }
    };
    match remove() {
        // Only a local NTFS volume lets a read-only file be deleted as it is.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_writable(path)?;
            remove()
        }
        outcome => outcome,
    }
}

#[allow(
    clippy::permissions_set_readonly_false,
    reason = "on Windows it only clears an attribute"
)]
fn make_writable(path: &Path) -> io::Result<()> {
    for entry in WalkDir::new(path).follow_root_links(false) {
        let entry = entry?;
        let mut permissions = fs::symlink_metadata(entry.path())?.permissions();
        if permissions.readonly() && !entry.path_is_symlink() {
            permissions.set_readonly(false);
            fs::set_permissions(entry.path(), permissions)?;
        }
    }
    Ok(())
}

/// The target to give a link in `from` that leads to the directory `to`. That of a junction is
/// absolute.
pub fn link_target(_from: &Path, to: &Path) -> PathBuf {
    to.to_string_lossy().replace('\\', "/").into()
}

/// Whether a link to a directory can be made in `dir`. FAT and network drives have no junctions.
pub fn can_link_in(dir: &Path) -> io::Result<bool> {
    let scratch = tempfile::tempdir_in(dir)?;
    let target = scratch.path().join("target");
    let link = scratch.path().join("link");
    fs::create_dir_all(target.join("inside"))?;
    Ok(junction::create(&target, &link).is_ok() && link.join("inside").is_dir())
}

/// The permission bits, on systems that have them.
pub fn mode(_metadata: &Metadata) -> Option<u32> {
    None
}

pub fn set_mode(_path: &Path, _mode: u32) -> io::Result<()> {
    Ok(())
}

/// Creates a file that must not exist yet.
pub fn create_file(path: &Path, _mode: u32) -> io::Result<File> {
    File::create_new(path)
}

/// How many files this process may have open.
pub fn open_file_limit() -> Option<u64> {
    None
}

/// A Windows console has no job control.
pub fn suspend() -> io::Result<()> {
    Ok(())
}

/// Makes Ctrl-Break clean up like Ctrl-C.
pub fn cancel_on_termination(cancel: &Cancel) {
    let cancel = cancel.clone();
    RUNTIME.spawn(async move {
        if let Ok(mut signals) = ctrl_break()
            && signals.recv().await.is_some()
        {
            cancel.cancel();
        }
    });
}

/// A running program, with all that it starts. Both `apm.cmd` and Git for Windows' `git.exe` only
/// start the real program, which would outlive them.
pub struct Child(Box<dyn ChildWrapper>);

impl Child {
    pub fn spawn(command: Command) -> io::Result<Self> {
        CommandWrap::from(command).wrap(JobObject).spawn().map(Self)
    }

    /// Does not wait for what it has left running, such as a browser for signing in.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        self.0.inner_mut().try_wait()
    }

    /// Returns once all of them have ended.
    pub fn kill(&mut self) -> io::Result<()> {
        self.0.start_kill()?;
        self.0.wait().map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_canonical_path_has_no_verbatim_prefix_however_long_it_is() {
        let long = "a".repeat(200);
        for (verbatim, plain) in [
            (
                format!(r"\\?\C:\{long}\{long}"),
                format!(r"C:\{long}\{long}"),
            ),
            (r"\\?\UNC\host\share\a".into(), r"\\host\share\a".into()),
        ] {
            assert_eq!(
                without_verbatim_prefix(verbatim.into()).as_os_str(),
                &*plain
            );
        }
    }

    #[test]
    fn killing_a_script_ends_the_program_that_it_started() {
        let (mut output, input) = io::pipe().unwrap();
        let mut script = Command::new("cmd");
        let inner = r#"/c cmd /c "echo started & ping -n 600 127.0.0.1""#;
        std::os::windows::process::CommandExt::raw_arg(&mut script, inner);
        script.stdout(input);
        let mut child = Child::spawn(script).unwrap();
        io::Read::read_exact(&mut output, &mut [0]).unwrap();
        child.kill().unwrap();
        // The pipe ends only once the inner `cmd` has.
        let rest = io::copy(&mut output, &mut io::sink()).unwrap();
        assert!(rest < 10_000, "ping went on to its end");
    }
}
