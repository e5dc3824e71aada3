//! What is in `deps/`, and what of it is the user's.

use std::path::Path;

use walkdir::WalkDir;

use super::files::root::ProseRoot;
use super::source::reference::repo_id;
use crate::git;
use crate::git::{Difference, Store};
use crate::install::transaction::STAGING;
use crate::model::{CommitId, RepoId};
use crate::util::disk;

/// A repo's name has at least a host, an owner and its own.
const SHALLOWEST: usize = 3;
const DEEPEST: usize = 12;

/// The clones in `deps/` that prosedeps made, pinned or not.
pub fn ours(root: &ProseRoot) -> Vec<RepoId> {
    let deps = root.deps();
    let mut found = Vec::new();
    let mut walk = WalkDir::new(&deps)
        .min_depth(1)
        .max_depth(DEEPEST)
        .into_iter();
    while let Some(entry) = walk.next() {
        // What cannot be read is not known to be ours, and so is left alone.
        let Ok(entry) = entry else { continue };
        if !entry.file_type().is_dir() {
            continue;
        }
        let is_clone = entry.depth() >= SHALLOWEST && entry.path().join(".git").exists();
        if is_clone && git::Clone::at(entry.path().to_owned()).is_ours() {
            found.extend(repo_id(&disk::relative(entry.path(), &deps)));
        }
        if is_clone || entry.file_name() == STAGING {
            walk.skip_current_dir();
        }
    }
    found
}

/// What replacing `dir`, a clone of `repo`, would destroy: one line for each piece. A deleted file is none. Where
/// its git folder is of no use, its files may still be those of one of `commits`.
pub fn work_in(dir: &Path, repo: &RepoId, commits: &[&CommitId], store: &Store) -> Vec<String> {
    if dir.is_symlink() || !dir.is_dir() {
        return vec!["it is a file or a symlink, not a clone".into()];
    }
    let clone = git::Clone::at(dir.to_owned());
    let against = |commit: &&CommitId| {
        let compared = store.read(repo, &[commit], |objects| {
            let commit = objects.find(commit)?.unwrap_or_else(|| (*commit).clone());
            git::compare_folder(dir, &objects.entries(&commit, "")?, "")
        });
        compared.map_or_else(
            |error| vec![format!("it cannot be compared: {}", error.message)],
            edits,
        )
    };
    let mut work = match clone.status() {
        Some((_, differences)) => edits(differences),
        None => commits
            .iter()
            .map(against)
            .min_by_key(Vec::len)
            .unwrap_or_else(|| vec!["its git folder is damaged".into()]),
    };
    work.extend(clone.work_in_git_folder(|commit| store.is_cached(repo, commit)));
    work
}

fn edits(differences: Vec<Difference>) -> Vec<String> {
    let kept = differences
        .iter()
        .filter(|difference| !matches!(difference, Difference::Deleted(_)));
    kept.map(ToString::to_string).collect()
}
