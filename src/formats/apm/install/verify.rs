//! Compares what apm installed with what was reviewed, because apm can exit with 0 either way.

use std::collections::BTreeSet;

use super::downloads;
use crate::formats::apm::contents::{copy, deliver};
use crate::formats::apm::source::origin;
use crate::formats::apm::{ApmRoot, GitOrigin, LOCK, Lock, LockEntry, Origin};
use crate::git::{Difference, Objects, Rev, Store};
use crate::model::{CommitId, PackageId};
use crate::util::error::Result;

pub struct Expected<'a> {
    pub old: &'a ApmRoot,
    pub new: &'a ApmRoot,
    /// The packages that apm had to download.
    pub refetched: &'a BTreeSet<PackageId>,
}

impl Expected<'_> {
    /// One line for each difference from the plan.
    pub fn differences(&self, store: &Store) -> Result<Vec<String>> {
        let installed = Lock::read(&self.new.dir, &self.new.env)?.unwrap_or_default();
        let mut lines = Vec::new();
        for problem in &installed.problems {
            lines.push(problem.in_file(LOCK).message);
        }
        for planned in &self.new.lock.packages {
            if let Some(problem) = self.check_planned(planned, &installed, store)? {
                lines.push(format!("{}: {problem}", planned.origin.id()));
            }
        }
        for entry in &installed.packages {
            for problem in self.check_installed(entry, &installed) {
                lines.push(format!("{}: {problem}", entry.origin.id()));
            }
        }
        Ok(lines)
    }

    /// What is wrong with a package of the plan, if anything.
    fn check_planned(
        &self,
        planned: &LockEntry,
        installed: &Lock,
        store: &Store,
    ) -> Result<Option<String>> {
        let Some(commit) = &planned.commit else {
            return Ok(None);
        };
        // apm chooses the commit of a marketplace plugin.
        if planned.plugin.is_some() {
            return Ok(None);
        }
        let reviewed = commit.short();
        let Some(
            entry @ LockEntry {
                commit: Some(actual),
                ..
            },
        ) = installed.get(&planned.origin)
        else {
            let problem =
                format!("reviewed {reviewed}, but the package is missing from the lockfile");
            return Ok(Some(problem));
        };
        if !actual.same(commit) {
            let actual = actual.short();
            return Ok(Some(format!(
                "reviewed {reviewed}, but apm installed {actual}"
            )));
        }
        if self.refetched.contains(&planned.origin.id()) || has_changed(planned, entry) {
            return self.check_content(entry, commit, store);
        }
        Ok(None)
    }

    /// What is wrong with an entry of the lockfile that apm wrote.
    fn check_installed(&self, entry: &LockEntry, installed: &Lock) -> Vec<String> {
        let mut problems = Vec::new();
        if let Some(commit) = &entry.commit
            && self.new.lock.get(&entry.origin).is_none()
            && !is_resolved_by_apm(entry, installed)
        {
            let commit = commit.short();
            problems.push(format!("apm installed {commit}, which was not reviewed"));
        }
        let deployed = self.new.deployed(entry);
        for name in deployed.missing() {
            problems.push(format!("{name} was not deployed"));
        }
        for name in deployed.modified() {
            problems.push(format!("{name} does not match the hash in the lockfile"));
        }
        problems
    }

    /// What is wrong with the files of a package that the lockfile has at the right commit.
    fn check_content(
        &self,
        entry: &LockEntry,
        commit: &CommitId,
        store: &Store,
    ) -> Result<Option<String>> {
        let root = &self.new.dir;
        let Some(git) = entry.origin.git() else {
            return Ok(None);
        };
        if entry.is_replaced() {
            return Ok(None);
        }
        if !entry.directory(root).is_dir() || downloads::stale_commit(root, entry).is_some() {
            return Ok(Some(format!("apm did not install {}", commit.short())));
        }
        let commit = &store.locate(&git.repo, &Rev::Commit(commit.clone()))?;
        store.read(&git.repo, &[commit], |objects| {
            if let Some(difference) = self.first_difference(objects, entry, git, commit)? {
                let commit = commit.short();
                return Ok(Some(format!(
                    "the installed files do not match {commit} ({difference})"
                )));
            }
            if self.lost_its_files(objects, entry, git, commit)? {
                return Ok(Some("none of its files was deployed".to_owned()));
            }
            Ok(None)
        })
    }

    /// Compares the package's download with its commit.
    fn first_difference(
        &self,
        objects: &Objects,
        entry: &LockEntry,
        git: &GitOrigin,
        commit: &CommitId,
    ) -> Result<Option<Difference>> {
        let files = objects.entries(commit, &git.path)?;
        if !copy::is_as_committed(entry, &files, &git.path) {
            return Ok(None);
        }
        let root = &self.new.dir;
        let download = entry.directory(root);
        // A package nested in this one is compared with its own pin.
        let packages = self.new.lock.packages.iter();
        let nested: Vec<_> = packages
            .map(|other| other.directory(root))
            .filter(|other| *other != download && other.starts_with(&download))
            .collect();
        let is_own = |difference: &Difference| {
            let path = download.join(difference.path());
            !nested.iter().any(|other| path.starts_with(other))
        };
        let differences = copy::differences(objects, commit, &git.path, &files, &download)?;
        Ok(differences.into_iter().find(is_own))
    }

    /// apm drops a skill that it believes was edited, and then records no deployed files for it.
    fn lost_its_files(
        &self,
        objects: &Objects,
        entry: &LockEntry,
        git: &GitOrigin,
        commit: &CommitId,
    ) -> Result<bool> {
        let old_entry = self.old.lock.get(&entry.origin);
        let had_files = old_entry.is_some_and(|old| !old.deployed.files.is_empty());
        let usage = deliver::usage(&entry.skills);
        let delivery = deliver::delivery(objects, commit, &git.path, &usage)?;
        let is_deployable =
            |path: &String| deliver::skill_folder(path).is_some() || origin::is_single_file(path);
        Ok(had_files
            && entry.deployed.files.is_empty()
            && delivery.files().keys().any(is_deployable))
    }
}

/// Whether apm recorded different content for a pin that did not move.
fn has_changed(before: &LockEntry, after: &LockEntry) -> bool {
    before.content_hash != after.content_hash || before.deployed != after.deployed
}

/// Whether the package, or one above it, comes from a marketplace or a registry. A plan cannot
/// predict those.
fn is_resolved_by_apm<'a>(mut entry: &'a LockEntry, lock: &'a Lock) -> bool {
    // Bounded, because the parents in a lockfile may form a cycle.
    for _ in 0..lock.packages.len() {
        if entry.plugin.is_some()
            || entry.is_replaced()
            || matches!(entry.origin, Origin::Registry(_))
        {
            return true;
        }
        let is_parent =
            |other: &&LockEntry| entry.resolved_by.is_some() && lock.may_be_parent(other, entry);
        let Some(parent) = lock.packages.iter().find(is_parent) else {
            break;
        };
        entry = parent;
    }
    false
}
