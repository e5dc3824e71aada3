//! Bringing the cache's refs in line with what the remote listed.
//!
//! Branches and tags are all kept in `packed-refs`. As files of their own, `v1` and `V1` would be
//! one ref on macOS and Windows, and `fix/aux` could not be written on Windows.

use std::collections::BTreeMap;
use std::io::Write;

use gix::ObjectId;
use gix::bstr::BString;
use gix::protocol::fetch::RefMap;
use gix::refs::FullName;
use gix::refs::transaction::{PreviousValue, RefEdit};

use crate::git::cache::want::{BRANCHES, HEAD_REF, TAGS, Want};
use crate::util::{disk, platform};

/// By their full names, in the order that `packed-refs` needs.
type Refs = BTreeMap<BString, ObjectId>;

/// Writes the refs that are new or have moved, and deletes those that `want` covers and the remote
/// no longer lists.
pub(super) fn update(
    repository: &gix::Repository,
    want: &Want,
    listed: &RefMap,
) -> gix::Result<()> {
    let mut branches_and_tags = Refs::new();
    let mut head_and_commits = Refs::new();
    for mapping in &listed.mappings {
        let (Some(name), Some(id)) = (&mapping.local, mapping.remote.as_id()) else {
            continue;
        };
        FullName::try_from(name.clone()).map_err(gix::Error::from_error)?;
        // No ref may lead to an object that the host failed to send.
        repository.find_header(id)?;
        let group = if is_branch_or_tag(name) {
            &mut branches_and_tags
        } else {
            &mut head_and_commits
        };
        group.insert(name.clone(), id.to_owned());
    }
    if *want == Want::Refs {
        replace_branches_and_tags(repository, branches_and_tags)?;
    }
    update_head_and_commits(repository, head_and_commits)
}

fn is_branch_or_tag(name: &[u8]) -> bool {
    name.starts_with(BRANCHES.as_bytes()) || name.starts_with(TAGS.as_bytes())
}

fn replace_branches_and_tags(repository: &gix::Repository, mut refs: Refs) -> gix::Result<()> {
    let mut packed = Refs::new();
    if let Some(buffer) = repository.refs.open_packed_buffer()? {
        for reference in buffer.iter()? {
            let reference = reference?;
            packed.insert(reference.name.as_bstr().to_owned(), reference.target());
        }
    }
    let others = packed.iter().filter(|(name, _)| !is_branch_or_tag(name));
    refs.extend(others.map(|(name, id)| (name.clone(), *id)));
    if refs != packed {
        write_packed(repository, &refs).map_err(gix::Error::from_error)?;
    }
    // The system's git, and earlier releases, leave files there. They would hide the packed refs.
    for folder in [BRANCHES, TAGS] {
        disk::remove(&repository.git_dir().join(folder)).map_err(gix::Error::from_error)?;
    }
    Ok(())
}

/// The caller holds the repo's lock. gix would lock each ref under its own name.
fn write_packed(repository: &gix::Repository, refs: &Refs) -> std::io::Result<()> {
    let mut text = b"# pack-refs with: sorted \n".to_vec();
    for (name, id) in refs {
        write!(text, "{id} ")?;
        text.extend_from_slice(name);
        text.push(b'\n');
    }
    let path = repository.refs.packed_refs_path();
    let unfinished = path.with_added_extension("new");
    std::fs::write(&unfinished, text)?;
    platform::rename(&unfinished, &path)
}

/// The refs for the remote's HEAD, and for a commit that was asked for by its id.
fn update_head_and_commits(repository: &gix::Repository, refs: Refs) -> gix::Result<()> {
    let mut edits = Vec::new();
    if !refs.contains_key(HEAD_REF.as_bytes())
        && let Some(head) = repository.try_find_reference(HEAD_REF)?
    {
        edits.push(RefEdit::delete(head.detach().name, PreviousValue::Any));
    }
    for (name, id) in refs {
        let name = FullName::try_from(name).map_err(gix::Error::from_error)?;
        let current = repository.try_find_reference(name.as_ref())?;
        if current.is_none_or(|current| current.target().try_id() != Some(&id)) {
            edits.push(RefEdit::update(name, id, PreviousValue::Any, "fetch"));
        }
    }
    if !edits.is_empty() {
        // The cache keeps no reflog, so it needs no committer.
        repository.edit_references_as(edits, None)?;
    }
    Ok(())
}
