//! `hidden-characters`, in files on disk and in pinned commits.

use std::{fs::File, io::Read, path::Path};

use super::{Audit, Finding, Place, is_there, read, shortened};
use crate::{
    disk,
    error::{IoContext, Result},
    examine::hidden::{self, Run},
    git::{Entry, Objects},
    text,
};

/// Git looks this far for a NUL.
const HEAD_BYTES: u64 = 8000;

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|end| ["md", "mdc", "markdown"].iter().any(|known| end.eq_ignore_ascii_case(known)))
}

/// An agent reads Markdown whatever else is in it, so a NUL does not make that binary.
fn is_binary(path: &Path, head: &[u8]) -> bool {
    !is_markdown(path) && text::is_binary(head)
}

fn runs(path: &Path, bytes: &[u8]) -> Vec<Run> {
    if is_binary(path, bytes) { Vec::new() } else { hidden::find(&text::decode(bytes)) }
}

fn finding(place: &Place, run: &Run, message: String, fix: &str) -> Finding {
    if run.is_dangerous() { place.fail(message, fix) } else { place.warn(message, fix) }
}

/// `None` for what is no text: a folder, a link to nothing, a large binary file.
fn content(path: &Path) -> Result<Option<Vec<u8>>> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => return Ok(None),
        Ok(metadata) if metadata.len() > disk::MAX_FILE_BYTES => {
            let mut head = Vec::new();
            File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head)).doing("read", path)?;
            if is_binary(path, &head) {
                return Ok(None);
            }
        }
        Err(_) if path.is_symlink() || !is_there(path) => return Ok(None),
        _ => {}
    }
    read(path).map(Some)
}

pub fn in_file(audit: &Audit<'_>, path: &Path) -> Vec<Finding> {
    let bytes = match content(path) {
        Ok(bytes) => bytes.unwrap_or_default(),
        Err(error) => return vec![audit.at(path, 1).error(&error)],
    };
    let fix = "Delete them, and find out how they came there.";
    let found = |run: Run| finding(&audit.at(path, run.line), &run, format!("Hidden characters: {run}"), fix);
    shortened(runs(path, &bytes).into_iter().map(found).collect())
}

/// Those files are not in the project, so each finding stands at `pin`, the line of the lock.
pub fn in_commit<'a>(
    objects: &Objects,
    entries: impl Iterator<Item = &'a Entry>,
    label: &str,
    pin: &Place,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for entry in entries.filter(|entry| entry.is_file()) {
        let path = Path::new(&entry.path);
        if let Err(error) = disk::check_size(format_args!("{} of {label}", entry.path), objects.size(entry)?) {
            // Git gives a blob only whole, so the name must tell whether it is text.
            let finding = pin.error(&error.hint("It was not searched for hidden characters: look at it yourself."));
            findings.push(if is_markdown(path) { finding } else { finding.into_warning() });
            continue;
        }
        findings.extend(runs(path, &objects.bytes(entry)?).iter().map(|run| {
            let message = format!("Hidden characters in {label}, {}:{}: {run}", entry.path, run.line);
            finding(pin, run, message, "Pin a commit without them, or drop the dependency.")
        }));
    }
    Ok(shortened(findings))
}
