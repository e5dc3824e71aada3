//! Hands new pins to apm, and checks what it made of them.
//!
//! apm trusts what it finds: with an old copy in `apm_modules` it deploys the old text under the new pin, and
//! over old deployed files it may deploy nothing. So both are cleared for every package that moves.

pub mod backstop;
pub mod deploy;
pub mod edits;
pub mod handover;
pub mod installed;
pub mod snapshot;
pub mod take_back;
pub mod verify;

use std::collections::{BTreeMap, BTreeSet};

use self::handover::Apm;
use self::installed::{Condition, DeployedFile};
use self::snapshot::Snapshot;
use self::verify::Expected;
use super::files::root::APM_FILES;
use super::{ApmRoot, FORMAT, LEGACY_LOCK, Lock, LockEntry};
use crate::install::record::Owner;
use crate::install::transaction::{Holds, Occupant, Replacement, Transaction, changed_meanwhile};
use crate::model::Goal;
use crate::project::{Fate, Kept, Prepared, Standing, Work, WriteContext, refuse_to_lose};
use crate::text;
use crate::util::error::{Error, ErrorKind, Result, Warning};
use crate::util::{disk, failpoint};

pub fn prepare<'a>(
    old: &'a ApmRoot,
    new: ApmRoot,
    context: WriteContext<'a>,
) -> Result<Prepared<'a>> {
    let stays = |entry: &LockEntry, other: &ApmRoot| {
        other
            .lock
            .get(&entry.origin)
            .is_some_and(|other| other.commit == entry.commit)
    };
    let mut prepared = Prepared::default();
    let mut leaving = BTreeSet::new();
    let mut fetched = BTreeSet::new();
    for entry in old.lock.packages.iter().filter(|entry| !stays(entry, &new)) {
        leaving.insert(entry.origin.key());
        if new.lock.get(&entry.origin).is_none() {
            prepared.outcome.removed.push(entry.origin.id());
        }
    }
    for entry in &new.lock.packages {
        let must_be_fetched = !stays(entry, old) || installed::is_stale(&old.dir, entry);
        let is_lacking = !entry.directory(&old.dir).is_dir()
            || installed::missing(&old.deploy_dir, &entry.deployed)
                .next()
                .is_some();
        if must_be_fetched {
            fetched.insert(entry.origin.key());
        }
        if must_be_fetched || is_lacking {
            prepared.outcome.installed.push(entry.origin.id());
        }
    }

    // Only apm can tell whether local packages, servers or targets have changed, so `install` always asks it.
    let is_asked = context.request.goal == Goal::Install && new.is_in_use();
    let files_change = APM_FILES
        .iter()
        .any(|name| old.bytes(name) != new.bytes(name));
    let is_offline = context.store.settings().offline;
    let needs_apm =
        files_change || (is_asked && !(is_offline && prepared.outcome.installed.is_empty()));
    if needs_apm && is_offline {
        let error = Error::new("apm has no offline mode, so nothing is handed to it")
            .kind(ErrorKind::Offline);
        return Err(error.hint("Run without --offline."));
    }
    let write = Write {
        old,
        new,
        context,
        leaving,
        fetched,
    };
    if needs_apm {
        prepared.blocking = write.blocking_work(&installed::survey(&old.deploy_dir, &old.lock)?);
        prepared.perform = Some(Box::new(move |transaction| write.perform(transaction)));
        return Ok(prepared);
    }
    let mut prepared = Prepared::default();
    if write.kept_edits().next().is_some() {
        prepared.perform = Some(Box::new(move |transaction| {
            write.bring_back_edits(transaction)
        }));
    }
    Ok(prepared)
}

struct Write<'a> {
    old: &'a ApmRoot,
    new: ApmRoot,
    context: WriteContext<'a>,
    /// The keys of the packages that move or go.
    leaving: BTreeSet<String>,
    /// The keys of the packages that apm must fetch.
    fetched: BTreeSet<String>,
}

impl Write<'_> {
    /// What becomes of the file if it is edited. apm deploys the project's own sources anew each time.
    fn fate(&self, file: &DeployedFile) -> Fate {
        match &file.owner {
            None => Fate::Replaced,
            Some(owner) if self.leaving.contains(owner) => {
                self.context.fate_of_work(Standing::Moves)
            }
            Some(_) => self.context.fate_of_work(Standing::OnItsPin),
        }
    }

    fn entry(&self, key: Option<&String>) -> Option<&LockEntry> {
        self.old
            .lock
            .packages
            .iter()
            .find(|entry| Some(&entry.origin.key()) == key)
    }

    fn blocking_work(&self, files: &BTreeMap<String, DeployedFile>) -> Vec<Work> {
        let mut by_owner: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (name, file) in files {
            if file.condition == Condition::Edited && self.fate(file) == Fate::Blocks {
                by_owner
                    .entry(file.owner.as_ref())
                    .or_default()
                    .push(format!("edited by hand: {name}"));
            }
        }
        let work = |(owner, pieces)| {
            Some(Work {
                place: format!("the files of {}", self.entry(owner)?.origin.id()),
                pieces,
                files: Vec::new(),
            })
        };
        by_owner.into_iter().filter_map(work).collect()
    }

    fn perform(self, transaction: &mut Transaction<'_>) -> Result<Vec<Warning>> {
        handover::find_apm()?;
        let owner = transaction.owner(FORMAT, &self.old.dir);
        let replaced = self.leaving.union(&self.fetched).cloned().collect();
        let snapshot = Snapshot::take(self.old, &self.new, replaced, transaction.notes(&owner))?;
        // Other formats have taken their time since the first look.
        refuse_to_lose(&self.blocking_work(&snapshot.files))?;
        for name in APM_FILES {
            let path = self.old.dir.join(name);
            let now = disk::read(&path)?;
            if ![self.old, &self.new]
                .iter()
                .any(|root| root.bytes(name) == now.as_deref())
            {
                return Err(changed_meanwhile(&path));
            }
        }
        let mut warnings = self.keep_edited_copies(&snapshot, transaction)?;

        transaction.hand_over(&owner)?;
        let apm = Apm {
            store: self.context.store,
            run_lock: transaction.run_lock(),
            frozen: self.context.request.locked,
        };
        self.hand_over(&snapshot, &apm)?;
        if !self.context.is_undo() {
            let landed = Lock::read(&self.new.dir, &self.new.env)?.unwrap_or_default();
            if !self.context.force {
                backstop::check(self.old, &self.new, &landed, self.context.store)?;
            }
            warnings.extend(backstop::unreviewed(self.old, &self.new, &landed));
        }
        warnings.extend(self.settle_edits(&snapshot, &owner, transaction)?);
        warnings.extend(self.bring_back_edits(transaction)?);
        Ok(warnings)
    }

    /// The copies in `apm_modules` are apm's to discard, but one that was edited is kept.
    fn keep_edited_copies(
        &self,
        snapshot: &Snapshot,
        transaction: &Transaction<'_>,
    ) -> Result<Vec<Warning>> {
        let dir = &self.old.dir;
        let mut warnings = Vec::new();
        let arriving = self
            .new
            .lock
            .packages
            .iter()
            .filter(|entry| self.old.lock.get(&entry.origin).is_none());
        for entry in self.old.lock.packages.iter().chain(arriving) {
            let is_removed = snapshot.replaced.contains(&entry.origin.key()) || entry.has_range();
            if is_removed && !installed::is_copy_untouched(dir, entry, self.context.store)? {
                let name = disk::relative(&entry.directory(dir), dir);
                let kept = transaction.kept_folder().join(&name);
                if !disk::exists(&kept)? {
                    disk::copy(&entry.directory(dir), &kept)?;
                }
                let warning = Warning::new(format!("Replaced {name}, which may have held edits"));
                warnings.push(warning.hint(format!("A copy is in {}", kept.display())));
            }
        }
        Ok(warnings)
    }

    fn hand_over(&self, snapshot: &Snapshot, apm: &Apm<'_>) -> Result<()> {
        let dir = &self.old.deploy_dir;
        failpoint::step("clear the packages that move")?;
        let cleared = self.clear(snapshot)?;
        failpoint::step("write the lock")?;
        self.new.write(&APM_FILES)?;
        if self.context.is_undo() && self.new.lock_bytes().is_none() {
            return Ok(());
        }

        failpoint::step("run apm")?;
        deploy::replace(
            &self.new,
            &text::decode(self.old.lock_bytes().unwrap_or_default()),
            apm,
        )?;
        failpoint::step("check what apm did")?;
        let edits = snapshot
            .files
            .iter()
            .filter(|(_, file)| file.condition == Condition::Edited);
        let edited = edits
            .map(|(name, _)| name)
            .filter(|name| !cleared.contains(name))
            .collect();
        let expected = Expected {
            old: self.old,
            new: &self.new,
            fetched: &self.fetched,
            edited,
        };
        let mut differences = expected.differences(self.context.store)?;
        // Over files that it cannot account for, a first run deletes and only a second deploys.
        let has_deleted = snapshot
            .files
            .keys()
            .any(|name| !cleared.contains(name) && !dir.join(name).exists());
        if has_deleted || !differences.is_empty() {
            deploy::install(&self.new, apm)?;
            differences = expected.differences(self.context.store)?;
        }
        if !differences.is_empty() {
            return Err(
                Error::new("apm installed something other than what was reviewed")
                    .details(differences),
            );
        }
        let fits = |entry: &LockEntry| installed::missing(dir, &entry.deployed).next().is_none();
        if self.context.is_undo() && self.new.lock.packages.iter().all(fits) {
            self.new.write(&APM_FILES)?;
        }
        // The lock was renamed for apm, and is to stay as it was.
        if apm.frozen && self.new.lock_name() == LEGACY_LOCK {
            self.new.write(&APM_FILES)?;
        }
        Ok(())
    }

    /// Removes the copies and the deployed files of the packages that are replaced, and gives the files' names.
    fn clear<'s>(&self, snapshot: &'s Snapshot) -> Result<BTreeSet<&'s String>> {
        let mut cleared = BTreeSet::new();
        for (name, file) in &snapshot.files {
            let is_cleared = match file.condition {
                Condition::AsDeployed => snapshot.is_replaced(file),
                Condition::Edited => file.owner.is_some() && self.fate(file) == Fate::Replaced,
                Condition::Unknown => false,
            };
            if is_cleared {
                installed::remove_file(&self.old.deploy_dir, name)?;
                cleared.insert(name);
            }
        }
        for entry in self.old.lock.packages.iter().chain(&self.new.lock.packages) {
            if snapshot.replaced.contains(&entry.origin.key()) {
                installed::remove_copy(&self.old.dir, entry)?;
            }
        }
        Ok(cleared)
    }

    /// Puts back the edits in packages that stayed, and keeps the others.
    fn settle_edits(
        &self,
        snapshot: &Snapshot,
        owner: &Owner,
        transaction: &mut Transaction<'_>,
    ) -> Result<Option<Warning>> {
        let mut gone = Vec::new();
        for (name, file) in snapshot
            .unproved()
            .filter(|(name, _)| !snapshot.is_intact(name))
        {
            let is_edited = file.condition == Condition::Edited;
            if is_edited && self.fate(file) == Fate::Stays && !snapshot.is_replaced(file) {
                snapshot.put_back(name)?;
                continue;
            }
            // An undo brings back only what is known to be an edit; apm deploys the rest.
            let pin = self
                .entry(file.owner.as_ref())
                .filter(|_| is_edited)
                .and_then(|entry| entry.commit.clone());
            transaction.keep(
                owner,
                &self.old.deploy_dir.join(name),
                &snapshot.copy_of(name),
                Holds::MaybeWork,
                pin,
            );
            gone.push(name.clone());
        }
        if gone.is_empty() {
            return Ok(None);
        }
        let warning = Warning::new(format!(
            "Replaced {} that may have held edits",
            text::count(gone.len(), "deployed file")
        ));
        Ok(Some(warning.details(gone).hint(format!(
            "Copies are in {}",
            transaction.kept_folder().display()
        ))))
    }

    /// The edited files that earlier writes replaced, of the packages that an undo takes back to where they were.
    fn kept_edits(&self) -> impl Iterator<Item = &Kept> {
        let is_pinned_again = |kept: &&Kept| {
            kept.pin.is_some()
                && self
                    .new
                    .lock
                    .packages
                    .iter()
                    .any(|entry| entry.commit == kept.pin)
        };
        self.context
            .kept
            .iter()
            .filter(is_pinned_again)
            .filter(|kept| kept.kept_at.symlink_metadata().is_ok())
    }

    fn bring_back_edits(&self, transaction: &mut Transaction<'_>) -> Result<Vec<Warning>> {
        let dir = &self.old.dir;
        if self.kept_edits().next().is_none() {
            return Ok(Vec::new());
        }
        let (staging, leftover) = transaction.staging(dir)?;
        let mut warnings = Vec::from_iter(leftover);
        let files = installed::survey(&self.old.deploy_dir, &ApmRoot::open(dir)?.lock)?;
        let mut replacements: Vec<Replacement> = Vec::new();
        for Kept { path, kept_at, .. } in self.kept_edits() {
            let name = disk::relative(path, &self.old.deploy_dir);
            let is_as_deployed = files
                .get(&name)
                .is_some_and(|file| file.condition == Condition::AsDeployed);
            if replacements.iter().any(|earlier| earlier.path == *path) {
                continue;
            }
            let old = match disk::exists(path)? {
                false => None,
                true if is_as_deployed => Some(Occupant {
                    fingerprint: disk::fingerprint(path)?,
                    holds: Holds::NoWork,
                    pin: None,
                }),
                true => {
                    let warning =
                        Warning::new(format!("{name} has been edited again, and stays as it is"));
                    warnings.push(
                        warning.hint(format!("The earlier edit is in {}", kept_at.display())),
                    );
                    continue;
                }
            };
            let staged = staging.join(format!("new-{}", replacements.len()));
            disk::copy(kept_at, &staged)?;
            replacements.push(Replacement {
                path: path.clone(),
                old,
                new: Some(staged),
            });
        }
        transaction.replace(&transaction.owner(FORMAT, dir), &staging, &replacements)?;
        Ok(warnings)
    }
}
