//! The places on this machine that may hold a repo's commits: the cache, and spare clones. Nothing here fetches.

use std::{collections::HashMap, path::PathBuf, sync::Mutex};

use super::{cache::Cache, lease::Lease, objects::Objects};
use crate::{
    error::{Kind, Result},
    model::{CommitId, RepoId},
    sync::{Cancel, Unpoisoned},
};

pub(super) struct LocalRepos {
    cache: Cache,
    lease: Lease,
    /// Clones that may hold commits which the cache has lost.
    spares: Mutex<HashMap<RepoId, Vec<PathBuf>>>,
}

impl LocalRepos {
    pub fn new(cache: Cache, cancel: Cancel) -> Self {
        Self { lease: Lease::new(cache.repos(), cancel), cache, spares: Mutex::default() }
    }

    pub fn add_spare(&self, repo: &RepoId, clone: PathBuf) {
        let mut spares = self.spares.locked();
        let clones = spares.entry(repo.clone()).or_default();
        if !clones.contains(&clone) {
            clones.push(clone);
        }
    }

    pub fn forget_spares(&self, repo: &RepoId) {
        self.spares.locked().remove(repo);
    }

    /// The repo's git folder in the cache, which need not exist yet. From now on `cache prune` leaves it alone.
    pub fn cache_dir(&self, repo: &RepoId) -> PathBuf {
        let folder = Cache::folder_of(repo);
        // A cache that cannot be written can still be read, and a fetch into it reports the fault.
        self.lease.add(&folder).ok();
        self.cache.repos().join(folder)
    }

    pub fn cached(&self, repo: &RepoId) -> Result<Objects> {
        Objects::open(&self.cache_dir(repo))
    }

    pub fn is_cached(&self, repo: &RepoId, id: &CommitId) -> bool {
        self.cached(repo).is_ok_and(|objects| objects.has_commit(id))
    }

    /// The commit of the first of `refs` that the cache has.
    pub fn peel(&self, repo: &RepoId, refs: &[String]) -> Option<CommitId> {
        // A cache that does not open has no refs to tell of.
        let objects = self.cached(repo).ok()?;
        refs.iter().find_map(|name| objects.peel(name))
    }

    /// The full id of the commit, if any place has it.
    pub fn find(&self, repo: &RepoId, id: &CommitId) -> Result<Option<CommitId>> {
        for objects in self.places(repo) {
            match objects.find(id) {
                Ok(Some(full)) => return Ok(Some(full)),
                Ok(None) => {}
                // The next place may be sound. If none is, a fetch mends the cache.
                Err(error) if error.kind == Kind::Damaged => {}
                Err(error) => return Err(error.detail(format!("In {repo}"))),
            }
        }
        Ok(None)
    }

    /// Each place that has all of `commits`.
    pub fn holding(&self, repo: &RepoId, commits: &[&CommitId]) -> impl Iterator<Item = Objects> {
        self.places(repo).filter(|objects| commits.iter().all(|id| objects.has_commit(id)))
    }

    /// The cache, then each spare clone that is not shallow.
    fn places(&self, repo: &RepoId) -> impl Iterator<Item = Objects> {
        let clones = self.spares.locked().get(repo).cloned().unwrap_or_default();
        let spares = clones.into_iter().map(|clone| clone.join(".git"));
        let deep_spares = spares.filter(|git_dir| !git_dir.join("shallow").exists());
        let git_dirs = std::iter::once(self.cache_dir(repo)).chain(deep_spares);
        // A folder that is missing, or is no repository, holds no commits.
        git_dirs.filter_map(|git_dir| Objects::open(&git_dir).ok())
    }
}
