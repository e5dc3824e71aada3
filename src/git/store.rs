//! Every repo of a run: finds a commit where it already is, and fetches it where it is not.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{
    Cache, Objects, Progress,
    config::UserConfig,
    fetch::{self, Fetch, Want},
    progress::Transfer,
};
use crate::{
    disk,
    error::{Error, IoContext, Kind, Result},
    model::{CommitId, RepoId},
    sync::{Cancel, Unpoisoned},
};

/// sshd drops connections beyond ten that are still signing in.
const SYSTEM_GIT_JOBS: usize = 8;

#[derive(Debug, Clone)]
pub struct Settings {
    pub cache: Cache,
    pub offline: bool,
    pub jobs: usize,
    /// How long a transfer may stay silent.
    pub silence: Duration,
    /// The folder for which git's `includeIf` is decided.
    pub project: PathBuf,
    /// `key=value` settings on top of the user's git configuration.
    pub git_config: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Event {
    /// A fetch has ended, and brought a pack of this size.
    Fetched { repo: RepoId, bytes: u64 },
    /// A line from a program that a format handed over to.
    Output(String),
}

/// A front end. It is called from any thread.
pub trait Observer: Send + Sync {
    fn event(&self, event: Event);

    /// Clears the terminal for `ask`, in which git or ssh prompts for `repo`. Without one, does nothing.
    fn lend_terminal(&self, repo: &RepoId, ask: &mut dyn FnMut());
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Rev {
    /// The tip of the default branch.
    Head,
    /// A tag, else a branch, else a commit id.
    Name(String),
    Commit(CommitId),
}

/// What this run knows of one repo.
#[derive(Default)]
struct Remote {
    url: OnceLock<String>,
    /// Clones that may hold commits which the cache has lost.
    spares: Mutex<Vec<PathBuf>>,
    /// Held during a fetch, so that askers share one.
    fetched: Mutex<HashMap<Want, Result<()>>>,
    healed: OnceLock<()>,
}

pub struct Store {
    settings: Settings,
    observer: Arc<dyn Observer>,
    cancel: Cancel,
    remotes: Mutex<HashMap<RepoId, Arc<Remote>>>,
    transfers: Mutex<BTreeMap<RepoId, Arc<Transfer>>>,
    system_git_jobs: Semaphore,
    terminal: Mutex<()>,
    config: OnceLock<Result<UserConfig>>,
    http: OnceLock<Option<reqwest::Client>>,
}

impl Store {
    pub fn new(settings: Settings, observer: Arc<dyn Observer>, cancel: Cancel) -> Arc<Self> {
        Arc::new(Self {
            system_git_jobs: Semaphore::new(SYSTEM_GIT_JOBS),
            settings,
            observer,
            cancel,
            remotes: Mutex::default(),
            transfers: Mutex::default(),
            terminal: Mutex::default(),
            config: OnceLock::new(),
            http: OnceLock::new(),
        })
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    pub fn report(&self, event: Event) {
        self.observer.event(event);
    }

    /// The fetches under way.
    pub fn progress(&self) -> Vec<Progress> {
        self.transfers.locked().values().map(|transfer| transfer.sample()).collect()
    }

    /// Fetches `repo` from `url` and not from its https URL. The first one given stands.
    pub fn use_url(&self, repo: &RepoId, url: &str) {
        self.remote(repo).url.get_or_init(|| url.to_owned());
    }

    /// Names a clone to read `repo` from where the cache lacks a commit.
    pub fn add_spare(&self, repo: &RepoId, clone: PathBuf) {
        let remote = self.remote(repo);
        let mut spares = remote.spares.locked();
        if !spares.contains(&clone) {
            spares.push(clone);
        }
    }

    /// Lets fetches that failed be tried again; with `all`, those that worked too.
    pub fn forget(&self, all: bool) {
        for remote in self.remotes.locked().values() {
            if let Ok(mut fetched) = remote.fetched.try_lock() {
                fetched.retain(|_, outcome| !all && outcome.is_ok());
            }
        }
    }

    /// The commit that `rev` names, fetched if need be. Offline, names mean what they last meant.
    pub fn locate(&self, repo: &RepoId, rev: &Rev) -> Result<CommitId> {
        match rev {
            Rev::Commit(id) => self.locate_commit(repo, id),
            Rev::Head => {
                self.locate_ref(repo, &Want::Head, &[fetch::HEAD_REF.to_owned()])?.ok_or_else(|| fetch::no_head(repo))
            }
            Rev::Name(name) => {
                let id = CommitId::parse(name);
                if let Some(id) = id.as_ref().filter(|id| id.is_full()) {
                    return self.locate_commit(repo, id);
                }
                let found = self.locate_ref(
                    repo,
                    &Want::Refs,
                    &[fetch::TAGS, fetch::BRANCHES].map(|prefix| format!("{prefix}{name}")),
                );
                let by_id = || id.and_then(|id| self.find(repo, &id).ok()?).map(|(_, id)| id);
                match found {
                    Ok(found) => found.or_else(by_id).ok_or_else(|| self.no_such_version(repo, name)),
                    Err(error) => by_id().filter(|_| error.kind == Kind::Offline).ok_or(error),
                }
            }
        }
    }

    /// The remote's tags and their commits. Brings every branch too, in one fetch.
    pub fn tags(&self, repo: &RepoId) -> Result<Vec<(String, CommitId)>> {
        let fetched = self.fetch(repo, &Want::Refs);
        match (fetched, self.cached(repo)) {
            (Err(error), cached) if error.kind != Kind::Offline || cached.is_err() => Err(error),
            (_, cached) => cached?.tags(),
        }
    }

    /// What a tag, else a branch, named when the repo's refs were last fetched. Never uses the network.
    pub fn last_named(&self, repo: &RepoId, name: &str) -> Option<CommitId> {
        let objects = self.cached(repo).ok()?;
        [fetch::TAGS, fetch::BRANCHES].iter().find_map(|prefix| objects.peel(&format!("{prefix}{name}")))
    }

    /// Whether the commit is on this machine.
    pub fn has(&self, repo: &RepoId, id: &CommitId) -> bool {
        matches!(self.find(repo, id), Ok(Some(_)))
    }

    /// Whether the commit came from the remote, as far as the cache can tell.
    pub fn is_cached(&self, repo: &RepoId, id: &CommitId) -> bool {
        self.cached(repo).is_ok_and(|objects| matches!(objects.find(id), Ok(Some(_))))
    }

    /// Fails unless the remote has the commit now, whatever the cache holds.
    pub fn prove(&self, repo: &RepoId, id: &CommitId) -> Result<()> {
        self.fetch(repo, &Want::Refs)?;
        let id = self.locate_commit(repo, id)?;
        if self.cached(repo)?.is_on_a_fetched_ref(&id)? {
            return Ok(());
        }
        // A repo that has the commit would not ask for it.
        let scratch = tempfile::tempdir_in(self.settings.cache.dir()).doing("write in", self.settings.cache.dir())?;
        self.transfer(repo, &Want::Commit(id), &scratch.path().join("proof"))
    }

    /// Runs `work` on a repository that holds all of `commits`, which are fetched if need be. If the cache
    /// turns out to be damaged, it is fetched afresh and `work` runs again.
    pub fn read<T>(&self, repo: &RepoId, commits: &[&CommitId], work: impl Fn(&Objects) -> Result<T>) -> Result<T> {
        match self.holding(repo, commits).and_then(|objects| work(&objects)) {
            Err(_) if self.cancel.is_cancelled() => Err(Error::cancelled()),
            Err(error) if error.kind == Kind::Damaged && self.settings.offline => Err(error
                .detail(format!("The cached copy of {repo} is damaged"))
                .hint("Run without --offline to fetch it afresh.")),
            Err(error) if error.kind == Kind::Damaged => {
                self.heal(repo)?;
                work(&self.holding(repo, commits)?).map_err(|error| error.detail(format!("In {repo}")))
            }
            other => other,
        }
    }

    fn remote(&self, repo: &RepoId) -> Arc<Remote> {
        self.remotes.locked().entry(repo.clone()).or_default().clone()
    }

    fn cached(&self, repo: &RepoId) -> Result<Objects> {
        Objects::open(&self.settings.cache.repo(repo))
    }

    /// The cache, then each spare clone that has whole history.
    fn local(&self, repo: &RepoId) -> impl Iterator<Item = Objects> {
        let spares = self.remote(repo).spares.locked().clone();
        let whole =
            spares.into_iter().map(|clone| clone.join(".git")).filter(|git_dir| !git_dir.join("shallow").exists());
        std::iter::once(self.settings.cache.repo(repo)).chain(whole).filter_map(|git_dir| Objects::open(&git_dir).ok())
    }

    fn find(&self, repo: &RepoId, id: &CommitId) -> Result<Option<(Objects, CommitId)>> {
        for objects in self.local(repo) {
            match objects.find(id) {
                Ok(Some(full)) => return Ok(Some((objects, full))),
                Err(error) if error.kind != Kind::Damaged => return Err(error.detail(format!("In {repo}"))),
                _ => {}
            }
        }
        Ok(None)
    }

    fn holding(&self, repo: &RepoId, commits: &[&CommitId]) -> Result<Objects> {
        let holds_all = |objects: &Objects| commits.iter().all(|id| matches!(objects.find(id), Ok(Some(_))));
        if let Some(objects) = self.local(repo).find(holds_all) {
            return Ok(objects);
        }
        for id in commits.iter().filter(|id| !self.is_cached(repo, id)) {
            self.fetch_commit(repo, id)?;
        }
        self.cached(repo)
    }

    fn locate_commit(&self, repo: &RepoId, id: &CommitId) -> Result<CommitId> {
        match self.find(repo, id)? {
            Some((_, full)) => Ok(full),
            None => self.fetch_commit(repo, id),
        }
    }

    /// Asks for the commit itself; then for all refs, since an abbreviated id cannot be asked for and some
    /// hosts serve only what they advertise.
    fn fetch_commit(&self, repo: &RepoId, id: &CommitId) -> Result<CommitId> {
        let by_id = id.is_full().then(|| Want::Commit(id.clone()));
        for want in by_id.into_iter().chain([Want::Refs]) {
            match self.fetch(repo, &want) {
                Err(error) if error.kind == Kind::Absent => continue,
                Err(error) if error.kind == Kind::Offline => {
                    return Err(not_cached(format!("{repo} at {}", id.short())));
                }
                other => other?,
            }
            match self.cached(repo).and_then(|objects| objects.find(id)) {
                Ok(Some(full)) => return Ok(full),
                Err(error) if error.kind != Kind::Damaged => return Err(error.detail(format!("In {repo}"))),
                // The fetch worked, so what it was asked for must be there.
                found if (found.is_err() || want != Want::Refs) && self.heal(repo)? => {
                    return self.fetch_commit(repo, id);
                }
                _ => {}
            }
        }
        Err(fetch::no_such_commit(repo, id))
    }

    fn locate_ref(&self, repo: &RepoId, want: &Want, names: &[String]) -> Result<Option<CommitId>> {
        let peel = || self.cached(repo).ok().and_then(|objects| names.iter().find_map(|name| objects.peel(name)));
        match self.fetch(repo, want) {
            Err(error) if error.kind == Kind::Offline => peel().map(Some).ok_or(error),
            Err(error) => Err(error),
            Ok(()) => match peel() {
                None if self.cached(repo).is_ok_and(|objects| names.iter().any(|name| objects.has_ref(name)))
                    && self.heal(repo)? =>
                {
                    self.locate_ref(repo, want, names)
                }
                found => Ok(found),
            },
        }
    }

    fn no_such_version(&self, repo: &RepoId, name: &str) -> Error {
        let tags = self.cached(repo).and_then(|objects| objects.tags()).unwrap_or_default();
        let hint = match crate::text::nearest(name, tags.iter().map(|(tag, _)| tag.as_str())) {
            Some(tag) => format!("The nearest tag is {tag}."),
            None => "It has no tags. Name a commit, or leave the version out.".to_owned(),
        };
        Error::new(format!("{repo} has no tag, branch or commit `{name}`")).kind(Kind::Absent).hint(hint)
    }

    /// Empties the repo's cache, once in a run. True for the call that did.
    fn heal(&self, repo: &RepoId) -> Result<bool> {
        let remote = self.remote(repo);
        let mut fetched = remote.fetched.locked();
        if remote.healed.set(()).is_err() {
            return Ok(false);
        }
        let dir = self.settings.cache.repo(repo);
        let _lock = self.lock(&dir)?;
        fetched.clear();
        // Their packs are hard links to the damaged ones.
        remote.spares.locked().clear();
        disk::remove(&dir).map(|()| true)
    }

    /// Fetches once in a run, however many ask.
    fn fetch(&self, repo: &RepoId, want: &Want) -> Result<()> {
        if self.settings.offline {
            return Err(not_cached(repo.to_string()));
        }
        let remote = self.remote(repo);
        let mut fetched = remote.fetched.locked();
        let unreachable =
            fetched.values().find(|outcome| outcome.as_ref().is_err_and(|error| error.kind != Kind::Absent));
        // Every fetch brings HEAD along.
        let with_head = fetched.values().find(|outcome| *want == Want::Head && outcome.is_ok());
        if let Some(outcome) = fetched.get(want).or(with_head).or(unreachable) {
            return outcome.clone();
        }
        if matches!(want, Want::Commit(id) if !fetched.is_empty() && self.is_cached(repo, id)) {
            return Ok(());
        }
        let dir = self.settings.cache.repo(repo);
        let outcome = self.lock(&dir).and_then(|_lock| self.transfer(repo, want, &dir));
        fetched.insert(want.clone(), outcome.clone());
        outcome
    }

    fn transfer(&self, repo: &RepoId, want: &Want, dir: &std::path::Path) -> Result<()> {
        let url = self.remote(repo).url.get().cloned().unwrap_or_else(|| repo.url());
        let transfer = Arc::new(Transfer::new(repo.clone()));
        let before = super::cache::size_of_folder(&dir.join("objects/pack"));
        self.transfers.locked().insert(repo.clone(), transfer.clone());
        let outcome = Fetch { store: self, repo, url: &url, dir, want, transfer: &transfer }.run();
        self.transfers.locked().remove(repo);
        let bytes = super::cache::size_of_folder(&dir.join("objects/pack")).saturating_sub(before);
        if outcome.is_ok() && bytes > 0 {
            self.report(Event::Fetched { repo: repo.clone(), bytes });
        }
        outcome
    }

    fn lock(&self, dir: &std::path::Path) -> Result<std::fs::File> {
        disk::wait_for_lock(&Cache::lock_of(dir), &self.cancel)
    }

    pub(super) fn config(&self) -> Result<&UserConfig> {
        let loaded = self.config.get_or_init(|| UserConfig::load(&self.settings.project, &self.settings.git_config));
        loaded.as_ref().map_err(Clone::clone)
    }

    pub(super) fn http_client(&self) -> Result<Option<reqwest::Client>> {
        let ca_file = self.config()?.ca_file.as_deref();
        Ok(self.http.get_or_init(|| super::http::client(ca_file, self.settings.silence)).clone())
    }

    pub(super) fn system_git_turn(&self) -> Option<SemaphorePermit<'_>> {
        self.cancel.block_on(self.system_git_jobs.acquire())?.ok()
    }

    /// One prompt at a time.
    pub(super) fn lend_terminal(&self, repo: &RepoId, ask: &mut dyn FnMut()) {
        let _turn = self.terminal.locked();
        if !self.cancel.is_cancelled() {
            self.observer.lend_terminal(repo, ask);
        }
    }
}

fn not_cached(what: String) -> Error {
    Error::new(format!("{what} is not in the cache")).kind(Kind::Offline).hint("Run once without --offline.")
}
