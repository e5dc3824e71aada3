//! Text that the command line and the TUI both show for packages, changes and conflicts.

use super::{Candidate, Change, CommitId, Conflict, FormatId, LeftOut, Node, Reason};
use crate::text;
use crate::util::error::Warning;

/// What is worth saying beside a package's name.
pub fn remarks(node: &Node) -> Vec<String> {
    let mut remarks = Vec::from_iter(node.version.as_deref().map(version));
    remarks.extend(node.notes.iter().cloned());
    if node.pin_is_unknown {
        remarks.push("version unknown".into());
    }
    if node.held {
        remarks.push("held".into());
    }
    if node.unreferenced {
        remarks.push("unreferenced".into());
    }
    remarks
}

/// `@v1.2`, with a full commit id shortened.
pub fn version(version: &str) -> String {
    match CommitId::parse(version).filter(CommitId::is_full) {
        Some(id) => format!("@{}", id.short()),
        None => format!("@{version}"),
    }
}

/// The warning for a conflict that nobody reviews, in the form that OpenProse specifies.
pub fn conflict_warning(conflict: &Conflict) -> Warning {
    let required = |one: &Candidate| match one.is_required {
        true => format!("Required by: {} ({})", one.by.short(), one.commit.short()),
        false => format!("Pinned until now: {}", one.commit.short()),
    };
    let winner = conflict
        .candidates
        .iter()
        .find(|one| one.commit == conflict.preferred);
    let date = winner
        .map(|one| format!(", {}", text::date(one.time)))
        .unwrap_or_default();
    Warning::new(format!(
        "Version conflict for {}:",
        conflict.package.short()
    ))
    .details(conflict.candidates.iter().map(required))
    .detail(format!(
        "Resolved to: {} ({}{date})",
        conflict.preferred.short(),
        conflict.reason
    ))
    .detail(format!(
        "Override: {}",
        conflict.package.format.0.override_advice
    ))
}

pub fn left_out(format: FormatId) -> Warning {
    Warning::new(format!(
        "{format} is left out; `--include {}` takes it in",
        format.key()
    ))
}

/// `1234567 → 89abcde`, with `new` or `dropped` for a missing end.
pub fn movement(from: Option<&CommitId>, to: Option<&CommitId>) -> String {
    format!(
        "{} → {}",
        from.map_or("new", CommitId::short),
        to.map_or("dropped", CommitId::short)
    )
}

/// [`movement`] from the old pin of a change to its target.
pub fn movement_of(change: &Change) -> String {
    match change.target() {
        Some(target) if change.leaves_an_unknown_pin() => movement_from_unknown(target),
        target => movement(change.from.as_ref(), target),
    }
}

pub fn movement_from_unknown(to: &CommitId) -> String {
    format!("unknown → {}", to.short())
}

/// Why an update did not take something, to follow the package's name.
pub fn why_left_out(one: &LeftOut) -> String {
    let offered = one
        .offered
        .as_ref()
        .map_or("what is on offer", CommitId::short);
    match one.reason {
        Reason::TooYoung => format!("{offered} is younger than the cooldown"),
        Reason::Flagged => format!("{offered} is flagged"),
        Reason::Conflict => format!("{offered} is in a version conflict"),
        Reason::Breaking => format!("{offered} is a breaking change"),
        Reason::MajorVersion => format!("{offered} is a new major version"),
        Reason::Requires => format!("{offered} needs what was left out"),
        Reason::Gone => "it, or a skill that is taken from it, is gone upstream".to_owned(),
        Reason::Unreachable => "it could not be fetched or read".to_owned(),
    }
}
