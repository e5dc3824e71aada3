//! Every repo of a run: finds a commit where it already is, and fetches it where it is not.

use std::{path::PathBuf, sync::Arc};

use super::{
    fetcher::{Fetcher, Healing},
    local::LocalRepos,
    network::Network,
    objects::Objects,
    progress::{Progress, Tally},
    settings::{Event, Observer, Settings},
    want::{self, Want},
};
use crate::{
    error::{Error, Kind, Result},
    model::{CommitId, RepoId},
    sync::Cancel,
    text,
};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Rev {
    /// The tip of the default branch.
    Head,
    /// A tag, else a branch, else a commit id.
    Name(String),
    Commit(CommitId),
}

pub struct Store {
    local: Arc<LocalRepos>,
    fetcher: Fetcher,
}

impl Store {
    pub fn new(settings: Settings, observer: Arc<dyn Observer>, cancel: Cancel) -> Arc<Self> {
        let local = Arc::new(LocalRepos::new(settings.cache.clone(), cancel.clone()));
        let fetcher = Fetcher::new(Network::new(settings, observer, cancel), local.clone());
        Arc::new(Self { local, fetcher })
    }

    pub fn settings(&self) -> &Settings {
        &self.fetcher.network.settings
    }

    pub fn cancel(&self) -> &Cancel {
        &self.fetcher.network.cancel
    }

    pub fn report(&self, event: Event) {
        self.fetcher.network.report(event);
    }

    /// The fetches under way, at most one for each repo.
    pub fn progress(&self) -> Vec<Progress> {
        self.fetcher.network.transfers.progress()
    }

    /// How many repos have been fetched from since [`Self::reset_tally`], and how many of those are finished.
    pub fn tally(&self) -> Tally {
        self.fetcher.network.transfers.tally()
    }

    /// Starts the tally afresh. Repos that are being fetched stay in it.
    pub fn reset_tally(&self) {
        self.fetcher.network.transfers.reset_tally();
    }

    /// Fetches `repo` from `url` and not from its https URL. The first one given stands.
    pub fn use_url(&self, repo: &RepoId, url: &str) {
        self.fetcher.use_url(repo, url);
    }

    /// Names a clone to read `repo` from where the cache lacks a commit.
    pub fn add_spare(&self, repo: &RepoId, clone: PathBuf) {
        self.local.add_spare(repo, clone);
    }

    /// Lets fetches that failed be tried again; with `all`, those that worked too.
    pub fn forget(&self, all: bool) {
        if all { self.fetcher.forget_all() } else { self.fetcher.forget_failures() }
    }

    /// The commit that `rev` names, fetched if need be. Offline, names mean what they last meant.
    pub fn locate(&self, repo: &RepoId, rev: &Rev) -> Result<CommitId> {
        match rev {
            Rev::Commit(id) => self.locate_commit(repo, id),
            Rev::Name(name) => self.locate_name(repo, name),
            Rev::Head => {
                let head = self.locate_ref(repo, &Want::Head, &[want::HEAD_REF.to_owned()])?;
                head.ok_or_else(|| want::no_head(repo))
            }
        }
    }

    /// The remote's tags and their commits. Brings every branch too, in one fetch.
    pub fn tags(&self, repo: &RepoId) -> Result<Vec<(String, CommitId)>> {
        match self.fetcher.fetch(repo, &Want::Refs) {
            Ok(()) => {}
            Err(offline) if offline.kind == Kind::Offline => return self.local.cached(repo).or(Err(offline))?.tags(),
            Err(error) => return Err(error),
        }
        let stored_tags = || self.local.cached(repo)?.tags();
        match stored_tags() {
            Err(error) if error.kind == Kind::Damaged => {
                self.fetcher.heal(repo)?;
                self.fetcher.fetch(repo, &Want::Refs)?;
                stored_tags()
            }
            outcome => outcome,
        }
    }

    /// What a tag, else a branch, named when the repo's refs were last fetched. Never uses the network.
    pub fn last_named(&self, repo: &RepoId, name: &str) -> Option<CommitId> {
        self.local.peel(repo, &want::refs_named(name))
    }

    /// Whether the commit is on this machine.
    pub fn has(&self, repo: &RepoId, id: &CommitId) -> bool {
        matches!(self.local.find(repo, id), Ok(Some(_)))
    }

    /// Whether the commit came from the remote, as far as the cache can tell.
    pub fn is_cached(&self, repo: &RepoId, id: &CommitId) -> bool {
        self.local.is_cached(repo, id)
    }

    /// Fails unless the remote has the commit now, whatever the cache holds.
    pub fn prove(&self, repo: &RepoId, id: &CommitId) -> Result<()> {
        self.fetcher.fetch(repo, &Want::Refs)?;
        let id = self.locate_commit(repo, id)?;
        match self.local.cached(repo)?.is_on_a_fetched_ref(&id) {
            Ok(true) => Ok(()),
            Err(error) if error.kind != Kind::Damaged => Err(error),
            // Where the cache cannot tell, the remote does.
            Ok(false) | Err(_) => self.fetcher.fetch_as_proof(repo, id),
        }
    }

    /// Runs `work` on a repository that holds all of `commits`, which are fetched if need be. If that repository
    /// turns out to be damaged, `work` runs again: on a spare clone, and at last on a cache that is fetched afresh.
    pub fn read<T>(&self, repo: &RepoId, commits: &[&CommitId], work: impl Fn(&Objects) -> Result<T>) -> Result<T> {
        let error = match self.read_where_sound(repo, commits, &work) {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        self.cancel().check()?;
        if error.kind != Kind::Damaged {
            return Err(error);
        }
        if self.settings().offline {
            let error = error.detail(format!("The cached copy of {repo} is damaged"));
            return Err(error.hint("Run without --offline to fetch it afresh."));
        }
        self.fetcher.heal(repo)?;
        work(&self.cache_with(repo, commits)?).map_err(|error| error.detail(format!("In {repo}")))
    }

    fn read_where_sound<T>(
        &self,
        repo: &RepoId,
        commits: &[&CommitId],
        work: impl Fn(&Objects) -> Result<T>,
    ) -> Result<T> {
        let mut damage = None;
        for objects in self.local.holding(repo, commits) {
            match work(&objects) {
                Err(error) if error.kind == Kind::Damaged => damage = Some(error),
                outcome => return outcome,
            }
        }
        match damage {
            Some(error) => Err(error),
            None => work(&self.cache_with(repo, commits)?),
        }
    }

    /// The cache's repo, once it holds all of `commits`.
    fn cache_with(&self, repo: &RepoId, commits: &[&CommitId]) -> Result<Objects> {
        for id in commits {
            if !self.is_cached(repo, id) {
                self.fetch_commit(repo, id)?;
            }
        }
        self.local.cached(repo)
    }

    fn locate_commit(&self, repo: &RepoId, id: &CommitId) -> Result<CommitId> {
        match self.local.find(repo, id)? {
            Some(full) => Ok(full),
            None => self.fetch_commit(repo, id),
        }
    }

    fn locate_name(&self, repo: &RepoId, name: &str) -> Result<CommitId> {
        let id = CommitId::parse(name);
        if let Some(id) = &id
            && id.is_full()
        {
            return self.locate_commit(repo, id);
        }
        let not_found = match self.locate_ref(repo, &Want::Refs, &want::refs_named(name)) {
            Ok(Some(commit)) => return Ok(commit),
            Ok(None) => None,
            Err(offline) if offline.kind == Kind::Offline => Some(offline),
            Err(error) => return Err(error),
        };
        if let Some(abbreviated) = &id
            && let Some(commit) = self.local.find(repo, abbreviated)?
        {
            return Ok(commit);
        }
        Err(not_found.unwrap_or_else(|| self.no_such_version(repo, name)))
    }

    /// The commit of the first of `refs` that there is once `want` has been fetched.
    fn locate_ref(&self, repo: &RepoId, want: &Want, refs: &[String]) -> Result<Option<CommitId>> {
        match self.fetcher.fetch(repo, want) {
            Ok(()) => {}
            Err(offline) if offline.kind == Kind::Offline => {
                return self.local.peel(repo, refs).map(Some).ok_or(offline);
            }
            Err(error) => return Err(error),
        }
        if let Some(commit) = self.local.peel(repo, refs) {
            return Ok(Some(commit));
        }
        let leads_nowhere = self.local.cached(repo).is_ok_and(|objects| refs.iter().any(|name| objects.has_ref(name)));
        if leads_nowhere && self.fetcher.heal(repo)? == Healing::Emptied {
            return self.locate_ref(repo, want, refs);
        }
        Ok(None)
    }

    /// Asks for the commit itself; then for all refs, since an abbreviated id cannot be asked for and some
    /// hosts serve only what they advertise.
    fn fetch_commit(&self, repo: &RepoId, id: &CommitId) -> Result<CommitId> {
        let by_id = id.is_full().then(|| Want::Commit(id.clone()));
        for want in by_id.into_iter().chain([Want::Refs]) {
            match self.fetcher.fetch(repo, &want) {
                Ok(()) => {}
                Err(error) if error.kind == Kind::Absent => continue,
                Err(error) if error.kind == Kind::Offline => {
                    return Err(want::not_cached(format_args!("{repo} at {}", id.short())));
                }
                Err(error) => return Err(error),
            }
            let is_damaged = match self.local.cached(repo).and_then(|objects| objects.find(id)) {
                Ok(Some(full)) => return Ok(full),
                // A fetch by id has worked, so the commit ought to be there.
                Ok(None) => want != Want::Refs,
                Err(error) if error.kind == Kind::Damaged => true,
                Err(error) => return Err(error.detail(format!("In {repo}"))),
            };
            if is_damaged && self.fetcher.heal(repo)? == Healing::Emptied {
                return self.fetch_commit(repo, id);
            }
        }
        Err(want::no_such_commit(repo, id))
    }

    fn no_such_version(&self, repo: &RepoId, name: &str) -> Error {
        // The tags serve only the hint.
        let tags = self.local.cached(repo).and_then(|objects| objects.tags()).unwrap_or_default();
        let hint = match text::nearest(name, tags.iter().map(|(tag, _)| tag.as_str())) {
            Some(tag) => format!("The nearest tag is {tag}."),
            None => "It has no tags. Name a commit, or leave the version out.".to_owned(),
        };
        Error::new(format!("{repo} has no tag, branch or commit `{name}`")).kind(Kind::Absent).hint(hint)
    }
}
