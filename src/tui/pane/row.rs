//! What the review's pane says of the entry under the cursor.

use super::{LISTED, diff, report};
use crate::engine::{Impact, Mark, Row, RowKind};
use crate::model::{Conflict, Graph, PackageId};
use crate::project::Carry;
use crate::text;
use crate::tui::document::{Document, indent};
use crate::tui::review::{Entry, Review};
use crate::tui::theme;
use crate::tui::theme::span;

/// What is known at once. For a row, the worker adds the rest.
pub fn entry(review: &Review) -> Document {
    let planned = &review.planned;
    let mut document = Document::titled(
        review
            .package()
            .map_or("The lock".into(), PackageId::to_string),
    );
    for error in review.refusal.iter().chain(&planned.plan().own_errors()) {
        document.problem("✗ ", theme::BAD, error);
    }
    match review.selected() {
        Some(Entry::Failure(at)) => {
            document.problem("✗ ", theme::BAD, &planned.failures[at].1);
            if review.decisions.is_some() {
                document.say("r tries again; space leaves it on its pin.", theme::DIM);
            }
        }
        Some(Entry::Row(at)) => {
            let row = &planned.rows()[at];
            if let Some(work) = row
                .work
                .as_ref()
                .filter(|_| row.change.from.as_ref() != row.change.target())
            {
                fate_of_edits(&mut document, &row.carry);
                work.listed()
                    .iter()
                    .for_each(|piece| document.push(indent(), [span(piece, theme::PLAIN)]));
            }
            if let Some(conflict) = &row.conflict {
                candidates(&mut document, row, conflict, review.mark(row));
            }
            report::verdict(&mut document, &planned.reports[at], &row.flags);
            if row.conflict.is_none() {
                requirers(&mut document, row, &planned.plan().graph);
            }
        }
        None if review.decisions.is_some() && review.query.is_empty() => {
            diff::add_edits(&mut document, planned.plan())
        }
        None => document.title.clear(),
    }
    if review.row().is_none() {
        document.list(&planned.plan().warnings, LISTED, |document, warning| {
            document.problem("! ", theme::WARN, warning)
        });
    }
    document
}

fn candidates(document: &mut Document, row: &Row, conflict: &Conflict, mark: Option<Mark>) {
    const WIDEST_NAME: usize = 32;
    document.heading(match mark {
        Some(Mark::Undecided) => "Version conflict: space takes the marked commit, c another",
        _ => "Version conflict",
    });
    let width = conflict
        .candidates
        .iter()
        .map(|one| one.by.short().len())
        .max()
        .unwrap_or(0)
        .min(WIDEST_NAME);
    document.list(&conflict.candidates, LISTED, |document, one| {
        let is_taken = row.change.to.as_ref() == Some(&one.commit);
        let name = if one.is_required {
            one.by.short()
        } else {
            "pinned".into()
        };
        let why = if one.commit == conflict.preferred {
            format!(" ({})", conflict.reason)
        } else {
            String::new()
        };
        document.push(
            span(if is_taken { "● " } else { "○ " }, theme::ACCENT),
            [
                span(one.commit.short(), theme::ID),
                span(format!("  {}  ", text::date(one.time)), theme::PLAIN),
                span(
                    format!("{name:width$}"),
                    if is_taken { theme::BOLD } else { theme::PLAIN },
                ),
                span(format!("  {}{why}", one.via), theme::DIM),
            ],
        );
    });
    let is_a_candidate = |commit: &&_| conflict.candidates.iter().any(|one| one.commit == **commit);
    if let Some(other) = row
        .change
        .to
        .as_ref()
        .filter(|commit| !is_a_candidate(commit))
    {
        document.push(
            span("● ", theme::ACCENT),
            [
                span(other.short(), theme::ID),
                span("  which none of them asks for", theme::DIM),
            ],
        );
    }
    document.gap();
}

/// Who requires the package, and who of them asks for another commit than the row's.
fn requirers(document: &mut Document, row: &Row, graph: &Graph) {
    if row.kind() == RowKind::Drop {
        return document.say("Nothing requires it any more.", theme::DIM);
    }
    let requirements = graph
        .nodes
        .get(row.package())
        .map_or(&[][..], |node| &node.requirements);
    for requirement in requirements.iter().take(LISTED) {
        let Some((asked, target)) = requirement.commit.as_ref().zip(row.change.target()) else {
            continue;
        };
        if !asked.same(target) {
            let version = requirement.version.as_deref().unwrap_or(asked.short());
            let said = format!(
                "This is not what {} asks for: {version}",
                requirement.by.short()
            );
            document.push(span("· ", theme::WARN), [span(said, theme::WARN)]);
        }
    }
    let parents: Vec<_> = graph
        .parents(row.package())
        .into_iter()
        .take(LISTED)
        .map(PackageId::short)
        .collect();
    let ids = crate::model::labels::movement_of(&row.change);
    match &parents[..] {
        [] => document.say(ids, theme::DIM),
        _ => document.say(
            format!("{ids} · required by {}", parents.join(", ")),
            theme::DIM,
        ),
    }
}

fn fate_of_edits(document: &mut Document, carry: &Carry) {
    let fault = match carry {
        Carry::Merged => {
            return document.push(
                span("· ", theme::GOOD),
                [span("Your edits are carried over.", theme::GOOD)],
            );
        }
        Carry::Never => "Taking this would replace work of yours.".to_owned(),
        Carry::Collides(files) => format!(
            "Your edits collide with upstream's in {}.",
            files.join(", ")
        ),
    };
    let advice = format!("{fault} Skip it, or run with --force, which keeps a copy.");
    document.push(span("✗ ", theme::BAD.bold()), [span(advice, theme::BAD)]);
}

pub fn impacts(document: &mut Document, impacts: &[Impact]) {
    const MOST_FILES: usize = 3;
    if !impacts.is_empty() {
        document.heading("What the difference touches");
    }
    for Impact { by, touched } in impacts {
        let name = || span(by.short(), theme::BOLD);
        if touched.is_empty() {
            document.push(
                indent(),
                [name(), span("  nothing that it uses", theme::DIM)],
            );
        }
        document.list(touched, 10, |document, (site, files)| {
            let mut listed = files[..files.len().min(MOST_FILES)].join(", ");
            if files.len() > MOST_FILES {
                listed += &format!(" and {} more", files.len() - MOST_FILES);
            }
            let place = span(format!("  {}:{}", site.file, site.line), theme::ACCENT);
            document.push(
                indent(),
                [name(), place, span(format!(" → {listed}"), theme::PLAIN)],
            );
        });
    }
}
