//! Making small local repositories, for the demo.

use std::io::Write;
use std::path::Path;
use std::process::Stdio;

use super::system::{cannot_start, git};
use crate::model::CommitId;
use crate::util::error::{Error, Result};

pub struct NewFile {
    pub path: String,
    /// `None` deletes it.
    pub content: Option<String>,
    pub executable: bool,
}

/// Adds a commit to the `main` branch of the bare repository at `dir`, which is made where there is
/// no parent.
pub fn commit(
    dir: &Path,
    parent: Option<&CommitId>,
    time: i64,
    message: &str,
    tag: Option<&str>,
    files: &[NewFile],
) -> Result<CommitId> {
    if parent.is_none() {
        super::cache::init(
            dir,
            gix::hash::Kind::Sha1,
            "ref: refs/heads/main",
            "\tbare = true\n",
        )?;
    }
    let script = import_script(parent, time, message, tag, files);
    let mut child = git()
        .arg("--git-dir")
        .arg(dir)
        .args(["fast-import", "--quiet"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(cannot_start)?;
    if let Some(mut stdin) = child.stdin.take() {
        // This fails only if git has exited, and git's own error is reported below.
        stdin.write_all(script.as_bytes()).ok();
    }
    let output = child.wait_with_output().map_err(cannot_start)?;
    if output.status.success()
        && let Some(id) = CommitId::parse(String::from_utf8_lossy(&output.stdout).trim())
    {
        return Ok(id);
    }
    Err(Error::new(format!("Cannot create {}", dir.display()))
        .detail(String::from_utf8_lossy(&output.stderr)))
}

/// Input for `git fast-import` that makes the commit and prints its id.
fn import_script(
    parent: Option<&CommitId>,
    time: i64,
    message: &str,
    tag: Option<&str>,
    files: &[NewFile],
) -> String {
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let mut script = String::from("commit refs/heads/main\nmark :1\n");
    script += &format!("committer Sample <sample@example.com> {time} +0000\n");
    script += &data(message);
    if let Some(parent) = parent {
        script += &format!("from {parent}\n");
    }
    for file in files {
        let Some(content) = &file.content else {
            script += &format!("D {}\n", file.path);
            continue;
        };
        let mode = if file.executable { "100755" } else { "100644" };
        script += &format!("M {mode} inline {}\n", file.path);
        script += &data(content);
    }
    if let Some(tag) = tag {
        script += &format!("reset refs/tags/{tag}\nfrom :1\n");
    }
    script + "\nget-mark :1\n"
}
