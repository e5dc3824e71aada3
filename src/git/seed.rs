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

/// Adds a commit to the `main` branch of the bare repository at `dir`, which is made where there is no parent.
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
    let data = |text: &str| format!("data {}\n{text}\n", text.len());
    let mut script = format!(
        "commit refs/heads/main\nmark :1\ncommitter Sample <sample@example.com> {time} +0000\n{}",
        data(message)
    );
    script.extend(parent.map(|parent| format!("from {parent}\n")));
    for NewFile {
        path,
        content,
        executable,
    } in files
    {
        script += &match content {
            Some(content) => {
                format!(
                    "M {} inline {path}\n{}",
                    if *executable { 100755 } else { 100644 },
                    data(content)
                )
            }
            None => format!("D {path}\n"),
        };
    }
    script.extend(tag.map(|tag| format!("reset refs/tags/{tag}\nfrom :1\n")));
    script += "\nget-mark :1\n";

    let mut import = git();
    import
        .arg("--git-dir")
        .arg(dir)
        .args(["fast-import", "--quiet"]);
    let mut child = import
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .map_err(cannot_start)?;
    // A failure to write shows in what git says.
    child
        .stdin
        .take()
        .map(|mut stdin| stdin.write_all(script.as_bytes()));
    let output = child.wait_with_output().map_err(cannot_start)?;
    let id = CommitId::parse(String::from_utf8_lossy(&output.stdout).trim())
        .filter(|_| output.status.success());
    id.ok_or_else(|| {
        Error::new(format!("Cannot make {}", dir.display()))
            .detail(String::from_utf8_lossy(&output.stderr))
    })
}
