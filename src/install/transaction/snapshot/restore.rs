//! Putting the watched files back after a run that failed or was interrupted.
//!
//! What differs from the snapshot is the program's doing or the user's. It is discarded only if it
//! is proved to be the program's.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Snapshot, When, is_within};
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
        let mut known = self.watched.known_content.clone();
        for download in &downloads {
            known.extend(files::digests_in(download));
        }
        if let Some(now) = now {
            known.extend(now.digests.iter().cloned());
        }

        for place in &self.watched.places {
            disk::remove(&disk::temporary_twin(place))?;
        }
        let listing = self.watched.list()?;
        for path in listing
            .files
            .iter()
            .filter(|path| !self.files.contains_key(*path))
        {
            self.remove_new_file(rollback, when, path, &known)?;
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
        for download in downloads {
            if !rollback.is_back_in_place(&download)? {
                disk::remove(&download)?;
            }
        }
        Ok(())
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

/// In one step, so that half a file is never taken for the user's.
fn put_back(copy: &Path, path: &Path) -> Result<()> {
    let whole = copy.with_added_extension("restoring");
    disk::remove(&whole)?;
    disk::copy(copy, &whole)?;
    disk::move_to(&whole, path)
}

fn is_programs(path: &Path, known: &BTreeSet<String>) -> bool {
    match File::read(path) {
        Ok(Some(file)) => file.bytes.is_empty() || known.contains(&file.digest()),
        // A file that cannot be read proves nothing.
        Ok(None) | Err(_) => false,
    }
}
