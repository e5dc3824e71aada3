//! The changeset that reverses the last writes. It needs only their records: no format, no network
//! and no cache.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::changeset::{self, Changeset, Contains, New, Old, Swap};
use super::compare::Disk;
use super::files::{File, FileSet};
use super::history::{Effects, FileEffect, Placed};
use super::work::Handling;
use super::workspace::{StoredPath, Workspace};
use super::{Overrides, Work, clones, merge};
use crate::git::Store;
use crate::model::RepoId;
use crate::util::disk;
use crate::util::error::{Error, Result, Warning};

pub struct Undo<'a> {
    pub workspace: &'a Workspace,
    pub store: &'a Store,
    pub overrides: Overrides,
    /// The install roots.
    pub roots: Vec<PathBuf>,
    /// Newest first.
    pub writes: Vec<&'a Effects>,
}

/// One folder, over all the writes.
struct FolderHistory<'a> {
    area: PathBuf,
    /// Before the oldest write.
    before: Option<&'a (StoredPath, Contains)>,
    /// After the newest.
    after: Option<&'a Placed>,
}

impl FolderHistory<'_> {
    /// Only a clone lies as deep in its area as `<host>/<owner>/<repo>`.
    fn cloned_repo(&self, path: &Path) -> Option<RepoId> {
        match self.after? {
            Placed::Clone | Placed::Restored { .. } => {
                RepoId::new(&disk::relative(path, &self.area)).ok()
            }
            Placed::Download(_) | Placed::Bookkeeping => None,
        }
    }

    fn is_download(&self) -> bool {
        match self.after {
            Some(Placed::Download(_)) => true,
            Some(Placed::Restored { holds, .. }) => *holds == Contains::NoWork,
            Some(Placed::Clone | Placed::Bookkeeping) | None => false,
        }
    }
}

impl Undo<'_> {
    pub fn prepare<'c>(&self) -> Result<Changeset<'c>> {
        let mut changeset = Changeset::default();
        let folders = self.folders();
        for (path, folder) in &folders {
            self.undo_folder(path, folder, &mut changeset)?;
        }
        self.undo_files(&mut changeset)?;
        for write in &self.writes {
            for folder in &write.created_folders {
                changeset.prune.insert(self.workspace.path(folder));
            }
            for (folder, mode) in &write.folder_modes {
                let folder = self.workspace.path(folder);
                changeset.folder_modes.insert(folder, *mode);
            }
            for (copy, base) in &write.bases {
                let copy = self.workspace.path(copy);
                changeset.bases.insert(copy, base.clone());
            }
        }
        Ok(changeset)
    }

    fn name(&self, path: &Path) -> String {
        disk::with_slashes(&self.workspace.store(path).name())
    }

    fn folders(&self) -> BTreeMap<PathBuf, FolderHistory<'_>> {
        let mut folders = BTreeMap::new();
        for effect in self.writes.iter().flat_map(|write| &write.folders) {
            let folder = folders
                .entry(self.workspace.path(&effect.path))
                .or_insert_with(|| FolderHistory {
                    area: self.workspace.path(&effect.area),
                    before: None,
                    after: effect.after.as_ref(),
                });
            folder.before = effect.before.as_ref();
        }
        // One that lies in another goes with that.
        let all: BTreeSet<_> = folders.keys().cloned().collect();
        folders.retain(|path, _| !path.ancestors().skip(1).any(|above| all.contains(above)));
        folders.retain(|_, folder| folder.before.is_some() || folder.after.is_some());
        folders
    }

    fn undo_folder(
        &self,
        path: &Path,
        folder: &FolderHistory<'_>,
        changeset: &mut Changeset<'_>,
    ) -> Result<()> {
        let mut new = None;
        if let Some((kept_at, holds)) = folder.before {
            let source = self.workspace.path(kept_at);
            if disk::exists(&source)? {
                let holds = *holds;
                new = Some(New::CopyOf { source, holds });
            } else {
                let message = format!("{} is gone, and cannot be put back", source.display());
                changeset.warn(Warning::new(message).hint("Run `prosedeps install`."));
            }
        }
        // Where a file took its place, undoing that file makes room.
        let is_freed = folder.after.is_none() && self.wrote_files_at(path);
        let mut old = None;
        if disk::exists(path)? && !is_freed {
            let mut found = Old::unread(path, Contains::NoWork)?;
            found.holds = self.judge_folder(path, folder, changeset)?;
            old = Some(found);
        }
        changeset.swaps.push(Swap {
            path: path.to_owned(),
            area: folder.area.clone(),
            old,
            new,
        });
        Ok(())
    }

    fn wrote_files_at(&self, path: &Path) -> bool {
        let mut files = self.writes.iter().flat_map(|write| &write.files);
        files.any(|file| file.after.is_some() && self.workspace.path(&file.path).starts_with(path))
    }

    /// What is in the folder now. Work that was done there since the write blocks the undo.
    fn judge_folder(
        &self,
        path: &Path,
        folder: &FolderHistory<'_>,
        changeset: &mut Changeset<'_>,
    ) -> Result<Contains> {
        match folder.after {
            Some(Placed::Bookkeeping) => return Ok(Contains::NoWork),
            Some(Placed::Restored { fingerprint, holds })
                if disk::fingerprint(path)? == *fingerprint =>
            {
                return Ok(*holds);
            }
            Some(Placed::Download(digest)) if disk::content_digest(path)? == *digest => {
                return Ok(Contains::NoWork);
            }
            _ => {}
        }
        let changes = if let Some(repo) = folder.cloned_repo(path) {
            clones::work_in(path, &repo, &[], self.store)
        } else if folder.is_download() {
            // Another program rewrites its downloads, so a change need not be the user's.
            let name = self.name(path);
            let message = format!("Replacing {name}, which may have local changes");
            changeset.warn(Warning::new(message));
            return Ok(Contains::MaybeWork);
        } else {
            vec!["it has changed since the write".to_owned()]
        };
        if changes.is_empty() {
            return Ok(Contains::NoWork);
        }
        self.overwrite(Work::new(self.name(path), changes), changeset);
        Ok(Contains::MaybeWork)
    }

    fn overwrite(&self, work: Work, changeset: &mut Changeset<'_>) {
        if self.overrides.replaces_edits() {
            changeset.tell(Handling::Replaced, work);
        } else {
            changeset.blocking.push(work);
        }
    }

    /// Each write is reversed by a three-way merge, so later changes to other lines are kept.
    fn undo_files(&self, changeset: &mut Changeset<'_>) -> Result<()> {
        let deleted = self.deleted_since(changeset)?;
        let mut areas = BTreeMap::new();
        for file in self.writes.iter().flat_map(|write| &write.files) {
            if !deleted.contains(&self.package_place(file)) {
                let path = self.workspace.path(&file.path);
                areas.insert(path, self.workspace.path(&file.area));
            }
        }
        if areas.is_empty() {
            return Ok(());
        }
        let everything: Vec<_> = areas.values().chain(&self.roots).cloned().collect();
        let top = disk::common_ancestor(&everything);
        let name_of = |path: &Path| path.strip_prefix(&top).unwrap_or(path).to_owned();
        let names: Vec<_> = areas.keys().map(|path| name_of(path)).collect();

        let mut before = Disk::read(&top, &names)?;
        for swap in changeset.swaps.iter().filter(|swap| swap.old.is_some()) {
            let going = name_of(&swap.path);
            before.0.retain(|name, _| !name.starts_with(&going));
        }
        let mut after = before.clone();
        let mut conflicts = BTreeSet::new();
        for write in &self.writes {
            let mut written = FileSet::new();
            let mut replaced = FileSet::new();
            for FileEffect {
                path,
                before: old,
                after: new,
                ..
            } in &write.files
            {
                let path = self.workspace.path(path);
                if !areas.contains_key(&path) {
                    continue;
                }
                let name = name_of(&path);
                let new = self.read_saved(new.as_ref())?;
                if self.is_gitignore(&path) && after.file(&name) != new.as_ref() {
                    // The line that was added does no harm, and is not worth a conflict.
                    continue;
                }
                if let Some(file) = self.read_saved(old.as_ref())? {
                    replaced.insert(name.clone(), file);
                }
                if let Some(file) = new {
                    written.insert(name, file);
                }
            }
            conflicts.extend(merge::merge(&mut after, &written, &replaced));
        }
        for name in &conflicts {
            let change = format!("changed since the write: {}", self.name(&top.join(name)));
            let work = Work::new(self.name(&top.join(name)), [change]);
            self.overwrite(work, changeset);
        }
        for mut swap in changeset::swaps_between(&top, &before, &after, &conflicts)? {
            let parent = swap.path.parent().unwrap_or(&top);
            swap.area = areas
                .get(&swap.path)
                .map_or(parent, PathBuf::as_path)
                .to_owned();
            changeset.swaps.push(swap);
        }
        Ok(())
    }

    /// The outermost thing in the file's area that holds it, such as `.agents/skills/pdf`.
    fn package_place(&self, file: &FileEffect) -> PathBuf {
        let path = self.workspace.path(&file.path);
        let area = self.workspace.path(&file.area);
        let place = path.ancestors().find(|above| above.parent() == Some(&area));
        place.unwrap_or(&path).to_owned()
    }

    /// The places that the writes left a package in, and that have been deleted whole. The records
    /// hold only the files that changed, which would make half a package.
    fn deleted_since(&self, changeset: &mut Changeset<'_>) -> Result<BTreeSet<PathBuf>> {
        let mut was_left = BTreeMap::new();
        for write in self.writes.iter().rev() {
            let mut by_this_write = BTreeMap::<_, bool>::new();
            let emptied = write.folder_modes.iter();
            let emptied = BTreeSet::from_iter(emptied.map(|(path, _)| self.workspace.path(path)));
            for file in &write.files {
                let place = self.package_place(file);
                let is_folder = place != self.workspace.path(&file.path);
                let stayed = file.after.is_some() || (is_folder && !emptied.contains(&place));
                *by_this_write.entry(place).or_default() |= stayed;
            }
            was_left.extend(by_this_write);
        }
        let mut deleted = BTreeSet::new();
        for (place, was_left) in was_left {
            if was_left && !self.is_gitignore(&place) && !disk::exists(&place)? {
                deleted.insert(place);
            }
        }
        if !deleted.is_empty() {
            let warning = Warning::new("These were deleted after the write, and stay deleted:")
                .details(deleted.iter().map(|place| self.name(place)))
                .hint("Run `prosedeps install` to install what the lockfile lists.");
            changeset.warn(warning);
        }
        Ok(deleted)
    }

    fn is_gitignore(&self, path: &Path) -> bool {
        self.roots
            .iter()
            .any(|root| path == root.join(".gitignore"))
    }

    fn read_saved(&self, saved: Option<&StoredPath>) -> Result<Option<File>> {
        let Some(saved) = saved else { return Ok(None) };
        let path = self.workspace.path(saved);
        let file = File::read(&path)?.ok_or_else(|| {
            let message = format!("Cannot undo: {} is missing", path.display());
            Error::new(message).hint("Nothing was written. Restore the lockfile from git instead.")
        })?;
        Ok(Some(file))
    }
}
