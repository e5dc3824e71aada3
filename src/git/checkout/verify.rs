//! Checks that a repository is intact, and has the whole history of a commit.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use gix::ObjectId;
use gix::hashtable::HashSet;
use gix::objs::{Exists, FindExt};
use gix::progress::Discard;

use crate::git::damaged;
use crate::util::error::{Error, ErrorKind, Result};

/// Checks a pack and its index against their checksums.
pub(in crate::git) fn pack(
    index: &Path,
    hash: gix::hash::Kind,
    interrupt: &AtomicBool,
) -> Result<()> {
    let bundle = gix::odb::pack::Bundle::at(index, hash).map_err(damaged)?;
    bundle
        .index
        .verify_checksum(&mut Discard, interrupt)
        .map_err(damaged)?;
    bundle
        .pack
        .verify_checksum(&mut Discard, interrupt)
        .map_err(damaged)?;
    Ok(())
}

/// Checks each object that is in no pack against its id.
pub(in crate::git) fn loose_objects(
    objects_dir: &Path,
    hash: gix::hash::Kind,
    interrupt: &AtomicBool,
) -> Result<()> {
    let loose = gix::odb::loose::Store::at(objects_dir, hash);
    loose
        .verify_integrity(&mut Discard, interrupt)
        .map_err(damaged)?;
    Ok(())
}

/// Fails unless every commit, tree and blob that `tip` leads to is there. Intact packs do not show
/// that, since a whole pack may be missing.
pub(in crate::git) fn history(
    repository: &gix::Repository,
    tip: ObjectId,
    interrupt: &AtomicBool,
) -> Result<()> {
    let objects = &repository.objects;
    let shallow_commits = repository.shallow_commits().map_err(damaged)?;
    let mut seen = HashSet::default();
    let mut buffer = Vec::new();
    let mut commits = vec![tip];
    let mut trees = Vec::new();
    while let Some(id) = commits.pop() {
        if interrupt.load(Ordering::SeqCst) {
            return Err(Error::cancelled());
        }
        let mut commit = objects
            .find_commit_iter(&id, &mut buffer)
            .map_err(damaged)?;
        let is_shallow = shallow_commits
            .as_ref()
            .is_some_and(|oldest| oldest.contains(&id));
        if !is_shallow {
            for parent in commit.parent_ids() {
                if seen.insert(parent) {
                    commits.push(parent);
                }
            }
        }
        let root = commit.tree_id().map_err(damaged)?;
        if seen.insert(root) {
            trees.push(root);
        }
        while let Some(id) = trees.pop() {
            for entry in objects.find_tree_iter(&id, &mut buffer).map_err(damaged)? {
                let entry = entry.map_err(damaged)?;
                // A submodule's commit belongs to another repository.
                if entry.mode.is_commit() || !seen.insert(entry.oid.to_owned()) {
                    continue;
                }
                if entry.mode.is_tree() {
                    trees.push(entry.oid.to_owned());
                } else if !objects.exists(entry.oid) {
                    let message = format!(
                        "A version of {} is missing from the stored history",
                        entry.filename
                    );
                    return Err(Error::new(message).kind(ErrorKind::Damaged));
                }
            }
        }
    }
    Ok(())
}
