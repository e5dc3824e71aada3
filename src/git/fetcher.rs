//! Fetches each thing once in a run, however many ask for it, and empties a repo whose cache is damaged.

use std::{
    collections::HashMap,
    fs::File,
    path::Path,
    sync::{Arc, Mutex, OnceLock},
};

use super::{
    cache::Cache,
    local::LocalRepos,
    network::{self, Network},
    want::{self, Want},
};
use crate::{
    disk,
    error::{IoContext, Kind, Result},
    model::{CommitId, RepoId},
    sync::Unpoisoned,
};

/// What this run knows of one remote.
#[derive(Default)]
struct Remote {
    url: OnceLock<String>,
    /// Held during a fetch, so that those who ask for the same thing share one.
    turn: Mutex<()>,
    outcomes: Mutex<HashMap<Want, Result<()>>>,
    healed: OnceLock<()>,
}

impl Remote {
    /// How a fetch of `want` would end, where earlier ones tell.
    fn known_outcome(&self, want: &Want) -> Option<Result<()>> {
        let outcomes = self.outcomes.locked();
        if let Some(outcome) = outcomes.get(want) {
            return Some(outcome.clone());
        }
        // Every fetch brings HEAD along.
        if *want == Want::Head && outcomes.values().any(Result::is_ok) {
            return Some(Ok(()));
        }
        // A remote that could not be reached is not tried again for something else.
        let mut errors = outcomes.values().filter_map(|outcome| outcome.as_ref().err());
        errors.find(|error| error.kind != Kind::Absent).cloned().map(Err)
    }

    fn has_fetched(&self) -> bool {
        !self.outcomes.locked().is_empty()
    }
}

/// What came of asking to empty a repo's cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Healing {
    Emptied,
    /// It was emptied earlier in this run, and once is enough.
    AlreadyDone,
}

pub(super) struct Fetcher {
    pub network: Network,
    local: Arc<LocalRepos>,
    remotes: Mutex<HashMap<RepoId, Arc<Remote>>>,
}

impl Fetcher {
    pub fn new(network: Network, local: Arc<LocalRepos>) -> Self {
        Self { network, local, remotes: Mutex::default() }
    }

    pub fn use_url(&self, repo: &RepoId, url: &str) {
        self.remote(repo).url.get_or_init(|| url.to_owned());
    }

    pub fn forget_failures(&self) {
        for remote in self.remotes.locked().values() {
            remote.outcomes.locked().retain(|_, outcome| outcome.is_ok());
        }
    }

    pub fn forget_all(&self) {
        for remote in self.remotes.locked().values() {
            remote.outcomes.locked().clear();
        }
    }

    /// Brings `want` into the cache, unless this run has tried that already.
    pub fn fetch(&self, repo: &RepoId, want: &Want) -> Result<()> {
        if self.network.settings.offline {
            return Err(want::not_cached(repo));
        }
        let remote = self.remote(repo);
        if let Some(outcome) = remote.known_outcome(want) {
            return outcome;
        }
        let _queued = self.network.transfers.queue(repo);
        let _turn = remote.turn.locked();
        // The fetch that this one waited for may have done its work.
        if let Some(outcome) = remote.known_outcome(want) {
            return outcome;
        }
        if let Want::Commit(id) = want
            && remote.has_fetched()
            && self.local.is_cached(repo, id)
        {
            return Ok(());
        }
        let dir = self.local.cache_dir(repo);
        let outcome = self.lock(&dir).and_then(|_lock| self.transfer(repo, want, &dir));
        remote.outcomes.locked().insert(want.clone(), outcome.clone());
        outcome
    }

    /// Fetches the commit into an empty repo that is then thrown away. A repo that has it would not ask for it.
    pub fn fetch_as_proof(&self, repo: &RepoId, id: CommitId) -> Result<()> {
        let remote = self.remote(repo);
        let _queued = self.network.transfers.queue(repo);
        let _turn = remote.turn.locked();
        let cache_dir = self.network.settings.cache.dir();
        let scratch = tempfile::tempdir_in(cache_dir).doing("write in", cache_dir)?;
        self.transfer(repo, &Want::Commit(id), &scratch.path().join("proof"))
    }

    /// Empties the repo's cache, so that what is asked for next is fetched afresh.
    pub fn heal(&self, repo: &RepoId) -> Result<Healing> {
        let remote = self.remote(repo);
        let _turn = remote.turn.locked();
        if remote.healed.set(()).is_err() {
            return Ok(Healing::AlreadyDone);
        }
        let dir = self.local.cache_dir(repo);
        let _lock = self.lock(&dir)?;
        remote.outcomes.locked().clear();
        // Their packs are hard links to the damaged ones.
        self.local.forget_spares(repo);
        disk::remove(&dir)?;
        Ok(Healing::Emptied)
    }

    fn remote(&self, repo: &RepoId) -> Arc<Remote> {
        self.remotes.locked().entry(repo.clone()).or_default().clone()
    }

    fn lock(&self, dir: &Path) -> Result<File> {
        disk::wait_for_lock(&Cache::lock_of(dir), &self.network.cancel)
    }

    fn transfer(&self, repo: &RepoId, want: &Want, dir: &Path) -> Result<()> {
        let url = self.remote(repo).url.get().cloned().unwrap_or_else(|| repo.url());
        network::fetch(&self.network, repo, &url, want, dir)
    }
}
