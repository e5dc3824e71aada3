//! The apm commands that make the deployed files match a lockfile. Each extra step works around a
//! behaviour of apm 0.35.

use super::downloads;
use super::runner::ApmRunner;
use crate::formats::apm::contents::deliver;
use crate::formats::apm::files::edit::{Pin, PinTarget};
use crate::formats::apm::files::{edit, lock};
use crate::formats::apm::{ApmRoot, GitOrigin, LEGACY_LOCK, LOCK, Lock, LockEntry};
use crate::git::{Objects, Store};
use crate::model::CommitId;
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
    // With `--frozen`, apm does not look for the lockfile under its legacy name.
    if apm.frozen && lock::name_in(&root.dir) == LEGACY_LOCK {
        disk::move_to(&root.dir.join(LEGACY_LOCK), &root.dir.join(LOCK))?;
    }
    let mut arguments = vec!["install"];
    if root.is_user_scope() {
        arguments.push("--global");
    }
    if apm.frozen {
        arguments.push("--frozen");
    }
    apm.run(&root.dir, &arguments)
}

/// Like [`install`], and also removes the leftovers of the packages in the previous lockfile.
pub fn install_and_clean_up(root: &ApmRoot, old_source: &str, apm: &ApmRunner<'_>) -> Result<()> {
    let old_lock = Lock::parse(old_source, &root.env);
    // apm only removes a package's files if the lockfile still lists that package.
    let mut removed = Vec::new();
    for entry in &old_lock.packages {
        if root.lock.get(&entry.origin).is_none() {
            removed.push(entry.origin.key());
        }
    }
    if !removed.is_empty()
        && let Some(lock) = root.lock_bytes()
    {
        let with_removed = edit::lock_with_entries(lock, old_source, &removed, &root.env)?;
        disk::replace_exclusively(&root.dir.join(LOCK), Some(&with_removed))?;
    }
    install(root, apm)?;

    // `apm prune` has no `--global`, and would treat `~/.apm` as a project.
    if root.is_user_scope() {
        return Ok(());
    }
    for entry in &old_lock.packages {
        let new_entry = root.lock.get(&entry.origin);
        let is_unchanged = new_entry.is_some_and(|new| new.commit == entry.commit);
        if !is_unchanged
            && may_have_hooks(entry, apm.store)
            && let Some(git) = entry.origin.git()
            && let Some(commit) = &entry.commit
        {
            return remove_stale_hooks(root, git, commit.clone(), apm);
        }
    }
    Ok(())
}

/// apm leaves a hook in the agent's settings after its package has dropped it. `apm prune` rebuilds
/// the hooks, but only if the lockfile has an orphan, so one is added, from `git` at `commit`.
fn remove_stale_hooks(
    root: &ApmRoot,
    git: &GitOrigin,
    commit: CommitId,
    apm: &ApmRunner<'_>,
) -> Result<()> {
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
    let path = root.dir.join(LOCK);
    let current = disk::read(&path)?.unwrap_or_else(|| edit::EMPTY_LOCK.into());
    let with_orphan = edit::lock(&current, &[orphan], &[], &root.env)?;
    disk::replace_exclusively(&path, Some(&with_orphan))?;
    apm.run(&root.dir, &["prune"])?;
    install(root, apm)
}

/// Also true if the package's files cannot be read.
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
