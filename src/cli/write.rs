//! The commands that change the project.

use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::args::{AddArgs, AdoptArgs, ReviewArgs, WriteArgs};
use super::console::{BOLD, PLAIN};
use super::{Context, Failure, Outcome, fail_on, outcome, summary};
use crate::engine::{
    self, Attendance, Engine, Examined, Examiner, NextStep, Operation, SkipPolicy, WriteOptions,
};
use crate::examine::Detail;
use crate::git::{Event, Observer, Store};
use crate::install::Overrides;
use crate::model::{FileEdit, Goal, Pinning, Request};
use crate::resolve::holds::HoldAction;
use crate::util::error::{Result, Warning};
use crate::{formats, tui};

fn options(context: &Context, write: WriteArgs, review: &ReviewArgs) -> WriteOptions {
    let attendance = if context.is_interactive() && !write.yes {
        Attendance::Attended
    } else {
        Attendance::Unattended
    };
    let overrides = if write.force {
        Overrides::EditsAndGate
    } else if write.replace_edits {
        Overrides::Edits
    } else {
        Overrides::Nothing
    };
    let detail = if context.console.json || review.summary.is_some() {
        Detail::Full
    } else {
        Detail::Verdict
    };
    let pinning = if review.no_pin {
        Pinning::HashOnly
    } else {
        Pinning::Commit
    };
    WriteOptions {
        attendance,
        pinning,
        locked: write.locked,
        dry_run: write.dry_run,
        overrides,
        min_age: review.min_age,
        cooldown: review.cooldown,
        skip_policy: SkipPolicy {
            flagged: review.skip_flagged,
            failures: review.keep_going,
        },
        detail,
    }
}

pub fn run(context: &Context, goal: Goal, write: WriteArgs, review: &ReviewArgs) -> Outcome {
    let options = options(context, write, review);
    let engine = context.engine(Operation::Write, &options)?;
    let summary = review.summary.as_deref();
    carry_out(context, &engine, Request::new(goal), &options, summary)
}

pub fn update(
    context: &Context,
    names: &[String],
    write: WriteArgs,
    review: &ReviewArgs,
) -> Outcome {
    let options = options(context, write, review);
    let engine = context.engine(Operation::Update, &options)?;
    let (request, warnings) = engine::update_request(&engine, names)?;
    for warning in &warnings {
        context.console.warning(warning);
    }
    carry_out(
        context,
        &engine,
        request,
        &options,
        review.summary.as_deref(),
    )
}

pub fn add(context: Context, args: &AddArgs) -> Outcome {
    let store = context.store();
    let goal = engine::add_goal(
        &context.session.location,
        &store,
        &args.source,
        &args.skills,
    )?;
    let review = ReviewArgs {
        no_pin: args.no_pin,
        ..ReviewArgs::default()
    };
    match goal {
        // With a new store, since this one has been told to fetch no files.
        Goal::Add(_) => run(&context, goal, args.write, &review),
        _ => add_entries(context, store, goal, args.write, &review),
    }
}

pub fn adopt(context: Context, args: &AdoptArgs) -> Outcome {
    let goal = Goal::Adopt(engine::selection(&args.from, &args.names));
    let review = ReviewArgs {
        no_pin: args.no_pin,
        ..ReviewArgs::default()
    };
    let store = context.store();
    add_entries(context, store, goal, args.write, &review)
}

/// Creates the lockfile if there is none.
fn add_entries(
    mut context: Context,
    store: Arc<Store>,
    goal: Goal,
    write: WriteArgs,
    review: &ReviewArgs,
) -> Outcome {
    let (format, _) = formats::with_catalogs();
    context.session.location.starts = Some(format);
    let options = options(&context, write, review);
    let engine = context.engine_with(store, Operation::EditEntries, &options)?;
    carry_out(&context, &engine, Request::new(goal), &options, None)
}

pub fn remove(context: &Context, names: &[String], write: WriteArgs) -> Outcome {
    let options = options(context, write, &ReviewArgs::default());
    let engine = context.engine(Operation::EditEntries, &options)?;
    let request = Request::new(engine.removal_goal(names)?);
    carry_out(context, &engine, request, &options, None)
}

pub fn pin(context: &Context, dry_run: bool) -> Outcome {
    let options = WriteOptions {
        dry_run,
        ..WriteOptions::default()
    };
    let engine = context.engine(Operation::EditEntries, &options)?;
    carry_out(context, &engine, Request::new(Goal::Pin), &options, None)
}

pub fn unpin(context: &Context, names: &[String], dry_run: bool) -> Outcome {
    let options = WriteOptions {
        dry_run,
        ..WriteOptions::default()
    };
    let engine = context.engine(Operation::EditEntries, &options)?;
    let mut named = None;
    if !names.is_empty() {
        let plan = engine.inspect()?;
        fail_on(&plan.project_errors())?;
        named = Some(engine::select(&plan.graph, names)?.into_iter().collect());
    }
    let request = Request::new(Goal::Unpin(named));
    carry_out(context, &engine, request, &options, None)
}

pub fn undo(context: &Context, steps: usize, write: WriteArgs) -> Outcome {
    let options = options(context, write, &ReviewArgs::default());
    let engine = context.engine(Operation::Undo, &options)?;
    let goal = engine.undo_goal(steps, options.overrides)?;
    if let Goal::Undo(undo) = &goal
        && undo.is_a_redo
    {
        let warning = Warning::new("The last write was an undo, so this redoes what it undid");
        let hint = "To go further back, see `prosedeps undo --list` and pass --steps.";
        context.console.warning(&warning.hint(hint));
    }
    carry_out(context, &engine, Request::new(goal), &options, None)
}

fn carry_out(
    context: &Context,
    engine: &Engine,
    request: Request,
    options: &WriteOptions,
    summary: Option<&Path>,
) -> Outcome {
    let examined = match engine.plan_write(request, options)? {
        NextStep::Write(examined) => examined,
        NextStep::Review(request) => {
            let start = tui::Start {
                opening: tui::Opening::Command(request),
                overrides: options.overrides,
                min_age: options.min_age,
            };
            return in_tui(context, start, summary);
        }
    };
    let console = &context.console;
    console.clear_bars();
    outcome::print_plan_warnings(console, &examined);
    if examined.plan().errors.is_empty() {
        outcome::print_risks(console, &examined);
        write_summary(context, summary, &examined)?;
    }
    let approved = engine::approve(&examined, options.approver()).map_err(Failure)?;
    let applied = engine.apply(approved, options.apply_options())?;
    let tense = if options.dry_run {
        outcome::Tense::Would
    } else {
        outcome::Tense::Did
    };
    outcome::print(console, &examined, &applied, tense);
    if examined.fails_after_writing(&applied) {
        // The warnings have named the packages.
        return Err(Failure(Vec::new()));
    }
    Ok(())
}

pub fn in_tui(context: &Context, start: tui::Start, summary: Option<&Path>) -> Outcome {
    let console = &context.console;
    console.stop_bars();
    let (exit, output) = tui::run(context.session.clone(), start)?;
    for line in output {
        console.event(Event::Output(line));
    }
    match exit {
        tui::Exit::Closed => Ok(()),
        tui::Exit::Failed(errors) => Err(Failure(errors)),
        tui::Exit::Discarded => {
            console.summary(&[(PLAIN, "Discarded; nothing was written.")]);
            Err(Failure(Vec::new()))
        }
        tui::Exit::Written(examined, applied) => {
            outcome::print_plan_warnings(console, &examined);
            outcome::print(console, &examined, &applied, outcome::Tense::Did);
            Ok(write_summary(context, summary, &examined)?)
        }
    }
}

fn write_summary(context: &Context, file: Option<&Path>, examined: &Examined) -> Result<()> {
    let Some(file) = file else { return Ok(()) };
    let sections = summary::left_out(&examined.left_out());
    let markdown = summary::markdown("Dependency updates", examined.rows(), &sections);
    context.write_summary(file, &markdown)
}

pub fn hold(context: &Context, names: &[String], action: HoldAction) -> Outcome {
    let options = WriteOptions::default();
    let engine = context.engine(Operation::Write, &options)?;
    let plan = engine.inspect()?;
    fail_on(&plan.project_errors())?;
    let packages = engine::select(&plan.graph, names)?;
    let named = packages.iter().cloned().collect();
    let (goal, state) = match action {
        HoldAction::Hold => (Goal::Hold(named), " is held."),
        HoldAction::Release => (Goal::Unhold(named), " is not held."),
    };
    let examined = Examiner::default().examine(&engine, &Request::new(goal), drop)?;
    let approved = engine::approve(&examined, options.approver()).map_err(Failure)?;
    engine.apply(approved, options.apply_options())?;

    let console = &context.console;
    if console.json {
        console.print_json(&json!({
            "packages": packages,
            "held": action == HoldAction::Hold,
            "changed": examined.plan().edits.iter().any(FileEdit::changes),
        }));
        return Ok(());
    }
    for package in packages {
        console.summary(&[(BOLD, &package.to_string()), (PLAIN, state)]);
    }
    Ok(())
}
