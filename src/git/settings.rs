//! The settings that a front end gives the store, and the events that it gets back.

use std::path::PathBuf;
use std::time::Duration;

use super::cache::Cache;
use crate::model::RepoId;

#[derive(Debug, Clone)]
pub struct Settings {
    pub cache: Cache,
    /// Where undo history and kept files go for a project outside git.
    pub state_dir: PathBuf,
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
    /// A fetch has ended, and brought new objects.
    Fetched { repo: RepoId },
    /// A line from an external program, such as apm.
    Output(String),
}

/// It has no `Debug`, so that it cannot be printed.
pub struct Token {
    pub username: &'static str,
    pub secret: String,
}

/// Tokens that git does not know of. One is tried before git's own credentials, and is never given
/// to its helpers.
pub trait Tokens: Send + Sync {
    /// For an https URL, as it is after `insteadOf`, whose host has asked for a credential.
    fn token(&self, host: &str, path: &str) -> Option<Token>;
}

/// A front end. It is called from any thread.
pub trait Observer: Send + Sync {
    fn event(&self, event: Event);

    /// Whether a person expects to be asked for a password now, on the terminal or by an askpass
    /// program.
    fn may_prompt(&self) -> bool {
        true
    }

    /// Clears the terminal for `ask`, in which git or ssh prompts for `repo`. Without one, does
    /// nothing.
    fn lend_terminal(&self, repo: &RepoId, ask: &mut dyn FnMut());
}
