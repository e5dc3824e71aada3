//! The places on this machine that may hold a repo's commits: its two caches, and spare clones. Nothing here fetches.

use std::collections::HashMap;
use std::iter::once;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::handles::Handles;
use super::lease::Lease;
use super::want::Extent;
use super::{Cache, packs};
use crate::git::read::history::History;
use crate::git::read::objects;
use crate::git::read::objects::Objects;
use crate::model::{CommitId, RepoId};
use crate::util::error::{ErrorKind, Result};
use crate::util::sync::{Cancel, Unpoisoned};

/// What the run's packages need of a repo.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Usage {
    #[default]
    Unknown,
    OnlyFolders,
    AllFiles,
}

#[derive(Default)]
struct Known {
    usage: Usage,
    /// Which cache this run fetches into, once it has begun to.
    extent: Option<Extent>,
    /// Clones that may hold commits which the cache has lost.
    spares: Vec<PathBuf>,
    history: Arc<Mutex<History>>,
    handles: Arc<Handles>,
}

/// An open repository, and whether it may lack blobs.
pub(in crate::git) struct Place {
    pub objects: Objects,
    pub extent: Extent,
}

pub(in crate::git) struct LocalRepos {
    cache: Cache,
    lease: Lease,
    cancel: Cancel,
    known: Mutex<HashMap<RepoId, Known>>,
}

impl LocalRepos {
    pub fn new(cache: Cache, cancel: Cancel) -> Self {
        Self {
            lease: Lease::new(cache.repos(), cancel.clone()),
            cache,
            cancel,
            known: Mutex::default(),
        }
    }

    pub fn add_spare(&self, repo: &RepoId, clone: PathBuf) {
        self.with(repo, |known| {
            if !known.spares.contains(&clone) {
                known.spares.push(clone);
            }
        });
    }

    pub fn forget_spares(&self, repo: &RepoId) {
        self.with(repo, |known| known.spares.clear());
    }

    /// Closes the repo's caches. Around a write, which may empty them: Windows removes no file that is mapped, and
    /// what is open elsewhere goes on showing what was removed.
    pub fn reopen(&self, repo: &RepoId) {
        self.with(repo, |known| known.handles.clone()).close_all();
    }

    pub fn use_path(&self, repo: &RepoId, path: &str) {
        self.with(repo, |known| {
            let needs_all = path.is_empty() || known.usage == Usage::AllFiles;
            known.usage = if needs_all {
                Usage::AllFiles
            } else {
                Usage::OnlyFolders
            };
        });
    }

    pub fn serves_only_folders(&self, repo: &RepoId) -> bool {
        self.with(repo, |known| known.usage == Usage::OnlyFolders)
    }

    /// The cache that holds the repo's refs. Where only one is filled, it is that one.
    pub fn extent(&self, repo: &RepoId) -> Extent {
        if let Some(extent) = self.with(repo, |known| known.extent) {
            return extent;
        }
        let is_filled = |extent| packs::exist_in(&self.cache_dir(repo, extent));
        let is_partial = if self.serves_only_folders(repo) {
            is_filled(Extent::Partial) || !is_filled(Extent::Whole)
        } else {
            is_filled(Extent::Partial) && !is_filled(Extent::Whole)
        };
        if is_partial {
            Extent::Partial
        } else {
            Extent::Whole
        }
    }

    /// [`Self::extent`], which from now on stays as it is.
    pub fn settle_extent(&self, repo: &RepoId) -> Extent {
        let extent = self.extent(repo);
        self.with(repo, |known| *known.extent.get_or_insert(extent))
    }

    /// A git folder in the cache, which need not exist yet. From now on `cache prune` leaves the repo alone.
    pub fn cache_dir(&self, repo: &RepoId, extent: Extent) -> PathBuf {
        let folder = Cache::folder_of(repo);
        // A cache that cannot be written can still be read, and a fetch into it reports the fault.
        self.lease.add(&folder).ok();
        self.cache.git_dir(&folder, extent)
    }

    pub fn open(&self, repo: &RepoId, extent: Extent) -> Result<Objects> {
        let git_dir = self.cache_dir(repo, extent);
        // Other repos are opened only a few times, and hundreds of them would keep all their packs mapped.
        let repository = if self.serves_only_folders(repo) {
            self.with(repo, |known| known.handles.clone())
                .open(&git_dir)?
        } else {
            objects::open(&git_dir)?
        };
        Ok(self.in_run(repo, repository))
    }

    /// The cache that holds the repo's refs.
    pub fn cached(&self, repo: &RepoId) -> Result<Objects> {
        self.open(repo, self.extent(repo))
    }

    pub fn is_cached(&self, repo: &RepoId, extent: Extent, id: &CommitId) -> bool {
        self.open(repo, extent)
            .is_ok_and(|objects| objects.has_commit(id))
    }

    /// The commit of the first of `refs` that the cache has.
    pub fn peel(&self, repo: &RepoId, refs: &[String]) -> Option<CommitId> {
        // A cache that does not open has no refs to tell of.
        let objects = self.cached(repo).ok()?;
        refs.iter().find_map(|name| objects.peel(name))
    }

    /// The full id of the commit, if any place has it.
    pub fn find(&self, repo: &RepoId, id: &CommitId) -> Result<Option<CommitId>> {
        for place in self.places(repo) {
            match place.objects.find(id) {
                Ok(Some(full)) => return Ok(Some(full)),
                Ok(None) => {}
                // The next place may be sound. If none is, a fetch mends the cache.
                Err(error) if error.kind == ErrorKind::Damaged => {}
                Err(error) => return Err(error.detail(format!("In {repo}"))),
            }
        }
        Ok(None)
    }

    /// Each place that has all of `commits`.
    pub fn holding(&self, repo: &RepoId, commits: &[&CommitId]) -> impl Iterator<Item = Place> {
        self.places(repo)
            .filter(|place| commits.iter().all(|id| place.objects.has_commit(id)))
    }

    /// The whole cache, each spare clone that is not shallow, and last the partial cache, which may need the network.
    fn places(&self, repo: &RepoId) -> impl Iterator<Item = Place> {
        // A folder that is missing, or is no repository, holds no commits.
        let cache = move |extent| {
            let is_there = self.cache_dir(repo, extent).exists();
            Some(Place {
                objects: is_there.then(|| self.open(repo, extent))?.ok()?,
                extent,
            })
        };
        let spare = |clone: PathBuf| {
            let git_dir =
                Some(clone.join(".git")).filter(|git_dir| !git_dir.join("shallow").exists())?;
            Some(Place {
                objects: self.in_run(repo, objects::open(&git_dir).ok()?),
                extent: Extent::Whole,
            })
        };
        let spares = self
            .with(repo, |known| known.spares.clone())
            .into_iter()
            .filter_map(spare);
        let [whole, partial] =
            [Extent::Whole, Extent::Partial].map(|extent| once(extent).filter_map(cache));
        whole.chain(spares).chain(partial)
    }

    fn in_run(&self, repo: &RepoId, repository: gix::Repository) -> Objects {
        let history = self.with(repo, |known| known.history.clone());
        Objects::in_run(repository, history, self.cancel.clone())
    }

    fn with<T>(&self, repo: &RepoId, access: impl FnOnce(&mut Known) -> T) -> T {
        access(self.known.locked().entry(repo.clone()).or_default())
    }
}
