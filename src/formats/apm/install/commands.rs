//! The apm commands that make the deployed files follow a lock. Each extra step answers a habit of apm 0.35.

use super::downloads;
use super::handover::ApmRunner;
use crate::formats::apm::contents::deliver;
use crate::formats::apm::files::edit::{Pin, PinTarget};
use crate::formats::apm::files::{edit, lock};
use crate::formats::apm::{ApmRoot, LEGACY_LOCK, LOCK, Lock, LockEntry};
use crate::git::{Objects, Store};
use crate::util::disk;
use crate::util::error::Result;

/// Runs `apm install` on `root`, whose files are on disk.
pub fn install(root: &ApmRoot, apm: &ApmRunner<'_>) -> Result<()> {
    // An earlier run in this write may have downloaded them. See `old_downloads`.
    for entry in root.lock.packages.iter().filter(|entry| entry.has_range()) {
        if let Some(download) = downloads::removable(&root.dir, entry) {
            disk::remove(&download)?;
        }
    }
    // With `--frozen`, apm does not look for the lock under its older name.
    if apm.frozen && lock::name_in(&root.dir) == LEGACY_LOCK {
        disk::move_to(&root.dir.join(LEGACY_LOCK), &root.dir.join(LOCK))?;
    }
    let mut arguments = vec!["install"];
    arguments.extend(root.is_user_scope().then_some("--global"));
    arguments.extend(apm.frozen.then_some("--frozen"));
    apm.run(&root.dir, &arguments)
}

/// The same, and removes what is left of the packages that the lock `before` had deployed.
pub fn replace(root: &ApmRoot, before: &str, apm: &ApmRunner<'_>) -> Result<()> {
    let (path, earlier) = (root.dir.join(LOCK), Lock::parse(before, &root.env));
    // apm removes a package's files only while its lock lists that package.
    let gone = earlier
        .packages
        .iter()
        .filter(|entry| root.lock.get(&entry.origin).is_none());
    let gone: Vec<_> = gone.map(|entry| entry.origin.key()).collect();
    if let Some(lock) = root.lock_bytes().filter(|_| !gone.is_empty()) {
        disk::replace_exclusively(
            &path,
            Some(&edit::lock_with_entries(lock, before, &gone, &root.env)?),
        )?;
    }
    install(root, apm)?;

    // `apm prune` has no user scope: there it would take `~/.apm` for a project.
    if root.is_user_scope() {
        return Ok(());
    }
    // A hook that its package no longer has stays in the agent's settings. `apm prune` builds those afresh, but
    // only when it finds an orphan in the lock, so it is given one.
    let has_left = |entry: &&LockEntry| {
        root.lock
            .get(&entry.origin)
            .is_none_or(|now| now.commit != entry.commit)
    };
    let mut with_hooks = earlier
        .packages
        .iter()
        .filter(has_left)
        .filter(|entry| may_have_hooks(entry, apm.store));
    let Some((git, commit)) =
        with_hooks.find_map(|entry| entry.origin.git().zip(entry.commit.clone()))
    else {
        return Ok(());
    };
    let target = PinTarget {
        commit,
        version: None,
        tag: None,
    };
    let orphan = Pin {
        origin: git.sibling("prosedeps-stale-hooks".into()),
        target,
        depth: 1,
        resolved_by: None,
        alias: None,
    };
    let landed = disk::read(&path)?.unwrap_or_else(|| edit::EMPTY_LOCK.into());
    disk::replace_exclusively(
        &path,
        Some(&edit::lock(&landed, &[orphan], &[], &root.env)?),
    )?;
    apm.run(&root.dir, &["prune"])?;
    install(root, apm)
}

/// True too where git cannot tell.
fn may_have_hooks(entry: &LockEntry, store: &Store) -> bool {
    let Some((git, commit)) = entry.source().zip(entry.commit.as_ref()) else {
        return false;
    };
    let has_hooks = |objects: &Objects| {
        for file in objects.entries(commit, &git.path)? {
            if deliver::may_hold_hooks(&file, objects)? {
                return Ok(true);
            }
        }
        Ok(false)
    };
    !store.has(&git.repo, commit) || store.read(&git.repo, &[commit], has_hooks).unwrap_or(true)
}
