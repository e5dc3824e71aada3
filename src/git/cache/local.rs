//! The local copies of a repo: its whole cache, its partial cache and any spare clones. Nothing
//! here fetches.

use std::collections::HashMap;
use std::iter::once_with;
use std::path::{Path, PathBuf};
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
enum FilesNeeded {
    #[default]
    Unknown,
    OnlyFolders,
    AllFiles,
}

#[derive(Default)]
struct RepoState {
    files_needed: FilesNeeded,
    /// Which cache this run fetches into, once it has begun to.
    extent: Option<Extent>,
    /// Clones that may hold commits which the cache has lost.
    spares: Vec<PathBuf>,
    history: Arc<Mutex<History>>,
    handles: Arc<Handles>,
}

/// An open repository, and whether it may lack blobs.
pub(in crate::git) struct OpenRepo {
    pub objects: Objects,
    pub extent: Extent,
}

pub(in crate::git) struct LocalRepos {
    cache: Cache,
    lease: Lease,
    cancel: Cancel,
    states: Mutex<HashMap<RepoId, RepoState>>,
}

impl LocalRepos {
    pub fn new(cache: Cache, cancel: Cancel) -> Self {
        Self {
            lease: Lease::new(cache.repos(), cancel.clone()),
            cache,
            cancel,
            states: Mutex::default(),
        }
    }

    pub fn add_spare(&self, repo: &RepoId, clone: PathBuf) {
        self.with_state(repo, |state| {
            if !state.spares.contains(&clone) {
                state.spares.push(clone);
            }
        });
    }

    pub fn forget_spares(&self, repo: &RepoId) {
        self.with_state(repo, |state| state.spares.clear());
    }

    /// Call this before and after a write that may remove files of the repo's caches. Windows
    /// cannot remove a mapped file, and elsewhere an open handle keeps showing what was removed.
    pub fn close_handles(&self, repo: &RepoId) {
        self.with_state(repo, |state| state.handles.clone())
            .close_all();
    }

    pub fn use_path(&self, repo: &RepoId, path: &str) {
        self.with_state(repo, |state| {
            let needs_all = path.is_empty() || state.files_needed == FilesNeeded::AllFiles;
            state.files_needed = if needs_all {
                FilesNeeded::AllFiles
            } else {
                FilesNeeded::OnlyFolders
            };
        });
    }

    pub fn serves_only_folders(&self, repo: &RepoId) -> bool {
        self.with_state(repo, |state| state.files_needed == FilesNeeded::OnlyFolders)
    }

    /// The cache that holds the repo's refs. Where only one is filled, it is that one.
    pub fn extent(&self, repo: &RepoId) -> Extent {
        if let Some(extent) = self.with_state(repo, |state| state.extent) {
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

    /// Like [`Self::extent`], and fixes the answer for the rest of the run.
    pub fn settle_extent(&self, repo: &RepoId) -> Extent {
        let extent = self.extent(repo);
        self.with_state(repo, |state| *state.extent.get_or_insert(extent))
    }

    /// A git folder in the cache, which need not exist yet. From now on `cache prune` leaves the
    /// repo alone.
    pub fn cache_dir(&self, repo: &RepoId, extent: Extent) -> PathBuf {
        let folder = Cache::folder_of(repo);
        // A cache that cannot be written can still be read, and a fetch into it reports the fault.
        self.lease.add(&folder).ok();
        self.cache.git_dir(&folder, extent)
    }

    pub fn open(&self, repo: &RepoId, extent: Extent) -> Result<Objects> {
        let git_dir = self.cache_dir(repo, extent);
        // Other repos are opened only a few times, and hundreds of them would keep all their packs
        // mapped.
        let repository = if self.serves_only_folders(repo) {
            self.with_state(repo, |state| state.handles.clone())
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
        // A cache that cannot be opened has no refs.
        let objects = self.cached(repo).ok()?;
        refs.iter().find_map(|name| objects.peel(name))
    }

    /// The full id of the commit, if any copy has it.
    pub fn find(&self, repo: &RepoId, id: &CommitId) -> Result<Option<CommitId>> {
        for copy in self.copies(repo) {
            match copy.objects.find(id) {
                Ok(Some(full)) => return Ok(Some(full)),
                Ok(None) => {}
                // The next copy may be intact. If none is, a fetch repairs the cache.
                Err(error) if error.kind == ErrorKind::Damaged => {}
                Err(error) => return Err(error.detail(format!("In {repo}"))),
            }
        }
        Ok(None)
    }

    /// Each copy that has all of `commits`.
    pub fn holding(&self, repo: &RepoId, commits: &[&CommitId]) -> impl Iterator<Item = OpenRepo> {
        self.copies(repo)
            .filter(|copy| commits.iter().all(|id| copy.objects.has_commit(id)))
    }

    /// The copies in the order in which they are tried. The partial cache is last, because reading
    /// it may need the network. Each is opened only when the iterator reaches it.
    fn copies(&self, repo: &RepoId) -> impl Iterator<Item = OpenRepo> {
        let spares = self.with_state(repo, |state| state.spares.clone());
        let whole = once_with(move || self.open_cache(repo, Extent::Whole));
        let spares = spares
            .into_iter()
            .map(move |clone| self.open_spare(repo, &clone));
        let partial = once_with(move || self.open_cache(repo, Extent::Partial));
        whole.chain(spares).chain(partial).flatten()
    }

    /// `None` if the cache is missing or cannot be opened. It then has no commits to offer.
    fn open_cache(&self, repo: &RepoId, extent: Extent) -> Option<OpenRepo> {
        if !self.cache_dir(repo, extent).exists() {
            return None;
        }
        let objects = self.open(repo, extent).ok()?;
        Some(OpenRepo { objects, extent })
    }

    /// `None` if the clone cannot be opened, or is shallow and so would give a wrong history.
    fn open_spare(&self, repo: &RepoId, clone: &Path) -> Option<OpenRepo> {
        let git_dir = clone.join(".git");
        if git_dir.join("shallow").exists() {
            return None;
        }
        let repository = objects::open(&git_dir).ok()?;
        Some(OpenRepo {
            objects: self.in_run(repo, repository),
            extent: Extent::Whole,
        })
    }

    fn in_run(&self, repo: &RepoId, repository: gix::Repository) -> Objects {
        let history = self.with_state(repo, |state| state.history.clone());
        Objects::in_run(repository, history, self.cancel.clone())
    }

    fn with_state<T>(&self, repo: &RepoId, access: impl FnOnce(&mut RepoState) -> T) -> T {
        access(self.states.locked().entry(repo.clone()).or_default())
    }
}
