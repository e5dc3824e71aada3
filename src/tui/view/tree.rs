//! The tree, with each package's pin, remote and state.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Position, Rect},
    style::Style,
    text::{Line, Span},
};
use tui_tree_widget::Tree;

use super::{
    WIDE, border_note, list_row, pane, text_pane,
    theme::{self, span, tail},
};
use crate::{
    engine::State,
    git::Progress,
    model::{CommitId, Node, PackageId, Source},
    text,
    tui::{browse::Browse, pager::Pager},
    words,
};

/// Two ids and the state.
const COLUMNS: usize = 30;

pub fn draw(frame: &mut Frame<'_>, body: Rect, browse: &mut Browse, progress: &[Progress], detail: &mut Pager) {
    let [list, side] = body.layout(&match body.width {
        ..WIDE => Layout::vertical([Constraint::Fill(1), Constraint::Percentage(45)]),
        _ => Layout::horizontal([Constraint::Length((body.width * 3 / 5).min(96)), Constraint::Fill(1)]),
    });
    let mut title = if browse.inverted { "Dependents" } else { "Dependencies" }.to_owned();
    title.extend((!browse.query.is_empty()).then(|| format!(" /{}", browse.query)));
    let inner = pane(frame, list, &title, true);
    border_note(frame, Rect { width: list.width - 6, ..list }, list.y, "pinned ─ remote ─ state");
    browse.area = inner;
    if let Ok(tree) = Tree::new(&browse.items) {
        frame.render_stateful_widget(
            tree.node_open_symbol("▾ ").node_closed_symbol("▸ ").node_no_children_symbol("  "),
            inner,
            &mut browse.tree,
        );
    }
    for row in inner.rows().take(browse.visible_rows()) {
        let Some(path) = browse.tree.rendered_at(Position::new(row.x, row.y)) else { break };
        let Some((id, node)) = browse.at(path) else {
            break;
        };
        let right = facts(browse, id, node, progress, row.width.into());
        let indent = (2 * path.len() as u16).min(row.width.saturating_sub(right.width() as u16 + 12));
        let room = usize::from(row.width - indent).saturating_sub(right.width() + 1);
        let mut line = name(browse, id, node, path.last().is_some_and(|(_, repeated)| *repeated), room);
        line.push_span(" ".repeat((room + 1).saturating_sub(line.width())));
        line.extend(right);
        frame.render_widget(line, Rect { x: row.x + indent, width: row.width - indent, ..row });
        list_row(frame, row, Line::default(), path == browse.tree.selected());
    }
    if browse.items.is_empty() && !browse.query.is_empty() {
        frame.render_widget(span("Nothing matches; esc clears the filter", theme::DIM), inner);
    }
    text_pane(frame, side, detail, false);
}

/// The name, and as many of its remarks as fit.
fn name(browse: &Browse, id: &PackageId, node: &Node, repeated: bool, room: usize) -> Line<'static> {
    let mut marks = Vec::from_iter(repeated.then(|| span(" (*)", theme::DIM)));
    if let Some(findings) = browse.findings.get(id) {
        marks
            .push(span(" audit", if findings.iter().any(|finding| finding.failed) { theme::BAD } else { theme::WARN }));
    }
    let room_for_name = room.saturating_sub(marks.iter().map(Span::width).sum());
    let mut line =
        Line::from(span(tail(&id.short(), room_for_name), if id.is_project() { theme::BOLD } else { theme::PLAIN }));
    line.extend(marks);
    let mut remarks = words::remarks(node);
    remarks.retain(|remark| remark != "unreferenced" || browse.state(id, node) != State::Unreferenced);
    remarks.extend(id.is_project().then(|| id.format.to_string()));
    for remark in remarks.iter().map(|remark| span(format!(" {remark}"), theme::DIM)) {
        if line.width() + remark.width() <= room {
            line.push_span(remark);
        }
    }
    line
}

fn state_style(state: State) -> Style {
    match state {
        State::Current => theme::GOOD,
        State::Behind(_) | State::Diverged | State::Unknown => theme::WARN,
        State::Edited | State::Missing | State::Conflict => theme::BAD,
        State::Unreferenced | State::Installed => theme::DIM,
    }
}

/// The right of a row: its ids and state, or its fetch, or why that failed.
fn facts(browse: &Browse, id: &PackageId, node: &Node, progress: &[Progress], width: usize) -> Line<'static> {
    let column = |text: String, style| span(format!("{text:<COLUMNS$}"), style);
    match &id.source {
        Source::Project if browse.errors.is_empty() => return Line::default(),
        Source::Project => {
            return column(format!("✗ {}", text::count(browse.errors.len(), "error")), theme::BAD).into();
        }
        Source::Local(_) => return column("local folder".into(), theme::DIM).into(),
        Source::Other { kind, .. } => return column(format!("{kind}, left alone"), theme::DIM).into(),
        Source::Group(_) => return Line::default(),
        Source::Git { .. } | Source::Named { .. } => {}
    }
    let short = |commit: Option<&CommitId>, style| {
        commit.map_or(span("·        ", theme::DIM), |commit| span(format!("{}  ", commit.short()), style))
    };
    let pin = short(node.pinned.as_ref(), theme::ID);
    if let Some(fetch) = progress.iter().find(|fetch| Some(&fetch.repo) == id.repo()) {
        return if fetch.bytes > 0 {
            column(fetch.line(), theme::ACCENT).into()
        } else {
            vec![pin, span(format!("{:<21}", fetch.line()), theme::ACCENT)].into()
        };
    }
    if let Some(error) = browse.failure(id, node) {
        let reason: String = text::visible(super::reason(error, id)).chars().take(width / 2).collect();
        return vec![pin, span(format!("✗ {reason:<19}"), theme::BAD)].into();
    }
    let (remote, state) = (browse.remote(id), browse.state(id, node));
    let remote = short(
        remote.map(|remote| &remote.upstream.commit),
        if remote.is_some_and(|remote| remote.is_outdated) { theme::WARN } else { theme::DIM },
    );
    vec![pin, remote, span(format!("{:<12}", state.to_string()), state_style(state))].into()
}

/// For the header: how many packages there are, and how many need something.
pub fn summary(browse: &Browse) -> Vec<Span<'static>> {
    let root = browse.graph.projects().next().and_then(|project| browse.roots.get(project));
    let name = root.and_then(|root| {
        root.ancestors()
            .filter_map(|dir| dir.file_name())
            .find(|name| *name != "prose" && *name != ".agents" || !root.ends_with(".agents/prose"))
    });
    let Some(name) = name else { return vec![span("Reading…", theme::DIM)] };
    let git: Vec<_> = browse.graph.packages().filter(|(id, _)| id.repo().is_some()).collect();
    let mut spans = vec![
        span(name.to_string_lossy(), theme::BOLD),
        span(format!("  {}", text::count(git.len(), "package")), theme::PLAIN),
    ];
    let states: Vec<_> = git.iter().map(|(id, node)| browse.state(id, node)).collect();
    let counts = [
        (
            git.iter().filter(|(id, _)| browse.remote(id).is_some_and(|remote| remote.is_outdated)).count(),
            "outdated",
            theme::WARN,
        ),
        (states.iter().filter(|state| **state == State::Missing).count(), "to install", theme::BAD),
        (git.iter().filter(|(id, node)| browse.failure(id, node).is_some()).count(), "failed", theme::BAD),
    ];
    spans.extend(super::tally(counts));
    spans
}
