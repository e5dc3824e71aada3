//! Putting the project back after a hand-over that failed or was cut short.
//!
//! What differs from the snapshot is apm's doing or the user's. It is discarded only where it is proved to be apm's.

use std::collections::HashSet;
use std::fs;
use std::path::Path;

use walkdir::WalkDir;

use super::handover::Apm;
use super::installed::Condition;
use super::snapshot::Snapshot;
use super::{deploy, installed};
use crate::formats::apm::contents::hash;
use crate::formats::apm::files::lock;
use crate::formats::apm::files::root::APM_FILES;
use crate::formats::apm::{ApmRoot, Environment, LEGACY_LOCK, LOCK, Lock, LockEntry, MANIFEST};
use crate::install::transaction::{Reversal, When};
use crate::text;
use crate::util::disk;
use crate::util::error::{IoContext, Result, Warning};

pub fn take_back(reversal: &Reversal<'_>, apm: &Apm<'_>) -> Result<Vec<Warning>> {
    let env = Environment::read();
    let snapshot = &Snapshot::load(&env.deploy_dir(reversal.root), reversal.notes)?;
    // apm may have written a lock that is past the limit of size, and that too must be taken back.
    let path = reversal.root.join(lock::name_in(reversal.root));
    let landed_bytes = if path.exists() {
        fs::read(&path).doing("read", &path)?
    } else {
        Vec::new()
    };
    let landed_text = text::decode(&landed_bytes);
    let mut job = TakeBack {
        reversal,
        snapshot,
        old: ApmRoot::of(reversal.root, snapshot.old.clone()),
        new: ApmRoot::of(reversal.root, snapshot.new.clone()),
        landed: Lock::parse(&landed_text, &env),
        set_aside: Vec::new(),
    };
    let mut warnings = Vec::new();
    if reversal.when == When::LaterRun && job.has_moved_on() {
        job.save_edits()?;
        warnings.push(
            Warning::new(format!("{LOCK} has other pins by now, and stays"))
                .hint("Run `prosedeps install --force`."),
        );
    } else {
        job.restore_files()?;
        warnings.extend(job.mend_settings(&landed_text, apm)?);
    }
    if !job.set_aside.is_empty() {
        let files = text::count(job.set_aside.len(), "file");
        let warning = Warning::new(format!("Set aside {files} that may hold work of yours"))
            .details(job.set_aside);
        warnings.push(warning.hint(format!("Copies are in {}", reversal.kept.display())));
    }
    Ok(warnings)
}

struct TakeBack<'a> {
    reversal: &'a Reversal<'a>,
    snapshot: &'a Snapshot,
    old: ApmRoot,
    new: ApmRoot,
    /// The lock as apm left it.
    landed: Lock,
    set_aside: Vec<String>,
}

impl TakeBack<'_> {
    /// Whether the user has checked out or written other pins since.
    fn has_moved_on(&self) -> bool {
        let is_pinned_in = |root: &ApmRoot, entry: &LockEntry| {
            root.lock
                .get(&entry.origin)
                .is_some_and(|own| own.commit == entry.commit)
        };
        let mut git_packages = self
            .landed
            .packages
            .iter()
            .filter(|entry| entry.commit.is_some());
        git_packages.any(|entry| !is_pinned_in(&self.old, entry) && !is_pinned_in(&self.new, entry))
    }

    fn save_edits(&mut self) -> Result<()> {
        for (name, _) in self
            .snapshot
            .unproved()
            .filter(|(name, _)| !self.snapshot.is_intact(name))
        {
            self.keep_copy(&self.snapshot.copy_of(name), name)?;
        }
        Ok(())
    }

    fn keep_copy(&mut self, file: &Path, name: &str) -> Result<()> {
        // A run that was itself cut short may have kept another file of this name.
        let mut copy = self.reversal.kept.join(name);
        while disk::exists(&copy)? {
            copy.add_extension("again");
        }
        disk::copy(file, &copy)?;
        self.set_aside.push(name.to_owned());
        Ok(())
    }

    /// The hashes of everything that apm is known to have had to deploy.
    fn hashes_of_apms_files(&self) -> HashSet<String> {
        let locks = [&self.old.lock, &self.new.lock, &self.landed];
        let entries = locks.iter().flat_map(|lock| &lock.packages);
        let mut hashes: HashSet<_> = entries
            .flat_map(|entry| entry.deployed.hashes.values().cloned())
            .collect();
        for entry in self
            .new
            .lock
            .packages
            .iter()
            .filter(|entry| self.snapshot.replaced.contains(&entry.origin.key()))
        {
            // A file that cannot be read proves nothing, so more is set aside.
            let files = WalkDir::new(entry.directory(&self.old.dir))
                .into_iter()
                .flatten();
            hashes.extend(
                files
                    .filter_map(|file| disk::content(file.path()).ok())
                    .map(|bytes| hash::of_file(&bytes)),
            );
        }
        hashes
    }

    fn restore_files(&mut self) -> Result<()> {
        let known = self.hashes_of_apms_files();
        let dir = &self.snapshot.root;
        for (name, file) in &self.snapshot.files {
            let path = dir.join(name);
            if self.snapshot.is_intact(name) || !disk::exists(&path)? {
                continue;
            }
            if path.is_dir() && !path.is_symlink() {
                self.keep_copy(&path, name)?;
                continue;
            }
            let now = disk::content(&path)?;
            let is_cut_short = disk::content(&self.snapshot.copy_of(name))?.starts_with(&now);
            if known.contains(&hash::of_file(&now)) || now.is_empty() {
                continue;
            }
            match self.reversal.when {
                When::LaterRun if !self.snapshot.is_replaced(file) && !is_cut_short => {
                    if file.condition != Condition::AsDeployed {
                        self.keep_copy(&self.snapshot.copy_of(name), name)?;
                    }
                    self.snapshot.adopt(name)?;
                }
                _ => self.keep_copy(&path, name)?,
            }
        }
        self.remove_newcomers(&known)?;
        self.restore_manifest_and_lock()?;

        let is_other = |entry: &&LockEntry| {
            self.old
                .lock
                .get(&entry.origin)
                .is_none_or(|old| old.commit != entry.commit)
        };
        for entry in self
            .landed
            .packages
            .iter()
            .chain(&self.new.lock.packages)
            .filter(is_other)
        {
            installed::remove_copy(self.reversal.root, entry)?;
        }
        self.snapshot
            .files
            .keys()
            .try_for_each(|name| self.snapshot.put_back(name))
    }

    fn remove_newcomers(&mut self, known: &HashSet<String>) -> Result<()> {
        let dir = &self.snapshot.root;
        // Outside the folders that the snapshot lists, only its age tells that a file is new.
        let is_new = |name: &str| {
            let made = dir
                .join(name)
                .metadata()
                .and_then(|metadata| metadata.created().or(metadata.modified()));
            made.is_ok_and(|made| made >= self.snapshot.taken)
        };
        for (name, file) in installed::survey(dir, &self.landed)? {
            if file.condition == Condition::AsDeployed
                && !self.snapshot.was_there(&name)
                && is_new(&name)
            {
                installed::remove_file(dir, &name)?;
            }
        }

        let replaced = self
            .old
            .lock
            .packages
            .iter()
            .filter(|entry| self.snapshot.replaced.contains(&entry.origin.key()));
        let cleared: Vec<_> = replaced
            .flat_map(|entry| entry.deployed.files.clone())
            .collect();
        for name in self.snapshot.newcomers()? {
            let path = dir.join(&name);
            let is_apms = known.contains(&hash::of_file(&disk::content(&path)?));
            let is_in_a_package = cleared
                .iter()
                .any(|folder| Path::new(&name).starts_with(folder));
            if !is_apms && !is_in_a_package && self.reversal.when == When::LaterRun {
                continue;
            }
            if !is_apms {
                self.keep_copy(&path, &name)?;
            }
            installed::remove_file(dir, &name)?;
        }
        Ok(())
    }

    /// `apm install` does not rewrite the manifest, so one that has changed since is the user's.
    fn restore_manifest_and_lock(&mut self) -> Result<()> {
        let lock = self.reversal.root.join(LOCK);
        if self.reversal.when == When::LaterRun && disk::exists(&lock)? {
            let now = disk::content(&lock)?;
            if ![&self.old, &self.new]
                .iter()
                .any(|root| root.bytes(LOCK) == Some(&now))
            {
                self.keep_copy(&lock, LOCK)?;
            }
        }
        let path = self.reversal.root.join(MANIFEST);
        let now = disk::read(&path)?;
        let is_ours = [&self.old, &self.new]
            .iter()
            .any(|root| root.bytes(MANIFEST) == now.as_deref());
        if !is_ours && self.reversal.when == When::LaterRun {
            return self.old.write(&[LOCK, LEGACY_LOCK]);
        }
        if !is_ours && now.is_some() {
            self.keep_copy(&path, MANIFEST)?;
        }
        self.old.write(&APM_FILES)
    }

    /// Only apm can mend its own records, and the hooks and servers that it merged into the user's settings.
    fn mend_settings(&mut self, landed_text: &str, apm: &Apm<'_>) -> Result<Option<Warning>> {
        let dir = &self.snapshot.root;
        if self.old.lock_bytes().is_none() {
            return Ok(None);
        }
        let advice =
            Warning::new("Hooks and servers in the agent's settings may not be those of the lock")
                .hint("Run `prosedeps install`.");
        // With another manifest apm would resolve refs that nobody has reviewed.
        let has_old_manifest =
            disk::read(&self.reversal.root.join(MANIFEST))?.as_deref() == self.old.bytes(MANIFEST);
        if !has_old_manifest || !apm.can_run() {
            return Ok(Some(advice));
        }

        let before: HashSet<_> = self.snapshot.newcomers()?.into_iter().collect();
        for (name, file) in &self.snapshot.files {
            if self.snapshot.is_replaced(file) {
                installed::remove_file(dir, name)?;
            }
        }
        let outcome = deploy::replace(&self.old, landed_text, apm);
        self.old.write(&APM_FILES)?;
        for entry in self
            .old
            .lock
            .packages
            .iter()
            .filter(|entry| installed::is_stale(self.reversal.root, entry))
        {
            installed::remove_copy(self.reversal.root, entry)?;
        }
        for name in self
            .snapshot
            .newcomers()?
            .into_iter()
            .filter(|name| !before.contains(name))
        {
            self.keep_copy(&dir.join(&name), &name)?;
            installed::remove_file(dir, &name)?;
        }
        self.snapshot
            .files
            .keys()
            .try_for_each(|name| self.snapshot.put_back(name))?;
        Ok(outcome.is_err().then_some(advice))
    }
}
