//! The columns of the review's rows. On a narrow screen whole ones are dropped, the least useful first.

use ratatui::text::{Line, Span};

use super::theme::span;
use super::{fit, theme};
use crate::engine::{Row, RowKind};
use crate::examine::Report;
use crate::model::CommitId;
use crate::project::Carry;
use crate::text;

/// A longer tag gives way to the commit's id.
const LONGEST_TAG: usize = 20;
/// Other columns are dropped before a name is cut to less.
const NAME_WIDTH: usize = 28;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Column {
    Movement,
    Breaking,
    Edited,
    Commits,
    Age,
    Added,
    Removed,
    Scope,
}

use Column::*;

const IN_ORDER: [Column; 8] = [
    Movement, Breaking, Edited, Commits, Age, Added, Removed, Scope,
];
const DROPPED_IN_TURN: [&[Column]; 5] =
    [&[Scope], &[Added, Removed], &[Age], &[Commits], &[Movement]];

/// The text of every row, made once for each plan.
#[derive(Default)]
pub struct Table {
    names: Vec<String>,
    cells: Vec<[Span<'static>; IN_ORDER.len()]>,
    name_width: usize,
    widths: [usize; IN_ORDER.len()],
}

impl Table {
    pub fn push(&mut self, name: String, row: &Row, report: &Report) {
        let cells = IN_ORDER.map(|column| cell(column, row, report));
        for (width, cell) in self.widths.iter_mut().zip(&cells) {
            *width = cell.width().max(*width);
        }
        self.name_width = self.name_width.max(span(&name, theme::PLAIN).width());
        self.names.push(name);
        self.cells.push(cells);
    }

    /// The row's name, `beside_name`, and as many of its columns as fit in `width`.
    pub fn line(&self, row: usize, beside_name: Span<'static>, width: usize) -> Line<'static> {
        let width = width.saturating_sub(beside_name.width());
        let mut shown: Vec<_> = (0..IN_ORDER.len())
            .filter(|column| self.widths[*column] > 0)
            .collect();
        let used_by = |shown: &[usize]| {
            shown
                .iter()
                .map(|column| self.widths[*column] + 1)
                .sum::<usize>()
        };
        for dropped in DROPPED_IN_TURN {
            let least_for_names = if dropped == [Scope] {
                self.name_width
            } else {
                self.name_width.min(NAME_WIDTH)
            };
            if least_for_names + used_by(&shown) > width {
                shown.retain(|column| !dropped.contains(&IN_ORDER[*column]));
            }
        }
        let name_width = self.name_width.min(width.saturating_sub(used_by(&shown)));
        let mut line = Line::from_iter(fit::padded(
            span(fit::path(&self.names[row], name_width), theme::BOLD),
            name_width,
        ));
        line.push_span(beside_name);
        for column in shown {
            let mut cell = fit::padded(self.cells[row][column].clone(), self.widths[column]);
            if matches!(IN_ORDER[column], Commits | Age | Added) {
                cell.reverse();
            }
            line.push_span(" ");
            line.extend(cell);
        }
        line
    }
}

fn cell(column: Column, row: &Row, report: &Report) -> Span<'static> {
    // Five digits and more are given in thousands.
    let brief = |lines: usize| {
        if lines > 9_999 {
            format!("{}k", lines / 1000)
        } else {
            lines.to_string()
        }
    };
    match column {
        Movement => span(movement(row), theme::ID),
        Breaking if report.is_breaking() => span("breaking", theme::BAD.bold()),
        Edited if row.carry == Carry::Merged => span("edited", theme::PLAIN),
        Edited if row.work.is_some() => span("edited", theme::BAD.bold()),
        Commits if !report.commits.is_empty() => {
            span(format!(" ↑{}", report.commits.len()), theme::PLAIN)
        }
        Age => span(
            report
                .tip
                .as_ref()
                .map(|tip| text::age(tip.time, text::now()))
                .unwrap_or_default(),
            theme::PLAIN,
        ),
        Added => span(format!(" +{}", brief(report.lines().0)), theme::GOOD),
        Removed => span(format!("−{}", brief(report.lines().1)), theme::BAD),
        Scope if !row.flags.is_empty() => span(
            format!(" {}", text::count(row.flags.len(), "flag")),
            theme::BAD,
        ),
        Scope => {
            let (used, files) = (
                report.used().count(),
                text::count(report.files.len(), "file"),
            );
            let is_all = used == report.files.len() || row.kind() == RowKind::Drop;
            span(
                if is_all {
                    format!(" {files}")
                } else {
                    format!(" you use {used} of {files}")
                },
                theme::DIM,
            )
        }
        Breaking | Edited | Commits => Span::default(),
    }
}

fn movement(row: &Row) -> String {
    if row.ends() == [None, None] {
        return row.movement();
    }
    let ids =
        [row.change.from.as_ref(), row.change.target()].map(|commit| commit.map(CommitId::short));
    let end = |side: usize| {
        row.ends()[side]
            .filter(|tag| tag.len() <= LONGEST_TAG)
            .or(ids[side])
    };
    format!(
        "{:>7} → {}",
        end(0).unwrap_or("new"),
        end(1).unwrap_or("dropped")
    )
}
