//! `hidden-characters`, in files on disk and in pinned commits.

use std::fs;
use std::path::Path;

use super::context::{Audit, MOST_LISTED, read, shortened_with_omitted};
use super::report::{Finding, Place};
use super::repository::is_there;
use crate::examine::Delivery;
use crate::examine::content::{HiddenRun, HiddenRuns, MAX_SCANNED_BYTES};
use crate::git::Objects;
use crate::text;
use crate::util::error::{Error, IoContext, Result};

pub fn is_markdown(path: &Path) -> bool {
    path.extension().is_some_and(|end| {
        ["md", "mdc", "markdown"]
            .iter()
            .any(|known| end.eq_ignore_ascii_case(known))
    })
}

fn finding(place: &Place, run: &HiddenRun, message: String, fix: &str) -> Finding {
    if run.is_dangerous {
        place.fail(message, fix)
    } else {
        place.warn(message, fix)
    }
}

fn too_large(name: &str) -> Error {
    Error::new(format!(
        "{name} is larger than {}",
        text::size(MAX_SCANNED_BYTES)
    ))
    .hint("It was not searched for hidden characters: look at it yourself.")
}

/// None for what is no file: a folder, or a link to nothing.
fn content(path: &Path) -> Result<Vec<u8>> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_file() => Ok(Vec::new()),
        Ok(metadata) if metadata.len() > MAX_SCANNED_BYTES => Err(too_large("The file")),
        Ok(_) => fs::read(path).doing("read", path),
        Err(_) if path.is_symlink() || !is_there(path) => Ok(Vec::new()),
        Err(_) => read(path),
    }
}

pub fn in_file(audit: &Audit<'_>, path: &Path) -> Vec<Finding> {
    let bytes = match content(path) {
        Ok(bytes) => bytes,
        Err(error) => return vec![audit.at(path, 1).error(&error)],
    };
    let fix = "Delete them, and find out how they came there.";
    let (runs, omitted) = worst_runs(&audit.repository.name(path), &bytes);
    let mut findings = Vec::new();
    for run in &runs {
        let message = format!("Hidden characters: {}", run.description);
        findings.push(finding(&audit.at(path, run.line), run, message, fix));
    }
    shortened_with_omitted(findings, omitted)
}

/// As many of a file's runs as a report can list, and the number of the others.
fn worst_runs(name: &str, bytes: &[u8]) -> (Vec<HiddenRun>, usize) {
    let found = HiddenRuns::in_file(name, bytes);
    let omitted = found.omitted() + found.runs.len().saturating_sub(MOST_LISTED);
    let mut runs = found.runs;
    runs.sort_by_key(|run| !run.is_dangerous);
    runs.truncate(MOST_LISTED);
    (runs, omitted)
}

/// Those files are not in the project, so each finding stands at `pin`, the line of the lock.
pub fn in_delivery(
    objects: &Objects,
    delivery: &Delivery,
    label: &str,
    pin: &Place,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (path, why) in &delivery.unreadable {
        findings.push(pin.fail(
            format!("{path} of {label} could not be examined in full: {why}"),
            "Look at it yourself.",
        ));
    }
    let mut omitted = 0;
    for (name, entry) in delivery.files() {
        if objects.size(entry)? > MAX_SCANNED_BYTES {
            findings.push(pin.error(&too_large(&format!("{name} of {label}"))));
            continue;
        }
        let (runs, omitted_here) = worst_runs(name, &objects.bytes(entry)?);
        omitted += omitted_here;
        for run in runs {
            let message = format!(
                "Hidden characters in {label}, {name}:{}: {}",
                run.line, run.description
            );
            findings.push(finding(
                pin,
                &run,
                message,
                "Pin a commit without them, or drop the dependency.",
            ));
        }
    }
    Ok(shortened_with_omitted(findings, omitted))
}
