//! What the review's pane says of the entry under the cursor.

use super::{MAX_LISTED, diff, report};
use crate::engine::{Impact, Mark, Row, RowKind};
use crate::install::Carry;
use crate::model::{Conflict, PackageId, labels};
use crate::text;
use crate::tui::document::{Document, indent};
use crate::tui::graph_context::GraphContext;
use crate::tui::review_screen::{ReviewEntry, ReviewScreen};
use crate::tui::theme;
use crate::tui::theme::span;

/// What can be shown without reading from git. For a row, the worker adds the rest.
pub fn entry(review: &ReviewScreen) -> Document {
    let plan_view = &review.plan_view;
    let plan = plan_view.plan();
    let mut document = Document::default();
    if let Some(package) = review.package() {
        document.title = package.to_string();
    }
    for error in review.error.iter().chain(&plan.project_errors()) {
        document.error(error);
    }
    match review.selected() {
        Some(ReviewEntry::Failure(at)) => {
            document.error(&plan_view.failures[at].error);
            if review.decisions.is_some() {
                let advice = "Press r to retry, or space to keep its current pin.";
                document.add_line(advice, theme::DIM);
            }
        }
        Some(ReviewEntry::Row(at)) => row(&mut document, review, at),
        None if review.decisions.is_some() && review.query.is_empty() => {
            document.title = "Lockfile".to_owned();
            diff::add_edits(&mut document, plan);
        }
        None => {}
    }
    if review.row().is_none() {
        let warnings = plan_view.examined.warnings();
        document.list(&warnings, MAX_LISTED, Document::warning);
    }
    document
}

fn row(document: &mut Document, review: &ReviewScreen, index: usize) {
    let plan_view = &review.plan_view;
    let row = &plan_view.rows()[index];
    let moves_the_pin = row.change.from.as_ref() != row.change.target();
    if moves_the_pin && let Some(work) = &row.work {
        fate_of_edits(document, &work.carry);
        for piece in work.listed() {
            document.push(indent(), [span(piece, theme::PLAIN)]);
        }
    }
    if let Some(conflict) = &row.conflict {
        candidates(document, row, conflict, review.mark(row));
    }
    report::overview(document, &plan_view.reports[index], &row.flags);
    if row.conflict.is_none() {
        requirers(document, row, &plan_view.context);
    }
}

/// The commits that the conflict is between, with the chosen one marked.
fn candidates(document: &mut Document, row: &Row, conflict: &Conflict, mark: Option<Mark>) {
    const MAX_NAME_WIDTH: usize = 32;
    if mark == Some(Mark::Undecided) {
        document
            .heading("Version conflict: press space to accept ●, or c to choose another commit");
    } else {
        document.heading("Version conflict");
    }
    let candidates = &conflict.candidates;
    let chosen = row.change.to.as_ref();
    let name_lengths = candidates
        .iter()
        .map(|candidate| candidate.by.short().len());
    let width = name_lengths.max().unwrap_or(0).min(MAX_NAME_WIDTH);
    document.list(candidates, MAX_LISTED, |document, candidate| {
        let (bullet, name_style) = if chosen == Some(&candidate.commit) {
            ("● ", theme::BOLD)
        } else {
            ("○ ", theme::PLAIN)
        };
        let name = if candidate.is_required {
            candidate.by.short()
        } else {
            "pinned".into()
        };
        let mut origin = format!("  {}", candidate.via);
        if candidate.commit == conflict.preferred {
            origin += &format!(" ({})", conflict.reason);
        }
        let line = [
            span(candidate.commit.short(), theme::ID),
            span(format!("  {}  ", text::date(candidate.time)), theme::PLAIN),
            span(format!("{name:width$}"), name_style),
            span(origin, theme::DIM),
        ];
        document.push(span(bullet, theme::ACCENT), line);
    });
    if let Some(chosen) = chosen
        && candidates
            .iter()
            .all(|candidate| candidate.commit != *chosen)
    {
        let line = [
            span(chosen.short(), theme::ID),
            span("  not requested by any of these", theme::DIM),
        ];
        document.push(span("● ", theme::ACCENT), line);
    }
    document.gap();
}

/// Who requires the package, and which of them ask for a different commit.
fn requirers(document: &mut Document, row: &Row, context: &GraphContext) {
    if row.kind() == RowKind::Drop {
        return document.add_line("Nothing requires it any more.", theme::DIM);
    }
    for requirement in context.requirements(row.package()).iter().take(MAX_LISTED) {
        let (Some(asked), Some(target)) = (&requirement.commit, row.change.target()) else {
            continue;
        };
        if !asked.same(target) {
            let version = requirement.version.as_deref().unwrap_or(asked.short());
            let note = format!("{} asks for {version} instead", requirement.by.short());
            document.push(span("· ", theme::WARN), [span(note, theme::WARN)]);
        }
    }
    let parents = context.graph.parents(row.package());
    let names: Vec<_> = parents
        .into_iter()
        .take(MAX_LISTED)
        .map(PackageId::short)
        .collect();
    let mut line = labels::movement_of(&row.change);
    if !names.is_empty() {
        line += &format!(" · required by {}", names.join(", "));
    }
    document.add_line(line, theme::DIM);
}

fn fate_of_edits(document: &mut Document, carry: &Carry) {
    let problem = match carry {
        Carry::Merged => {
            return document.push(
                span("· ", theme::GOOD),
                [span("Your local changes will be kept.", theme::GOOD)],
            );
        }
        Carry::Never => "This would overwrite your local changes.".to_owned(),
        Carry::Collides(files) => format!(
            "Your local changes conflict with upstream's in {}.",
            files.join(", ")
        ),
    };
    let advice =
        format!("{problem} Writing it takes --replace-edits, which keeps a copy. Or skip it.");
    document.push(span("✗ ", theme::BAD.bold()), [span(advice, theme::BAD)]);
}

pub fn impacts(document: &mut Document, impacts: &[Impact]) {
    const MAX_SITES: usize = 10;
    const MAX_FILES: usize = 3;
    if impacts.is_empty() {
        return;
    }
    document.heading("Affected references");
    for Impact { by, touched } in impacts {
        let name = || span(by.short(), theme::BOLD);
        if touched.is_empty() {
            document.push(indent(), [name(), span("  not affected", theme::DIM)]);
        }
        document.list(touched, MAX_SITES, |document, (site, files)| {
            let mut listed = files[..files.len().min(MAX_FILES)].join(", ");
            if files.len() > MAX_FILES {
                listed += &format!(" and {} more", files.len() - MAX_FILES);
            }
            let place = span(format!("  {}:{}", site.file, site.line), theme::ACCENT);
            document.push(
                indent(),
                [name(), place, span(format!(" → {listed}"), theme::PLAIN)],
            );
        });
    }
    document.gap();
}
