//! Draws the state. The frame of every screen is here: a header, a status line and a footer of keys.

mod layers;
mod review;
pub mod theme;
mod tree;

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
    widgets::{Block, BorderType, Clear, Padding, Widget},
};
use theme::span;

use super::{
    app::{Activity, App},
    detail, keys,
    pager::Pager,
};
use crate::text;

/// From this width on, panes stand side by side.
const WIDE: u16 = 110;
const SMALLEST: (u16, u16) = (40, 10);

pub fn draw(frame: &mut Frame<'_>, app: &mut App) {
    if frame.area().width < SMALLEST.0 || frame.area().height < SMALLEST.1 {
        return frame.render_widget(span("Too small; q goes back", theme::DIM), frame.area());
    }
    let [top, body, status, bottom] = frame.area().layout(&Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
        Constraint::Length(1),
    ]));
    app.browse.refresh();
    match (app.layers.last_mut(), &mut app.review) {
        (Some(layer), _) => layers::draw(frame, body, layer),
        (None, Some(state)) => review::draw(frame, body, state, &mut app.detail),
        (None, None) => {
            app.detail.show(detail::package(&app.browse, &app.progress), false);
            tree::draw(frame, body, &mut app.browse, &app.progress, &mut app.detail);
        }
    }
    let mut header = Line::from(span(" prosedeps ", theme::SELECTED.bold()));
    header.push_span(" ");
    header.extend(app.review.as_ref().map_or_else(|| tree::summary(&app.browse), review::summary));
    frame.render_widget(header, top);
    if app.is_writing() && !app.output.is_empty() {
        output(frame, body, &app.output);
    }
    frame.render_widget(status_line(app), status);
    frame.render_widget(footer(app, bottom.width), bottom);
}

/// ` · 3 outdated` for each count that is not zero.
fn tally(counts: [(usize, &str, ratatui::style::Style); 3]) -> Vec<Span<'static>> {
    let some = counts.into_iter().filter(|(count, ..)| *count > 0);
    some.flat_map(|(count, word, style)| [span(" · ", theme::DIM), span(format!("{count} {word}"), style)]).collect()
}

/// An error's message less the repo's name, which its row shows already.
fn reason<'a>(error: &'a crate::error::Error, package: &crate::model::PackageId) -> &'a str {
    let after =
        package.repo().and_then(|repo| error.message.trim_start_matches("Cannot fetch ").strip_prefix(repo.as_str()));
    after.map_or(&error.message, |after| after.trim_start_matches([':', ' ']))
}

/// Draws a titled border, and gives the room inside it.
fn pane(frame: &mut Frame<'_>, area: Rect, title: &str, focused: bool) -> Rect {
    let title =
        span(format!(" {} ", theme::tail(title, usize::from(area.width.saturating_sub(6)))), theme::BOLD.not_dim());
    let block = Block::bordered().border_type(BorderType::Rounded).border_style(if focused {
        theme::ACCENT
    } else {
        theme::DIM
    });
    let block = block.title(title).padding(Padding::horizontal(1));
    let inner = block.inner(area);
    frame.render_widget(block, area);
    inner
}

/// Writes on the right of a pane's top or bottom border.
fn border_note(frame: &mut Frame<'_>, area: Rect, y: u16, note: &str) {
    let row = Rect { x: area.x + 2, y, width: area.width.saturating_sub(4), height: 1 };
    frame.render_widget(Line::from(span(format!(" {note} "), theme::DIM)).right_aligned(), row.intersection(area));
}

fn text_pane(frame: &mut Frame<'_>, area: Rect, pager: &mut Pager, focused: bool) {
    let inner = pane(frame, area, &pager.document.title, focused);
    if pager.draw(inner, frame.buffer_mut()) {
        let place = format!("{}%", 100 * pager.top() / pager.document.paragraphs.len().max(1));
        border_note(frame, area, area.bottom() - 1, if focused { &place } else { "J more ↓" });
    }
}

/// One row of a list. The cursor's spans the pane, and has a mark that survives without colour.
fn list_row(frame: &mut Frame<'_>, row: Rect, line: Line<'_>, selected: bool) {
    frame.render_widget(line, row);
    if selected {
        let whole = Rect { x: row.x - 1, width: row.width + 2, ..row };
        frame.render_widget(Span::raw("›"), whole);
        frame.buffer_mut().set_style(whole, theme::SELECTED);
    }
}

fn output(frame: &mut Frame<'_>, body: Rect, lines: &[String]) {
    let [_, area] = body.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Fill(2)]));
    Clear.render(area, frame.buffer_mut());
    let inner = pane(frame, area, "Handing over", true);
    for (line, row) in lines.iter().skip(lines.len().saturating_sub(inner.height.into())).zip(inner.rows()) {
        frame.render_widget(span(line, theme::PLAIN), row);
    }
}

fn status_line(app: &App) -> Line<'static> {
    let fetching = match &app.progress[..] {
        [] => String::new(),
        [only] if app.review.is_some() => format!(" {} {}", only.repo.path(), only.line()),
        all => format!(" fetching {}", text::count(all.len(), "repo")),
    };
    Line::from(match (&app.typing, &app.status, &app.activity) {
        (Some(query), ..) => vec![span(format!(" /{query}"), theme::PLAIN), span(" ", theme::SELECTED)],
        (_, Some(Ok(said)), _) => vec![span(format!(" {said}"), theme::GOOD)],
        (_, Some(Err(why)), _) => vec![span(format!(" ✗ {why}"), theme::BAD)],
        (.., Activity::Planning { .. }) => vec![span(format!(" Planning…{fetching}"), theme::ACCENT)],
        (.., Activity::Writing(_)) => vec![span(" Writing…", theme::ACCENT)],
        _ => vec![span(fetching, theme::DIM)],
    })
}

fn footer(app: &App, width: u16) -> Line<'static> {
    let mut offered: Vec<_> = keys::bindings(app.mode())
        .filter(|binding| !binding.short.is_empty())
        .map(|binding| (binding.label, binding.short))
        .collect();
    if app.typing.is_some() {
        offered = vec![("enter", "done"), ("esc", "cancel")];
    }
    while offered.len() > 2
        && offered.iter().map(|(key, word)| key.len() + word.len() + 3).sum::<usize>() > usize::from(width)
    {
        offered.remove(offered.len() - 3);
    }
    offered
        .into_iter()
        .flat_map(|(key, word)| [span(format!(" {key}"), theme::HEADING), span(format!(" {word} "), theme::PLAIN)])
        .collect()
}
