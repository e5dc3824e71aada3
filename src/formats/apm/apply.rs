//! Hands new pins to apm, checks what it made of them, and takes everything back if that is not the plan.
//!
//! apm trusts what it finds: with an old copy in `apm_modules` it deploys the old text under the new pin, and
//! over old deployed files it may deploy nothing. So both are cleared for every package that moves.

use std::{collections::BTreeSet, path::PathBuf, time::SystemTime};

use super::{
    LOCK, Lock, Locked, MANIFEST, Root, deploy, handover,
    installed::{self, Condition},
    snapshot::Snapshot,
    verify::Expected,
};
use crate::{
    disk,
    error::{Error, Kind, Result, Warning},
    failpoint,
    model::PackageId,
    project::{Applied, ApplyContext},
    text,
};

pub fn apply(old: &Root, new: &Root, context: &ApplyContext<'_>) -> Result<Applied> {
    let dir = &old.dir;
    let stays =
        |entry: &Locked, other: &Root| other.lock.get(&entry.origin).is_some_and(|other| other.commit == entry.commit);
    let keys = |entries: &[&Locked]| BTreeSet::from_iter(entries.iter().map(|entry| entry.origin.key()));
    let ids = |entries: &[&Locked]| entries.iter().map(|entry| entry.origin.id()).collect::<Vec<PackageId>>();
    let leaving: Vec<_> = old.lock.packages.iter().filter(|entry| !stays(entry, new)).collect();
    let dropped: Vec<_> = leaving.iter().copied().filter(|entry| new.lock.get(&entry.origin).is_none()).collect();
    let fetched: Vec<_> =
        new.lock.packages.iter().filter(|entry| !stays(entry, old) || installed::is_stale(dir, entry)).collect();
    let is_lacking =
        |entry: &&Locked| !entry.directory(dir).is_dir() || installed::missing(dir, &entry.deployed).next().is_some();
    let lacking = new.lock.packages.iter().filter(|entry| !fetched.contains(entry)).filter(is_lacking);

    // Only apm can tell whether local packages, servers or targets have changed, so `install` always asks it.
    let is_asked = context.installing && new.is_in_use();
    let files_change = [MANIFEST, LOCK].iter().any(|name| old.bytes(name) != new.bytes(name));
    if !is_asked && !files_change {
        return if context.dry_run { Ok(()) } else { new.write() }.map(|()| Applied::default());
    }
    let installed = ids(&[fetched.clone(), lacking.collect()].concat());
    let mut applied = Applied { installed, removed: ids(&dropped), tidied: true, ..Applied::default() };
    if context.store.settings().offline {
        if applied.installed.is_empty() && !files_change {
            return Ok(Applied::default());
        }
        return Err(Error::new("apm has no offline mode, so nothing is handed to it")
            .kind(Kind::Offline)
            .hint("Run without --offline."));
    }

    let aside = context.state.join("kept").join(jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ").to_string());
    let write = Write {
        old,
        new,
        context,
        snapshot: Snapshot::take(old)?,
        leaving: keys(&leaving),
        fetched: keys(&fetched),
        aside,
    };
    write.refuse_to_replace_edits()?;
    if context.dry_run {
        return Ok(applied);
    }
    handover::find_apm()?;
    let began = SystemTime::now();
    match write.hand_over() {
        Ok(warnings) => applied.warnings = warnings,
        Err(error) => return Err(write.take_back(error, began)),
    }
    Ok(applied)
}

struct Write<'a> {
    old: &'a Root,
    new: &'a Root,
    context: &'a ApplyContext<'a>,
    snapshot: Snapshot,
    /// The keys of the packages that move or go.
    leaving: BTreeSet<String>,
    /// The keys of the packages that apm must fetch.
    fetched: BTreeSet<String>,
    /// Where copies of hand edits are kept.
    aside: PathBuf,
}

impl Write<'_> {
    fn files(&self, wanted: impl Fn(Condition, &str) -> bool) -> Vec<&String> {
        let files = self
            .snapshot
            .files
            .iter()
            .filter(|(_, file)| wanted(file.condition, file.owner.as_deref().unwrap_or_default()));
        files.map(|(name, _)| name).collect()
    }

    fn is_replaced(&self, key: &str) -> bool {
        self.leaving.contains(key) || self.fetched.contains(key)
    }

    fn discards_edits(&self, key: &str) -> bool {
        self.leaving.contains(key) || (self.context.force && self.context.installing && !key.is_empty())
    }

    fn refuse_to_replace_edits(&self) -> Result<()> {
        let edited = self.files(|condition, owner| condition == Condition::Edited && self.leaving.contains(owner));
        if edited.is_empty() || self.context.force {
            return Ok(());
        }
        let error =
            Error::new(format!("This would replace {} edited by hand", text::count(edited.len(), "deployed file")));
        Err(error
            .details(edited.into_iter().cloned())
            .hint("Skip that package, move your edits, or pass --force, which keeps copies."))
    }

    fn remove_copies(&self, lock: &Lock) -> Result<()> {
        let mut replaced = lock.packages.iter().filter(|entry| self.is_replaced(&entry.origin.key()));
        replaced.try_for_each(|entry| installed::remove_copy(&self.old.dir, entry))
    }

    fn hand_over(&self) -> Result<Vec<Warning>> {
        let (dir, store) = (&self.old.dir, self.context.store);
        // On disk before anything is touched, so that they outlive a kill.
        let precious = self.files(|condition, _| condition != Condition::AsDeployed);
        precious.iter().try_for_each(|name| self.snapshot.write(name, &self.aside))?;

        failpoint::step("clear the packages that move")?;
        let cleared = self.clear()?;
        self.remove_copies(&self.old.lock)?;
        self.remove_copies(&self.new.lock)?;
        failpoint::step("write the lock")?;
        self.new.write()?;
        if self.context.undoing && self.new.bytes(LOCK).is_none() {
            return self.settle_edits(&precious);
        }

        failpoint::step("run apm")?;
        deploy::replace(self.new, &text::decode(self.old.bytes(LOCK).unwrap_or_default()), self.context)?;
        let edited = self.files(|condition, owner| condition == Condition::Edited && !self.discards_edits(owner));
        let expected =
            Expected { old: self.old, new: self.new, fetched: &self.fetched, edited: edited.into_iter().collect() };
        let mut differences = expected.differences(store)?;
        // Over files that it cannot account for, a first run deletes and only a second deploys.
        let has_deleted = self.snapshot.files.keys().any(|name| !cleared.contains(name) && !dir.join(name).exists());
        if has_deleted || !differences.is_empty() {
            deploy::install(self.new, self.context)?;
            differences = expected.differences(store)?;
        }
        if !differences.is_empty() {
            return Err(Error::new("apm installed something other than what was reviewed").details(differences));
        }
        let fits = |entry: &Locked| installed::missing(dir, &entry.deployed).next().is_none();
        if self.context.undoing && self.new.lock.packages.iter().all(fits) {
            self.new.write()?;
        }
        self.settle_edits(&precious)
    }

    /// Removes the deployed files of the packages that are replaced, and gives their names.
    fn clear(&self) -> Result<BTreeSet<&String>> {
        let cleared = self.files(|condition, owner| match condition {
            Condition::AsDeployed => self.is_replaced(owner),
            Condition::Edited => self.discards_edits(owner),
            Condition::Unknown => false,
        });
        cleared.iter().try_for_each(|name| installed::remove_file(&self.old.dir, name))?;
        Ok(cleared.into_iter().collect())
    }

    /// Puts back the edits in packages that stayed, and says where the copies of the others are.
    fn settle_edits(&self, precious: &[&String]) -> Result<Vec<Warning>> {
        let in_place = self.files(|condition, owner| {
            condition == Condition::Edited
                && !owner.is_empty()
                && !self.is_replaced(owner)
                && !self.discards_edits(owner)
        });
        in_place.iter().try_for_each(|name| self.snapshot.put_back(name))?;
        let gone: Vec<_> =
            precious.iter().filter(|name| !self.snapshot.is_intact(name)).map(ToString::to_string).collect();
        if gone.is_empty() {
            return disk::remove(&self.aside).map(|()| Vec::new());
        }
        let warning =
            Warning::new(format!("Replaced {} that may have held edits", text::count(gone.len(), "deployed file")));
        Ok(vec![warning.details(gone).hint(format!("Copies are in {}", self.aside.display()))])
    }

    /// `error`, with what became of the project.
    fn take_back(&self, error: Error, began: SystemTime) -> Error {
        match self.restore(began, error.kind != Kind::Cancelled) {
            Ok(false) => error.hint(format!("{LOCK}, {MANIFEST} and the deployed files are as they were.")),
            Ok(true) => error.hint(format!(
                "{LOCK}, {MANIFEST} and the deployed files are as they were. Files that were new are in {}",
                self.aside.display()
            )),
            Err(second) => error
                .detail(format!("Putting things back failed too: {second}"))
                .hint(format!("Restore {LOCK} and {MANIFEST} from git, then run `apm install`.")),
        }
    }

    /// True if it set files aside.
    fn restore(&self, began: SystemTime, may_run_apm: bool) -> Result<bool> {
        let dir = &self.old.dir;
        let landed_text = disk::read(&dir.join(LOCK))
            .ok()
            .flatten()
            .map(|bytes| text::decode(&bytes).into_owned())
            .unwrap_or_default();
        let landed = Lock::parse(&landed_text);
        self.old.write()?;
        let is_other = |entry: &&Locked| self.old.lock.get(&entry.origin).is_none_or(|old| old.commit != entry.commit);
        landed.packages.iter().filter(is_other).try_for_each(|entry| installed::remove_copy(dir, entry))?;
        self.remove_copies(&self.new.lock)?;
        let is_new = |path: &std::path::Path| {
            path.metadata()
                .and_then(|metadata| metadata.created().or(metadata.modified()))
                .is_ok_and(|time| time >= began)
        };
        self.snapshot.remove_recorded(&landed, is_new)?;
        let mut set_aside = self.snapshot.move_strays(&self.aside)?;
        let put_all_back = || self.snapshot.files.keys().try_for_each(|name| self.snapshot.put_back(name));
        put_all_back()?;

        // Only apm can mend its own records, and the hooks and servers that it merged into the user's files.
        if may_run_apm && self.old.bytes(LOCK).is_some() {
            self.clear()?;
            deploy::replace(self.old, &landed_text, self.context).ok();
            self.old.write()?;
            let mut stale = self.old.lock.packages.iter().filter(|entry| installed::is_stale(dir, entry));
            stale.try_for_each(|entry| installed::remove_copy(dir, entry))?;
            set_aside |= self.snapshot.move_strays(&self.aside)?;
            put_all_back()?;
        }
        if !set_aside {
            disk::remove(&self.aside)?;
        }
        Ok(set_aside)
    }
}
