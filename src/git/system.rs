//! Starting the system's git.

use std::process::{Command, Stdio};

use crate::error::Error;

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

pub(super) fn cannot_start(cause: std::io::Error) -> Error {
    Error::new(format!("Cannot run git: {cause}")).hint("Install git, and put it on the PATH.")
}
