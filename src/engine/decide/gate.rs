//! The one gate: [`Engine::apply`](crate::engine::Engine::apply) takes only what [`approve`] has made.
//!
//! | Found | With nobody reviewing | In a review |
//! |---|---|---|
//! | Hidden characters that can carry words, a delivered file that could not be examined, or installed files of an unknown version | Stops, unless forced | Starts unaccepted |
//! | Any other flag, or a version conflict | A warning | Starts unaccepted |

use super::decisions::{Decisions, Mark};
use crate::engine::Engine;
use crate::engine::plan::examiner::Examined;
use crate::engine::plan::row::{Row, RowKind};
use crate::install::Overrides;
use crate::install::changeset::Unhashed;
use crate::model::{Flag, FlagKind, Goal, Graph};
use crate::text;
use crate::util::error::{Error, ErrorKind, Result, Warning};
use crate::util::repo_path;

#[derive(Clone, Copy)]
pub enum Approver<'a> {
    /// Nobody is looking.
    Policy,
    /// `--force`.
    Force,
    Person(&'a Decisions),
}

/// A plan that may be written.
pub struct Approved<'a>(&'a Examined);

impl<'a> Approved<'a> {
    pub(in crate::engine) fn examined(&self) -> &'a Examined {
        self.0
    }
}

/// The error holds every reason why not.
pub fn approve<'a>(
    examined: &'a Examined,
    approver: Approver<'_>,
) -> Result<Approved<'a>, Vec<Error>> {
    if !examined.plan().errors.is_empty() {
        return Err(examined.plan().errors.clone());
    }
    if examined.request().goal == Goal::Inspect {
        return Err(vec![Error::new("This review is read-only")]);
    }
    let refusals = match approver {
        Approver::Policy => examined.rows().iter().filter_map(refusal).collect(),
        Approver::Force => Vec::new(),
        Approver::Person(decisions) => Vec::from_iter(undecided(examined, decisions)),
    };
    if refusals.is_empty() {
        Ok(Approved(examined))
    } else {
        Err(refusals)
    }
}

/// Whether a person at the terminal should be asked, and not `unattended` be left to decide.
pub fn calls_for_a_person(examined: &Examined, unattended: Approver<'_>) -> bool {
    let plan = examined.plan();
    if plan
        .errors
        .iter()
        .any(|error| error.kind == ErrorKind::Merged)
    {
        return true;
    }
    plan.errors.is_empty() && (!plan.conflicts.is_empty() || approve(examined, unattended).is_err())
}

/// Whether a person who is looking at the screen already has anything to decide.
pub fn has_decisions(examined: &Examined) -> bool {
    let is_update = matches!(examined.request().goal, Goal::Update(_));
    let is_flagged = examined.plan().errors.is_empty()
        && examined.rows().iter().any(|row| !row.flags.is_empty());
    let chooses = !examined.request().decisions.is_empty();
    let has_rows = !examined.rows().is_empty();
    let ends_a_merge = examined.plan().is_merge;
    ends_a_merge
        || is_flagged
        || chooses
        || calls_for_a_person(examined, Approver::Policy)
        || (is_update && has_rows)
}

fn refusal(row: &Row) -> Option<Error> {
    let package = row.package();
    let error = match row.stopping_flag()?.kind {
        FlagKind::HiddenCharacters => Error::new(format!(
            "{package} contains hidden characters, so nothing was written"
        )),
        FlagKind::UnknownVersion => Error::new(format!(
            "The installed version of {package} is unknown, so nothing was written"
        )),
        _ => Error::new(format!(
            "{package} could not be examined, so nothing was written"
        )),
    };
    Some(error.hint(match row.change.is_new() {
        false => format!(
            "Read the change with `prosedeps diff {package}`. Then pass --force to accept it, or \
             skip it with `prosedeps hold {package}`."
        ),
        true => "Run the command in a terminal to review the package, or pass --force.".to_owned(),
    }))
}

fn undecided(examined: &Examined, decisions: &Decisions) -> Option<Error> {
    if decisions.request() != examined.request() {
        return Some(Error::new(
            "The review is still applying your last decision",
        ));
    }
    let open: Vec<_> = examined
        .rows()
        .iter()
        .filter(|row| decisions.mark(row) == Mark::Undecided)
        .collect();
    let noun = if open.iter().all(|row| row.kind() == RowKind::Conflict) {
        "conflict"
    } else {
        "row"
    };
    (!open.is_empty()).then(|| Error::new(format!("{} undecided", text::count(open.len(), noun))))
}

/// Examines, as new, the files that are installed from a pin whose hash does not cover them. Returns
/// the warning that names them.
pub fn check_unhashed(
    engine: &Engine,
    graph: &Graph,
    unhashed: &Unhashed,
    overrides: Overrides,
) -> Result<Warning> {
    let Unhashed {
        package,
        commit,
        files,
    } = unhashed;
    let mut flags = engine.report(graph, package, None, Some(commit))?.flags;
    let folder = graph.folder_of(package);
    flags.retain(|flag| match &flag.file {
        // A flag on a symlink may name its target, which can be anywhere in the repo.
        Some(file) => files.contains(file) || repo_path::below(file, folder).is_none(),
        None => flag.stops(),
    });
    let problem = format!("The lockfile's hash does not cover these files of {package}:");
    let warning = Warning::new(problem)
        .details(files.iter().cloned())
        .details(flags.iter().map(|flag| flag.message.clone()));
    if flags.iter().any(Flag::stops) && !overrides.opens_gate() {
        return Err(warning.hint("Nothing was written. To install them anyway, pass --force."));
    }
    Ok(warning
        .hint("Check these files, then run `prosedeps pin`. A pinned commit covers every file."))
}
