//! Starting the system's git.

use std::fs::File;
use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use crate::util::error::{Error, IoContext, Result};

/// It brought `git fetch --no-write-fetch-head` and `--stdin`.
const OLDEST_GIT: (u32, u32) = (2, 29);

/// Inside a hook, these point at the user's own repository.
const REPOSITORY_VARIABLES: [&str; 12] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_PREFIX",
    "GIT_NAMESPACE",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
];

/// A program that runs git on other repositories than the user's.
pub fn command(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for name in REPOSITORY_VARIABLES {
        command.env_remove(name);
    }
    command
}

pub(super) fn git() -> Command {
    let mut git = command("git");
    // Its messages are read, so they must not be translated.
    git.env("LC_ALL", "C").stdin(Stdio::null());
    git
}

/// A file for git's standard input, with one id on each line.
pub(super) fn ids_as_input<'a>(ids: impl IntoIterator<Item = &'a gix::ObjectId>) -> Result<File> {
    let lines: String = ids.into_iter().map(|id| format!("{id}\n")).collect();
    let write = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(lines.as_bytes())?;
        file.rewind()?;
        Ok(file)
    };
    write().doing("write in", &std::env::temp_dir())
}

pub(super) fn cannot_start(cause: std::io::Error) -> Error {
    Error::new(format!("Cannot run git: {cause}")).hint(install_hint())
}

/// Fails if the system's git is known to be too old.
pub(super) fn check_version() -> Result<()> {
    let output = git().arg("--version").output().map_err(cannot_start)?;
    match parse_version(&String::from_utf8_lossy(&output.stdout)) {
        Some((major, minor)) if (major, minor) < OLDEST_GIT => {
            Err(Error::new(format!("git {major}.{minor} is too old")).hint(install_hint()))
        }
        _ => Ok(()),
    }
}

/// The 2 and 39 of "git version 2.39.5 (Apple Git-154)".
fn parse_version(output: &str) -> Option<(u32, u32)> {
    let mut numbers = output.split_whitespace().nth(2)?.split('.');
    Some((numbers.next()?.parse().ok()?, numbers.next()?.parse().ok()?))
}

fn install_hint() -> String {
    let (major, minor) = OLDEST_GIT;
    format!("Install git {major}.{minor} or later, and put it on the PATH.")
}
