//! Staging new files and folders, and swapping them with the old ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::journal::Step;
use super::{Swapped, Transaction, changed_meanwhile};
use crate::git::Store;
use crate::install::changeset::{Contains, New, Old, Seen, Swap};
use crate::install::clones;
use crate::install::files::File;
use crate::install::history::Placed;
use crate::util::error::{IoContext, Result, Warning};
use crate::util::{disk, failpoint, file_names, platform, sync};

/// Something that was at `path`, and is now at `staged`.
pub struct SetAside {
    path: PathBuf,
    staged: PathBuf,
    old: Old,
}

impl SetAside {
    /// Fails if it is no longer what the changeset was worked out from.
    pub(super) fn check(&self) -> Result<()> {
        self.check_at(&self.staged)
    }

    fn check_at(&self, place: &Path) -> Result<()> {
        let is_unchanged = match &self.old.seen {
            Seen::File(seen) => File::read(place)?.as_ref() == Some(seen),
            Seen::Unread(fingerprint) => disk::fingerprint(place)? == *fingerprint,
        };
        if is_unchanged {
            Ok(())
        } else {
            Err(changed_meanwhile(&self.path))
        }
    }
}

/// Something that is built at `staged`, and will be moved to `path`.
struct Staged {
    path: PathBuf,
    area: PathBuf,
    staged: PathBuf,
    new: New,
}

/// Something of the user's that is out of another program's reach while that runs.
pub struct Parked {
    path: PathBuf,
    staged: PathBuf,
}

impl Transaction<'_> {
    /// Builds everything that is new before it moves anything that is old.
    pub fn swap(&mut self, swaps: Vec<Swap>, folder_modes: &BTreeMap<PathBuf, u32>) -> Result<()> {
        let mut olds = Vec::new();
        let mut news = Vec::new();
        for Swap {
            path,
            area,
            old,
            new,
        } in swaps
        {
            if let Some(old) = old {
                let staged = self.staged_path(&area, "old")?;
                olds.push(self.plan_removal(&path, &area, staged, old));
            }
            if let Some(new) = new {
                let staged = self.staged_path(&area, "new")?;
                news.push(Staged {
                    path,
                    area,
                    staged,
                    new,
                });
            }
        }
        let store = self.store;
        let built = sync::map_in_parallel(&news, sync::cores(), |new| build(new, store));
        let mut fingerprints = Vec::new();
        for outcome in built {
            let (fingerprint, warnings) = outcome?;
            fingerprints.push(fingerprint);
            self.warnings.extend(warnings);
        }
        store.cancel().check()?;

        self.move_aside(olds)?;
        self.remove_emptied_folders(&news)?;
        self.create_folders(
            news.iter().filter_map(|new| new.path.parent()),
            folder_modes,
        )?;
        self.put_in_place(news, fingerprints)
    }

    /// Moves the old side of each swap out of the project, where another program will not see it.
    pub fn remove(&mut self, swaps: impl Iterator<Item = Swap>) -> Result<()> {
        let outside = self.folder();
        let mut olds = Vec::new();
        for swap in swaps {
            let Some(old) = swap.old else { continue };
            let staged = self.staged_path(&outside, "old")?;
            olds.push(self.plan_removal(&swap.path, &swap.area, staged, old));
        }
        self.move_aside(olds)
    }

    /// Notes where the old thing goes once the write has taken place.
    fn plan_removal(&mut self, path: &Path, area: &Path, staged: PathBuf, old: Old) -> SetAside {
        let mut kept_at = None;
        if old.holds == Contains::MaybeWork {
            kept_at = Some(self.keep_work(path, &staged));
        }
        if let Seen::File(file) = &old.seen {
            Swapped::at(&mut self.files, path, area).before = Some(file.clone());
        } else {
            let kept_at = kept_at.unwrap_or_else(|| self.keep_in_history(&staged));
            Swapped::at(&mut self.folders, path, area).before = Some((kept_at, old.holds));
        }
        SetAside {
            path: path.to_owned(),
            staged,
            old,
        }
    }

    fn move_aside(&mut self, olds: Vec<SetAside>) -> Result<()> {
        let steps = olds.iter().map(|old| Step::SetAside {
            path: self.workspace.store(&old.path),
            staged: self.workspace.store(&old.staged),
        });
        self.journal.append(steps.collect())?;
        for old in olds {
            failpoint::step("set aside")?;
            if !disk::exists(&old.path)? {
                return Err(changed_meanwhile(&old.path));
            }
            match platform::rename(&old.path, &old.staged) {
                Ok(()) => self.set_aside.push(old),
                Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                    // The copy will have other times, and no editor will have it open.
                    old.check_at(&old.path)?;
                    disk::move_to(&old.path, &old.staged)?;
                }
                Err(error) => return Err(error).doing("move", &old.path),
            }
        }
        Ok(())
    }

    /// A folder whose files have all gone may be where a new file belongs.
    fn remove_emptied_folders(&mut self, news: &[Staged]) -> Result<()> {
        let mut emptied = Vec::new();
        for Staged { path, area, .. } in news {
            if path.is_dir() && !path.is_symlink() && disk::has_only_folders(path) {
                emptied.push(SetAside {
                    path: path.clone(),
                    staged: self.staged_path(area, "old")?,
                    old: Old::unread(path, Contains::NoWork)?,
                });
            }
        }
        for (path, area) in respelled_folders(news)? {
            emptied.push(SetAside {
                staged: self.staged_path(area, "old")?,
                old: Old::unread(&path, Contains::NoWork)?,
                path,
            });
        }
        self.move_aside(emptied)
    }

    fn put_in_place(&mut self, news: Vec<Staged>, fingerprints: Vec<String>) -> Result<()> {
        let steps = news
            .iter()
            .zip(&fingerprints)
            .map(|(new, fingerprint)| Step::PutInPlace {
                staged: self.workspace.store(&new.staged),
                path: self.workspace.store(&new.path),
                fingerprint: fingerprint.clone(),
            });
        self.journal.append(steps.collect())?;
        for (staged, fingerprint) in news.into_iter().zip(fingerprints) {
            failpoint::step("put in place")?;
            self.record_new(&staged, fingerprint)?;
            if disk::exists(&staged.path)? {
                return Err(changed_meanwhile(&staged.path));
            }
            platform::rename(&staged.staged, &staged.path).doing("write", &staged.path)?;
        }
        Ok(())
    }

    fn record_new(&mut self, staged: &Staged, fingerprint: String) -> Result<()> {
        let Staged { path, area, .. } = staged;
        let placed = match &staged.new {
            New::File(file) => {
                let metadata = fs::symlink_metadata(&staged.staged).doing("read", path)?;
                let as_written = file.clone().with_mode(platform::mode(&metadata));
                Swapped::at(&mut self.files, path, area).after = Some(as_written);
                return Ok(());
            }
            New::Clone { .. } => Placed::Clone,
            New::CopyOf { holds, .. } => Placed::Restored {
                fingerprint,
                holds: *holds,
            },
        };
        Swapped::at(&mut self.folders, path, area).after = Some(placed);
        Ok(())
    }

    /// Moves something out of the way, by a rename, until it is [unparked](Self::unpark).
    pub fn park(&mut self, path: &Path, area: &Path) -> Result<Parked> {
        let staged = self.staged_path(area, "parked")?;
        self.journal.append(vec![Step::SetAside {
            path: self.workspace.store(path),
            staged: self.workspace.store(&staged),
        }])?;
        failpoint::step("park")?;
        platform::rename(path, &staged).doing("move", path)?;
        Ok(Parked {
            path: path.to_owned(),
            staged,
        })
    }

    /// Moves it back. If its place has been taken, it is kept instead.
    pub fn unpark(&mut self, parked: Parked) -> Result<()> {
        let Parked { path, staged } = parked;
        if disk::exists(&path)? {
            let name = Path::new(path.file_name().unwrap_or_default());
            if disk::is_junk(name) || disk::has_only_folders(&staged) {
                return Ok(());
            }
            self.keep_work(&path, &staged);
            let name = self.workspace.store(&path).name();
            let message = format!("The new version replaces your {}", name.display());
            self.warnings.push(Warning::new(message));
            let area = staged.parent().and_then(Path::parent).unwrap_or(&path);
            let kept_at = self.workspace.store(&self.kept_path(&path));
            Swapped::at(&mut self.folders, &path, area).before =
                Some((kept_at, Contains::MaybeWork));
            return Ok(());
        }
        disk::move_to(&staged, &path)
    }
}

/// The emptied folders that new files would land in under another spelling, on a disk that ignores
/// case. Each comes with its area.
fn respelled_folders(news: &[Staged]) -> Result<Vec<(PathBuf, &Path)>> {
    let mut folders = BTreeMap::new();
    for Staged { path, area, .. } in news {
        let above = path.ancestors().skip(1);
        let in_area = above.take_while(|folder| folder != area);
        folders.extend(in_area.map(|folder| (folder, area.as_path())));
    }
    let mut respelled: Vec<(PathBuf, &Path)> = Vec::new();
    let mut outermost = None;
    for (folder, area) in folders {
        let goes_already = outermost.is_some_and(|outer| folder.starts_with(outer));
        if !goes_already
            && folder.is_dir()
            && disk::has_only_junk(folder)
            && let Some(on_disk) = file_names::other_spelling(folder)?
        {
            outermost = Some(folder);
            respelled.push((on_disk, area));
        }
    }
    Ok(respelled)
}

/// Returns the fingerprint of what was built, and what there is to say about it.
fn build(staged: &Staged, store: &Store) -> Result<(String, Vec<Warning>)> {
    failpoint::step("stage")?;
    let target = &staged.staged;
    let mut warnings = Vec::new();
    match &staged.new {
        New::File(file) => file.write(target)?,
        New::CopyOf { source, .. } => disk::copy(source, target)?,
        New::Clone { repo, commit } => warnings = clones::build(store, repo, commit, target)?,
    }
    Ok((disk::fingerprint(target)?, warnings))
}
