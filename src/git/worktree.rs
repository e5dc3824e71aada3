//! Questions about the user's own repository.

use std::path::{Path, PathBuf};

use super::system::{cannot_start, git};
use crate::error::{Error, Result};

/// The top of the work tree that holds `dir`.
pub fn top_level(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}

/// The git folder of the work tree that holds `dir`; a linked work tree has its own.
pub fn git_dir(dir: &Path) -> Option<PathBuf> {
    let dot_git = top_level(dir)?.join(".git");
    let git_dir = if dot_git.is_file() { gix::discover::path::from_gitdir_file(&dot_git).ok()? } else { dot_git };
    git_dir.join("HEAD").is_file().then_some(git_dir)
}

/// Whether git ignores `path` below `dir`. `None` outside a repository.
pub fn is_ignored(dir: &Path, path: &str) -> Option<bool> {
    top_level(dir)?;
    let output = git().current_dir(dir).args(["check-ignore", "--quiet", "--no-index", "--", path]).output().ok()?;
    output.status.code().filter(|code| *code <= 1).map(|code| code == 0)
}

/// Runs `git ls-files` in `dir` with `options`, and gives the paths relative to `dir`.
pub fn list_files(dir: &Path, options: &[&str]) -> Result<Vec<String>> {
    let output = git()
        .current_dir(dir)
        .args(["-c", "core.fsmonitor=false", "ls-files", "-z"])
        .args(options)
        .output()
        .map_err(cannot_start)?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(
            Error::new(format!("Cannot list the files of {}", dir.display())).details(said.lines().map(Into::into))
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout).split_terminator('\0').map(Into::into).collect())
}
