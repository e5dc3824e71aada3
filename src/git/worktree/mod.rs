//! Questions about the user's own repository.

pub mod version;

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::system::{cannot_start, git};
use crate::util::error::{Error, Result};

/// The top of the work tree that holds `dir`.
pub fn top_level(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|dir| dir.join(".git").exists())
}

/// The git folder of the work tree that holds `dir`; a linked work tree has its own.
pub fn git_dir(dir: &Path) -> Option<PathBuf> {
    let dot_git = top_level(dir)?.join(".git");
    let git_dir = if dot_git.is_file() {
        gix::discover::path::from_gitdir_file(&dot_git).ok()?
    } else {
        dot_git
    };
    git_dir.join("HEAD").is_file().then_some(git_dir)
}

/// Whether git ignores `path` below `dir`. `None` outside a repository.
pub fn is_ignored(dir: &Path, path: &str) -> Option<bool> {
    top_level(dir)?;
    let output = git()
        .current_dir(dir)
        .args(["check-ignore", "--quiet", "--no-index", "--", path])
        .output()
        .ok()?;
    output
        .status
        .code()
        .filter(|code| *code <= 1)
        .map(|code| code == 0)
}

/// Those of `paths`, below `dir`, that git ignores and does not track. None where git cannot tell.
pub fn ignored<'a>(dir: &Path, paths: impl Iterator<Item = &'a str>) -> HashSet<String> {
    let input: String = paths.flat_map(|path| [path, "\0"]).collect();
    let ask = || {
        top_level(dir).filter(|_| !input.is_empty())?;
        let mut git = git();
        git.current_dir(dir).args([
            "-c",
            "core.fsmonitor=false",
            "check-ignore",
            "--stdin",
            "-z",
        ]);
        let mut child = git
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .ok()?;
        let mut stdin = child.stdin.take()?;
        // Git answers while it reads, and would stop at a full pipe.
        std::thread::scope(|scope| {
            scope.spawn(move || stdin.write_all(input.as_bytes()));
            child.wait_with_output().ok()
        })
    };
    let said = ask().map(|output| output.stdout).unwrap_or_default();
    String::from_utf8_lossy(&said)
        .split_terminator('\0')
        .map(Into::into)
        .collect()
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
            Error::new(format!("Cannot list the files of {}", dir.display()))
                .details(said.lines().map(Into::into)),
        );
    }
    Ok(String::from_utf8_lossy(&output.stdout)
        .split_terminator('\0')
        .map(Into::into)
        .collect())
}

/// What git prints for `arguments` in the repository `git_dir`, whose files are in `work_tree`. It writes nothing.
pub(super) fn ask_git_folder(
    git_dir: &Path,
    work_tree: &Path,
    arguments: &[&str],
) -> Result<String> {
    let mut git = git();
    git.arg("--git-dir")
        .arg(git_dir)
        .arg("--work-tree")
        .arg(work_tree);
    git.args([
        "--no-optional-locks",
        "--no-replace-objects",
        "-c",
        "core.fsmonitor=false",
    ])
    .args(arguments);
    let output = git
        .env("GIT_NO_LAZY_FETCH", "1")
        .output()
        .map_err(cannot_start)?;
    // A ref that git cannot read is only a warning to it, and is then passed over.
    if !output.status.success() || !output.stderr.is_empty() {
        let said = String::from_utf8_lossy(&output.stderr);
        return Err(Error::new(said.lines().next().unwrap_or("git failed")));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The three versions of a file that a merge, a rebase or a cherry-pick left in conflict. `None` is no file.
#[derive(Debug, Default)]
pub struct MergeStages {
    pub base: Option<Vec<u8>>,
    pub ours: Option<Vec<u8>>,
    pub theirs: Option<Vec<u8>>,
}

/// `None` where git's index has no conflict for the file, or cannot be read.
pub fn merge_stages(path: &Path) -> Option<MergeStages> {
    let (dir, name) = (path.parent()?, path.file_name()?.to_str()?);
    top_level(dir)?;
    let mut stages = None;
    for line in list_files(dir, &["--unmerged", "--", &format!(":(literal){name}")]).ok()? {
        let [_mode, id, stage] = line.split('\t').next()?.split(' ').collect::<Vec<_>>()[..] else {
            return None;
        };
        let blob = git()
            .current_dir(dir)
            .args(["cat-file", "blob", id])
            .output()
            .ok()?;
        let bytes = Some(blob.status.success().then_some(blob.stdout)?);
        let stages: &mut MergeStages = stages.get_or_insert_default();
        match stage {
            "1" => stages.base = bytes,
            "2" => stages.ours = bytes,
            _ => stages.theirs = bytes,
        }
    }
    stages
}
