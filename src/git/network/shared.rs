//! What all fetches of a run share: git's configuration, connections, turns at the system's git, and the terminal.

use std::sync::{Arc, Mutex, OnceLock};

use tokio::sync::{Semaphore, SemaphorePermit};

use super::{config::UserConfig, http};
use crate::{
    error::{Error, Result},
    git::{
        progress::Transfers,
        settings::{Event, Observer, Settings},
    },
    model::RepoId,
    sync::{Cancel, Unpoisoned},
};

/// sshd drops connections beyond ten that are still signing in.
const SYSTEM_GIT_JOBS: usize = 8;

pub struct Network {
    pub settings: Settings,
    pub cancel: Cancel,
    pub transfers: Transfers,
    observer: Arc<dyn Observer>,
    system_git_jobs: Semaphore,
    /// Held during a prompt.
    terminal: Mutex<()>,
    config: OnceLock<Result<UserConfig>>,
    http: OnceLock<Option<reqwest::Client>>,
}

impl Network {
    pub fn new(settings: Settings, observer: Arc<dyn Observer>, cancel: Cancel) -> Self {
        Self {
            settings,
            cancel,
            transfers: Transfers::default(),
            observer,
            system_git_jobs: Semaphore::new(SYSTEM_GIT_JOBS),
            terminal: Mutex::default(),
            config: OnceLock::new(),
            http: OnceLock::new(),
        }
    }

    pub fn report(&self, event: Event) {
        self.observer.event(event);
    }

    pub(super) fn config(&self) -> Result<&UserConfig> {
        let loaded = self.config.get_or_init(|| UserConfig::load(&self.settings.project, &self.settings.git_config));
        loaded.as_ref().map_err(Clone::clone)
    }

    /// `None` where the built-in client cannot use the certificates.
    pub(super) fn http_client(&self) -> Result<Option<reqwest::Client>> {
        let ca_file = self.config()?.ca_file.as_deref();
        Ok(self.http.get_or_init(|| http::client(ca_file, self.settings.silence)).clone())
    }

    /// Waits until one more run of the system's git may start.
    pub(super) fn system_git_turn(&self) -> Result<SemaphorePermit<'_>> {
        match self.cancel.block_on(self.system_git_jobs.acquire()) {
            Some(Ok(turn)) => Ok(turn),
            // The semaphore is never closed.
            Some(Err(_)) | None => Err(Error::cancelled()),
        }
    }

    /// Runs `ask` with the terminal to itself. `None` where there is no terminal.
    pub(super) fn with_terminal<T>(&self, repo: &RepoId, mut ask: impl FnMut() -> T) -> Option<T> {
        let _turn = self.terminal.locked();
        let mut answer = None;
        if !self.cancel.is_cancelled() {
            self.observer.lend_terminal(repo, &mut || answer = Some(ask()));
        }
        answer
    }
}
