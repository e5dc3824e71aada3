//! Putting the watched files back after a run that failed or was interrupted.
//!
//! What differs from the snapshot is the program's doing or the user's. It is discarded only if it
//! is proved to be the program's. Anything else is moved to `kept/` or left where it is:
//!
//! | The file is at | In the same run | In a later run |
//! |---|---|---|
//! | A path that the write meant to change | moved | moved |
//! | Another path in the lock | moved | left, unless it was cut short |
//! | A new path | moved | left |
//! | A path of the user's own | left | left |

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Snapshot, When, is_within};
use crate::git::EntryKind;
use crate::install::deployed::DeployerState;
use crate::install::files::{self, File};
use crate::install::transaction::recovery::Rollback;
use crate::util::disk;
use crate::util::error::{Result, Warning};

impl Snapshot {
    pub fn restore(
        &self,
        rollback: &mut Rollback<'_>,
        when: When,
        now: Option<&DeployerState>,
    ) -> Result<()> {
        let has_other_pins = now.is_some_and(|now| !now.commits.is_subset(&self.watched.commits));
        if when == When::LaterRun && has_other_pins {
            let message = "The lockfile has other pins by now, and was left as it is";
            let hint = "Run `prosedeps install --replace-edits`.";
            rollback.warnings.push(Warning::new(message).hint(hint));
            return Ok(());
        }
        let downloads = self.new_downloads()?;
        let mut downloaded = BTreeSet::new();
        for download in &downloads {
            let files = files::readable_in(download).filter(|file| !file.bytes.is_empty());
            downloaded.extend(files.map(|file| file.digest()));
        }
        let mut known = &self.watched.known_content | &downloaded;
        // A program that is stopped may leave a file that it has not yet filled.
        known.insert(File::new(EntryKind::File, Vec::new()).digest());
        if let Some(now) = now {
            known.extend(now.digests.iter().cloned());
        }

        for place in &self.watched.places {
            disk::remove(&disk::temporary_twin(place))?;
        }
        let listing = self.watched.list()?;
        for path in &listing.files {
            if self.files.contains_key(path) {
                continue;
            }
            let is_listed = is_within(path, &self.watched.claimed)
                || now.is_some_and(|now| now.files.contains(path));
            // Since a kill, the user may have copied an installed file to a place of their own.
            let proof = if when == When::SameRun || is_listed {
                &known
            } else {
                &downloaded
            };
            self.remove_new_file(rollback, when, path, proof)?;
        }
        for folder in listing.folders.iter().rev() {
            if !self.folders.contains(folder) {
                disk::remove_if_empty(folder);
            }
        }
        for (path, copy) in &self.files {
            if let Some(copy) = copy {
                self.restore_file(rollback, when, path, copy, &known)?;
            }
        }
        remove_downloads(rollback, when, &downloads)
    }

    fn remove_new_file(
        &self,
        rollback: &mut Rollback<'_>,
        when: When,
        path: &Path,
        known: &BTreeSet<String>,
    ) -> Result<()> {
        if rollback.is_back_in_place(path)? {
            return Ok(());
        }
        if self.watched.bookkeeping.contains(path) || is_programs(path, known) {
            return disk::remove(path);
        }
        let is_parked = is_within(path, &self.watched.parked);
        let is_rewritten = !is_parked && is_within(path, &self.watched.rewritten);
        if when == When::SameRun || is_rewritten {
            return rollback.rescue(path, path);
        }
        Ok(())
    }

    fn restore_file(
        &self,
        rollback: &mut Rollback<'_>,
        when: When,
        path: &Path,
        copy: &Path,
        known: &BTreeSet<String>,
    ) -> Result<()> {
        let is_claimed = is_within(path, &self.watched.claimed);
        if !disk::exists(path)? {
            return if is_claimed {
                put_back(copy, path)
            } else {
                Ok(())
            };
        }
        // What cannot be read is not known to be unchanged.
        let now = File::read(path).ok().flatten();
        let before = File::read(copy)?;
        if now == before {
            return Ok(());
        }
        let is_truncated = now
            .zip(before)
            .is_some_and(|(now, before)| before.bytes.starts_with(&now.bytes));
        let is_rewritten = is_within(path, &self.watched.rewritten);
        if self.watched.bookkeeping.contains(path) || is_programs(path, known) {
            disk::remove(path)?;
        } else if is_rewritten || (is_claimed && (when == When::SameRun || is_truncated)) {
            rollback.rescue(path, path)?;
        } else {
            return Ok(());
        }
        put_back(copy, path)
    }
}

fn remove_downloads(rollback: &mut Rollback<'_>, when: When, downloads: &[PathBuf]) -> Result<()> {
    let mut kept = Vec::new();
    for download in downloads {
        if rollback.is_back_in_place(download)? {
            continue;
        }
        match when {
            When::SameRun => disk::remove(download)?,
            When::LaterRun => kept.push(rollback.keep(download, download)?),
        }
    }
    if !kept.is_empty() {
        let places = kept.iter().map(|path| path.display().to_string());
        let warning = Warning::new("The downloads of the interrupted write were moved to:");
        rollback.warnings.push(warning.details(places));
    }
    Ok(())
}

/// In one step, so that half a file is never taken for the user's.
fn put_back(copy: &Path, path: &Path) -> Result<()> {
    let whole = copy.with_added_extension("restoring");
    disk::remove(&whole)?;
    disk::copy(copy, &whole)?;
    disk::move_to(&whole, path)
}

fn is_programs(path: &Path, known: &BTreeSet<String>) -> bool {
    match File::read(path) {
        Ok(Some(file)) => known.contains(&file.digest()),
        // A file that cannot be read proves nothing.
        Ok(None) | Err(_) => false,
    }
}
