//! The parts that every screen is drawn from.

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Padding};

use crate::model::PackageId;
use crate::tui::pager::Pager;
use crate::tui::theme::span;
use crate::tui::{fit, theme};
use crate::util::error::Error;

/// From this width on, panes are shown side by side.
pub const WIDE: u16 = 110;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Border {
    Focused,
    Unfocused,
}

/// The borders of a screen's list and its pane.
#[derive(Clone, Copy)]
pub struct Borders {
    pub list: Border,
    pub pane: Border,
}

/// A list of `rows` above its pane. It takes the room that it needs, up to `percent` of the height.
pub fn list_above_pane(body: Rect, rows: usize, percent: u16) -> [Rect; 2] {
    let most = (u32::from(body.height) * u32::from(percent) / 100).max(3);
    let height = (rows.max(1) + 2).min(most as usize) as u16;
    body.layout(&Layout::vertical([
        Constraint::Length(height),
        Constraint::Fill(1),
    ]))
}

pub fn side_by_side(body: Rect, left_width: u16) -> [Rect; 2] {
    body.layout(&Layout::horizontal([
        Constraint::Length(left_width),
        Constraint::Fill(1),
    ]))
}

/// Draws a titled border, and gives the room inside it.
pub fn pane(frame: &mut Frame<'_>, area: Rect, title: &str, border: Border) -> Rect {
    let room = usize::from(area.width.saturating_sub(6));
    let title = if title.is_empty() {
        String::new()
    } else if title.contains(' ') {
        format!(" {} ", fit::words(span(title, theme::PLAIN).into(), room))
    } else {
        format!(" {} ", fit::path(title, room))
    };
    let border_style = match border {
        Border::Focused => theme::ACCENT,
        Border::Unfocused => theme::DIM,
    };
    let block = Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(border_style)
        .title(span(title, theme::BOLD.not_dim()))
        .padding(Padding::horizontal(1));
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

/// Writes on the right of a pane's bottom border.
pub fn footnote(frame: &mut Frame<'_>, area: Rect, note: &str) {
    let row = Rect {
        x: area.x + 2,
        y: area.bottom().saturating_sub(1),
        width: area.width.saturating_sub(4),
        height: 1,
    };
    frame.render_widget(
        Line::from(span(format!(" {note} "), theme::DIM)).right_aligned(),
        row.intersection(area),
    );
}

/// `3 of 40`, where the list is longer than its pane.
pub fn position(frame: &mut Frame<'_>, area: Rect, at: usize, count: usize) {
    if count > usize::from(area.height.saturating_sub(2)) {
        footnote(frame, area, &format!("{} of {count}", at + 1));
    }
}

pub fn text_pane(frame: &mut Frame<'_>, area: Rect, pager: &mut Pager, border: Border) {
    let inner = pane(frame, area, &pager.document.title, border);
    let has_more = pager.draw(inner, frame.buffer_mut());
    if !has_more {
        return;
    }
    let percent = 100 * pager.top() / pager.document.paragraphs.len().max(1);
    match border {
        Border::Focused => footnote(frame, area, &format!("{percent}% ↓")),
        Border::Unfocused => footnote(frame, area, "tab for more ↓"),
    }
}

/// Highlights the selected row, and adds a mark that is visible without colour.
pub fn mark_row(frame: &mut Frame<'_>, row: Rect, border: Border) {
    let whole = Rect {
        x: row.x - 1,
        width: row.width + 2,
        ..row
    };
    frame.render_widget(Span::raw("›"), whole);
    let style = match border {
        Border::Focused => theme::SELECTED,
        Border::Unfocused => theme::BOLD,
    };
    frame.buffer_mut().set_style(whole, style);
}

/// Adds ` · 3 outdated` to a header, unless the count is zero.
pub fn add_count(header: &mut Vec<Span<'static>>, count: usize, label: &str, style: Style) {
    if count > 0 {
        header.push(span(" · ", theme::DIM));
        header.push(span(format!("{count} {label}"), style));
    }
}

pub const NO_MATCHES: &str = "No matches. Press esc to clear the filter.";

/// An error's message without the repo's name, which its row shows already.
pub fn reason<'a>(error: &'a Error, package: &PackageId) -> &'a str {
    match package.repo() {
        Some(repo) => error.message_without_repo(repo.as_str()),
        None => &error.message,
    }
}

/// `title`, with the active filter.
pub fn filtered(title: &str, query: &str) -> String {
    if query.is_empty() {
        title.to_owned()
    } else {
        format!("{title} /{query}")
    }
}
