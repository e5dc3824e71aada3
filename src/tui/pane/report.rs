//! A report in a pane: first what a person can decide on, then the details.

use ratatui::text::Span;

use super::LISTED;
use crate::examine::Report;
use crate::examine::diff::Patch;
use crate::git::Commit;
use crate::model::{Flag, Note, Rewording};
use crate::text;
use crate::tui::document::{Document, Link, Place, indent};
use crate::tui::theme;
use crate::tui::theme::span;

const COMMITS_LISTED: usize = 12;
/// So that one kind of flag does not push the others off the screen.
const FLAGS_OF_A_KIND: usize = 6;

/// Its id, its age, then the rest.
pub fn commit_line(commit: &Commit) -> Vec<Span<'static>> {
    let age = text::age(commit.time, text::now());
    let mut spans = vec![
        span(commit.id.short(), theme::ID),
        span(format!(" {age:>4} "), theme::DIM),
    ];
    spans.extend(
        commit
            .breaking
            .then(|| span("breaking ", theme::BAD.bold())),
    );
    spans.push(span(&commit.subject, theme::PLAIN));
    spans
}

pub fn log<'a>(
    document: &mut Document,
    title: String,
    commits: impl IntoIterator<Item = &'a Commit>,
    most: usize,
) {
    let mut commits = commits.into_iter().peekable();
    if commits.peek().is_some() {
        document.heading(title);
    }
    document.list(commits, most, |document, commit| {
        document.link(Link::Commit(commit.id.clone()));
        document.push(indent(), commit_line(commit));
    });
}

/// What changes for the agent in one line, the flags by kind, the contracts and the notes.
pub fn verdict(document: &mut Document, report: &Report, flags: &[Flag]) {
    let overview = if report.overview.is_empty() {
        report.scope()
    } else {
        report.overview.join(" · ")
    };
    document.say(overview, theme::BOLD);
    let kinds: Vec<_> = flags.chunk_by(|a, b| a.kind == b.kind).collect();
    // With this many, the last kinds are below the edge of a small screen.
    if kinds.len() > 1 && flags.len() > FLAGS_OF_A_KIND {
        let counts: Vec<_> = kinds
            .iter()
            .map(|all| format!("{} ({})", all[0].kind.title(), all.len()))
            .collect();
        document.say(format!("Flags: {}", counts.join(" · ")), theme::BAD.bold());
    }
    for of_a_kind in kinds {
        document.list(of_a_kind, FLAGS_OF_A_KIND, |document, flag| {
            link_to(document, flag.file.as_ref(), flag.line);
            document.push(
                span("! ", theme::BAD.bold()),
                [span(&flag.message, theme::BAD)],
            );
        });
    }
    let mut contracts: Vec<_> = report
        .files
        .iter()
        .filter_map(|file| Some((file, file.contract.as_ref()?)))
        .collect();
    contracts.sort_by_key(|(_, contract)| !contract.breaking);
    document.list(contracts, LISTED, |document, (file, contract)| {
        link_to(document, Some(&file.change.path().to_owned()), None);
        let breaking = span(
            if contract.breaking { " breaking" } else { "" },
            theme::BAD.bold(),
        );
        document.push(
            span("~ ", theme::WARN),
            [span(&contract.summary, theme::PLAIN), breaking],
        );
    });
    document.list(&report.notes, LISTED, note);
}

fn link_to(document: &mut Document, file: Option<&String>, line: Option<usize>) {
    if let Some(file) = file {
        document.link(Link::Place(Place {
            file: file.clone(),
            line,
        }));
    }
}

fn note(document: &mut Document, note: &Note) {
    link_to(document, note.file.as_ref(), note.line);
    let bullet = span("· ", theme::ACCENT);
    let Some(Rewording { subject, old, new }) = &note.rewording else {
        return document.push(bullet, [span(&note.message, theme::PLAIN)]);
    };
    document.push(
        bullet,
        [span(
            format!("The description of {subject} changed"),
            theme::PLAIN,
        )],
    );
    for line in Patch::between(old, new)
        .hunks
        .iter()
        .flat_map(|hunk| &hunk.lines)
    {
        let style = if line.sign == '+' {
            theme::GOOD
        } else {
            theme::BAD
        };
        let piece = |(changed, text): &(bool, String)| {
            span(
                text,
                if *changed {
                    style.reversed()
                } else {
                    theme::PLAIN
                },
            )
        };
        document.push(
            span(format!("  {} ", line.sign), style),
            line.pieces.iter().map(piece),
        );
    }
}

/// The files and the commits. Those that touch what the agent gets come first.
pub fn details(document: &mut Document, report: &Report) {
    if !report.overview.is_empty() {
        document.say(report.scope(), theme::DIM);
    }
    log(
        document,
        format!("{} lost", text::count(report.lost.len(), "commit")),
        &report.lost,
        COMMITS_LISTED,
    );
    let (used, all) = (report.used_commits().count(), report.commits.len());
    if used == all || used == 0 {
        return log(
            document,
            text::count(all, "commit"),
            &report.commits,
            COMMITS_LISTED,
        );
    }
    log(
        document,
        format!("{used} of {all} commits, in files that you use"),
        report.used_commits(),
        COMMITS_LISTED,
    );
    log(
        document,
        format!("The other {}", all - used),
        report.other_commits(),
        COMMITS_LISTED / 3,
    );
}
