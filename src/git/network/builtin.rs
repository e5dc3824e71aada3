//! The built-in client: connecting, and signing in.
//!
//! It always asks for version 2 of git's protocol, whatever `protocol.version` says, and uses an
//! older one if that is all the host offers.

use gix_transport::Protocol;
use gix_transport::client::blocking_io;

use super::credential::{Authorization, Credential};
use super::fault::Fault;
use super::http::PooledHttp;
use super::keyring::CredentialScope;
use super::request::Attempt;
use super::{credential_helper, protocol};

pub(super) fn from_folder(
    attempt: &Attempt<'_>,
    repository: &gix::Repository,
    url: &gix::Url,
) -> Result<(), Fault> {
    match blocking_io::file::connect(url.path.clone(), Protocol::V2, false) {
        Ok(transport) => protocol::fetch(attempt, repository, transport, || {}),
        // The system's git runs next, and reports the reason.
        Err(_) => Err(Fault::NeedsGit),
    }
}

/// A credential that the host refuses is not reported to the helpers here. The system's git runs
/// next, and it may know another way to sign in; where it fails too, it has the helpers erase the
/// credential.
pub(super) fn over_http(
    attempt: &Attempt<'_>,
    repository: &gix::Repository,
    url: &gix::Url,
) -> Result<(), Fault> {
    let send = |authorization, on_accepted: &dyn Fn()| {
        request(attempt, repository, url, authorization, on_accepted)
    };
    if let Some((username, password)) = url.user().zip(url.password()) {
        let basic = Authorization::Basic {
            username: username.to_owned(),
            password: password.to_owned(),
        };
        return send(Some(basic), &|| {});
    }

    let keyring = &attempt.network.keyring;
    let scope = CredentialScope::of(url, attempt.config);
    let send_with = |credential: &Credential| {
        let approve = || credential_helper::approve_once(attempt, credential);
        let outcome = send(Some(credential.authorization.clone()), &approve);
        if matches!(outcome, Err(Fault::Unauthorized(_))) {
            keyring.rejected(&scope, credential);
        }
        outcome
    };
    // A credential that the host has accepted is sent right away, which saves a round trip for each
    // further repo.
    if let Some(credential) = keyring.accepted(&scope) {
        return send_with(&credential);
    }
    let challenges = match send(None, &|| {}) {
        Err(Fault::Unauthorized(challenges)) => challenges,
        outcome => return outcome,
    };
    if let Some(token) = token_for(attempt, url) {
        match send(Some(token), &|| {}) {
            // It may be a token for other repos, where git has one for this.
            Err(
                Fault::Unauthorized(_)
                | Fault::Denied(_)
                | Fault::NoSuchRepo(_)
                | Fault::NeedsGit
                | Fault::WebPage,
            ) => {}
            outcome => return outcome,
        }
    }
    if !credential_helper::can_answer(url, &challenges) {
        return Err(Fault::NeedsGit);
    }
    let ask_git = || credential_helper::fill(attempt, url, &challenges);
    match keyring.get_or_ask(&scope, ask_git) {
        Some(credential) => send_with(&credential),
        None => Err(Fault::NeedsGit),
    }
}

fn token_for(attempt: &Attempt<'_>, url: &gix::Url) -> Option<Authorization> {
    let token = attempt.network.token(url)?;
    Some(Authorization::Basic {
        username: token.username.to_owned(),
        password: token.secret,
    })
}

fn request(
    attempt: &Attempt<'_>,
    repository: &gix::Repository,
    url: &gix::Url,
    authorization: Option<Authorization>,
    on_accepted: &dyn Fn(),
) -> Result<(), Fault> {
    let client = attempt
        .network
        .http_client(attempt.config)
        .ok_or(Fault::NeedsGit)?;
    let http = PooledHttp::new(client, authorization, attempt.network.cancel.clone());
    let mut address = url.clone();
    address.set_password(None);
    address.set_user(None);
    let transport =
        blocking_io::http::Transport::new_http(http.clone(), address, Protocol::V2, false);
    protocol::fetch(attempt, repository, transport, on_accepted)
        .map_err(|fault| http.take_fault().unwrap_or(fault))
}
