//! Finishing or reversing a write from its journal. Either can be cut short and run again.

use std::fs;
use std::path::{Path, PathBuf};

use super::journal;
use super::journal::{Commit, Holds, Keep, Rewrite, Step};
use crate::install::record::Owner;
use crate::install::workspace::{StoredPath, Workspace, WriteId};
use crate::util::error::{Error, IoContext, Result, Warning};
use crate::util::{disk, failpoint};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum When {
    SameRun,
    /// The user may have worked on the project since.
    LaterRun,
}

/// A hand-over that a format is to take back.
pub struct Reversal<'a> {
    pub format: &'a str,
    pub root: &'a Path,
    /// What the format wrote down beforehand.
    pub notes: &'a Path,
    /// Where to put what it must displace and cannot prove to be the other program's.
    pub kept: &'a Path,
    pub when: When,
}

pub type TakeBack<'a> = &'a dyn Fn(&Reversal<'_>) -> Result<Vec<Warning>>;

/// Finishes or reverses the write of a run that was killed, and says which. The caller holds the run lock.
pub fn recover(workspace: &Workspace, take_back: TakeBack<'_>) -> Result<Vec<Warning>> {
    let Some(steps) = journal::read(&workspace.journal())? else {
        return Ok(Vec::new());
    };
    let with_way_out = |error: Error| {
        let error = error.detail(format!(
            "That was in concluding the write in {}",
            workspace.journal().display()
        ));
        let hint = "Put that right. Or delete that journal, restore the lock from git, and run `prosedeps install`.";
        if error.hint.is_some() {
            error
        } else {
            error.hint(hint)
        }
    };
    if has_taken_place(workspace, &steps).map_err(with_way_out)? {
        finish(workspace, &steps).map_err(with_way_out)?;
        return Ok(vec![Warning::new(
            "An earlier write was cut short, and is now finished",
        )]);
    }
    let mut warnings = vec![Warning::new(
        "An earlier write was cut short, and has been taken back",
    )];
    warnings.extend(reverse(workspace, &steps, When::LaterRun, take_back).map_err(with_way_out)?);
    Ok(warnings)
}

fn has_taken_place(workspace: &Workspace, steps: &[Step]) -> Result<bool> {
    if is_finishing(steps) {
        return Ok(true);
    }
    let Some(commit) = commit_of(steps) else {
        return Ok(false);
    };
    for rewrite in &commit.rewrites {
        if disk::read(&workspace.path(&rewrite.path))? != rewrite.before {
            return Ok(true);
        }
    }
    Ok(commit.rewrites.is_empty())
}

fn is_finishing(steps: &[Step]) -> bool {
    matches!(steps.last(), Some(Step::Finish))
}

fn commit_of(steps: &[Step]) -> Option<&Commit> {
    steps.iter().rev().find_map(|step| match step {
        Step::Commit(commit) => Some(&**commit),
        _ => None,
    })
}

fn id_of(steps: &[Step]) -> WriteId {
    match steps.first() {
        Some(Step::Begin(id)) => *id,
        _ => WriteId(0),
    }
}

pub fn notes(workspace: &Workspace, id: WriteId, owner: &Owner) -> PathBuf {
    workspace.folder_of(id).join("notes").join(&owner.format)
}

pub fn finish(workspace: &Workspace, steps: &[Step]) -> Result<()> {
    let Some(commit) = commit_of(steps) else {
        return Ok(());
    };
    for Rewrite {
        path,
        before,
        after,
    } in commit.rewrites.iter().filter(|_| !is_finishing(steps))
    {
        swap_content(&workspace.path(path), before, after)?;
    }
    for keep in &commit.to_keep {
        failpoint::step("keep what was replaced")?;
        stow(workspace, keep)?;
    }
    failpoint::step("record the write")?;
    let folder = workspace.folder_of(id_of(steps));
    match &commit.record {
        Some(record) => {
            record.save(workspace)?;
            disk::remove(&folder.join("notes"))?;
        }
        None => disk::remove(&folder)?,
    }
    remove_staging(workspace, steps)?;
    disk::remove(&workspace.journal())
}

fn stow(workspace: &Workspace, keep: &Keep) -> Result<()> {
    let (from, to) = (workspace.path(&keep.from), workspace.path(&keep.to));
    if !disk::exists(&from)? || disk::exists(&to)? {
        return Ok(());
    }
    if keep.holds == Holds::MaybeWork {
        let advice = format!("Move {} out of the project yourself.", from.display());
        return disk::move_to(&from, &to).map_err(|error| error.hint(advice));
    }
    disk::create_parent(&to)?;
    // A clean clone is not worth copying to another file system: an undo then builds it from the cache.
    fs::rename(from, to).ok();
    Ok(())
}

/// Makes the file say `to`, if it says `from`. Anything else is the user's doing, and stays.
fn swap_content(path: &Path, from: &Option<Vec<u8>>, to: &Option<Vec<u8>>) -> Result<()> {
    if disk::read(path)? == *from {
        disk::replace(path, to.as_deref())
    } else {
        Ok(())
    }
}

pub fn reverse(
    workspace: &Workspace,
    steps: &[Step],
    when: When,
    take_back: TakeBack<'_>,
) -> Result<Vec<Warning>> {
    let id = id_of(steps);
    let kept = workspace.kept_by(id);
    let mut warnings = Vec::new();
    let rescue = |found_at: &Path, place: &StoredPath| -> Result<Warning> {
        let names = (1..).map(|number| kept.join(number.to_string()).join(place.name()));
        let to = names
            .into_iter()
            .find(|path| path.symlink_metadata().is_err())
            .unwrap_or_default();
        disk::move_to(found_at, &to)?;
        let warning = Warning::new(format!(
            "{} was changed during the write",
            place.name().display()
        ));
        Ok(warning.hint(format!("What could not stay there is in {}", to.display())))
    };
    for step in steps.iter().rev() {
        match step {
            Step::Begin(_) | Step::Staging { .. } | Step::Finish => {}
            Step::Commit(commit) => {
                for Rewrite {
                    path,
                    before,
                    after,
                } in commit.rewrites.iter().rev()
                {
                    swap_content(&workspace.path(path), after, before)?;
                }
            }
            Step::Rewrite(Rewrite {
                path,
                before,
                after,
            }) => swap_content(&workspace.path(path), after, before)?,
            Step::HandOver(owner) => {
                let (root, notes) = (workspace.path(&owner.root), notes(workspace, id, owner));
                warnings.extend(take_back(&Reversal {
                    format: &owner.format,
                    root: &root,
                    notes: &notes,
                    kept: &kept,
                    when,
                })?);
            }
            Step::PutInPlace {
                staged,
                path: place,
                fingerprint,
            } => {
                let (staged, path) = (workspace.path(staged), workspace.path(place));
                // With the staging folder gone, nothing tells whether the step was taken, or can take its place.
                let was_taken =
                    staged.parent().is_some_and(Path::is_dir) && !disk::exists(&staged)?;
                if !was_taken || !disk::exists(&path)? {
                    continue;
                }
                if disk::fingerprint(&path)? == *fingerprint {
                    fs::rename(&path, &staged).doing("move", &path)?;
                } else {
                    warnings.push(rescue(&path, place)?);
                    // Marks the step as taken back.
                    fs::create_dir(&staged).doing("create", &staged)?;
                }
            }
            Step::SetAside {
                path: place,
                staged,
            } => {
                let (staged, path) = (workspace.path(staged), workspace.path(place));
                if !disk::exists(&staged)? {
                    continue;
                }
                if disk::exists(&path)? {
                    warnings.push(rescue(&staged, place)?);
                } else {
                    disk::create_parent(&path)?;
                    fs::rename(&staged, &path).doing("move back", &path)?;
                }
            }
        }
    }
    // The journal goes first: with half of the staging folder gone it would be misread.
    disk::remove(&workspace.journal())?;
    disk::remove(&workspace.folder_of(id))?;
    remove_staging(workspace, steps)?;
    Ok(warnings)
}

/// Also removes the folders that the write has left empty.
fn remove_staging(workspace: &Workspace, steps: &[Step]) -> Result<()> {
    // `remove_dir` refuses a folder with anything in it, which is where to stop.
    let remove_empty = |from: &Path, up_to: &Path| {
        let folders = from
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(up_to));
        _ = folders
            .filter(|folder| folder.exists())
            .try_for_each(fs::remove_dir);
    };
    let mut stagings = Vec::new();
    for step in steps {
        match step {
            Step::Staging { dir, made_from } => {
                stagings.push((workspace.path(dir), workspace.path(made_from)))
            }
            Step::SetAside { path, .. } | Step::PutInPlace { path, .. } => {
                // The staging folder is still there, and so keeps its own parent from being removed.
                if let Some(parent) = stagings.last().and_then(|(dir, _)| dir.parent()) {
                    remove_empty(&workspace.path(path), parent);
                }
            }
            _ => {}
        }
    }
    for (dir, made_from) in stagings {
        disk::remove(&dir)?;
        remove_empty(&dir, &made_from);
    }
    Ok(())
}
