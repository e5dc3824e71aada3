//! The review: the rows, the tree that they stand in, and the facts and diff of the one under the cursor.

use ratatui::{
    Frame,
    layout::{Constraint, Layout, Rect},
    text::{Line, Span},
};

use super::{
    WIDE, border_note, list_row, pane, text_pane,
    theme::{self, span, tail},
};
use crate::{
    engine::{Mark, Row, RowKind},
    model::CommitId,
    text,
    tui::{
        pager::Pager,
        picker::Cursor,
        review::{Entry, Review},
    },
};

pub fn draw(frame: &mut Frame<'_>, body: Rect, review: &mut Review, detail: &mut Pager) {
    let count = review.len();
    let height = count.clamp(1, usize::from(body.height / 3)) as u16 + 2;
    let [list, mut below] = body.layout(&Layout::vertical([Constraint::Length(height), Constraint::Fill(1)]));
    let inner = pane(frame, list, "Review", true);
    if count > usize::from(inner.height) {
        border_note(frame, list, list.bottom() - 1, &format!("{} of {count}", review.cursor.at + 1));
    }
    let longest = review.planned.rows().iter().map(|row| row.package().short().len()).max().unwrap_or(0);
    for (at, area) in review.cursor.window(inner, count) {
        let line = match review.entry(at) {
            Some(Entry::Row(row)) => row_line(row, review.decisions.mark(row), longest, area.width.into()),
            Some(Entry::Failure(package, error)) => {
                let reason = super::reason(error, package);
                vec![
                    span(" ✗    failed   ", theme::BAD),
                    span(package.short(), theme::PLAIN),
                    span(format!("  {reason}"), theme::BAD),
                ]
                .into()
            }
            None => break,
        };
        list_row(frame, area, line, at == review.cursor.at);
    }
    if count == 0 {
        frame.render_widget(span("No pin changes; w writes the lock as shown below", theme::DIM), inner);
    }
    if body.width >= WIDE {
        let [left, right] = below
            .layout(&Layout::horizontal([Constraint::Length((body.width / 4).clamp(34, 50)), Constraint::Fill(1)]));
        outline(frame, left, review);
        below = right;
    }
    text_pane(frame, below, detail, false);
}

fn check_box(mark: Mark) -> Span<'static> {
    match mark {
        Mark::Accepted => span("[x]", theme::GOOD),
        Mark::Skipped => span("[ ]", theme::PLAIN),
        Mark::Undecided => span("[?]", theme::WARN.bold()),
    }
}

fn row_line(row: &Row, mark: Mark, longest: usize, width: usize) -> Line<'static> {
    let (kind, style) = match row.kind() {
        RowKind::Conflict => ("conflict", theme::WARN),
        RowKind::Bump => ("bump", theme::PLAIN),
        RowKind::Add => ("add", theme::GOOD),
        RowKind::Drop => ("drop", theme::BAD),
    };
    let (report, (added, removed)) = (&row.report, row.report.lines());
    let id = |commit: Option<&CommitId>| commit.map_or("       ", CommitId::short).to_owned();
    let wide = width >= usize::from(WIDE);
    let commits = match report.commits.len() {
        0 => String::new(),
        count if wide => text::count(count, "commit"),
        count => format!("↑{count}"),
    };
    let age = report.tip.as_ref().map(|tip| text::age(tip.time, text::now())).unwrap_or_default();
    // Five digits and more are given in thousands, to keep the columns.
    let brief = |sign: char, lines: usize| {
        if lines > 9_999 { format!("{sign}{}k", lines / 1000) } else { format!("{sign}{lines}") }
    };
    let facts = [
        span(format!(" {} → {}", id(row.change.from.as_ref()), id(row.change.target())), theme::ID),
        span(format!(" {commits:>0$} {age:>4}", if wide { 12 } else { 4 }), theme::PLAIN),
        span(format!(" {:>5}", brief('+', added)), theme::GOOD),
        span(format!(" {:<5}", brief('−', removed)), theme::BAD),
    ];
    let mut line = Line::from(vec![
        check_box(mark),
        span(if row.flags.is_empty() { "  " } else { " !" }, theme::BAD.bold()),
        span(format!(" {kind:<9}"), style),
    ]);
    let room =
        width.saturating_sub(line.width() + facts.iter().map(Span::width).sum::<usize>()).clamp(8, longest.max(8) + 1);
    line.push_span(span(format!("{:<room$}", tail(&row.package().short(), room)), theme::BOLD));
    line.extend(facts);
    if wide {
        line.push_span(match &row.flags[..] {
            [] if report.used().count() == report.files.len() || row.kind() == RowKind::Drop => {
                span(format!("  {}", text::count(report.files.len(), "file")), theme::DIM)
            }
            [] => span(
                format!("  you use {} of {}", report.used().count(), text::count(report.files.len(), "file")),
                theme::DIM,
            ),
            flags => span(format!("  {}", text::count(flags.len(), "flag")), theme::BAD),
        });
    }
    line
}

fn outline(frame: &mut Frame<'_>, area: Rect, review: &Review) {
    let (inner, planned) = (pane(frame, area, "Tree", false), &review.planned);
    let selected = review.selected();
    let is_selected = |package: &_| selected.as_ref().is_some_and(|entry| entry.package() == package);
    let mut cursor = Cursor::default();
    cursor.at = planned.outline.iter().position(|(_, package)| is_selected(package)).unwrap_or(0);
    for (at, row) in cursor.window(inner, planned.outline.len()) {
        let (lead, package) = &planned.outline[at];
        let mark =
            planned.rows().iter().find(|row| row.package() == package).map(|row| check_box(review.decisions.mark(row)));
        let lead = tail(lead, usize::from(row.width / 2));
        let room = usize::from(row.width).saturating_sub(lead.chars().count() + 4);
        let style = if is_selected(package) {
            theme::HEADING
        } else if mark.is_some() {
            theme::PLAIN
        } else {
            theme::DIM
        };
        let name = span(format!("{:<room$} ", tail(&package.short(), room)), style);
        frame.render_widget(Line::from_iter([span(lead, theme::DIM), name].into_iter().chain(mark)), row);
    }
}

pub fn summary(review: &Review) -> Vec<Span<'static>> {
    let counts = [
        (review.count(Mark::Skipped), "skipped", theme::PLAIN),
        (review.count(Mark::Undecided), "undecided", theme::WARN),
        (review.planned.rows().iter().filter(|row| !row.flags.is_empty()).count(), "flagged", theme::BAD),
    ];
    let mut spans = vec![
        span("Nothing is written until w", theme::BOLD),
        span(format!("  {} accepted", review.count(Mark::Accepted)), theme::GOOD),
    ];
    spans.extend(super::tally(counts));
    spans
}
