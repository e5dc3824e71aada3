//! Which of the user's tokens apm gives to which host.

use std::collections::HashMap;
use std::env;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};

use super::environment::{Environment, HostKind};
use crate::git::{Store, Token, Tokens};
use crate::util::sync::Unpoisoned;

pub fn offer_to(store: &Store, env: Arc<Environment>) {
    store.use_tokens(Arc::new(ApmTokens {
        env,
        from_gh: Mutex::default(),
    }));
}

struct ApmTokens {
    env: Arc<Environment>,
    /// What GitHub's CLI answered, by host.
    from_gh: Mutex<HashMap<String, Option<String>>>,
}

impl ApmTokens {
    /// Asks gh once for each host.
    fn token_from_gh(&self, host: String) -> Option<String> {
        let mut answers = self.from_gh.locked();
        answers
            .entry(host)
            .or_insert_with_key(|host| ask_gh(host))
            .clone()
    }
}

impl Tokens for ApmTokens {
    fn token(&self, host: &str, path: &str) -> Option<Token> {
        let host = self.env.host(host, None);
        let owner = path
            .trim_start_matches('/')
            .split('/')
            .next()
            .unwrap_or_default();
        let (username, variables) = token_sources(host.kind, owner)?;
        let from_variable = variables
            .iter()
            .filter_map(|name| env::var(name).ok())
            .find(|value| !value.is_empty());
        let secret = match from_variable {
            Some(secret) => secret,
            None if host.kind == HostKind::GitHub => self.token_from_gh(host.name)?,
            None => return None,
        };
        Some(Token {
            username,
            secret: secret.trim().to_owned(),
        })
    }
}

/// The user name that goes with a token, and the variables that may hold one, in the order in which
/// apm tries them.
fn token_sources(kind: HostKind, owner: &str) -> Option<(&'static str, Vec<String>)> {
    let of_owner = format!("GITHUB_APM_PAT_{}", owner.to_uppercase().replace('-', "_"));
    let (username, variables) = match kind {
        HostKind::GitHub => (
            "x-access-token",
            vec![&*of_owner, "GITHUB_APM_PAT", "GITHUB_TOKEN", "GH_TOKEN"],
        ),
        HostKind::GitLab => ("oauth2", vec!["GITLAB_APM_PAT", "GITLAB_TOKEN"]),
        HostKind::Azure => ("pat", vec!["ADO_APM_PAT"]),
        HostKind::Other => return None,
    };
    Some((username, variables.into_iter().map(Into::into).collect()))
}

/// `None` where gh is not installed or not signed in; git's own helpers come next.
fn ask_gh(host: &str) -> Option<String> {
    let mut gh = Command::new(which::which("gh").ok()?);
    gh.args(["auth", "token", "--hostname", host])
        .stdin(Stdio::null());
    let output = gh
        .env("GH_PROMPT_DISABLED", "1")
        .env("GH_NO_UPDATE_NOTIFIER", "1")
        .output()
        .ok()?;
    let token = String::from_utf8(output.stdout).ok()?;
    let is_one_word = token.split_whitespace().count() == 1;
    if output.status.success() && is_one_word {
        Some(token)
    } else {
        None
    }
}
