//! The review: the rows, the tree that they stand in, and the facts and diff of the one under the cursor.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use super::widgets;
use super::widgets::{Border, WIDE};
use crate::engine::{Mark, Row, RowKind};
use crate::text;
use crate::tui::cursor::Cursor;
use crate::tui::pager::Pager;
use crate::tui::review::{Entry, Review};
use crate::tui::theme::span;
use crate::tui::{fit, theme};

pub fn draw(
    frame: &mut Frame<'_>,
    body: Rect,
    review: &mut Review,
    pane: &mut Pager,
    [list_border, pane_border]: [Border; 2],
) {
    // By all of its rows, so that the panes stay put while a filter is typed.
    let all = review.planned.failures.len() + review.planned.rows().len();
    let [list, mut below] = widgets::list_above_pane(body, all, 43);
    let title = if review.decisions.is_some() {
        "Review"
    } else {
        "Changes"
    };
    let inner = widgets::pane(
        frame,
        list,
        &widgets::filtered(title, &review.query),
        list_border,
    );
    let count = review.entries.len();
    for (at, row) in review.cursor.window(inner, count) {
        frame.render_widget(line(review, review.entries[at], row.width.into()), row);
        if at == review.cursor.at {
            widgets::mark_row(frame, row, list_border);
        }
    }
    widgets::position(frame, list, review.cursor.at, count);
    if count == 0 {
        let why = match (all, &review.decisions) {
            (0, Some(_)) => "No pin changes; w writes the lock as shown below",
            (0, None) => "No pin changes",
            _ => "Nothing matches; esc clears the filter",
        };
        frame.render_widget(span(why, theme::DIM), inner);
    }
    if body.width >= WIDE {
        let [left, right] = widgets::side_by_side(below, (body.width / 4).clamp(34, 50));
        outline(frame, left, review);
        below = right;
    }
    widgets::text_pane(frame, below, pane, pane_border);
}

fn check_box(review: &Review, row: &Row) -> Span<'static> {
    match review.mark(row) {
        None => Span::default(),
        Some(Mark::Accepted) => span("[x]", theme::GOOD),
        Some(Mark::Skipped) if review.is_held(row) => span("[H]", theme::PLAIN),
        Some(Mark::Skipped) => span("[ ]", theme::PLAIN),
        Some(Mark::Undecided) => span("[?]", theme::WARN.bold()),
    }
}

fn line(review: &Review, entry: Entry, width: usize) -> Line<'static> {
    let planned = &review.planned;
    let index = match entry {
        Entry::Row(index) => index,
        Entry::Failure(index) => {
            let (package, error) = &planned.failures[index];
            let mark = span(
                if review.decisions.is_some() {
                    " ✗    failed   "
                } else {
                    " ✗ failed   "
                },
                theme::BAD,
            );
            let reason = span(format!("  {}", widgets::reason(error, package)), theme::BAD);
            return fit::words(
                vec![
                    mark,
                    span(planned.names.name(package), theme::PLAIN),
                    reason,
                ]
                .into(),
                width,
            );
        }
    };
    let row = &planned.rows()[index];
    let (kind, style) = match row.kind() {
        RowKind::Conflict if review.mark(row) == Some(Mark::Undecided) => ("conflict", theme::WARN),
        RowKind::Conflict => ("conflict", theme::PLAIN),
        RowKind::Bump => ("bump", theme::PLAIN),
        RowKind::Add => ("add", theme::GOOD),
        RowKind::Drop => ("drop", theme::BAD),
    };
    let flag = span(
        if row.flags.is_empty() { "  " } else { " !" },
        theme::BAD.bold(),
    );
    let mut line = Line::from(vec![
        check_box(review, row),
        flag,
        span(format!(" {kind:<9}"), style),
    ]);
    let viewed = span(
        if review.was_viewed(row) { " ✓" } else { "  " },
        theme::GOOD,
    );
    line.extend(
        planned
            .table
            .line(index, viewed, width.saturating_sub(line.width())),
    );
    line
}

fn outline(frame: &mut Frame<'_>, area: Rect, review: &Review) {
    let inner = widgets::pane(frame, area, "Tree", Border::Quiet);
    let planned = &review.planned;
    let selected = review.package();
    let mut cursor = Cursor::at(
        planned
            .outline
            .iter()
            .position(|(_, package)| Some(package) == selected)
            .unwrap_or(0),
    );
    for (at, area) in cursor.window(inner, planned.outline.len()) {
        let (guide, package) = &planned.outline[at];
        let row = planned.examined.row(package);
        let style = match row {
            _ if Some(package) == selected => theme::HEADING,
            Some(_) => theme::PLAIN,
            None => theme::DIM,
        };
        let guide = span(fit::path(guide, usize::from(area.width / 2)), theme::DIM);
        let room = usize::from(area.width).saturating_sub(guide.width() + "[x] ".len());
        let mut line = Line::from(guide);
        line.extend(fit::padded(
            span(fit::path(&planned.names.name(package), room), style),
            room + 1,
        ));
        line.extend(row.map(|row| check_box(review, row)));
        frame.render_widget(line, area);
    }
}

/// For the header, in at most `width` columns if the counts allow.
pub fn summary(review: &Review, width: usize) -> Vec<Span<'static>> {
    let rows = review.planned.rows();
    let counted = |count: usize, word: &str, style| (count, format!("{count} {word}"), style);
    let flagged = counted(
        rows.iter().filter(|row| !row.flags.is_empty()).count(),
        "flagged",
        theme::BAD,
    );
    if review.decisions.is_none() {
        let mut spans = vec![span(text::count(rows.len(), "change"), theme::PLAIN)];
        spans.extend(widgets::tally([flagged]));
        spans.push(span(format!("  {}", review.title), theme::BOLD));
        return spans;
    }
    let mut spans = vec![span(
        format!("{} accepted", review.count(Mark::Accepted)),
        theme::GOOD,
    )];
    spans.extend(widgets::tally([
        counted(review.count(Mark::Skipped), "skipped", theme::PLAIN),
        counted(review.count(Mark::Undecided), "undecided", theme::WARN),
        flagged,
    ]));
    let promise = span("Nothing is written until w  ", theme::BOLD);
    if promise.width() + spans.iter().map(Span::width).sum::<usize>() <= width {
        spans.insert(0, promise);
    }
    spans
}
