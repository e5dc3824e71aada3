//! The checks of one pinned commit, which are the same for every format.

use super::characters;
use super::context::Audit;
use super::finding::{Finding, Place};
use crate::examine::Delivery;
use crate::git::{Objects, Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::util::error::Result;

/// One entry of a lockfile, and the commit that it pins.
pub struct PinAudit<'a> {
    pub audit: &'a Audit<'a>,
    /// What messages call the package.
    pub name: String,
    pub repo: &'a RepoId,
    /// May be abbreviated.
    pub commit: &'a CommitId,
    /// The entry's line in the lockfile.
    pub place: &'a Place,
}

impl PinAudit<'_> {
    /// `NAME at COMMIT`.
    pub fn label(&self) -> String {
        format!("{} at {}", self.name, self.commit.short())
    }

    /// `refs-exist`: the remote must have the commit now, whatever the cache holds.
    pub fn check_on_remote(&self) -> Vec<Finding> {
        match self.audit.store.prove(self.repo, self.commit) {
            Ok(()) => Vec::new(),
            Err(error) => vec![self.place.error(&error)],
        }
    }

    /// Runs `work` on the commit, which is fetched if necessary. `work` gets the full commit id.
    pub fn read<T>(&self, work: impl Fn(&Objects, &CommitId) -> Result<T>) -> Result<T> {
        let store = self.audit.store;
        let commit = if self.commit.is_full() {
            self.commit.clone()
        } else {
            store.locate(self.repo, &Rev::Commit(self.commit.clone()))?
        };
        store.read(self.repo, &[&commit], |objects| work(objects, &commit))
    }

    /// `hidden-characters`: searches the files that `deliver` says the commit gives to the agent.
    pub fn check_hidden_characters(
        &self,
        deliver: impl Fn(&Objects, &CommitId) -> Result<Delivery>,
    ) -> Vec<Finding> {
        let outcome = self.read(|objects, commit| self.search(objects, &deliver(objects, commit)?));
        self.place.or_error(outcome)
    }

    /// [`Self::check_hidden_characters`], for a caller that is already reading the commit.
    pub fn search(&self, objects: &Objects, delivery: &Delivery) -> Result<Vec<Finding>> {
        characters::in_delivery(objects, delivery, &self.label(), self.place)
    }
}

/// The commit that a tag, a branch or a commit id names on the remote now. `None` means the
/// default branch.
pub fn find_on_remote(store: &Store, repo: &RepoId, version: Option<&str>) -> Result<CommitId> {
    let revision = match version {
        Some(name) => Rev::Name(name.to_owned()),
        None => Rev::Head,
    };
    find_on_remote_with(store, repo, || store.locate(repo, &revision))
}

/// [`find_on_remote`], for a format that has its own rules for what a version names.
pub fn find_on_remote_with(
    store: &Store,
    repo: &RepoId,
    resolve: impl FnOnce() -> Result<CommitId>,
) -> Result<CommitId> {
    // This fetches all refs at once, which then answer every other question about the repo.
    store.tags(repo)?;
    let commit = resolve()?;
    // A commit id may have been found in the cache without asking the remote.
    store.prove(repo, &commit)?;
    Ok(commit)
}

/// The warning for a version that names another commit than the lockfile records.
pub fn version_moved(
    place: &Place,
    repo: &RepoId,
    version: &str,
    locked: &CommitId,
    current: &CommitId,
) -> Finding {
    let (locked, current) = (locked.short(), current.short());
    place.warn(
        format!("{repo}@{version} has moved from {locked} to {current}"),
        "Review the change with `prosedeps update`.",
    )
}
