//! The tree, with each package's pin, remote and state.

use ratatui::Frame;
use ratatui::layout::{Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use tui_tree_widget::Tree;

use super::widgets;
use super::widgets::{Border, WIDE};
use crate::engine::State;
use crate::git::Progress;
use crate::model::{CommitId, Node, PackageId, Source, labels};
use crate::project::Absence;
use crate::text;
use crate::tui::browse::Browse;
use crate::tui::pager::Pager;
use crate::tui::rows::{Orientation, RowId};
use crate::tui::theme::span;
use crate::tui::{fit, theme};

/// An id and the gap after it.
const ID: usize = 9;
/// Enough for `missing, behind by 12`.
const STATE: usize = 21;
const FACTS: usize = 2 * ID + STATE;
const BAR: usize = 12;

#[derive(Clone, Copy)]
pub struct Activity<'a> {
    pub fetches: &'a [Progress],
    /// A plan is being made or written.
    pub is_installing: bool,
}

pub fn draw(
    frame: &mut Frame<'_>,
    body: Rect,
    browse: &mut Browse,
    activity: Activity<'_>,
    pane: &mut Pager,
    [list_border, pane_border]: [Border; 2],
) {
    /// Room for the ids.
    const NARROWEST_LIST: u16 = 72;
    const WIDEST_LIST: u16 = 100;
    // By the whole graph, so that the panes stay put while the tree is folded or filtered.
    let rows = browse.graph.nodes.len().max(browse.shown.len());
    let [list, side] = match body.width {
        ..WIDE => widgets::list_above_pane(body, rows, 65),
        width => widgets::side_by_side(body, (width / 5 * 3).clamp(NARROWEST_LIST, WIDEST_LIST)),
    };
    let title = match browse.orientation {
        Orientation::Upright => "Dependencies",
        Orientation::Inverted => "Dependents",
    };
    let title = widgets::filtered(title, &browse.query);
    let inner = widgets::pane(frame, list, &title, list_border);
    // On a very narrow screen the ids give way to the names.
    let shows_ids = usize::from(inner.width) >= FACTS + 24;
    if shows_ids && title.len() + FACTS < usize::from(inner.width) - 2 {
        let headings = Rect {
            x: inner.right() - FACTS as u16 - 1,
            y: list.y,
            width: FACTS as u16,
            height: 1,
        };
        frame.render_widget(span(" pinned ─ remote ─ state ", theme::DIM), headings);
    }

    // The widget lays out, folds and scrolls the rows. Their text is drawn over it.
    browse.area = inner;
    if let Ok(tree) = Tree::new(&browse.items) {
        frame.render_stateful_widget(
            tree.node_open_symbol("")
                .node_closed_symbol("")
                .node_no_children_symbol(""),
            inner,
            &mut browse.tree,
        );
    }
    let mut drawn: Option<&[RowId]> = None;
    for area in inner.rows() {
        // Below the last row, the widget answers with that row again.
        let Some(path) = browse
            .tree
            .rendered_at(Position::new(area.x, area.y))
            .filter(|path| drawn != Some(path))
        else {
            break;
        };
        drawn = Some(path);
        let Some((id, node)) = path.last().and_then(|row| browse.at(*row)) else {
            break;
        };
        let mut right = facts(browse, id, node, activity);
        if !shows_ids {
            right.drain(..right.len().min(2));
        }
        let facts_width = if shows_ids { FACTS } else { STATE };
        let room = usize::from(area.width).saturating_sub(facts_width + 1);
        let mut line = name(browse, path, id, node, room);
        line.push_span(" ".repeat((room + 1).saturating_sub(line.width())));
        line.extend(right);
        frame.render_widget(fit::words(line, area.width.into()), area);
        if path == browse.tree.selected() {
            widgets::mark_row(frame, area, list_border);
        }
    }
    if browse.items.is_empty() && !browse.query.is_empty() {
        frame.render_widget(
            span("Nothing matches; esc clears the filter", theme::DIM),
            inner,
        );
    }
    let selected = browse
        .tree
        .selected()
        .last()
        .and_then(|row| browse.shown.binary_search(row).ok());
    widgets::position(frame, list, selected.unwrap_or(0), browse.shown.len());
    widgets::text_pane(frame, side, pane, pane_border);
}

/// The guide lines, the name, and as many of its remarks as fit.
fn name(
    browse: &Browse,
    path: &[RowId],
    id: &PackageId,
    node: &Node,
    room: usize,
) -> Line<'static> {
    let row = path[path.len() - 1];
    let fold = match browse.has_children(row) {
        true if browse.tree.opened().contains(path) => "▾ ",
        true => "▸ ",
        false if path.len() > 1 => "─ ",
        false => "  ",
    };
    let mut line = Line::from(span(
        fit::path(&(browse.rows.guide(path) + fold), room / 2),
        theme::DIM,
    ));

    let mut marks = Vec::new();
    if browse.rows.get(row).is_some_and(|row| row.repeated) {
        marks.push(span(" (*)", theme::DIM));
    }
    if let Some(findings) = browse.findings.get(id) {
        marks.push(span(
            " audit",
            if findings.iter().any(|finding| finding.failed) {
                theme::BAD
            } else {
                theme::WARN
            },
        ));
    }
    let room_for_name =
        room.saturating_sub(line.width() + marks.iter().map(Span::width).sum::<usize>());
    let style = if id.is_project() {
        theme::BOLD
    } else {
        theme::PLAIN
    };
    // Its group says the rest.
    let own_name = id
        .name()
        .filter(|_| browse.orientation == Orientation::Upright);
    let label = own_name.map_or_else(|| browse.names.name(id), str::to_owned);
    line.push_span(span(fit::path(&label, room_for_name), style));
    line.extend(marks);

    for remark in remarks(browse, path, id, node) {
        let remark = span(format!(" {remark}"), theme::DIM);
        if line.width() + remark.width() <= room {
            line.push_span(remark);
        }
    }
    line
}

/// The version is the one that is asked for along this row's own edge.
fn remarks(browse: &Browse, path: &[RowId], id: &PackageId, node: &Node) -> Vec<String> {
    let above = path
        .len()
        .checked_sub(2)
        .and_then(|index| browse.at(path[index]));
    let asked = |node: &Node, by: &PackageId| {
        let own = node
            .requirements
            .iter()
            .filter(|requirement| requirement.by == *by);
        own.filter_map(|requirement| requirement.version.as_deref())
            .map(labels::version)
            .next()
    };
    let mut remarks = Vec::from_iter(match (above, browse.orientation) {
        (Some((parent, _)), Orientation::Upright) => asked(node, parent),
        (Some((_, required)), Orientation::Inverted) => {
            asked(required, id).map(|version| format!("asks {version}"))
        }
        (None, _) => None,
    });
    remarks.extend(node.notes.iter().cloned());
    remarks.extend(node.held.then(|| "held".to_owned()));
    if node.unreferenced && browse.state(id, node) != State::Unreferenced {
        remarks.push("unreferenced".into());
    }
    remarks.extend(id.is_project().then(|| id.format.to_string()));
    remarks
}

/// The right of a row: first its two ids, then its state, its fetch, or why that failed.
fn facts(
    browse: &Browse,
    id: &PackageId,
    node: &Node,
    activity: Activity<'_>,
) -> Vec<Span<'static>> {
    let without_ids = |text: String, style| {
        vec![
            Span::raw(" ".repeat(ID)),
            Span::raw(" ".repeat(ID)),
            span(text, style),
        ]
    };
    match &id.source {
        Source::Project if browse.errors.is_empty() => return Vec::new(),
        Source::Project => {
            return without_ids(
                format!("✗ {}", text::count(browse.errors.len(), "error")),
                theme::BAD,
            );
        }
        Source::Group(_) => return Vec::new(),
        Source::Local(_) => return without_ids("local folder".into(), theme::DIM),
        Source::Other { .. } => return without_ids("left alone".into(), theme::DIM),
        _ => {}
    }
    let column = |commit: Option<&CommitId>, style| match commit {
        Some(commit) => span(format!("{:ID$}", commit.short()), style),
        None => span(format!("{:ID$}", "·"), theme::DIM),
    };
    let mut facts = vec![column(node.pinned.as_ref(), theme::ID)];
    if let Some(fetch) = activity
        .fetches
        .iter()
        .find(|fetch| Some(&fetch.repo) == id.repo())
    {
        facts.push(Span::default());
        facts.extend(progress(fetch));
    } else if let Some(error) = browse.failure(id, node) {
        facts.extend([
            Span::default(),
            span(format!("✗ {}", widgets::reason(error, id)), theme::BAD),
        ]);
    } else {
        let remote = browse.remote(id);
        let style = if remote.is_some_and(|remote| remote.is_outdated) {
            theme::WARN
        } else {
            theme::DIM
        };
        facts.push(column(remote.map(|remote| &remote.upstream.commit), style));
        facts.extend(state(browse, id, node, activity));
    }
    facts
}

/// `━━━━━╸──────  45%  1.2 MiB`, or the phase where there are no figures yet.
fn progress(fetch: &Progress) -> Vec<Span<'static>> {
    let fraction = fetch.fraction().unwrap_or(0.0);
    let filled = (fraction * BAR as f64) as usize;
    let figures = match (fetch.fraction(), fetch.bytes) {
        (Some(_), 0) => format!(" {:>3.0}%", fraction * 100.0),
        (Some(_), bytes) => format!(" {:>3.0}% {:>10}", fraction * 100.0, text::size(bytes)),
        (None, _) => format!(" {}", fetch.phase),
    };
    vec![
        span("━".repeat(filled), theme::ACCENT),
        span("─".repeat(BAR - filled), theme::DIM),
        span(figures, theme::ACCENT),
    ]
}

/// The state, and after it how far behind the package is, which no other state hides.
fn state(
    browse: &Browse,
    id: &PackageId,
    node: &Node,
    activity: Activity<'_>,
) -> Vec<Span<'static>> {
    let state = browse.state(id, node);
    let first = match browse.absence(id) {
        Some(_) if activity.is_installing && browse.fetched.contains(id) => {
            span("fetched", theme::ACCENT)
        }
        Some(_) if activity.is_installing => span("waiting", theme::DIM),
        _ if state == State::Unknown => return vec![span("version unknown", state_style(state))],
        Some(Absence::OtherCommit(commit)) => span(format!("at {}", commit.short()), theme::BAD),
        Some(Absence::NotPinned) => span("missing, no pin", theme::BAD),
        _ => span(state.to_string(), state_style(state)),
    };
    let behind = browse
        .remote(id)
        .map(|remote| remote.state())
        .filter(|other| *other != state && *other != State::Current);
    let mut spans = vec![first];
    if let Some(behind) = behind {
        let in_full = format!(", {behind}");
        let brief = match behind {
            State::Behind(commits) if spans[0].width() + in_full.len() > STATE => {
                format!(", {commits} behind")
            }
            _ => in_full,
        };
        spans.push(span(brief, state_style(behind)));
    }
    spans
}

fn state_style(state: State) -> Style {
    match state {
        State::Current => theme::GOOD,
        State::Edited | State::Gone | State::Missing | State::Conflict => theme::BAD,
        State::Unreferenced | State::Installed => theme::DIM,
        _ => theme::WARN,
    }
}

/// For the header: how many packages there are, and how many need something.
pub fn summary(browse: &mut Browse) -> Vec<Span<'static>> {
    let counts = browse.counts();
    let root = browse
        .graph
        .projects()
        .next()
        .and_then(|project| browse.installed.get(project));
    let Some(root) = root.map(|root| &root.directory) else {
        return vec![span("Reading…", theme::DIM)];
    };
    // A root in a dot-folder, such as `.agents/prose`, is known by the folder around that.
    let is_tucked_away = root
        .parent()
        .and_then(|parent| parent.file_name())
        .is_some_and(|name| name == ".agents");
    let named_by = root
        .ancestors()
        .nth(if is_tucked_away { 2 } else { 0 })
        .unwrap_or(root);
    let mut spans = vec![
        span(
            named_by.file_name().unwrap_or_default().to_string_lossy(),
            theme::BOLD,
        ),
        span(
            format!("  {}", text::count(counts.packages, "package")),
            theme::PLAIN,
        ),
    ];
    spans.extend(widgets::tally([
        (
            counts.conflicts,
            text::count(counts.conflicts, "conflict"),
            theme::BAD,
        ),
        (
            counts.outdated,
            format!("{} outdated", counts.outdated),
            theme::WARN,
        ),
        (
            counts.missing,
            format!("{} to install", counts.missing),
            theme::BAD,
        ),
        (
            counts.failed,
            format!("{} failed", counts.failed),
            theme::BAD,
        ),
    ]));
    spans
}
