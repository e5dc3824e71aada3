//! What the pane beside a list says about the row under the cursor.

use ratatui::text::Span;

use super::{
    browse::Browse,
    document::Document,
    review::{Entry, Review},
    view::theme::{self, span},
};
use crate::{
    engine::{Impact, Mark, Row, RowKind},
    examine::{ItemChange, Report, diff::Patch},
    git::{Commit, Progress},
    model::{Graph, Node, PackageId},
    text, words,
};

/// Of any one list. The diff and the commit list have the rest.
const LISTED: usize = 40;

fn indent() -> Span<'static> {
    span("  ", theme::PLAIN)
}

fn list<T>(
    document: &mut Document,
    items: impl ExactSizeIterator<Item = T>,
    most: usize,
    mut write: impl FnMut(&mut Document, T),
) {
    let more = items.len().saturating_sub(most);
    items.take(most).for_each(|item| write(document, item));
    if more > 0 {
        document.push(indent(), [span(format!("… and {more} more"), theme::DIM)]);
    }
}

/// Its id, its age, then the rest.
pub fn commit(commit: &Commit) -> Vec<Span<'static>> {
    let mut spans = vec![
        span(commit.id.short(), theme::ID),
        span(format!(" {:>4} ", text::age(commit.time, text::now())), theme::DIM),
    ];
    spans.extend(commit.breaking.then(|| span("breaking ", theme::BAD.bold())));
    spans.push(span(&commit.subject, theme::PLAIN));
    spans
}

fn log(document: &mut Document, title: String, commits: &[Commit], most: usize) {
    if !commits.is_empty() {
        document.heading(title);
        list(document, commits.iter(), most, |document, one| document.push(indent(), commit(one)));
    }
}

pub fn package(browse: &Browse, progress: &[Progress]) -> Document {
    let Some((id, node)) = browse.selected() else { return project(browse, None) };
    if id.is_project() {
        return project(browse, Some(id));
    }
    let mut document = Document::titled(id.to_string());
    if let Some(fetch) = progress.iter().find(|fetch| Some(&fetch.repo) == id.repo()) {
        document.say(fetch.line(), theme::ACCENT);
    } else if let Some(error) = browse.failure(id, node) {
        document.problem("✗ ", theme::BAD, error);
        document.say("r tries again.", theme::DIM);
    }
    findings(&mut document, browse, id);
    document.heading("Required by");
    requirers(&mut document, id, node);
    if let Some(remote) = browse.remote(id).filter(|remote| remote.is_outdated) {
        let tag = remote.upstream.tag.as_ref().map(|tag| format!(", up to {tag}")).unwrap_or_default();
        let stays = if node.held {
            "; it is held"
        } else if remote.upstream.tied {
            "; it stays on its version"
        } else {
            ""
        };
        log(
            &mut document,
            format!("{} on the remote{tag}{stays}", text::count(remote.commits.len(), "newer commit")),
            &remote.commits,
            LISTED,
        );
    }
    if let Some(pin) = &node.pinned {
        document.heading("Pinned at");
        document.push(
            indent(),
            [span(pin.as_str(), theme::ID), span(format!(" {}", words::remarks(node).join(", ")), theme::DIM)],
        );
    }
    document
}

fn findings(document: &mut Document, browse: &Browse, id: &PackageId) {
    let found = browse.findings.get(id).map_or(&[][..], Vec::as_slice);
    list(document, found.iter(), LISTED, |document, finding| {
        document.problem("audit ", if finding.failed { theme::BAD } else { theme::WARN }, &finding.problem)
    });
}

fn project(browse: &Browse, id: Option<&PackageId>) -> Document {
    let mut document = Document::titled(id.map_or("Project".into(), |id| format!("{} project", id.format)));
    list(&mut document, browse.errors.iter(), LISTED, |document, error| document.problem("✗ ", theme::BAD, error));
    id.iter().for_each(|id| findings(&mut document, browse, id));
    list(&mut document, browse.warnings.iter(), LISTED, |document, warning| {
        document.problem("! ", theme::WARN, warning)
    });
    if let Some(root) = id.and_then(|id| browse.roots.get(id)) {
        document.heading("Root");
        document.push(indent(), [span(root.to_string_lossy(), theme::PLAIN)]);
        if browse.graph.packages().next().is_none() {
            document.gap();
            document.say(
                "No source here refers to a repo, and nothing is pinned. `prosedeps demo` opens a sample project.",
                theme::DIM,
            );
        }
    }
    document
}

fn requirers(document: &mut Document, id: &PackageId, node: &Node) {
    if node.requirements.iter().all(|requirement| requirement.sites.is_empty()) && node.unreferenced {
        document.push(
            indent(),
            [span(format!("Only the lock names {}. `prosedeps prune` drops it.", id.short()), theme::DIM)],
        );
    }
    list(document, node.requirements.iter(), LISTED, |document, requirement| {
        let differs =
            requirement.commit.as_ref().zip(node.pinned.as_ref()).is_some_and(|(asked, pin)| !asked.same(pin));
        let asks = [requirement.version.as_deref(), requirement.commit.as_ref().map(|commit| commit.short())];
        let asks = asks.into_iter().flatten().collect::<Vec<_>>().join(" = ");
        let asks = span(
            if asks.is_empty() { asks } else { format!("  asks for {asks}") },
            if differs { theme::BAD } else { theme::DIM },
        );
        document.push(indent(), [span(requirement.by.short(), theme::BOLD), asks]);
        list(document, requirement.sites.iter(), 5, |document, site| {
            document.push(
                span("    ", theme::PLAIN),
                [span(format!("{}:{}  ", site.file, site.line), theme::ACCENT), span(&site.reference, theme::PLAIN)],
            );
        });
    });
}

/// What is known at once. [`impacts`], [`report`] and the diff follow from the worker.
pub fn entry(review: &Review) -> Document {
    let mut document =
        Document::titled(review.selected().map_or("The lock".into(), |entry| entry.package().to_string()));
    review
        .refusal
        .iter()
        .chain(&review.planned.plan().own_errors())
        .for_each(|error| document.problem("✗ ", theme::BAD, error));
    match review.selected() {
        Some(Entry::Failure(_, error)) => {
            document.problem("✗ ", theme::BAD, error);
            document.say("r tries again; space leaves it on its pin.", theme::DIM);
        }
        Some(Entry::Row(row)) => {
            row_facts(&mut document, row, review.decisions.mark(row), &review.planned.plan().graph)
        }
        None => document.paragraphs.extend(Document::of_edits(review.planned.plan()).paragraphs),
    }
    document
}

fn row_facts(document: &mut Document, row: &Row, mark: Mark, graph: &Graph) {
    list(document, row.flags.iter(), LISTED, |document, flag| {
        document.push(span("! ", theme::BAD.bold()), [span(&flag.message, theme::BAD)])
    });
    if let Some(conflict) = &row.conflict {
        document.heading(if mark == Mark::Undecided {
            "Version conflict: space takes the marked commit, c another"
        } else {
            "Version conflict"
        });
        let width = conflict.candidates.iter().map(|one| one.by.short().len()).max().unwrap_or(0).min(32);
        list(document, conflict.candidates.iter(), LISTED, |document, one| {
            let taken = row.change.to.as_ref() == Some(&one.commit);
            let why = if one.commit == conflict.preferred { format!(" ({})", conflict.reason) } else { String::new() };
            document.push(
                span(if taken { "● " } else { "○ " }, theme::ACCENT),
                [
                    span(one.commit.short(), theme::ID),
                    span(format!("  {}  ", text::date(one.time)), theme::PLAIN),
                    span(format!("{:width$}", one.by.short()), if taken { theme::BOLD } else { theme::PLAIN }),
                    span(format!("  {}{why}", one.via), theme::DIM),
                ],
            );
        });
        return;
    }
    let parents: Vec<_> = graph.parents(row.package()).into_iter().take(LISTED).map(PackageId::short).collect();
    let why = match row.kind() {
        RowKind::Drop => "Nothing requires it any more. Skipping keeps its pin.".to_owned(),
        _ => format!("Required by {}", parents.join(", ")),
    };
    document.say(why, theme::DIM);
}

pub fn impacts(document: &mut Document, impacts: &[Impact]) {
    if !impacts.is_empty() {
        document.heading("What the difference touches");
    }
    for Impact { by, touched } in impacts {
        if touched.is_empty() {
            document.push(indent(), [span(by.short(), theme::BOLD), span("  nothing that it uses", theme::DIM)]);
        }
        list(document, touched.iter(), 10, |document, (site, files)| {
            let more = if files.len() > 3 { format!(" and {} more", files.len() - 3) } else { String::new() };
            let files = files.iter().take(3).map(String::as_str).collect::<Vec<_>>().join(", ");
            document.push(
                indent(),
                [
                    span(by.short(), theme::BOLD),
                    span(format!("  {}:{}", site.file, site.line), theme::ACCENT),
                    span(format!(" → {files}{more}"), theme::PLAIN),
                ],
            );
        });
    }
}

pub fn report(document: &mut Document, report: &Report) {
    document.say(words::scope(report), theme::BOLD);
    log(document, text::count(report.lost.len(), "commit") + " lost", &report.lost, LISTED);
    // A long log would push what matters most off the screen, so then it comes second.
    let commits =
        |document: &mut Document| log(document, text::count(report.commits.len(), "commit"), &report.commits, 12);
    let log_first = report.commits.len() <= 5;
    if log_first {
        commits(document);
    }
    for file in report.files.iter().filter(|file| !file.interface.is_empty()).take(LISTED) {
        document.heading(format!("Interface of {}", file.change.path()));
        file.interface.chunk_by(|a, b| a.section == b.section).for_each(|items| interface(document, items));
    }
    if !log_first {
        commits(document);
    }
}

/// The items that came or went in one section. A reworded item shows the words that changed, and little else.
fn interface(document: &mut Document, items: &[ItemChange]) {
    let side = |added| items.iter().filter(|item| item.added == added).map(|item| item.item.clone() + "\n").collect();
    let (old, new): (String, String) = (side(false), side(true));
    let lines: Vec<_> = Patch::between(&old, &new).hunks.into_iter().flat_map(|hunk| hunk.lines).collect();
    list(document, lines.iter(), LISTED, |document, line| {
        let style = if line.sign == '+' { theme::GOOD } else { theme::BAD };
        let is_reworded = line.pieces.iter().any(|(changed, _)| *changed);
        let pieces = line.pieces.iter().map(|(changed, piece)| match changed {
            true => span(piece, style.reversed()),
            false if is_reworded => span(ends_of(piece), theme::PLAIN),
            false => span(piece, theme::PLAIN),
        });
        document.push(span(format!("  {} {:<11} ", line.sign, items[0].section), style), pieces);
    });
}

/// The first and last few words.
fn ends_of(text: &str) -> String {
    const KEPT: usize = 5;
    let words: Vec<_> = text.split(' ').collect();
    match words.len() {
        count if count > 3 * KEPT => format!("{} … {}", words[..KEPT].join(" "), words[count - KEPT..].join(" ")),
        _ => text.to_owned(),
    }
}
