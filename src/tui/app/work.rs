//! Loading, planning and writing, and what follows each.

use std::sync::Arc;

use super::{Activity, AfterPlanning, App, Focus, Prompt, Status};
use crate::engine::Decisions;
use crate::model::{FileEdit, Goal, Request};
use crate::project::Applied;
use crate::tui::browse::Loaded;
use crate::tui::message::{Aim, Job, Refetch};
use crate::tui::planned::Planned;
use crate::tui::review::Review;
use crate::tui::session::{Exit, Opening};
use crate::util::error::{Error, ErrorKind, Result};
use crate::{engine, text};

impl App {
    /// Opened by `install` or `update`, and to end with it.
    pub(super) fn is_for_a_command(&self) -> bool {
        matches!(self.opening, Opening::Command(_))
    }

    pub(super) fn load(&mut self, refetch: Refetch) {
        self.tickets.load = self.ticket();
        self.start(Job::Load(self.tickets.load, refetch));
    }

    pub(super) fn loaded(&mut self, loaded: Result<Loaded>) {
        match loaded {
            Ok(loaded) => self.browse.load(loaded),
            Err(error) => self.browse.errors = vec![error],
        }
        let is_merged = self
            .browse
            .errors
            .iter()
            .any(|error| error.kind == ErrorKind::Merged);
        if is_merged && self.aim.is_none() {
            self.plan(Aim::Request(Request::new(Goal::Install)));
        }
        for error in &self.failure {
            if !self.browse.errors.contains(error) {
                self.browse.errors.push(error.clone());
            }
        }
    }

    fn begin_planning(&mut self) {
        self.tickets.plan = self.ticket();
        self.activity = Activity::Planning(AfterPlanning::Show);
    }

    pub(super) fn plan(&mut self, aim: Aim) {
        self.begin_planning();
        self.aim = Some(aim.clone());
        self.failure.clear();
        self.browse.forget_failures();
        self.start(Job::Plan(self.tickets.plan, aim));
    }

    /// After a decision nothing is fetched again: a password prompt would swallow the next keys.
    pub(super) fn replan(&mut self, refetch: Refetch) {
        let Some(Review {
            planned,
            decisions: Some(decisions),
            ..
        }) = &self.review
        else {
            return;
        };
        let (planned, decisions) = (planned.clone(), decisions.clone());
        self.begin_planning();
        self.start(Job::Replan(self.tickets.plan, planned, decisions, refetch));
    }

    pub(super) fn show_changes(&mut self, index: usize) {
        let Opening::Changes(all) = &self.opening else {
            return;
        };
        let Some((_, changes)) = all.get(index).cloned() else {
            return;
        };
        self.shown_changes = index;
        self.begin_planning();
        self.start(Job::Show(self.tickets.plan, changes));
    }

    pub(super) fn planned(&mut self, outcome: Result<(Arc<Planned>, Option<Decisions>)>) {
        let then_write = matches!(
            std::mem::take(&mut self.activity),
            Activity::Planning(AfterPlanning::Write)
        );
        let (planned, decisions) = match outcome {
            Ok(planned) => planned,
            Err(error) => return self.fail(vec![error]),
        };
        match (&mut self.review, decisions) {
            (Some(review), Some(decisions)) => review.replace(planned, decisions),
            (None, Some(decisions)) if !engine::has_decisions(&planned.examined) => {
                return self.write_unasked(planned, decisions);
            }
            (_, decisions) => self.open_review(planned, decisions),
        }
        self.refresh_diff();
        self.describe();
        if then_write {
            self.write_review();
        }
    }

    fn open_review(&mut self, planned: Arc<Planned>, decisions: Option<Decisions>) {
        let mut review = Review::new(planned, decisions);
        if let Opening::Changes(all) = &self.opening {
            review.title.clone_from(&all[self.shown_changes].0);
            if all.len() > 1 {
                review.title += &format!(
                    " · project {} of {}, ] for the next",
                    self.shown_changes + 1,
                    all.len()
                );
            }
        }
        if let Some(Aim::Request(request)) = &self.aim {
            review.list(request.decisions.keys().next());
            review.has_decided = !request.decisions.is_empty() && !self.is_for_a_command();
        }
        self.review = Some(review);
        // A word that is being typed goes on into the review's filter, and is not taken for its keys.
        self.prompt
            .take_if(|prompt| !matches!(prompt, Prompt::Query(_)));
        self.status = None;
        self.focus = Focus::List;
        self.layers.clear();
    }

    /// For a plan in which there is nothing to decide.
    fn write_unasked(&mut self, planned: Arc<Planned>, decisions: Decisions) {
        self.browse.grow(&planned.plan().graph);
        if planned.plan().errors.is_empty() {
            return self.write(planned, decisions);
        }
        self.fail(planned.plan().errors.clone());
        if let Some((package, _)) = planned.failures.first() {
            self.browse.select(package);
        }
    }

    fn fail(&mut self, errors: Vec<Error>) {
        self.status = errors
            .first()
            .map(|error| Status::Failed(error.message.clone()));
        if let Some(review) = &mut self.review {
            review.refusal = errors.into_iter().next();
            return self.describe();
        }
        self.browse.errors.clone_from(&errors);
        self.browse.select_project();
        self.failure = errors;
    }

    pub(super) fn write_review(&mut self) {
        if let Activity::Planning(after) = &mut self.activity {
            *after = AfterPlanning::Write;
            return;
        }
        let Some(review) = &self.review else { return };
        match (review.cannot_write(), &review.decisions) {
            (None, Some(decisions)) => self.write(review.planned.clone(), decisions.clone()),
            (why, _) => self.status = why.map(Status::Failed),
        }
    }

    fn write(&mut self, planned: Arc<Planned>, decisions: Decisions) {
        self.activity = Activity::Writing(planned.clone());
        self.start(Job::Write(planned, decisions));
    }

    pub(super) fn written(&mut self, applied: Result<Applied>) {
        let Activity::Writing(planned) = std::mem::take(&mut self.activity) else {
            return;
        };
        match applied {
            Err(error) => self.fail(vec![error]),
            Ok(applied) if self.is_for_a_command() => {
                self.exit = Some(Exit::Written(planned.examined.clone(), applied))
            }
            Ok(applied) => {
                // A warning may say where local changes were saved, so it is also printed on exit.
                for warning in &applied.warnings {
                    self.output.extend(
                        [&warning.message]
                            .into_iter()
                            .chain(&warning.details)
                            .chain(&warning.hint)
                            .cloned(),
                    );
                }
                self.status = Some(outcome(&planned, &applied));
                self.close_review();
                if !applied.warnings.is_empty() {
                    self.browse.select_project();
                }
                self.browse.write_warnings = applied.warnings;
            }
        }
    }

    pub(super) fn close_review(&mut self) {
        self.review = None;
        self.activity = Activity::Idle;
        self.tickets.plan = self.ticket();
        self.stop_reading();
        self.layers.clear();
        self.focus = Focus::List;
        self.browse.forget_remotes();
        self.browse.forget_failures();
        self.load(Refetch::Nothing);
        self.describe();
    }
}

/// The status line after a successful write.
fn outcome(planned: &Planned, applied: &Applied) -> Status {
    let plan = planned.plan();
    let changed = plan.changes.iter().filter(|change| !change.is_skipped());
    let pins = text::count(changed.count(), "pin");
    let (done, next_step) = if matches!(planned.examined.request().goal, Goal::Restore(_)) {
        (
            format!("Undone: {pins} restored."),
            " Press U again to redo.",
        )
    } else if plan.edits.iter().any(FileEdit::changes) {
        (
            format!("Wrote the lockfile: {pins} changed."),
            " Press U to undo.",
        )
    } else if applied.is_idle() {
        ("Nothing to change.".to_owned(), "")
    } else {
        let packages = text::count(applied.installed.len(), "package");
        (format!("Installed {packages}."), "")
    };
    if applied.warnings.is_empty() {
        return Status::Done(done + next_step);
    }
    let warnings = text::count(applied.warnings.len(), "warning");
    Status::Warning(format!("{done} See {warnings} in the pane."))
}
