//! What a finished walk changes in the manifest and the lock.

use super::visit::Visit;
use super::walk::GraphWalk;
use crate::formats::apm::files::edit::{self, NewRef, Pin};
use crate::formats::apm::{ApmRoot, LEGACY_LOCK, LOCK, MANIFEST, Origin};
use crate::model::FileEdit;
use crate::util::error::Result;

/// `dropped` has the keys of the lock entries to remove.
pub fn for_walk(root: &ApmRoot, walk: &GraphWalk<'_>, dropped: &[String]) -> Result<Vec<FileEdit>> {
    let mut pins = Vec::new();
    let mut refs = Vec::new();
    for (key, visit) in &walk.visits {
        let (Some(origin), Some(target)) = (visit.git(), &visit.target) else {
            continue;
        };
        if visit.target == visit.pin() {
            continue;
        }
        let winner = visit.winner();
        if let (Some(old), Some(new)) = (&winner.dependency.version, &target.version)
            && old != new
        {
            refs.push(NewRef {
                key: key.clone(),
                old: old.clone(),
                new: new.clone(),
                tag: target.tag.clone(),
            });
        }
        let parent = walk.visits.values().find(|parent| parent.id == winner.by);
        pins.push(Pin {
            origin: origin.clone(),
            target: target.clone(),
            depth: visit.depth,
            resolved_by: parent.map(|parent| name_as_parent(root, parent)),
            alias: winner.dependency.alias.clone(),
        });
    }

    let mut manifest = root.unchanged(MANIFEST);
    if !refs.is_empty() {
        let before = root.bytes(MANIFEST).unwrap_or_default();
        manifest.after = Some(edit::manifest(before, &refs, &root.env)?);
    }
    let mut lock = root.unchanged(LOCK);
    let mut legacy_lock = root.unchanged(LEGACY_LOCK);
    if !pins.is_empty() || !dropped.is_empty() {
        let before = root.lock_bytes().unwrap_or(edit::EMPTY_LOCK.as_bytes());
        lock.after = Some(edit::lock(before, &pins, dropped, &root.env)?);
        // apm would rename it anyway.
        if root.lock_name() == LEGACY_LOCK {
            legacy_lock.after = None;
        }
    }
    Ok(vec![manifest, lock, legacy_lock])
}

/// What `resolved_by` says in the entries of the packages that `parent` requires.
fn name_as_parent(root: &ApmRoot, parent: &Visit<'_>) -> String {
    match &parent.winner().dependency.origin {
        origin if root.lock.names_parents_by_key => origin.key(),
        Origin::Git(git) => git.spelled.clone(),
        other => {
            let key = other.key();
            format!("_local/{}", key.rsplit('/').next().unwrap_or_default())
        }
    }
}
