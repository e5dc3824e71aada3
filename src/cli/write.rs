//! The commands that change the project: plan, review or warn, apply, and say what was done.

use std::sync::Arc;

use serde_json::json;

use super::{
    Context, Failure, Outcome,
    args::{ReviewArgs, WriteArgs},
    console::{BOLD, DIM, GREEN, PLAIN, RED, YELLOW},
    fail_on, select,
};
use crate::{
    disk,
    engine::{ApplyOptions, Engine},
    error::{Error, Kind, Result, Warning},
    examine::{Reviewer, Row, summary},
    git::{Event, Observer},
    model::{Change, FileEdit, FlagKind, Goal, Plan, Request},
    project::Applied,
    text, tui, words,
};

pub fn update(context: &Context, repos: &[String], write: WriteArgs, review: &ReviewArgs) -> Outcome {
    let engine = context.engine()?;
    let mut named = None;
    if !repos.is_empty() {
        let graph = engine.inspect()?.graph;
        let packages = select(&graph, repos)?;
        for held in packages.iter().filter(|package| graph.nodes[package].held) {
            context.console.warning(
                &Warning::new(format!("{held} is held, and stays"))
                    .hint(format!("`prosedeps unhold {held}` releases it.")),
            );
        }
        named = Some(packages.into_iter().collect());
    }
    run(context, &engine, Goal::Update(named), write, review)
}

pub fn run(context: &Context, engine: &Arc<Engine>, goal: Goal, write: WriteArgs, review: &ReviewArgs) -> Outcome {
    let is_update = matches!(goal, Goal::Update(_));
    let may_review = context.is_interactive() && !(write.yes || write.dry_run || write.locked);
    let open_review = || {
        in_tui(context, tui::Start { goal: Some(goal.clone()), force: write.force, min_age: review.min_age }, review)
    };
    if !write.dry_run && !matches!(goal, Goal::Restore(_)) {
        engine.can_apply(&goal)?;
    }
    if may_review && is_update {
        return open_review();
    }
    let mut plan = engine.plan(&Request::new(goal.clone()), drop)?;
    context.console.clear_bars();
    let merged = plan.errors.iter().any(|error| error.kind == Kind::Merged);
    if may_review && (merged || (plan.errors.is_empty() && !plan.conflicts.is_empty())) {
        return open_review();
    }
    plan.warnings.iter().for_each(|warning| context.console.warning(warning));
    fail_on(&plan.errors)?;
    if write.locked {
        keep_lock(&mut plan)?;
    }

    // What an install adds, the user asked for by name; what moves was chosen for them.
    let examined = |change: &Change| {
        is_update
            || review.summary.is_some()
            || (change.from.is_some() && change.to.is_some() && !matches!(goal, Goal::Restore(_)))
    };
    let rows = Reviewer::new(review.min_age).rows(engine, &plan, examined);
    engine.store().cancel().check()?;
    plan.conflicts.iter().for_each(|conflict| context.console.warning(&words::conflict_warning(conflict)));
    for row in rows.iter().filter(|row| !row.flags.is_empty()) {
        let title = format!(
            "{} {} needs a look:",
            row.package(),
            summary::movement(row.change.from.as_ref(), row.change.target())
        );
        context.console.warning(&Warning::new(title).details(row.flags.iter().map(|flag| flag.message.clone())));
    }
    write_summary(context, review, &rows)?;
    let hiding =
        rows.iter().filter(|row| !write.force && row.flags.iter().any(|flag| flag.kind == FlagKind::HiddenCharacters));
    let refusal = |row: &Row| {
        let error = Error::new(format!("{} would bring hidden characters, so nothing was written", row.package()));
        error.hint(format!("Read them with `prosedeps diff {}`. Then hold the repo, or pass --force.", row.package()))
    };
    fail_on(&hiding.map(refusal).collect::<Vec<_>>())?;

    let applied = engine.apply(
        &goal,
        &plan,
        ApplyOptions { force: write.force, dry_run: write.dry_run, locked: write.locked },
    )?;
    report(context, &plan, &rows, &applied, write.dry_run);
    Ok(())
}

/// `--locked`: a pin may not change, and what else could be recorded is left unwritten.
fn keep_lock(plan: &mut Plan) -> Result<()> {
    if !plan.changes.is_empty() {
        let line = |change: &Change| {
            format!("{}: {}", change.package, summary::movement(change.from.as_ref(), change.to.as_ref()))
        };
        let error =
            Error::new("The lock would have to change, and --locked was given").details(plan.changes.iter().map(line));
        return Err(error.hint("Run the command without --locked, and commit the lock."));
    }
    plan.edits.iter_mut().for_each(|edit| edit.after.clone_from(&edit.before));
    Ok(())
}

pub fn in_tui(context: &Context, start: tui::Start, review: &ReviewArgs) -> Outcome {
    let (exit, output) = tui::run(context.session.clone(), start)?;
    output.into_iter().for_each(|line| context.console.event(Event::Output(line)));
    match exit {
        tui::Exit::Closed => Ok(()),
        tui::Exit::Failed(errors) => Err(Failure(errors)),
        tui::Exit::Discarded => {
            context.console.summary(&[(PLAIN, "Discarded; nothing was written.")]);
            Err(Failure(Vec::new()))
        }
        tui::Exit::Written(written) => {
            written.plan.warnings.iter().for_each(|warning| context.console.warning(warning));
            report(context, &written.plan, &written.rows, &written.applied, false);
            Ok(write_summary(context, review, &written.rows)?)
        }
    }
}

fn write_summary(context: &Context, review: &ReviewArgs, rows: &[Row]) -> Result<()> {
    use crate::error::IoContext;
    let Some(path) = review.summary.as_ref().map(|path| context.path(path)) else { return Ok(()) };
    disk::create_parent(&path)?;
    // In place, since it may be a pipe or a file that CI holds open.
    std::fs::write(&path, summary::markdown(rows)).doing("write", &path)
}

fn report(context: &Context, plan: &Plan, rows: &[Row], applied: &Applied, dry_run: bool) {
    let console = &context.console;
    console.clear_bars();
    applied.warnings.iter().for_each(|warning| console.warning(warning));
    let row_of = |change: &Change| rows.iter().find(|row| *row.package() == change.package);
    let written: Vec<_> = plan
        .edits
        .iter()
        .filter(|edit| edit.changes())
        .map(|edit: &FileEdit| edit.path.display().to_string())
        .collect();
    if console.json {
        let change = |change: &Change| {
            let mut value = row_of(change).map_or_else(|| json!({}), |row| summary::report_json(&row.report));
            value["package"] = json!(change.package);
            value["format"] = json!(change.package.format);
            (value["from"], value["to"]) = (json!(change.from), json!(change.to));
            value["flags"] = json!(row_of(change).map_or(&change.flags, |row| &row.flags));
            value
        };
        return console.print_json(&json!({
            "dry_run": dry_run,
            "written": written,
            "changes": plan.changes.iter().map(change).collect::<Vec<_>>(),
            "conflicts": plan.conflicts,
            "installed": applied.installed,
            "removed": applied.removed,
            "warnings": plan.warnings.iter().chain(&applied.warnings).collect::<Vec<_>>(),
        }));
    }

    for change in &plan.changes {
        let (style, sign, ids) = match (&change.from, &change.to) {
            (Some(pin), _) if change.is_skipped() => (DIM, "= ", format!("stays at {}", pin.short())),
            (None, Some(new)) => (GREEN, "+ ", new.short().to_owned()),
            (Some(old), None) => (RED, "- ", old.short().to_owned()),
            (from, to) => (YELLOW, "~ ", summary::movement(from.as_ref(), to.as_ref())),
        };
        let facts =
            row_of(change).map(|row| &row.report).filter(|report| !report.commits.is_empty() && !change.is_skipped());
        let facts = facts
            .map(|report| format!("  {}, {}", text::count(report.commits.len(), "commit"), report.scope()))
            .unwrap_or_default();
        console.summary(&[
            (style, sign),
            (BOLD, &change.package.to_string()),
            (PLAIN, " "),
            (style, &ids),
            (DIM, &facts),
        ]);
    }
    let counted = |verb: &str, packages: &[_]| {
        (!packages.is_empty()).then(|| format!("{verb} {}", text::count(packages.len(), "package")))
    };
    let [install, remove, write] =
        if dry_run { ["install", "remove", "write"] } else { ["installed", "removed", "wrote"] };
    let wrote = (!written.is_empty()).then(|| format!("{write} {}", written.join(" and ")));
    let done: Vec<_> = [counted(install, &applied.installed), counted(remove, &applied.removed), wrote]
        .into_iter()
        .flatten()
        .collect();
    let sentence = match plan.graph.packages().count() {
        _ if dry_run && !done.is_empty() => format!("Dry run: would {}.", done.join(", ")),
        _ if !done.is_empty() => format!("Done: {}.", done.join(", ")),
        0 => "No dependencies.".to_owned(),
        packages => format!("Nothing to change in {}.", text::count(packages, "package")),
    };
    console.summary(&[(PLAIN, &sentence)]);
}

pub fn hold(context: &Context, repos: &[String], held: bool) -> Outcome {
    let engine = context.engine()?;
    let plan = engine.inspect()?;
    fail_on(&plan.own_errors())?;
    let packages = select(&plan.graph, repos)?;
    if let Some(unpinned) = packages.iter().find(|package| plan.graph.nodes[package].pinned.is_none()) {
        return Err(Error::new(format!("{unpinned} has no pin to hold")).hint("Run `prosedeps install` first.").into());
    }
    let changed = engine.hold(&packages, held)?;
    if context.console.json {
        context.console.print_json(&json!({ "packages": packages, "held": held, "changed": changed }));
        return Ok(());
    }
    for package in packages {
        context
            .console
            .summary(&[(BOLD, &package.to_string()), (PLAIN, if held { " is held." } else { " is not held." })]);
    }
    Ok(())
}
