//! The credentials of a run, so that git is asked for each only once. They are kept in memory alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::config::UserConfig;
use super::credential::Credential;
use crate::util::sync::Unpoisoned;

/// All that may decide which credential git gives for a repo.
pub(super) struct Scope {
    host: Key,
    repo: Key,
    /// Some setting for the host, such as `credential.https://host/owner.helper`, depends on the path.
    depends_on_path: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    /// What was given for https never goes over http.
    scheme: String,
    host: String,
    port: Option<u16>,
    user: Option<String>,
    /// An `includeIf` may give two repos of a host different helpers.
    config_files: Vec<std::path::PathBuf>,
    path: Option<Vec<u8>>,
}

impl Scope {
    pub fn of(url: &gix::Url, config: &UserConfig) -> Self {
        let host = Key {
            scheme: url.scheme.as_str().to_owned(),
            host: url.host().unwrap_or_default().to_lowercase(),
            port: url.port_or_default(),
            user: url.user().map(str::to_owned),
            config_files: config.files.clone(),
            path: None,
        };
        let repo = Key {
            path: Some(url.path.to_vec()),
            ..host.clone()
        };
        Self {
            depends_on_path: config.credentials_depend_on_path(&host.host),
            host,
            repo,
        }
    }
}

enum State {
    NotAsked,
    Known(Arc<Credential>),
    /// Each repo of this host has its own.
    ByRepo,
    /// git gave none, or a wrong one. It is not asked again here.
    LeftToGit,
}

type Slot = Arc<Mutex<State>>;

#[derive(Default)]
pub(super) struct Keyring(Mutex<HashMap<Key, Slot>>);

impl Keyring {
    /// The scope's credential, if the host has taken it in this run.
    pub fn accepted(&self, scope: &Scope) -> Option<Arc<Credential>> {
        [&scope.host, &scope.repo].into_iter().find_map(|key| {
            let slot = self.slot(key);
            // While git is being asked, the repo may as well find out that it is public.
            let state = slot.try_lock().ok()?;
            match &*state {
                State::Known(credential) if credential.was_accepted() => Some(credential.clone()),
                _ => None,
            }
        })
    }

    /// The scope's credential. Of all who want it, one runs `ask` and the others wait.
    pub fn get_or_ask(
        &self,
        scope: &Scope,
        ask: impl FnOnce() -> Option<Credential>,
    ) -> Option<Arc<Credential>> {
        let host_slot = self.slot(&scope.host);
        let mut host_state = host_slot.locked();
        match &*host_state {
            State::Known(credential) => return Some(credential.clone()),
            State::LeftToGit => return None,
            State::NotAsked if !scope.depends_on_path => {
                let credential = ask().map(Arc::new);
                if credential
                    .as_ref()
                    .is_some_and(|credential| credential.is_for_one_repo())
                {
                    *host_state = State::ByRepo;
                    *self.slot(&scope.repo).locked() = State::after_asking(&credential);
                } else {
                    *host_state = State::after_asking(&credential);
                }
                return credential;
            }
            State::NotAsked | State::ByRepo => drop(host_state),
        }

        let repo_slot = self.slot(&scope.repo);
        let mut repo_state = repo_slot.locked();
        match &*repo_state {
            State::Known(credential) => Some(credential.clone()),
            State::LeftToGit => None,
            State::NotAsked | State::ByRepo => {
                let credential = ask().map(Arc::new);
                *repo_state = State::after_asking(&credential);
                credential
            }
        }
    }

    /// The host answered 401 to `credential`. One that has worked before may have expired, so git is asked again.
    pub fn turned_down(&self, scope: &Scope, credential: &Credential) {
        for key in [&scope.host, &scope.repo] {
            let slot = self.slot(key);
            let mut state = slot.locked();
            if matches!(&*state, State::Known(known) if std::ptr::eq(&**known, credential)) {
                *state = if credential.was_accepted() {
                    State::NotAsked
                } else {
                    State::LeftToGit
                };
            }
        }
    }

    /// Lets git be asked again where it had no good answer.
    pub fn forget_failures(&self) {
        let has_failed = |slot: &Slot| {
            slot.try_lock()
                .is_ok_and(|state| matches!(*state, State::LeftToGit))
        };
        self.0.locked().retain(|_, slot| !has_failed(slot));
    }

    fn slot(&self, key: &Key) -> Slot {
        self.0
            .locked()
            .entry(key.clone())
            .or_insert_with(|| Arc::new(Mutex::new(State::NotAsked)))
            .clone()
    }
}

impl State {
    fn after_asking(credential: &Option<Arc<Credential>>) -> Self {
        credential.clone().map_or(Self::LeftToGit, Self::Known)
    }
}
