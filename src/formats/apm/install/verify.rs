//! Compares what apm left with what was reviewed. Its exit code proves nothing.

use std::collections::BTreeSet;

use super::downloads;
use crate::formats::apm::contents::{copy, deliver};
use crate::formats::apm::source::origin;
use crate::formats::apm::{ApmRoot, LOCK, Lock, LockEntry, Origin};
use crate::git::{Difference, Rev, Store};
use crate::model::{CommitId, PackageId};
use crate::util::error::Result;

pub struct Expected<'a> {
    pub old: &'a ApmRoot,
    pub new: &'a ApmRoot,
    /// The packages that apm had to download.
    pub refetched: &'a BTreeSet<PackageId>,
}

impl Expected<'_> {
    /// One line for each thing that is not as it should be.
    pub fn differences(&self, store: &Store) -> Result<Vec<String>> {
        let landed = Lock::read(&self.new.dir, &self.new.env)?.unwrap_or_default();
        let mut lines: Vec<_> = landed
            .problems
            .iter()
            .map(|problem| problem.in_file(LOCK).message)
            .collect();
        for wanted in &self.new.lock.packages {
            let Some(commit) = wanted.commit.as_ref().filter(|_| wanted.plugin.is_none()) else {
                continue;
            };
            let id = wanted.origin.id();
            match landed
                .get(&wanted.origin)
                .and_then(|entry| Some((entry, entry.commit.as_ref()?)))
            {
                None => lines.push(format!(
                    "{id}: reviewed {}, but the package is missing from the lockfile",
                    commit.short()
                )),
                Some((_, other)) if !other.same(commit) => lines.push(format!(
                    "{id}: reviewed {}, but apm installed {}",
                    commit.short(),
                    other.short()
                )),
                Some((entry, _)) if self.refetched.contains(&id) || has_changed(wanted, entry) => {
                    lines.extend(
                        self.content(entry, commit, store)?
                            .map(|fault| format!("{id}: {fault}")),
                    );
                }
                Some(_) => {}
            }
        }
        for entry in &landed.packages {
            let id = entry.origin.id();
            if let Some(commit) = entry.commit.as_ref().filter(|_| {
                self.new.lock.get(&entry.origin).is_none() && !is_left_to_apm(entry, &landed)
            }) {
                lines.push(format!(
                    "{id}: apm installed {}, which was not reviewed",
                    commit.short()
                ));
            }
            let deployed = self.new.deployed(entry);
            for name in deployed.missing() {
                lines.push(format!("{id}: {name} was not deployed"));
            }
            for name in deployed.modified() {
                lines.push(format!(
                    "{id}: {name} does not match the hash in the lockfile"
                ));
            }
        }
        Ok(lines)
    }

    /// What is wrong with a package that the lock has at the right commit.
    fn content(
        &self,
        entry: &LockEntry,
        commit: &CommitId,
        store: &Store,
    ) -> Result<Option<String>> {
        let root = &self.new.dir;
        let Some(git) = entry.origin.git().filter(|_| !entry.is_replaced()) else {
            return Ok(None);
        };
        let copy = entry.directory(root);
        if !copy.is_dir() || downloads::stale_commit(root, entry).is_some() {
            return Ok(Some(format!("apm did not install {}", commit.short())));
        }
        let commit = &store.locate(&git.repo, &Rev::Commit(commit.clone()))?;
        store.read(&git.repo, &[commit], |objects| {
            let files = objects.entries(commit, &git.path)?;
            if copy::is_as_committed(entry, &files, &git.path) {
                // A package nested in this one is compared with its own pin.
                let others = self
                    .new
                    .lock
                    .packages
                    .iter()
                    .map(|other| other.directory(root));
                let nested: Vec<_> = others
                    .filter(|other| *other != copy && other.starts_with(&copy))
                    .collect();
                let is_own = |difference: &Difference| {
                    !nested
                        .iter()
                        .any(|other| copy.join(difference.path()).starts_with(other))
                };
                let differences = copy::differences(objects, commit, &git.path, &files, &copy)?;
                if let Some(difference) = differences.into_iter().find(is_own) {
                    return Ok(Some(format!(
                        "the installed files do not match {} ({difference})",
                        commit.short()
                    )));
                }
            }
            // apm drops a skill that it takes for edited, and then records that there is nothing to deploy.
            let had_files = self
                .old
                .lock
                .get(&entry.origin)
                .is_some_and(|old| !old.deployed.files.is_empty());
            let delivery =
                deliver::delivery(objects, commit, &git.path, &deliver::usage(&entry.skills))?;
            let is_deployable = |path: &String| {
                deliver::skill_folder(path).is_some() || origin::is_single_file(path)
            };
            let is_lost = had_files
                && entry.deployed.files.is_empty()
                && delivery.files().keys().any(is_deployable);
            Ok(is_lost.then(|| "none of its files was deployed".to_owned()))
        })
    }
}

/// Whether apm recorded other content for a pin that did not move.
fn has_changed(before: &LockEntry, after: &LockEntry) -> bool {
    before.content_hash != after.content_hash || before.deployed != after.deployed
}

/// Whether it came through a marketplace or a registry, where no plan can follow.
fn is_left_to_apm(entry: &LockEntry, lock: &Lock) -> bool {
    let mut entry = entry;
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
