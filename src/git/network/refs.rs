//! Bringing the cache's refs in line with what the remote listed.

use std::collections::BTreeMap;

use gix::ObjectId;
use gix::protocol::fetch::RefMap;
use gix::refs::FullName;
use gix::refs::transaction::{PreviousValue, RefEdit};

use crate::git::cache::want::{BRANCHES, HEAD_REF, TAGS, Want};

/// Writes the refs that are new or have moved, and deletes those that `want` covers and the remote
/// no longer lists.
pub(super) fn update(
    repository: &gix::Repository,
    want: &Want,
    listed: &RefMap,
) -> gix::Result<()> {
    let mut to_write: BTreeMap<FullName, ObjectId> = BTreeMap::new();
    for mapping in &listed.mappings {
        if let (Some(name), Some(id)) = (&mapping.local, mapping.remote.as_id()) {
            let name = FullName::try_from(name.clone()).map_err(gix::Error::from_error)?;
            to_write.insert(name, id.to_owned());
        }
    }

    let mut deletions = Vec::new();
    for reference in covered_by(repository, want)? {
        match to_write.get(&reference.name) {
            Some(id) if reference.target.try_id() == Some(id) => {
                to_write.remove(&reference.name);
            }
            Some(_) => {}
            None => deletions.push(RefEdit::delete(reference.name, PreviousValue::Any)),
        }
    }
    // A branch `a` must be deleted before a branch `a/b` can be created.
    apply(repository, deletions)?;

    let mut updates = Vec::new();
    for (name, id) in to_write {
        // No ref may lead to an object that the host failed to send.
        repository.find_header(id)?;
        updates.push(RefEdit::update(name, id, PreviousValue::Any, "fetch"));
    }
    apply(repository, updates)
}

fn covered_by(repository: &gix::Repository, want: &Want) -> gix::Result<Vec<gix::refs::Reference>> {
    let mut covered = Vec::new();
    if let Some(head) = repository.try_find_reference(HEAD_REF)? {
        covered.push(head.detach());
    }
    if *want == Want::Refs {
        let references = repository.references()?;
        for prefix in [BRANCHES, TAGS] {
            for reference in references.prefixed(prefix)? {
                covered.push(reference?.detach());
            }
        }
    }
    Ok(covered)
}

fn apply(repository: &gix::Repository, edits: Vec<RefEdit>) -> gix::Result<()> {
    if !edits.is_empty() {
        // The cache keeps no reflog, so it needs no committer.
        repository.edit_references_as(edits, None)?;
    }
    Ok(())
}
