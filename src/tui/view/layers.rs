//! The screens that open on top: the diff, the pickers and pages of text.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    text::Line,
};

use super::{
    WIDE, border_note, list_row, pane, text_pane,
    theme::{self, span, tail},
};
use crate::tui::{app::Layer, picker::Picker};

pub fn draw(frame: &mut Frame<'_>, body: Rect, layer: &mut Layer) {
    match layer {
        Layer::Page(pager) => text_pane(frame, body, pager, true),
        Layer::Commits(picker) => list(frame, body, picker, "Choose a commit of", false),
        Layer::Contracts(picker, pager) => {
            let [files, preview] = split(body, picker.shown.len(), 7);
            list(frame, files, picker, "Contracts of", true);
            text_pane(frame, preview, pager, false);
        }
        Layer::Diff { pager, files, .. } => {
            let entries = &pager.document.files;
            let [left, right] = split(body, entries.len(), 4);
            let inner = pane(frame, left, "Files", false);
            files.at = entries.partition_point(|(_, start)| *start <= pager.top()).saturating_sub(1);
            for (at, row) in files.window(inner, entries.len()) {
                list_row(frame, row, cut_path(&entries[at].0, row), at == files.at);
            }
            position(frame, left, files.at, entries.len());
            text_pane(frame, right, pager, true);
        }
    }
}

/// A list of `rows` beside its text; on a narrow screen above it, and no higher than `most`.
fn split(body: Rect, rows: usize, most: usize) -> [Rect; 2] {
    body.layout(&match body.width {
        ..WIDE => Layout::vertical([Constraint::Length(rows.clamp(1, most) as u16 + 2), Constraint::Fill(1)]),
        _ => Layout::horizontal([Constraint::Length((body.width * 3 / 10).min(60)), Constraint::Fill(1)]),
    })
}

/// The line with its last span, a path, cut from the left to fit.
fn cut_path(line: &Line<'static>, row: Rect) -> Line<'static> {
    let mut line = line.clone();
    if let Some(path) = line.spans.pop() {
        line.push_span(span(tail(&path.content, usize::from(row.width).saturating_sub(line.width())), path.style));
    }
    line
}

fn position(frame: &mut Frame<'_>, area: Rect, at: usize, count: usize) {
    if count > usize::from(area.height.saturating_sub(2)) {
        border_note(frame, area, area.bottom() - 1, &format!("{} of {count}", at + 1));
    }
}

fn list(frame: &mut Frame<'_>, area: Rect, picker: &mut Picker, title: &str, of_paths: bool) {
    let filter = if picker.query.is_empty() { String::new() } else { format!(" /{}", picker.query) };
    let inner = pane(frame, area, &format!("{title} {}{filter}", picker.package.short()), true);
    if picker.shown.is_empty() {
        frame.render_widget(span(if picker.items.is_none() { "Loading…" } else { "None" }, theme::DIM), inner);
    }
    for (at, row) in picker.cursor.window(inner, picker.shown.len()) {
        let Some(item) = picker.item(at) else { break };
        list_row(
            frame,
            row,
            if of_paths { cut_path(&item.line, row) } else { item.line.clone() },
            at == picker.cursor.at,
        );
    }
    position(frame, area, picker.cursor.at, picker.shown.len());
}
