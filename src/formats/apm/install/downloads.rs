//! apm's downloads: the copy of each package in `apm_modules`.

use std::path::{Path, PathBuf};

use crate::formats::apm::contents::{copy, hash};
use crate::formats::apm::{LockEntry, MODULES};
use crate::git::{Difference, Store};
use crate::model::CommitId;
use crate::util::disk;
use crate::util::error::Result;

/// The commit that apm noted in the download.
fn marked_commit(root: &Path, entry: &LockEntry) -> Option<CommitId> {
    // A marker that cannot be read is treated as missing.
    let bytes = disk::read(&entry.directory(root).join(hash::PIN_MARKER)).ok()??;
    let marker: serde_json::Value = serde_json::from_slice(&bytes).ok()?;
    CommitId::parse(marker["resolved_commit"].as_str()?)
}

/// The download's commit, if that is not the pin. apm would deploy from it all the same.
pub fn stale_commit(root: &Path, entry: &LockEntry) -> Option<CommitId> {
    let pin = entry.commit.as_ref()?;
    marked_commit(root, entry).filter(|marked| !marked.same(pin))
}

/// The download's folder, unless a symlink leads it out of `apm_modules`.
pub fn removable(root: &Path, entry: &LockEntry) -> Option<PathBuf> {
    let path = entry.directory(root);
    let is_inside = disk::real_path(path.parent()?).starts_with(root.join(MODULES));
    is_inside.then_some(path)
}

/// Whether apm would delete the download and fetch it again, even if its pin stays.
pub fn fails_its_hash(root: &Path, entry: &LockEntry) -> Result<bool> {
    let dir = entry.directory(root);
    match &entry.content_hash {
        Some(recorded) if dir.is_dir() => Ok(!hash::is_of_folder(recorded, &dir)?),
        _ => Ok(false),
    }
}

/// Whether the download is proved to hold nothing that was written by hand.
pub fn is_untouched(root: &Path, entry: &LockEntry, store: &Store) -> Result<bool> {
    let dir = entry.directory(root);
    // apm leaves no git folder, and no hash covers one.
    if disk::exists(&dir.join(".git"))? {
        return Ok(false);
    }
    if !dir.is_dir() {
        return Ok(true);
    }
    if let Some(recorded) = &entry.content_hash
        && hash::is_of_folder(recorded, &dir)?
    {
        return Ok(true);
    }
    let commit = marked_commit(root, entry).or(entry.commit.clone());
    let (Some(git), Some(commit)) = (entry.source(), commit) else {
        return Ok(false);
    };
    if !store.has(&git.repo, &commit) {
        return Ok(false);
    }
    let differences = store.read(&git.repo, &[&commit], |objects| {
        let files = objects.entries(&commit, &git.path)?;
        copy::differences(objects, &commit, &git.path, &files, &dir)
    })?;
    Ok(differences
        .iter()
        .all(|difference| matches!(difference, Difference::Deleted(_))))
}
