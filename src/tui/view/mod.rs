//! Draws the state. The frame of every screen is here: a header, a status line and a footer of keys.

mod layers;
mod review;
mod tree;
mod widgets;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::text::Line;
use ratatui::widgets::{Clear, Widget};

use self::widgets::Border;
use super::app::{Activity, App, Focus, Prompt, Status};
use super::keys::Mode;
use super::message::Pulse;
use super::theme::span;
use super::{fit, keys, pane, theme};
use crate::text;

const SMALLEST: (u16, u16) = (40, 10);

pub fn draw(frame: &mut Frame<'_>, app: &mut App) {
    if frame.area().width < SMALLEST.0 || frame.area().height < SMALLEST.1 {
        return frame.render_widget(span("Too small; q goes back", theme::DIM), frame.area());
    }
    let rows = [
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
        Constraint::Length(1),
    ];
    let [top, body, status, bottom] = frame.area().layout(&Layout::vertical(rows));
    let width = usize::from(top.width);
    let borders = match app.focus {
        Focus::List => [Border::Focused, Border::Quiet],
        Focus::Pane => [Border::Quiet, Border::Focused],
    };
    let has_no_tree = app.mode() == Mode::Changes;
    let is_installing = !matches!(app.activity, Activity::Idle);
    app.browse.refresh();
    match (app.layers.last_mut(), &mut app.review) {
        (Some(layer), _) => layers::draw(frame, body, layer, borders),
        (None, Some(state)) => review::draw(frame, body, state, &mut app.pane, borders),
        (None, None) if has_no_tree => {}
        (None, None) => {
            app.pane
                .replace(pane::package::selected(&app.browse, &app.pulse.fetches));
            let activity = tree::Activity {
                fetches: &app.pulse.fetches,
                is_installing,
            };
            tree::draw(
                frame,
                body,
                &mut app.browse,
                activity,
                &mut app.pane,
                borders,
            );
        }
    }
    let mut header = Line::from(vec![
        span(" prosedeps ", theme::SELECTED.bold()),
        span(" ", theme::PLAIN),
    ]);
    header.extend(match &app.review {
        Some(state) => review::summary(state, width - header.width()),
        None => tree::summary(&mut app.browse),
    });
    frame.render_widget(fit::words(header, width), top);
    if app.is_writing() && !app.output.is_empty() {
        output(frame, body, &app.output);
    }
    frame.render_widget(fit::words(status_line(app), width), status);
    frame.render_widget(footer(app, width), bottom);
}

fn output(frame: &mut Frame<'_>, body: Rect, lines: &[String]) {
    let [_, area] = body.layout(&Layout::vertical([
        Constraint::Fill(1),
        Constraint::Fill(2),
    ]));
    Clear.render(area, frame.buffer_mut());
    let inner = widgets::pane(frame, area, "Handing over", Border::Focused);
    let last = &lines[lines.len().saturating_sub(inner.height.into())..];
    for (line, row) in last.iter().zip(inner.rows()) {
        frame.render_widget(
            fit::words(span(line, theme::PLAIN).into(), row.width.into()),
            row,
        );
    }
}

/// `Fetched 4 of 6 repos · 1.2 MiB/s`, or how far the examination is.
fn doing(
    Pulse {
        fetches,
        tally,
        examined,
    }: &Pulse,
) -> Option<String> {
    if tally.done < tally.total {
        let rate: u64 = fetches.iter().map(|fetch| fetch.bytes_per_second).sum();
        let rate = if rate > 0 {
            format!(" · {}/s", text::size(rate))
        } else {
            String::new()
        };
        return Some(format!(
            "Fetched {} of {}{rate}",
            tally.done,
            text::count(tally.total, "repo")
        ));
    }
    examined.map(|(done, total)| format!("Examined {done} of {}", text::count(total, "change")))
}

fn status_line(app: &App) -> Line<'static> {
    let doing = doing(&app.pulse);
    Line::from(match (&app.prompt, &app.status, &app.activity) {
        (Some(Prompt::Query(query)), ..) => vec![
            span(format!(" /{query}"), theme::PLAIN),
            span(" ", theme::SELECTED),
        ],
        (Some(Prompt::Discard), ..) => vec![span(" Discard your decisions?", theme::WARN.bold())],
        (_, Some(Status::Done(said)), _) => vec![span(format!(" {said}"), theme::GOOD)],
        (_, Some(Status::Warning(said)), _) => vec![span(format!(" ! {said}"), theme::WARN)],
        (_, Some(Status::Failed(why)), _) => vec![span(format!(" ✗ {why}"), theme::BAD)],
        (.., Activity::Planning(_)) => vec![span(
            format!(" Planning… {}", doing.unwrap_or_default()),
            theme::ACCENT,
        )],
        (.., Activity::Writing(_) | Activity::Holding) => vec![span(" Writing…", theme::ACCENT)],
        (.., Activity::Idle) => vec![span(format!(" {}", doing.unwrap_or_default()), theme::DIM)],
    })
}

fn footer(app: &App, width: usize) -> Line<'static> {
    let mut offered: Vec<_> = match app.prompt {
        Some(Prompt::Query(_)) => vec![("enter", "done"), ("esc", "cancel")],
        Some(Prompt::Discard) => vec![("y", "discard"), ("n", "go back")],
        None => keys::bindings(app.mode())
            .map(|binding| (binding.label, binding.short))
            .collect(),
    };
    offered.retain(|(_, word)| !word.is_empty());
    let width_of = |offered: &[(&str, &str)]| {
        offered
            .iter()
            .map(|(key, word)| key.len() + word.len() + 3)
            .sum::<usize>()
    };
    while offered.len() > 2 && width_of(&offered) > width {
        offered.remove(offered.len() - 3);
    }
    let entry = |(key, word)| {
        [
            span(format!(" {key}"), theme::HEADING),
            span(format!(" {word} "), theme::PLAIN),
        ]
    };
    offered.into_iter().flat_map(entry).collect()
}
