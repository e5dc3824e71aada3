//! Fetches each thing once in a run, however often it is asked for, and clears damaged caches.

use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock};

use super::local::LocalRepos;
use super::want::{Extent, Want};
use super::{Cache, packs, want};
use crate::git::network;
use crate::git::network::{FetchRequest, Network};
use crate::model::{CommitId, RepoId};
use crate::util::disk;
use crate::util::error::{ErrorKind, IoContext, Result};
use crate::util::sync::Unpoisoned;

/// What this run knows of one remote.
#[derive(Default)]
struct RemoteState {
    url: OnceLock<String>,
    /// Held during a fetch, so that those who ask for the same thing share one.
    turn: Mutex<()>,
    outcomes: Mutex<HashMap<(Extent, Want), Result<()>>>,
    was_cleared: OnceLock<()>,
}

impl RemoteState {
    /// The outcome of fetching `want`, if earlier fetches already decide it.
    fn known_outcome(&self, extent: Extent, want: &Want) -> Option<Result<()>> {
        let outcomes = self.outcomes.locked();
        if let Some(outcome) = outcomes.get(&(extent, want.clone())) {
            return Some(outcome.clone());
        }
        // Every fetch of commits brings HEAD along.
        let has_head = outcomes
            .iter()
            .any(|((into, _), outcome)| *into == extent && outcome.is_ok());
        if *want == Want::Head && has_head {
            return Some(Ok(()));
        }
        // A remote that could not be reached is not tried again for something else.
        let mut errors = outcomes
            .values()
            .filter_map(|outcome| outcome.as_ref().err());
        errors
            .find(|error| error.kind != ErrorKind::Absent)
            .cloned()
            .map(Err)
    }

    fn record(&self, extent: Extent, want: &Want, outcome: &Result<()>) {
        // Fetched blobs are not requested again, and they do not affect the refs.
        if outcome.is_err() || !matches!(want, Want::Blobs(_)) {
            self.outcomes
                .locked()
                .insert((extent, want.clone()), outcome.clone());
        }
    }

    fn has_fetched(&self) -> bool {
        !self.outcomes.locked().is_empty()
    }
}

/// The result of clearing a repo's damaged cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::git) enum ClearOutcome {
    Cleared,
    /// It was cleared earlier in this run, so clearing it again would not help.
    AlreadyCleared,
}

pub(in crate::git) struct Fetcher {
    pub network: Network,
    pub local: LocalRepos,
    remotes: Mutex<HashMap<RepoId, Arc<RemoteState>>>,
}

impl Fetcher {
    pub fn new(network: Network, local: LocalRepos) -> Self {
        Self {
            network,
            local,
            remotes: Mutex::default(),
        }
    }

    pub fn use_url(&self, repo: &RepoId, url: &str) {
        self.remote(repo).url.get_or_init(|| url.to_owned());
    }

    pub fn forget_failures(&self) {
        self.network.forget_failures();
        for remote in self.remotes.locked().values() {
            remote
                .outcomes
                .locked()
                .retain(|_, outcome| outcome.is_ok());
        }
    }

    pub fn forget_all(&self) {
        self.network.forget_failures();
        for remote in self.remotes.locked().values() {
            remote.outcomes.locked().clear();
        }
    }

    /// Brings `want` into the cache, unless this run has tried that already.
    pub fn fetch(&self, repo: &RepoId, extent: Extent, want: &Want) -> Result<()> {
        if self.network.settings.offline {
            return Err(want::repo_not_cached(repo));
        }
        let remote = self.remote(repo);
        if let Some(outcome) = remote.known_outcome(extent, want) {
            return outcome;
        }
        let _queued = self.network.transfers.queue(repo);
        let _turn = remote.turn.locked();
        // The fetch that this one waited for may have done its work.
        if let Some(outcome) = remote.known_outcome(extent, want) {
            return outcome;
        }
        if let Want::Commit(id) = want
            && remote.has_fetched()
            && self.local.is_cached(repo, extent, id)
        {
            return Ok(());
        }
        self.local.close_handles(repo);
        let outcome = self.fetch_into_cache(repo, extent, want);
        self.local.close_handles(repo);
        remote.record(extent, want, &outcome);
        outcome
    }

    /// The full id of the commit, which is fetched unless that cache has it.
    pub fn bring_commit(&self, repo: &RepoId, extent: Extent, id: &CommitId) -> Result<CommitId> {
        // The fetch repairs a cache that cannot be read.
        match self.find_cached(repo, extent, id) {
            Ok(Some(full)) => Ok(full),
            Ok(None) | Err(_) => self.fetch_commit(repo, extent, id),
        }
    }

    fn find_cached(
        &self,
        repo: &RepoId,
        extent: Extent,
        id: &CommitId,
    ) -> Result<Option<CommitId>> {
        self.local.open(repo, extent)?.find(id)
    }

    /// Asks for the commit itself; then for all refs, since an abbreviated id cannot be asked for
    /// and some hosts serve only what they advertise.
    fn fetch_commit(&self, repo: &RepoId, extent: Extent, id: &CommitId) -> Result<CommitId> {
        let wants = if id.is_full() {
            vec![Want::Commit(id.clone()), Want::Refs]
        } else {
            vec![Want::Refs]
        };
        let mut refusal = Vec::new();
        for want in wants {
            match self.fetch(repo, extent, &want) {
                Ok(()) => {}
                Err(error) if error.kind == ErrorKind::Absent => {
                    refusal.extend(error.details);
                    continue;
                }
                Err(error) if error.kind == ErrorKind::Offline => {
                    return Err(want::commit_not_cached(repo, id));
                }
                Err(error) => return Err(error),
            }
            let is_damaged = match self.find_cached(repo, extent, id) {
                Ok(Some(full)) => return Ok(full),
                // A fetch by id has worked, so the commit ought to be there.
                Ok(None) => want != Want::Refs,
                Err(error) if error.kind == ErrorKind::Damaged => true,
                Err(error) => return Err(error.detail(format!("In {repo}"))),
            };
            if is_damaged && self.clear_damaged(repo)? == ClearOutcome::Cleared {
                return self.fetch_commit(repo, extent, id);
            }
        }
        Err(want::no_such_commit(repo, id).details(refusal))
    }

    /// Fetches the commit into an empty repo that is then thrown away. A repo that has it would not
    /// ask for it.
    pub fn fetch_as_proof(&self, repo: &RepoId, id: CommitId) -> Result<()> {
        let remote = self.remote(repo);
        let _queued = self.network.transfers.queue(repo);
        let _turn = remote.turn.locked();
        let _open_files = self.network.fetch_turn()?;
        let cache_dir = self.network.settings.cache.dir();
        let scratch = tempfile::tempdir_in(cache_dir).doing("write in", cache_dir)?;
        self.transfer(
            repo,
            Extent::Partial,
            &Want::Commit(id),
            &scratch.path().join("proof"),
        )
    }

    /// Removes the repo's caches, so that the next fetch starts from nothing.
    pub fn clear_damaged(&self, repo: &RepoId) -> Result<ClearOutcome> {
        let remote = self.remote(repo);
        let _turn = remote.turn.locked();
        if remote.was_cleared.set(()).is_err() {
            return Ok(ClearOutcome::AlreadyCleared);
        }
        // What the caches hold decides which one is used, so that is settled before they go.
        self.local.settle_extent(repo);
        remote.outcomes.locked().clear();
        // Their packs are hard links to the damaged ones.
        self.local.forget_spares(repo);
        for extent in [Extent::Whole, Extent::Partial] {
            let dir = self.local.cache_dir(repo, extent);
            let _lock = self.lock(&dir)?;
            self.local.close_handles(repo);
            disk::remove(&dir)?;
        }
        self.local.close_handles(repo);
        Ok(ClearOutcome::Cleared)
    }

    fn fetch_into_cache(&self, repo: &RepoId, extent: Extent, want: &Want) -> Result<()> {
        let dir = self.local.cache_dir(repo, extent);
        let _open_files = self.network.fetch_turn()?;
        let _lock = self.lock(&dir)?;
        self.transfer(repo, extent, want, &dir)?;
        // Many packs are only slower than few, and the next fetch tries again.
        packs::merge_if_many(&dir, extent, &self.network.cancel).ok();
        Ok(())
    }

    fn transfer(&self, repo: &RepoId, extent: Extent, want: &Want, dir: &Path) -> Result<()> {
        let url = match self.remote(repo).url.get() {
            Some(url) => url.clone(),
            None => repo.url(),
        };
        let request = FetchRequest {
            repo,
            url: &url,
            want,
            extent,
            dir,
        };
        network::fetch(&self.network, request)
    }

    fn remote(&self, repo: &RepoId) -> Arc<RemoteState> {
        self.remotes
            .locked()
            .entry(repo.clone())
            .or_default()
            .clone()
    }

    fn lock(&self, dir: &Path) -> Result<File> {
        disk::wait_for_lock(&Cache::lock_of(dir), &self.network.cancel)
    }
}
