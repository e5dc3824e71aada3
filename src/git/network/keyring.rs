//! The credentials of a run, so that git is asked for each only once. They are kept in memory
//! alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::config::UserConfig;
use super::credential::Credential;
use crate::util::sync::Unpoisoned;

/// All that may decide which credential git gives for a repo.
pub(super) struct CredentialScope {
    host: CredentialKey,
    repo: CredentialKey,
    /// Some setting for the host, such as `credential.https://host/owner.helper`, depends on the
    /// path.
    depends_on_path: bool,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct CredentialKey {
    /// What was given for https never goes over http.
    scheme: String,
    host: String,
    port: Option<u16>,
    user: Option<String>,
    /// An `includeIf` may give two repos of a host different helpers.
    config_files: Vec<std::path::PathBuf>,
    path: Option<Vec<u8>>,
}

impl CredentialScope {
    pub fn of(url: &gix::Url, config: &UserConfig) -> Self {
        let host = CredentialKey {
            scheme: url.scheme.as_str().to_owned(),
            host: url.host().unwrap_or_default().to_lowercase(),
            port: url.port_or_default(),
            user: url.user().map(str::to_owned),
            config_files: config.files.clone(),
            path: None,
        };
        let repo = CredentialKey {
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

enum CredentialState {
    NotAsked,
    Known(Arc<Credential>),
    /// Each repo of this host has its own.
    ByRepo,
    /// git gave none, or a wrong one. It is not asked again here.
    LeftToGit,
}

type Slot = Arc<Mutex<CredentialState>>;

#[derive(Default)]
pub(super) struct Keyring(Mutex<HashMap<CredentialKey, Slot>>);

impl Keyring {
    /// The scope's credential, if the host has accepted it in this run.
    pub fn accepted(&self, scope: &CredentialScope) -> Option<Arc<Credential>> {
        [&scope.host, &scope.repo].into_iter().find_map(|key| {
            let slot = self.slot(key);
            // Don't wait while git is being asked: this repo may turn out to be public.
            let state = slot.try_lock().ok()?;
            match &*state {
                CredentialState::Known(credential) if credential.was_accepted() => {
                    Some(credential.clone())
                }
                _ => None,
            }
        })
    }

    /// The scope's credential. If several threads want it, one runs `ask` and the others wait.
    pub fn get_or_ask(
        &self,
        scope: &CredentialScope,
        ask: impl FnOnce() -> Option<Credential>,
    ) -> Option<Arc<Credential>> {
        let host_slot = self.slot(&scope.host);
        let mut host_state = host_slot.locked();
        match &*host_state {
            CredentialState::Known(credential) => return Some(credential.clone()),
            CredentialState::LeftToGit => return None,
            CredentialState::NotAsked if !scope.depends_on_path => {
                let credential = ask().map(Arc::new);
                if credential
                    .as_ref()
                    .is_some_and(|credential| credential.is_for_one_repo())
                {
                    *host_state = CredentialState::ByRepo;
                    *self.slot(&scope.repo).locked() = CredentialState::after_asking(&credential);
                } else {
                    *host_state = CredentialState::after_asking(&credential);
                }
                return credential;
            }
            CredentialState::NotAsked | CredentialState::ByRepo => drop(host_state),
        }

        let repo_slot = self.slot(&scope.repo);
        let mut repo_state = repo_slot.locked();
        match &*repo_state {
            CredentialState::Known(credential) => Some(credential.clone()),
            CredentialState::LeftToGit => None,
            CredentialState::NotAsked | CredentialState::ByRepo => {
                let credential = ask().map(Arc::new);
                *repo_state = CredentialState::after_asking(&credential);
                credential
            }
        }
    }

    /// The host answered 401 to `credential`. One that has worked before may have expired, so git
    /// is asked again.
    pub fn rejected(&self, scope: &CredentialScope, credential: &Credential) {
        for key in [&scope.host, &scope.repo] {
            let slot = self.slot(key);
            let mut state = slot.locked();
            if matches!(&*state, CredentialState::Known(known) if std::ptr::eq(&**known, credential))
            {
                *state = if credential.was_accepted() {
                    CredentialState::NotAsked
                } else {
                    CredentialState::LeftToGit
                };
            }
        }
    }

    /// Lets git be asked again where it had no good answer.
    pub fn forget_failures(&self) {
        let has_failed = |slot: &Slot| {
            slot.try_lock()
                .is_ok_and(|state| matches!(*state, CredentialState::LeftToGit))
        };
        self.0.locked().retain(|_, slot| !has_failed(slot));
    }

    fn slot(&self, key: &CredentialKey) -> Slot {
        self.0
            .locked()
            .entry(key.clone())
            .or_insert_with(|| Arc::new(Mutex::new(CredentialState::NotAsked)))
            .clone()
    }
}

impl CredentialState {
    fn after_asking(credential: &Option<Arc<Credential>>) -> Self {
        match credential {
            Some(credential) => Self::Known(credential.clone()),
            None => Self::LeftToGit,
        }
    }
}
