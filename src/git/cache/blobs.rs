//! Fetches the blobs that partial repos lack, in as few requests as it can.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};

use gix::ObjectId;
use gix::objs::Exists;

use super::fetcher::Fetcher;
use super::want;
use super::want::{Extent, Want};
use crate::git::read::entry::blob_ids;
use crate::git::read::objects::Objects;
use crate::git::read::partial::{Batch, Supplier};
use crate::model::{CommitId, RepoId};
use crate::util::error::{Error, ErrorKind, Result};
use crate::util::sync::Unpoisoned;

/// git's own server refuses a request of more than 10 MiB, which is about three times as many ids.
const MAX_IDS_PER_REQUEST: usize = 50_000;

/// For each repo, the blobs that its next request can bring along.
#[derive(Default)]
pub(in crate::git) struct Backlogs(Mutex<HashMap<RepoId, Arc<Backlog>>>);

impl Backlogs {
    pub fn of(&self, repo: &RepoId) -> Arc<Backlog> {
        self.0.locked().entry(repo.clone()).or_default().clone()
    }
}

#[derive(Default)]
pub(in crate::git) struct Backlog {
    /// Held during a request. Blobs that other threads need meanwhile go into the next one.
    turn: Mutex<()>,
    /// The blobs that the threads waiting for `turn` need.
    awaited: Mutex<BTreeSet<ObjectId>>,
    /// The blobs that will probably be read.
    expected: Mutex<BTreeSet<ObjectId>>,
    expected_paths: Mutex<BTreeSet<(CommitId, String)>>,
}

impl Backlog {
    pub fn expect_path(&self, commit: &CommitId, path: &str) {
        self.expected_paths
            .locked()
            .insert((commit.clone(), path.to_owned()));
    }

    fn take(&self, batch: Batch, objects: &Objects) -> BTreeSet<ObjectId> {
        let mut ids = std::mem::take(&mut *self.awaited.locked());
        if batch == Batch::WithExpected {
            ids.append(&mut self.expected.locked());
            // A commit that is not fetched yet stays for a later request. Any other error is
            // reported when the path is read.
            self.expected_paths.locked().retain(|(commit, path)| {
                match objects.entries(commit, path) {
                    Ok(entries) => {
                        ids.extend(blob_ids(&entries));
                        false
                    }
                    Err(_) => true,
                }
            });
        }
        ids
    }
}

/// Fetches the missing blobs for one call of `Store::read`.
pub(in crate::git) struct BlobSupplier {
    pub fetcher: Arc<Fetcher>,
    pub backlog: Arc<Backlog>,
    pub repo: RepoId,
    pub commits: Vec<CommitId>,
}

impl BlobSupplier {
    fn request(&self, ids: &[ObjectId]) -> Result<()> {
        for chunk in ids.chunks(MAX_IDS_PER_REQUEST) {
            self.fetcher
                .fetch(&self.repo, Extent::Partial, &Want::Blobs(chunk.to_vec()))?;
        }
        Ok(())
    }
}

impl Supplier for BlobSupplier {
    fn expect(&self, ids: Vec<ObjectId>) {
        self.backlog.expected.locked().extend(ids);
    }

    fn serves_only_folders(&self) -> bool {
        self.fetcher.local.serves_only_folders(&self.repo)
    }

    fn fetch(&self, ids: &[ObjectId], batch: Batch) -> Result<()> {
        if self.fetcher.network.settings.offline {
            return Err(want::file_not_cached(&self.repo));
        }
        self.backlog.awaited.locked().extend(ids);
        let _turn = self.backlog.turn.locked();

        let mut objects = self.fetcher.local.open(&self.repo, Extent::Partial)?;
        // Otherwise gix lists the packs again for every missing object.
        objects.repository.objects.refresh_never();
        let is_missing = |id: &ObjectId| !objects.repository.objects.exists(id);
        let needed: BTreeSet<_> = ids.iter().copied().filter(is_missing).collect();
        if needed.is_empty() {
            return Ok(());
        }
        let mut all = self.backlog.take(batch, &objects);
        all.retain(is_missing);
        all.extend(&needed);
        match self.request(&Vec::from_iter(all.iter().copied())) {
            // One blob that the host has lost fails the whole request.
            Err(error) if error.kind == ErrorKind::Absent && all.len() > needed.len() => {
                self.request(&Vec::from_iter(needed))
            }
            outcome => outcome,
        }
    }

    fn whole(&self) -> Result<gix::Repository> {
        if self.commits.is_empty() {
            self.fetcher.fetch(&self.repo, Extent::Whole, &Want::Refs)?;
        }
        for commit in &self.commits {
            match self.fetcher.bring_commit(&self.repo, Extent::Whole, commit) {
                // What is wanted may belong to another of the commits.
                Err(error) if error.kind == ErrorKind::Absent && self.commits.len() > 1 => {}
                Err(error) => return Err(error),
                Ok(_) => {}
            }
        }
        Ok(self
            .fetcher
            .local
            .open(&self.repo, Extent::Whole)?
            .repository)
    }

    fn absent(&self) -> Error {
        want::no_such_files(&self.repo)
    }
}
