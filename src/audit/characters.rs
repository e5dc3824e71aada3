//! The `hidden-characters` check, for files on disk and in pinned commits.

use std::fs;
use std::path::Path;

use super::context::{Audit, read};
use super::finding::{Finding, MAX_LISTED, Place, shortened, shortened_with_omitted};
use super::repository::is_there;
use crate::examine::Delivery;
use crate::examine::content::{HiddenRun, HiddenRuns, MAX_SCANNED_BYTES};
use crate::git::Objects;
use crate::text;
use crate::util::error::{Error, IoContext, Result};
use crate::util::platform;

pub fn in_file(audit: &Audit<'_>, path: &Path) -> Vec<Finding> {
    let bytes = match read_for_search(path) {
        Ok(bytes) => bytes,
        Err(error) => return vec![audit.at(path, 1).error(&error)],
    };
    let (runs, omitted) = worst_runs(&audit.repository.name(path), &bytes);
    let mut findings = Vec::new();
    for run in &runs {
        let message = format!("Hidden characters: {}", run.description);
        let fix = "Delete them, and find out who or what added them.";
        findings.push(finding(&audit.at(path, run.line), run, &message, fix));
    }
    shortened_with_omitted(findings, omitted)
}

/// Searches every file of an installed package, and those that its symlinks lead to.
pub fn in_installed(audit: &Audit<'_>, folder: &Path) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    let mut reached = vec![folder.to_owned()];
    let mut next = 0;
    while let Some(start) = reached.get(next).cloned() {
        next += 1;
        for entry in audit.repository.walk_installed(&start) {
            let entry = entry?;
            if entry.file_type().is_file() {
                findings.extend(in_file(audit, entry.path()));
                continue;
            }
            // A dangling symlink leads to nothing that an agent could read.
            let Ok(target) = platform::canonicalize(entry.path()) else {
                continue;
            };
            if !target.starts_with(audit.repository.base()) {
                findings.push(link_out_of_repository(audit, entry.path()));
            } else if !reached.iter().any(|known| target.starts_with(known)) {
                reached.push(target);
            }
        }
    }
    Ok(shortened(findings))
}

pub fn link_out_of_repository(audit: &Audit<'_>, link: &Path) -> Finding {
    audit.at(link, 1).warn(
        "The symlink points outside the repository, so its target was not searched",
        "Remove the symlink.",
    )
}

/// The files are not in the project, so each finding is reported at `pin`, a line of the lockfile.
pub(super) fn in_delivery(
    objects: &Objects,
    delivery: &Delivery,
    label: &str,
    pin: &Place,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (path, reason) in &delivery.unreadable {
        let message = format!("{path} of {label} could not be examined in full: {reason}");
        findings.push(pin.fail(message, "Check it yourself, or pin another commit."));
    }
    let mut omitted = 0;
    for (name, entry) in delivery.files() {
        if objects.size(entry)? > MAX_SCANNED_BYTES {
            findings.push(pin.error(&too_large(&format!("{name} of {label}"))));
            continue;
        }
        let (runs, omitted_here) = worst_runs(name, &objects.bytes(entry)?);
        omitted += omitted_here;
        for run in &runs {
            let HiddenRun {
                line, description, ..
            } = run;
            let message = format!("Hidden characters in {label}, {name}:{line}: {description}");
            let fix = "Pin a commit without them, or remove the dependency.";
            findings.push(finding(pin, run, &message, fix));
        }
    }
    Ok(shortened_with_omitted(findings, omitted))
}

/// As many of a file's runs as a report can list, and the number of the others.
fn worst_runs(name: &str, bytes: &[u8]) -> (Vec<HiddenRun>, usize) {
    let found = HiddenRuns::in_file(name, bytes);
    let omitted = found.omitted() + found.runs.len().saturating_sub(MAX_LISTED);
    let mut runs = found.runs;
    runs.sort_by_key(|run| !run.is_dangerous);
    runs.truncate(MAX_LISTED);
    (runs, omitted)
}

fn finding(place: &Place, run: &HiddenRun, message: &str, fix: &str) -> Finding {
    if run.is_dangerous {
        place.fail(message, fix)
    } else {
        place.warn(message, fix)
    }
}

/// A directory, a broken symlink and a deleted file have nothing to search, so they give no bytes.
fn read_for_search(path: &Path) -> Result<Vec<u8>> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => Ok(Vec::new()),
        Ok(metadata) if metadata.len() > MAX_SCANNED_BYTES => Err(too_large("The file")),
        Ok(_) => fs::read(path).doing("read", path),
        Err(_) if path.is_symlink() || !is_there(path) => Ok(Vec::new()),
        // This gives the error its usual message.
        Err(_) => read(path),
    }
}

fn too_large(name: &str) -> Error {
    let limit = text::size(MAX_SCANNED_BYTES);
    Error::new(format!("{name} is larger than {limit}"))
        .hint("It was not searched for hidden characters. Check it yourself.")
}
