//! Writing an approved plan, in one transaction over all of its formats.

pub mod undo;

use std::fs::{File, TryLockError};

use super::decide::gate::Approved;
use super::{Engine, Recovery};
use crate::formats;
use crate::git::Store;
use crate::install::record::{Edit, Owner};
use crate::install::transaction;
use crate::install::transaction::{Reversal, Summary, Transaction};
use crate::install::workspace::Workspace;
use crate::model::{Change, FileEdit, Goal, Plan, Request, labels};
use crate::project::{Applied, Kept, Prepared, Project, WriteContext, refuse_to_lose};
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result, Warning};

#[derive(Debug, Clone, Copy, Default)]
pub struct ApplyOptions {
    /// Replace what was edited by hand.
    pub force: bool,
    /// Only say what would be done, and fail where applying would refuse.
    pub dry_run: bool,
}

/// Releases the run lock when it is dropped, also for any child process that still has it open.
struct RunLock(File);

impl Drop for RunLock {
    fn drop(&mut self) {
        // Closing the file releases it too, once every child has ended.
        self.0.unlock().ok();
    }
}

pub(super) fn recover(
    workspace: &Workspace,
    store: &Store,
    recovery: Recovery,
) -> Result<Vec<Warning>> {
    if !disk::exists(&workspace.journal())? {
        return Ok(Vec::new());
    }
    let unfinished = Warning::new("A write is under way, or was cut short");
    let unfinished =
        vec![unfinished.hint("If none is under way, `prosedeps install` finishes or reverses it.")];
    let path = workspace.run_lock();
    let lock = match recovery {
        Recovery::Report => return Ok(unfinished),
        Recovery::Wait => disk::wait_for_lock(&path, store.cancel())?,
        Recovery::IfIdle => {
            let file = disk::open_lock(&path)?;
            match file.try_lock() {
                Ok(()) => file,
                Err(TryLockError::WouldBlock) => return Ok(unfinished),
                Err(TryLockError::Error(error)) => return Err(error).doing("lock", &path),
            }
        }
    };
    let lock = RunLock(lock);
    transaction::recover(workspace, &|reversal| take_back(reversal, store, &lock))
}

fn take_back(reversal: &Reversal<'_>, store: &Store, lock: &RunLock) -> Result<Vec<Warning>> {
    let unknown = || {
        Error::new(format!(
            "A later release was cut short while writing {}",
            reversal.format
        ))
    };
    formats::by_key(reversal.format)
        .ok_or_else(unknown)?
        .take_back(reversal, store, &lock.0)
}

impl Engine {
    pub fn apply(&self, approved: Approved<'_>, options: ApplyOptions) -> Result<Applied> {
        let examined = approved.examined();
        let mut applied = self.write(examined.request(), examined.plan(), options)?;
        if examined.request().reviewed && !options.dry_run {
            applied.warnings.extend(self.remember_skips(examined).err());
        }
        Ok(applied)
    }

    fn write(&self, request: &Request, plan: &Plan, options: ApplyOptions) -> Result<Applied> {
        for FileEdit { path, after, .. } in &plan.edits {
            // A file past the limit could not be read again.
            let size = after.as_ref().map_or(0, Vec::len);
            disk::check_size(format_args!("The new {}", path.display()), size as u64)?;
        }
        let projects = self.taking_part(&request.goal);
        let kept = projects
            .iter()
            .map(|project| self.kept_for(*project, &request.goal))
            .collect::<Result<Vec<_>>>()?;
        let prepare = || self.prepare(&projects, &kept, request, plan, options.force);

        // Most runs have nothing to do, and those need neither the run lock nor a project that can be written.
        let rehearsal = prepare();
        let is_undo = matches!(request.goal, Goal::Restore(_));
        let has_steps = |parts: &Vec<Prepared<'_>>| parts.iter().any(|part| part.perform.is_some());
        let is_idle = rehearsal.as_ref().is_ok_and(|parts| !has_steps(parts))
            && !plan.edits.iter().any(FileEdit::changes);
        if options.dry_run || (is_idle && !is_undo) {
            let mut applied = Applied::default();
            rehearsal?
                .into_iter()
                .for_each(|part| applied.absorb(part.outcome));
            return Ok(applied);
        }

        let lock = RunLock(disk::wait_for_lock(
            &self.workspace.run_lock(),
            self.store.cancel(),
        )?);
        let take_back = |reversal: &Reversal<'_>| take_back(reversal, &self.store, &lock);
        let recovered = transaction::recover(&self.workspace, &take_back)?;
        let mut applied = Applied {
            warnings: recovered.clone(),
            ..Applied::default()
        };
        let edits = self.edits_to_make(plan)?;
        let parts = prepare()?;

        let mut transaction = Transaction::begin(&self.workspace, &lock.0)?;
        let write = || {
            for Prepared {
                outcome, perform, ..
            } in parts
            {
                applied.absorb(outcome);
                if let Some(perform) = perform {
                    applied.warnings.extend(perform(&mut transaction)?);
                }
            }
            self.store.cancel().check()?;
            let owners = projects
                .iter()
                .map(|project| self.owner(*project))
                .collect();
            transaction.commit(
                Summary {
                    command: request.goal.command(),
                    changes: describe(plan),
                    is_undo,
                },
                edits,
                owners,
            )
        };
        if let Err(error) = write() {
            let reversed = transaction
                .reverse(&take_back)
                .map(|warnings| [recovered, warnings].concat());
            return Err(with_outcome(error, reversed));
        }
        if let Err(error) = transaction.finish() {
            let warning =
                Warning::new("The write has taken place, and the next run will tidy up after it");
            applied.warnings.push(Warning {
                hint: error.hint,
                ..warning.detail(error.message)
            });
        }
        Ok(applied)
    }

    /// Each project's part. Fails if any of them would lose work.
    fn prepare<'a>(
        &'a self,
        projects: &[&'a dyn Project],
        kept: &'a [Vec<Kept>],
        request: &'a Request,
        plan: &'a Plan,
        force: bool,
    ) -> Result<Vec<Prepared<'a>>> {
        let mut parts = Vec::new();
        if matches!(request.goal, Goal::Hold(_) | Goal::Unhold(_)) {
            return Ok(parts);
        }
        for (project, kept) in projects.iter().zip(kept) {
            parts.push(project.prepare(
                plan,
                WriteContext {
                    store: &self.store,
                    request,
                    force,
                    kept,
                },
            )?);
        }
        refuse_to_lose(&Vec::from_iter(
            parts.iter().flat_map(|part| part.blocking.clone()),
        ))?;
        Ok(parts)
    }

    pub(super) fn owner(&self, project: &dyn Project) -> Owner {
        Owner {
            format: project.format().key().to_owned(),
            root: self.workspace.store(project.root()),
        }
    }

    /// The plan's edits, from what is on disk now. Another run may have made this very write; anything else that has
    /// changed a file since the plan was made is an error.
    fn edits_to_make(&self, plan: &Plan) -> Result<Vec<Edit>> {
        let mut edits = Vec::new();
        for FileEdit {
            format,
            path,
            before,
            after,
        } in &plan.edits
        {
            let project = self.project(*format);
            let now = disk::read(&project.root().join(path))?;
            if now != *before && now != *after {
                let error = Error::new(format!(
                    "{} changed on disk after the plan was made",
                    path.display()
                ));
                return Err(error.hint("Nothing was written. Run the command again."));
            }
            edits.push(Edit {
                owner: self.owner(project),
                path: path.clone(),
                before: now,
                after: after.clone(),
            });
        }
        Ok(edits)
    }
}

fn describe(plan: &Plan) -> Vec<String> {
    let line =
        |change: &Change| format!("{} {}", change.package.short(), labels::movement_of(change));
    plan.changes
        .iter()
        .filter(|change| !change.is_skipped())
        .map(line)
        .collect()
}

/// `error`, with what became of the project.
fn with_outcome(mut error: Error, reversed: Result<Vec<Warning>>) -> Error {
    match reversed {
        Ok(warnings) => {
            for Warning {
                message,
                details,
                hint,
                ..
            } in warnings
            {
                error.details.push(message);
                error.details.extend(
                    details
                        .into_iter()
                        .chain(hint)
                        .map(|line| format!("  {line}")),
                );
            }
            error
                .hint
                .get_or_insert_with(|| "The lock and the installed files are as they were.".into());
            error
        }
        Err(second) => error
            .detail(format!("Putting things back failed too: {second}"))
            .hint("Put that right, and run `prosedeps install`, which takes the write back."),
    }
}
