//! What one commit of a dependency requires, read from git objects and kept in the cache by commit id.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::formats::openprose::contents::scan;
use crate::formats::openprose::contents::scan::Use;
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::names::{ATTACHED_ROOT, LOCK, is_contract};
use crate::git::{Objects, Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::project::Query;
use crate::util::error::Result;

/// Raise it whenever a commit would be scanned differently; older notes are then not read.
const SCANNER_VERSION: u32 = 2;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    pub commit: CommitId,
    /// References to other repos.
    pub uses: Vec<Use>,
    /// Its own lock, as far as it pins what `uses` names.
    pub pins: BTreeMap<RepoId, CommitId>,
    pub files: BTreeSet<String>,
    pub warnings: Vec<String>,
}

impl Snapshot {
    pub fn unread(commit: &CommitId) -> Self {
        let (uses, pins, files, warnings) = Default::default();
        Self {
            commit: commit.clone(),
            uses,
            pins,
            files,
            warnings,
        }
    }
}

/// Whether a dependency's file is scanned.
pub fn is_scanned(path: &str) -> bool {
    is_contract(path)
        && !path
            .split('/')
            .any(|folder| matches!(folder, "deps" | "runs" | "node_modules"))
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Scan(pub RepoId, pub CommitId);

impl Query for Scan {
    type Output = Snapshot;

    fn run(&self, store: &Store) -> Result<Snapshot> {
        let Self(repo, id) = self;
        store.use_path(repo, "");
        let commit = if id.is_full() {
            id.clone()
        } else {
            store.locate(repo, &Rev::Commit(id.clone()))?
        };
        let (cache, note) = (
            &store.settings().cache,
            format!("scan-v{SCANNER_VERSION}-{commit}.json"),
        );
        if let Some(snapshot) = cache.recall(repo, &note) {
            return Ok(snapshot);
        }
        let commit = store.locate(repo, &Rev::Commit(commit))?;
        let snapshot = store.read(repo, &[&commit], |objects| read(repo, &commit, objects))?;
        cache.remember(repo, &note, &snapshot);
        Ok(snapshot)
    }
}

fn read(repo: &RepoId, commit: &CommitId, objects: &Objects) -> Result<Snapshot> {
    let place = format!("In {repo} at {}", commit.short());
    let entries = objects
        .entries(commit, "")
        .map_err(|error| error.detail(&place))?;
    let (mut uses, mut warnings) = (Vec::new(), Vec::new());
    // A symlink is not followed: where it stays in the commit, its target is scanned under its own name.
    for entry in entries
        .iter()
        .filter(|entry| entry.is_file() && is_scanned(&entry.path))
    {
        let found = scan::scan(
            &entry.path,
            &objects.text(entry).map_err(|error| error.detail(&place))?,
        );
        if let Some(error) = found.errors.into_iter().next() {
            return Err(error.detail(place));
        }
        uses.extend(
            found
                .uses
                .into_iter()
                .filter(|found| found.reference.repo != *repo),
        );
        warnings.extend(found.warnings.into_iter().map(|warning| warning.message));
    }

    let mut pins = BTreeMap::new();
    let find = |path: &str| {
        entries
            .iter()
            .find(|entry| entry.is_file() && entry.path == path)
    };
    if let Some(entry) = find(LOCK)
        .or_else(|| find(&format!("{ATTACHED_ROOT}/{LOCK}")))
        .filter(|_| !uses.is_empty())
    {
        let lock = Lock::parse(&entry.path, objects.text(entry)?.as_bytes());
        match lock.and_then(|lock| lock.merge_error(&entry.path).map_or(Ok(lock), Err)) {
            Ok(lock) => pins.clone_from(&lock.pins),
            Err(error) => warnings.push(format!("{}, so its pins are not used", error.message)),
        }
        pins.retain(|pinned, _| uses.iter().any(|found| found.reference.repo == *pinned));
    }
    Ok(Snapshot {
        commit: commit.clone(),
        uses,
        pins,
        files: entries.into_iter().map(|entry| entry.path).collect(),
        warnings,
    })
}
