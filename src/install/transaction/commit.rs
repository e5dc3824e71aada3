//! The end of a write: rewriting the locks, and recording what was done.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::journal::{Commit, Rewrite, Step};
use super::{Transaction, changed_meanwhile, recovery};
use crate::git::EntryKind;
use crate::install::bases::{Base, Bases};
use crate::install::changeset::Contains;
use crate::install::files::File;
use crate::install::history::{
    Effects, FileEffect, FolderEffect, LockEdit, Owner, PackageEffect, Record,
};
use crate::install::workspace::StoredPath;
use crate::util::error::{Result, Warning};
use crate::util::{disk, failpoint};

/// What is left to do once the installed files are in place.
pub struct Conclusion {
    pub command: &'static str,
    /// One line for each pin that changes.
    pub changes: Vec<String>,
    pub packages: Vec<PackageEffect>,
    pub owners: Vec<Owner>,
    pub edits: Vec<LockEdit>,
    pub bases: BTreeMap<PathBuf, Option<Base>>,
    pub prune: BTreeSet<PathBuf>,
    /// Whether to add the write to the undo history. One that replaces work always is.
    pub is_undoable: bool,
}

impl Transaction<'_> {
    /// After this the write has taken place, and [`Self::tidy_up`] must follow.
    pub fn commit(&mut self, mut conclusion: Conclusion) -> Result<()> {
        let mut rewrites = self.lock_rewrites(&mut conclusion.edits)?;
        let bases = Bases::load(self.workspace)?;
        if let Some(updated) = bases.updated(self.workspace, &conclusion.bases)? {
            let path = self.workspace.bases();
            let rewrite = Rewrite {
                path: self.workspace.store(&path),
                before: disk::read(&path)?,
                after: Some(updated),
            };
            rewrites.insert(0, rewrite);
        }
        // The write's own folder is not part of the project.
        let own_folder = self.workspace.writes();
        self.created_folders
            .retain(|folder| !folder.starts_with(&own_folder));
        let mut prune = conclusion.prune.clone();
        for folder in &self.created_folders {
            // It may have been needed only for staging.
            if self.stagings.iter().any(|dir| dir.starts_with(folder)) {
                prune.insert(folder.clone());
            }
        }
        let deepest_first = prune.iter().rev();
        let prune = deepest_first
            .map(|path| self.workspace.store(path))
            .collect();

        let keeps_work = self.keeps_work();
        let mut record = None;
        if conclusion.is_undoable || keeps_work {
            record = Some(self.record(conclusion, &bases)?);
        } else {
            self.to_keep.clear();
        }
        failpoint::step("commit")?;
        // As late as possible, since an editor may still have one of these open.
        for old in &self.set_aside {
            old.check()?;
        }
        self.journal.append(vec![Step::Commit(Box::new(Commit {
            rewrites: rewrites.clone(),
            to_keep: std::mem::take(&mut self.to_keep),
            prune,
            record,
        }))])?;
        for Rewrite { path, after, .. } in rewrites {
            failpoint::step("write a lock")?;
            let path = self.workspace.path(&path);
            disk::create_parent(&path)?;
            disk::replace_exclusively(&path, after.as_deref())?;
        }
        failpoint::step("finish")?;
        self.journal.append(vec![Step::Finish])?;

        if keeps_work {
            let kept = self.workspace.kept_by(self.id);
            let message = format!("A copy of what was replaced is in {}", kept.display());
            let hint = "`prosedeps undo` puts it back.";
            self.warnings.push(Warning::new(message).hint(hint));
        }
        Ok(())
    }

    /// If this fails, the next write does it.
    pub fn tidy_up(self) -> Result<()> {
        recovery::tidy_up(self.workspace, self.journal.steps())
    }

    /// Keeps a lock that an undo overwrites though it has been changed by hand.
    pub fn keep_lock(&mut self, path: &Path, content: &[u8]) -> Result<()> {
        let copy = self.staged_path(&self.folder(), "lock")?;
        File::new(EntryKind::File, content).write(&copy)?;
        self.keep_work(path, &copy);
        Ok(())
    }

    fn keeps_work(&self) -> bool {
        let mut to_keep = self.to_keep.iter();
        to_keep.any(|keep| keep.holds == Contains::MaybeWork)
    }

    fn has_deployed(&self, owner: &Owner) -> bool {
        let mut steps = self.journal.steps().iter();
        steps.any(|step| matches!(step, Step::Deploy(deployed) if deployed == owner))
    }

    fn lock_rewrites(&self, edits: &mut [LockEdit]) -> Result<Vec<Rewrite>> {
        let mut rewrites = Vec::new();
        for edit in edits {
            let path = self.workspace.path(&edit.owner.root).join(&edit.path);
            let on_disk = disk::read(&path)?;
            if self.has_deployed(&edit.owner) && on_disk != edit.before {
                // The other program has rewritten it, so the disk has the last word.
                edit.after = on_disk;
            } else if edit.before != edit.after {
                if on_disk != edit.before {
                    return Err(changed_meanwhile(&path));
                }
                rewrites.push(Rewrite {
                    path: self.workspace.store(&path),
                    before: on_disk,
                    after: edit.after.clone(),
                });
            }
        }
        Ok(rewrites)
    }

    fn record(&self, conclusion: Conclusion, bases: &Bases) -> Result<Record> {
        let store = |path: &PathBuf| self.workspace.store(path);
        let mut effects = Effects {
            packages: conclusion.packages,
            created_folders: self.created_folders.iter().map(store).collect(),
            ..Effects::default()
        };
        for (number, (path, file)) in self.files.iter().enumerate() {
            if file.before == file.after {
                continue;
            }
            effects.files.push(FileEffect {
                path: store(path),
                area: store(&file.area),
                before: self.save(file.before.as_ref(), format!("{number}.before"))?,
                after: self.save(file.after.as_ref(), format!("{number}.after"))?,
            });
        }
        for (path, folder) in &self.folders {
            effects.folders.push(FolderEffect {
                path: store(path),
                area: store(&folder.area),
                before: folder.before.clone(),
                after: folder.after.clone(),
            });
        }
        for folder in &conclusion.prune {
            if let Ok(metadata) = folder.metadata() {
                effects
                    .folder_modes
                    .push((store(folder), disk::folder_mode(&metadata)));
            }
        }
        for (folder, mode) in &self.folder_modes {
            effects.folder_modes.push((store(folder), *mode));
        }
        for copy in conclusion.bases.keys() {
            effects.bases.push((store(copy), bases.get(copy).cloned()));
        }
        Ok(Record {
            id: self.id,
            command: conclusion.command.to_owned(),
            changes: conclusion.changes,
            owners: conclusion.owners,
            edits: conclusion.edits,
            replaced: Vec::new(),
            effects: Some(effects),
        })
    }

    fn save(&self, file: Option<&File>, name: String) -> Result<Option<StoredPath>> {
        let Some(file) = file else { return Ok(None) };
        let path = self.folder().join("files").join(name);
        disk::create_parent(&path)?;
        file.write(&path)?;
        Ok(Some(self.workspace.store(&path)))
    }
}
