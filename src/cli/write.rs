//! The commands that change the project: plan, review or warn, apply, and say what was done.

use std::sync::Arc;

use serde_json::json;

use super::args::{ReviewArgs, WriteArgs};
use super::console::{BOLD, CYAN, DIM, GREEN, PLAIN, RED, YELLOW};
use super::{Context, Failure, Outcome, fail_on, select, summary};
use crate::engine::{ApplyOptions, Approver, Engine, Examined, Examiner, Leaving, Recovery};
use crate::examine::Detail;
use crate::git::{Event, Observer};
use crate::install::record::Record;
use crate::model::{Change, Conflict, FileEdit, Goal, Request, labels};
use crate::project::Applied;
use crate::util::error::{Result, Warning};
use crate::{engine, text, tui};

pub fn update(
    context: &Context,
    repos: &[String],
    write: WriteArgs,
    review: &ReviewArgs,
) -> Outcome {
    let engine = context.engine_for(write)?;
    let (request, warnings) = engine::update_request(&engine, repos)?;
    warnings
        .iter()
        .for_each(|warning| context.console.warning(warning));
    run(context, &engine, request, write, review)
}

pub fn run(
    context: &Context,
    engine: &Arc<Engine>,
    request: Request,
    write: WriteArgs,
    review: &ReviewArgs,
) -> Outcome {
    let console = &context.console;
    let may_review = context.may_review(write);
    let open_review = |request: &Request| {
        let opening = tui::Opening::Command(request.clone());
        in_tui(
            context,
            tui::Start {
                opening,
                force: write.force,
                min_age: review.min_age,
            },
            review,
        )
    };
    if !write.dry_run && !matches!(request.goal, Goal::Restore(_)) {
        engine.can_apply(&request.goal)?;
    }
    let cutoff = review
        .cooldown
        .map(|age| text::now().saturating_sub_unsigned(age.as_secs()));
    let request = Request {
        locked: write.locked,
        cutoff,
        ..request
    };
    let leaving = Leaving {
        flagged: review.skip_flagged,
        unreachable: review.keep_going,
    };
    let always_reviews = may_review && matches!(request.goal, Goal::Update(_));
    if always_reviews && !leaving.flagged && !leaving.unreachable {
        return open_review(&request);
    }

    // Whether a change is breaking is a detail.
    let needs_details = console.json || review.summary.is_some() || leaving.flagged;
    let detail = if needs_details {
        Detail::Full
    } else {
        Detail::Verdict
    };
    let examined =
        Examiner::new(review.min_age, detail).examine_leaving(engine, request, leaving)?;
    console.clear_bars();
    let approver = if write.force {
        Approver::Force
    } else {
        Approver::Policy
    };
    if always_reviews || (may_review && engine::calls_for_a_person(&examined, approver)) {
        return open_review(examined.request());
    }
    warnings(&examined)
        .iter()
        .for_each(|warning| console.warning(warning));
    if examined.plan().errors.is_empty() {
        warn_of_risks(context, &examined);
        write_summary(context, review, &examined)?;
    }

    let approved = engine::approve(&examined, approver).map_err(Failure)?;
    let applied = engine.apply(
        approved,
        ApplyOptions {
            force: write.force,
            dry_run: write.dry_run,
        },
    )?;
    report(context, &examined, &applied, write.dry_run);
    Ok(())
}

fn warn_of_risks(context: &Context, examined: &Examined) {
    let is_open =
        |conflict: &&Conflict| !examined.request().decisions.contains_key(&conflict.package);
    for conflict in examined.plan().conflicts.iter().filter(is_open) {
        context.console.warning(&labels::conflict_warning(conflict));
    }
    for row in examined
        .rows()
        .iter()
        .filter(|row| !row.flags.is_empty() && !row.change.is_skipped())
    {
        let warning = Warning::new(format!(
            "{} {} needs a look:",
            row.package(),
            row.movement()
        ));
        context
            .console
            .warning(&warning.details(row.flags.iter().map(|flag| flag.message.clone())));
    }
}

pub fn in_tui(context: &Context, start: tui::Start, review: &ReviewArgs) -> Outcome {
    context.console.stop_bars();
    let (exit, output) = tui::run(context.session.clone(), start)?;
    output
        .into_iter()
        .for_each(|line| context.console.event(Event::Output(line)));
    match exit {
        tui::Exit::Closed => Ok(()),
        tui::Exit::Failed(errors) => Err(Failure(errors)),
        tui::Exit::Discarded => {
            context
                .console
                .summary(&[(PLAIN, "Discarded; nothing was written.")]);
            Err(Failure(Vec::new()))
        }
        tui::Exit::Written(examined, applied) => {
            warnings(&examined)
                .iter()
                .for_each(|warning| context.console.warning(warning));
            report(context, &examined, &applied, false);
            Ok(write_summary(context, review, &examined)?)
        }
    }
}

fn write_summary(context: &Context, review: &ReviewArgs, examined: &Examined) -> Result<()> {
    let Some(file) = &review.summary else {
        return Ok(());
    };
    let sections = [summary::left_out(&examined.left_out())];
    context.write_summary(
        file,
        &summary::markdown("Dependency updates", examined.rows(), &sections),
    )
}

/// The plan's own, and one for each package that was left out.
fn warnings(examined: &Examined) -> Vec<Warning> {
    let left_out = examined.left_out().into_iter().map(|one| {
        let warning = Warning::new(format!(
            "Left out for {}: {}",
            one.package,
            labels::why_left_out(one)
        ));
        warning.details(one.details.iter().cloned())
    });
    examined
        .plan()
        .warnings
        .iter()
        .cloned()
        .chain(left_out)
        .collect()
}

fn report(context: &Context, examined: &Examined, applied: &Applied, dry_run: bool) {
    let plan = examined.plan();
    let console = &context.console;
    console.clear_bars();
    applied
        .warnings
        .iter()
        .for_each(|warning| console.warning(warning));
    let row_of = |change: &Change| examined.row(&change.package);
    let written: Vec<_> = plan
        .edits
        .iter()
        .filter(|edit| edit.changes())
        .map(|edit: &FileEdit| edit.path.display().to_string())
        .collect();
    if console.json {
        let change = |change: &Change| super::to_json::change(change, row_of(change));
        return console.print_json(&json!({
            "dry_run": dry_run,
            "written": written,
            "changes": plan.changes.iter().map(change).collect::<Vec<_>>(),
            "conflicts": plan.conflicts,
            "installed": applied.installed,
            "removed": applied.removed,
            "left_out": examined.left_out(),
            "warnings": warnings(examined).iter().chain(&applied.warnings).collect::<Vec<_>>(),
        }));
    }

    for change in &plan.changes {
        let (style, sign, ids) = match (&change.from, &change.to) {
            (Some(pin), _) if change.is_skipped() => {
                (DIM, "= ", format!("stays at {}", pin.short()))
            }
            _ if change.is_skipped() && change.leaves_an_unknown_pin() => {
                (DIM, "= ", "stays as it is".to_owned())
            }
            _ if change.leaves_an_unknown_pin() => (YELLOW, "~ ", labels::movement_of(change)),
            (None, Some(new)) => (GREEN, "+ ", new.short().to_owned()),
            (Some(old), None) => (RED, "- ", old.short().to_owned()),
            (from, to) => (YELLOW, "~ ", labels::movement(from.as_ref(), to.as_ref())),
        };
        let facts = row_of(change)
            .map(|row| &row.report)
            .filter(|report| !report.commits.is_empty() && !change.is_skipped());
        let facts = facts
            .map(|report| {
                format!(
                    "  {}, {}",
                    text::count(report.commits.len(), "commit"),
                    report.scope()
                )
            })
            .unwrap_or_default();
        let row = row_of(change).filter(|_| !change.is_skipped());
        let tags = row
            .filter(|row| row.tags != [None, None])
            .map(|row| format!("  {}", row.movement()))
            .unwrap_or_default();
        let breaking = if row.is_some_and(|row| row.report.is_breaking()) {
            "  breaking"
        } else {
            ""
        };
        console.summary(&[
            (style, sign),
            (BOLD, &change.package.to_string()),
            (PLAIN, " "),
            (style, &ids),
            (CYAN, &tags),
            (RED, breaking),
            (DIM, &facts),
        ]);
    }
    let counted = |verb: &str, packages: &[_]| {
        (!packages.is_empty()).then(|| format!("{verb} {}", text::count(packages.len(), "package")))
    };
    let [install, remove, write] = if dry_run {
        ["install", "remove", "write"]
    } else {
        ["installed", "removed", "wrote"]
    };
    let wrote = (!written.is_empty()).then(|| format!("{write} {}", written.join(" and ")));
    let done: Vec<_> = [
        counted(install, &applied.installed),
        counted(remove, &applied.removed),
        wrote,
    ]
    .into_iter()
    .flatten()
    .collect();
    let sentence = match plan.graph.packages().count() {
        _ if dry_run && !done.is_empty() => format!("Dry run: would {}.", done.join(", ")),
        _ if !done.is_empty() => format!("Done: {}.", done.join(", ")),
        0 if examined.request().goal == Goal::Pin => "No lock here lacks its commits.".to_owned(),
        0 => "No dependencies.".to_owned(),
        packages => format!("Nothing to change in {}.", text::count(packages, "package")),
    };
    console.summary(&[(PLAIN, &sentence)]);
}

pub fn hold(context: &Context, repos: &[String], held: bool) -> Outcome {
    let engine = context.engine(Recovery::Wait)?;
    let plan = engine.inspect()?;
    fail_on(&plan.own_errors())?;
    let packages = select(&plan.graph, repos)?;
    let named = packages.iter().cloned().collect();
    let goal = if held {
        Goal::Hold(named)
    } else {
        Goal::Unhold(named)
    };
    let examined = Examiner::default().examine(&engine, &Request::new(goal), drop)?;
    engine.apply(
        engine::approve(&examined, Approver::Policy).map_err(Failure)?,
        ApplyOptions::default(),
    )?;
    let changed = examined.plan().edits.iter().any(FileEdit::changes);
    if context.console.json {
        context
            .console
            .print_json(&json!({ "packages": packages, "held": held, "changed": changed }));
        return Ok(());
    }
    for package in packages {
        context.console.summary(&[
            (BOLD, &package.to_string()),
            (PLAIN, if held { " is held." } else { " is not held." }),
        ]);
    }
    Ok(())
}

pub fn list_writes(context: &Context) -> Outcome {
    const MOST_CHANGES: usize = 3;
    let console = &context.console;
    let history = context.engine(Recovery::IfIdle)?.history()?;
    let files = |record: &Record| -> Vec<String> {
        let changed = record.edits.iter().filter(|edit| edit.before != edit.after);
        changed
            .map(|edit| edit.path.display().to_string())
            .collect()
    };
    if console.json {
        let write = |(steps, record): (usize, &Record)| {
            json!({
                "steps": steps, "time": record.id.seconds(), "command": record.command,
                "changes": record.changes, "written": files(record),
            })
        };
        console.print_json(&json!({ "writes": Vec::from_iter((1..).zip(&history).map(write)) }));
        return Ok(());
    }
    if history.is_empty() {
        console.summary(&[(PLAIN, "There is nothing to undo.")]);
    }
    for (steps, record) in (1..).zip(&history) {
        let mut what = if record.changes.is_empty() {
            files(record)
        } else {
            record.changes.clone()
        };
        if what.len() > MOST_CHANGES {
            let more = what.split_off(MOST_CHANGES).len();
            what.push(format!("and {more} more"));
        }
        console.line(&[
            (BOLD, &format!("{steps:>2}")),
            (
                DIM,
                &format!("  {:>4} ago", text::age(record.id.seconds(), text::now())),
            ),
            (CYAN, &format!("  {:7}", record.command)),
            (PLAIN, &format!("  {}", what.join(", "))),
        ]);
    }
    Ok(())
}
