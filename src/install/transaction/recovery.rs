//! Finishing or rolling back a write from its journal. Either can be interrupted and run again.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::STAGING;
use super::journal::{self, Commit, Keep, Rewrite, Step};
use super::snapshot::{self, Snapshot, When};
use crate::install::deployed::DeployerState;
use crate::install::history::Owner;
use crate::install::workspace::{StoredPath, Workspace, WriteId};
use crate::util::error::{Error, IoContext, Result, Warning};
use crate::util::{disk, failpoint, platform};

/// Reads what another program's lock says now. `None` if it cannot be read.
pub type OpenDeployer<'a> = &'a dyn Fn(&Owner) -> Option<DeployerState>;

/// Finishes or rolls back the write of a run that was killed, and says which. The caller holds the
/// run lock.
pub fn recover(workspace: &Workspace, open: OpenDeployer<'_>) -> Result<Vec<Warning>> {
    let Some(steps) = journal::read(&workspace.journal())? else {
        return Ok(Vec::new());
    };
    let with_advice = |mut error: Error| {
        let journal = workspace.journal();
        let advice = "Fix that and try again. Or delete the journal, restore the lockfile from \
                      git, and run `prosedeps install`.";
        error.hint.get_or_insert_with(|| advice.to_owned());
        error.detail(format!("While recovering from {}", journal.display()))
    };
    if matches!(steps.last(), Some(Step::Finish)) {
        tidy_up(workspace, &steps).map_err(with_advice)?;
        let mut warning = Warning::new("An earlier write was interrupted, and is now finished");
        let kept = workspace.kept_by(id_of(&steps));
        if kept.exists() {
            warning = warning.hint(format!(
                "A copy of what it replaced is in {}",
                kept.display()
            ));
        }
        return Ok(vec![warning]);
    }
    let mut warnings = roll_back(workspace, &steps, When::LaterRun, open).map_err(with_advice)?;
    let message = "An earlier write was interrupted, and has been rolled back";
    warnings.insert(0, Warning::new(message));
    Ok(warnings)
}

fn id_of(steps: &[Step]) -> WriteId {
    match steps.first() {
        Some(Step::Begin(id)) => *id,
        _ => WriteId(0),
    }
}

fn commit_of(steps: &[Step]) -> Option<&Commit> {
    steps.iter().find_map(|step| match step {
        Step::Commit(commit) => Some(&**commit),
        _ => None,
    })
}

/// What remains to be done once a write has taken place.
pub fn tidy_up(workspace: &Workspace, steps: &[Step]) -> Result<()> {
    let Some(commit) = commit_of(steps) else {
        return Ok(());
    };
    for keep in &commit.to_keep {
        failpoint::step("keep what was replaced")?;
        move_out_of_project(workspace, keep)?;
    }
    failpoint::step("record the write")?;
    let folder = workspace.folder_of(id_of(steps));
    if let Some(record) = &commit.record {
        record.save(workspace)?;
        disk::remove(&folder.join(snapshot::NOTES))?;
    } else {
        disk::remove(&folder)?;
    }
    remove_staging(workspace, steps)?;
    for folder in &commit.prune {
        disk::remove_if_empty(&workspace.path(folder));
    }
    disk::remove(&workspace.journal())
}

fn move_out_of_project(workspace: &Workspace, keep: &Keep) -> Result<()> {
    let from = workspace.path(&keep.from);
    let to = workspace.path(&keep.to);
    if !disk::exists(&from)? || disk::exists(&to)? {
        return Ok(());
    }
    disk::move_to(&from, &to).map_err(|error| {
        error.hint(format!(
            "Move {} out of the project yourself.",
            from.display()
        ))
    })
}

pub fn roll_back(
    workspace: &Workspace,
    steps: &[Step],
    when: When,
    open: OpenDeployer<'_>,
) -> Result<Vec<Warning>> {
    let id = id_of(steps);
    let mut staged_at = BTreeMap::new();
    for step in steps {
        if let Step::SetAside { path, staged } = step {
            let first = staged_at.entry(workspace.path(path));
            first.or_insert_with(|| workspace.path(staged));
        }
    }
    let mut rollback = Rollback {
        workspace,
        staged_at,
        id,
        rescued: Vec::new(),
        lost: Vec::new(),
        warnings: Vec::new(),
    };
    for step in steps.iter().rev() {
        match step {
            Step::Begin(_) | Step::Staging { .. } | Step::Finish => {}
            Step::CreateFolder(folder) => disk::remove_if_empty(&workspace.path(folder)),
            Step::Rewrite(rewrite) => rollback.rewrite(rewrite)?,
            Step::Commit(commit) => {
                for rewrite in commit.rewrites.iter().rev() {
                    rollback.rewrite(rewrite)?;
                }
            }
            Step::Deploy(owner) => {
                let snapshot = Snapshot::load(workspace, id, owner)?;
                snapshot.restore(&mut rollback, when, open(owner).as_ref())?;
            }
            Step::HandOver(owner) => {
                let state = open(owner);
                let snapshot = Snapshot::load_earlier_format(workspace, id, owner, state.as_ref())?;
                snapshot.restore(&mut rollback, when, state.as_ref())?;
            }
            Step::PutInPlace {
                staged,
                path,
                fingerprint,
            } => rollback.put_in_place(staged, path, fingerprint)?,
            Step::SetAside { path, staged } => rollback.set_aside(path, staged)?,
        }
    }
    // The journal goes first: with half of the staging folder gone it would be misread.
    disk::remove(&workspace.journal())?;
    remove_staging(workspace, steps)?;
    disk::remove(&workspace.folder_of(id))?;
    for step in steps.iter().rev() {
        if let Step::CreateFolder(folder) = step {
            disk::remove_if_empty(&workspace.path(folder));
        }
    }
    Ok(rollback.into_warnings())
}

pub struct Rollback<'a> {
    workspace: &'a Workspace,
    /// Where each thing that the write set aside was moved to.
    staged_at: BTreeMap<PathBuf, PathBuf>,
    id: WriteId,
    /// One line for each thing that was moved to `kept/`.
    rescued: Vec<String>,
    /// One line for each thing whose earlier version is gone.
    lost: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl Rollback<'_> {
    /// Moves something that may hold the user's work to `kept/`, and names it in a warning.
    pub fn rescue(&mut self, found_at: &Path, path: &Path) -> Result<()> {
        self.keep(found_at, path)?;
        let name = self.workspace.store(path).name();
        self.rescued.push(disk::with_slashes(&name));
        Ok(())
    }

    /// Moves something to `kept/`, under the name of `path`. Returns where it is now.
    pub fn keep(&self, found_at: &Path, path: &Path) -> Result<PathBuf> {
        let name = self.workspace.store(path).name();
        let mut kept = self.workspace.kept_by(self.id).join(name);
        while disk::exists(&kept)? {
            kept.add_extension("again");
        }
        disk::move_to(found_at, &kept)?;
        Ok(kept)
    }

    /// Whether `path` was set aside and has been moved back, by the write itself or by an earlier
    /// rollback that was interrupted.
    pub fn is_back_in_place(&self, path: &Path) -> Result<bool> {
        match path.ancestors().find_map(|home| self.staged_at.get(home)) {
            Some(staged) => Ok(!disk::exists(staged)?),
            None => Ok(false),
        }
    }

    /// A file that has been changed since is the user's, and stays.
    fn rewrite(&mut self, rewrite: &Rewrite) -> Result<()> {
        let path = self.workspace.path(&rewrite.path);
        disk::remove(&disk::temporary_twin(&path))?;
        if disk::read(&path)? == rewrite.after {
            disk::replace_exclusively(&path, rewrite.before.as_deref())?;
        }
        Ok(())
    }

    fn put_in_place(
        &mut self,
        staged: &StoredPath,
        path: &StoredPath,
        fingerprint: &str,
    ) -> Result<()> {
        let staged = self.workspace.path(staged);
        let path = self.workspace.path(path);
        // Without the staging folder nothing tells whether the step was taken.
        let was_taken = staged.parent().is_some_and(Path::is_dir) && !disk::exists(&staged)?;
        if !was_taken {
            return Ok(());
        }
        if disk::exists(&path)? {
            if disk::fingerprint(&path)? == fingerprint {
                return platform::rename(&path, &staged).doing("move", &path);
            }
            self.rescue(&path, &path)?;
        }
        // Marks the step as rolled back.
        fs::create_dir(&staged).doing("create", &staged)
    }

    fn set_aside(&mut self, path: &StoredPath, staged: &StoredPath) -> Result<()> {
        let staged = self.workspace.path(staged);
        let path = self.workspace.path(path);
        if !staged.parent().is_some_and(Path::is_dir) {
            let name = self.workspace.store(&path).name();
            self.lost.push(disk::with_slashes(&name));
            return Ok(());
        }
        if !disk::exists(&staged)? {
            return Ok(());
        }
        if disk::exists(&path)? {
            return self.rescue(&staged, &path);
        }
        disk::move_to(&staged, &path)
    }

    fn into_warnings(mut self) -> Vec<Warning> {
        if !self.lost.is_empty() {
            let message = format!("Could not roll these back, because {STAGING} has been deleted:");
            let hint = "Restore them from git, or run `prosedeps install --replace-edits`.";
            let warning = Warning::new(message).details(self.lost).hint(hint);
            self.warnings.push(warning);
        }
        if !self.rescued.is_empty() {
            let kept = self.workspace.kept_by(self.id);
            let warning = Warning::new("These changed during the write, and may hold your work:")
                .details(self.rescued)
                .hint(format!(
                    "The other version of each is in {}",
                    kept.display()
                ));
            self.warnings.push(warning);
        }
        self.warnings
    }
}

fn remove_staging(workspace: &Workspace, steps: &[Step]) -> Result<()> {
    for step in steps {
        let Step::Staging { dir, made_from } = step else {
            continue;
        };
        let dir = workspace.path(dir);
        let made_from = workspace.path(made_from);
        disk::remove(&dir)?;
        for parent in dir.ancestors().take_while(|up| up.starts_with(&made_from)) {
            disk::remove_if_empty(parent);
        }
    }
    Ok(())
}
