//! What all fetches of a run share: git's configuration, connections, credentials, turns and the
//! terminal.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::config::{Configs, UserConfig};
use super::http;
use super::keyring::Keyring;
use super::progress::Transfers;
use crate::git::settings::{Event, Observer, Settings, Token, Tokens};
use crate::model::RepoId;
use crate::util::error::{Error, Result};
use crate::util::platform;
use crate::util::sync::{Cancel, Unpoisoned};

/// sshd drops connections beyond ten that are still signing in.
const SYSTEM_GIT_JOBS: usize = 8;

/// A fetch holds a lock, a connection, a pack and an index, and opens a few more files on the way.
const OPEN_FILES_PER_FETCH: u64 = 8;
/// Kept free for all else that the run does meanwhile.
const OTHER_OPEN_FILES: u64 = 64;

pub struct Network {
    pub settings: Settings,
    pub cancel: Cancel,
    pub transfers: Transfers,
    pub tokens: OnceLock<Arc<dyn Tokens>>,
    pub(super) configs: Configs,
    pub(super) keyring: Keyring,
    observer: Arc<dyn Observer>,
    fetches: Semaphore,
    system_git_jobs: Semaphore,
    /// Locked during a prompt. It lists the repos that have needed one.
    terminal: Mutex<Vec<RepoId>>,
    http_clients: Mutex<HashMap<http::Trust, Option<reqwest::Client>>>,
}

impl Network {
    pub fn new(settings: Settings, observer: Arc<dyn Observer>, cancel: Cancel) -> Self {
        Self {
            configs: Configs::new(settings.project.clone(), settings.git_config.clone()),
            settings,
            cancel,
            transfers: Transfers::default(),
            tokens: OnceLock::new(),
            keyring: Keyring::default(),
            observer,
            fetches: Semaphore::new(max_parallel_fetches()),
            system_git_jobs: Semaphore::new(SYSTEM_GIT_JOBS),
            terminal: Mutex::default(),
            http_clients: Mutex::default(),
        }
    }

    pub fn report(&self, event: Event) {
        self.observer.event(event);
    }

    /// Lets git be asked again for the credentials that it did not have.
    pub fn forget_failures(&self) {
        self.keyring.forget_failures();
    }

    /// Waits until the limit on open files allows one more fetch.
    pub fn fetch_turn(&self) -> Result<SemaphorePermit<'_>> {
        self.wait_for(&self.fetches)
    }

    /// Waits until one more run of the system's git may start.
    pub(super) fn system_git_turn(&self) -> Result<SemaphorePermit<'_>> {
        self.wait_for(&self.system_git_jobs)
    }

    fn wait_for<'a>(&self, turns: &'a Semaphore) -> Result<SemaphorePermit<'a>> {
        match self.cancel.block_on(turns.acquire()) {
            Some(Ok(turn)) => Ok(turn),
            // The semaphores are never closed.
            Some(Err(_)) | None => Err(Error::cancelled()),
        }
    }

    /// `None` where the built-in client cannot use the certificates.
    pub(super) fn http_client(&self, config: &UserConfig) -> Option<reqwest::Client> {
        let mut clients = self.http_clients.locked();
        let new_client = || http::client(&config.trust, self.settings.silence);
        clients
            .entry(config.trust.clone())
            .or_insert_with(new_client)
            .clone()
    }

    /// `url` is the one that is really reached, after `insteadOf`.
    pub(super) fn token(&self, url: &gix::Url) -> Option<Token> {
        if url.scheme != gix::url::Scheme::Https {
            return None;
        }
        self.tokens.get()?.token(url.host()?, &url.path.to_string())
    }

    pub fn has_prompted_for(&self, repo: &RepoId) -> bool {
        self.terminal.locked().contains(repo)
    }

    pub(super) fn may_prompt(&self) -> bool {
        !self.cancel.is_cancelled() && self.observer.may_prompt()
    }

    /// Runs `ask` with the terminal to itself. `None` where there is no terminal.
    pub(super) fn with_terminal<T>(&self, repo: &RepoId, mut ask: impl FnMut() -> T) -> Option<T> {
        let mut prompted = self.terminal.locked();
        prompted.push(repo.clone());
        let mut answer = None;
        if !self.cancel.is_cancelled() {
            self.observer
                .lend_terminal(repo, &mut || answer = Some(ask()));
        }
        answer
    }
}

fn max_parallel_fetches() -> usize {
    let limit = platform::open_file_limit().unwrap_or(u64::MAX);
    let fetches = limit.saturating_sub(OTHER_OPEN_FILES) / OPEN_FILES_PER_FETCH;
    fetches.clamp(1, u16::MAX.into()) as usize
}
