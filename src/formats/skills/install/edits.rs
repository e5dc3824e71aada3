//! Telling the user's edits in a skill's copies from upstream's versions, and showing them in a review.

use std::collections::BTreeMap;
use std::path::Path;

use super::merge::{Merged, merge};
use crate::formats::skills::contents::digests::{Digests, Edit, Files};
use crate::formats::skills::contents::folder::Version;
use crate::formats::skills::contents::{digests, folder};
use crate::formats::skills::files::lock::Skill;
use crate::formats::skills::resolve::recover;
use crate::formats::skills::resolve::recover::LockedSkill;
use crate::formats::skills::resolve::search::History;
use crate::git::Store;
use crate::model::CommitId;
use crate::project::{Carry, EditedFile, Work};
use crate::text;
use crate::util::error::Result;
use crate::util::{disk, repo_path};

/// For each copy, whether it is some version from upstream, as after a pull of the lock. All are of one repo.
pub fn are_upstreams(store: &Store, copies: &[(&Skill, &Digests)]) -> Vec<bool> {
    let mut by_history: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, (skill, _)) in copies.iter().enumerate() {
        by_history
            .entry((&skill.repo, None))
            .or_default()
            .push(index);
        if let Some(name) = skill.followed() {
            by_history
                .entry((&skill.repo, Some(name)))
                .or_default()
                .push(index);
        }
    }
    let mut answers = vec![false; copies.len()];
    for ((repo, followed), indices) in by_history {
        let sought = |index: &usize| recover::by_copy(copies[*index].0, copies[*index].1.clone());
        let soughts: Vec<_> = indices.iter().map(sought).collect();
        // Where the history cannot be searched, nothing is proved, and the copies count as edited.
        let versions = History {
            store,
            repo,
            followed,
        }
        .search(&soughts)
        .unwrap_or_default();
        for (index, version) in indices.into_iter().zip(versions) {
            answers[index] |= version.is_some();
        }
    }
    answers
}

/// Each copy that holds the user's work, with its edits.
fn edited_copies<'a>(
    store: &Store,
    locked: &'a LockedSkill,
    pinned: &Version,
) -> Result<Vec<(&'a Path, Vec<Edit>)>> {
    let mut edited = Vec::new();
    for copy in &locked.copies {
        let digests = Digests::of(&digests::read(copy)?);
        let edits = pinned.digests.edits_in(&digests);
        if !edits.is_empty() && are_upstreams(store, &[(&locked.skill, &digests)]) == [false] {
            edited.push((copy.as_path(), edits));
        }
    }
    Ok(edited)
}

pub fn work_in(store: &Store, root: &Path, locked: &LockedSkill) -> Option<Work> {
    let mut work = Work {
        place: locked.skill.name.clone(),
        pieces: Vec::new(),
        files: Vec::new(),
    };
    if let Err(error) = list_edits(store, root, locked, &mut work) {
        work.pieces.push(error.message);
    }
    (!work.pieces.is_empty()).then_some(work)
}

fn list_edits(store: &Store, root: &Path, locked: &LockedSkill, work: &mut Work) -> Result<()> {
    let Some(pinned) = recover::version_of(store, locked)? else {
        return Ok(());
    };
    for (copy, edits) in edited_copies(store, locked, &pinned)? {
        for edit in edits {
            work.pieces
                .push(format!("{}/{edit}", disk::relative(copy, root)));
            let (Edit::Added(path) | Edit::Changed(path) | Edit::Deleted(path)) = &edit;
            work.files.push(EditedFile {
                path: copy.join(path),
                original: repo_path::join(&pinned.folder, path),
            });
        }
    }
    Ok(())
}

/// Puts the copy's edits on `other`.
///
/// After a pull of the lock, an edited copy stays at an earlier version. Its old files look like edits, and carrying
/// them over would undo what upstream has mended since. So a file that upstream once had collides.
pub fn merge_onto(
    store: &Store,
    skill: &Skill,
    pinned: &Version,
    copy: &Path,
    other: &Files,
) -> Result<Merged> {
    let (base, copy) = (pinned.files(store, &skill.repo)?, digests::read(copy)?);
    let mut merged = merge(&base, &copy, other);
    for path in std::mem::take(&mut merged.carried) {
        match copy.get(&path) {
            Some(file) if was_upstreams(store, skill, pinned, &path, file)? => {
                merged.files.remove(&path);
                merged.files.extend(
                    other
                        .get(&path)
                        .map(|theirs| (path.clone(), theirs.clone())),
                );
                merged.collisions.push(path);
            }
            _ => merged.carried.push(path),
        }
    }
    Ok(merged)
}

/// Whether a commit before the pin had the file as it is.
fn was_upstreams(
    store: &Store,
    skill: &Skill,
    pinned: &Version,
    path: &str,
    file: &digests::File,
) -> Result<bool> {
    let Some(path) = repo_path::join(&pinned.folder, path) else {
        return Ok(false);
    };
    store.read(&skill.repo, &[&pinned.commit], |objects| {
        let mut versions = Vec::new();
        for commit in objects.log(&pinned.commit, None, &path, usize::MAX)? {
            versions.extend(objects.entry(&commit.id, &path)?);
        }
        objects.prefetch(&versions)?;
        for version in &versions {
            if text::with_lf(&objects.bytes(version)?) == file.with_lf() {
                return Ok(true);
            }
        }
        Ok(false)
    })
}

pub fn carry(store: &Store, locked: &LockedSkill, commit: &CommitId) -> Result<Carry> {
    let skill = &locked.skill;
    let Some(pinned) = recover::version_of(store, locked)? else {
        return Ok(Carry::Never);
    };
    let other =
        folder::version_at(store, skill, commit, &pinned.folder)?.files(store, &skill.repo)?;
    let mut collisions = Vec::new();
    for (copy, _) in edited_copies(store, locked, &pinned)? {
        collisions.extend(merge_onto(store, skill, &pinned, copy, &other)?.collisions);
    }
    collisions.sort();
    collisions.dedup();
    Ok(if collisions.is_empty() {
        Carry::Merged
    } else {
        Carry::Collides(collisions)
    })
}
