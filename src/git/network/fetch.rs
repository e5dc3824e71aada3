//! Chooses the client for a fetch, and retries when that may help.

use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};

use super::config::Route;
use super::fault::{Fault, RETRIES};
use super::progress::Transfer;
use super::request::{Attempt, FetchRequest};
use super::shared::Network;
use super::{builtin, system_git};
use crate::git::cache;
use crate::git::read::objects;
use crate::git::settings::Event;
use crate::util::error::Result;
use crate::util::sync::Cancel;

/// Fetches into the request's repo, which is made if need be. The caller holds that repo's lock.
///
/// If objects are asked for by id, anything that may be a refusal becomes `ErrorKind::Absent`.
/// Hosts refuse in many ways, so the caller then asks for the refs, which shows whether the host is
/// up.
pub fn fetch(network: &Network, request: FetchRequest<'_>) -> Result<()> {
    let size_of_packs = || cache::size_of_folder(&request.dir.join("objects/pack"));
    let size_before = size_of_packs();
    let outcome = with_either_suffix(network, request, &network.transfers.begin(request.repo));
    network.cancel.check()?;

    if let Err(fault) = outcome {
        let is_refusal = request.want.is_by_id() && fault.may_be_a_refusal();
        let error = fault.into_error(request.repo, network.settings.silence);
        if is_refusal {
            let absent = request.want.absent_from(request.repo);
            return Err(absent.details(error.details));
        }
        return Err(error);
    }
    if size_of_packs() > size_before {
        network.report(Event::Fetched {
            repo: request.repo.clone(),
        });
    }
    Ok(())
}

/// Most hosts know a repo with and without `.git`. Some know only one of the two.
fn with_either_suffix(
    network: &Network,
    request: FetchRequest<'_>,
    transfer: &Transfer,
) -> Result<(), Fault> {
    let not_found = match with_retries(network, request, transfer) {
        Err(fault @ Fault::NoSuchRepo(_)) => fault,
        outcome => return outcome,
    };
    let other_url = match request.url.strip_suffix(".git") {
        Some(bare) => bare.to_owned(),
        None => format!("{}.git", request.url),
    };
    let other_request = FetchRequest {
        url: &other_url,
        ..request
    };
    match with_retries(network, other_request, transfer) {
        Err(Fault::NoSuchRepo(_) | Fault::Denied(_) | Fault::GitFailed(_) | Fault::WebPage) => {
            Err(not_found)
        }
        outcome => outcome,
    }
}

fn with_retries(
    network: &Network,
    request: FetchRequest<'_>,
    transfer: &Transfer,
) -> Result<(), Fault> {
    let config = network.configs.for_url(request.url)?;
    let attempt = Attempt {
        request,
        network,
        config: &config,
        transfer,
    };
    let cancel = network.cancel.clone();
    let pauses = ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(250))
        .with_max_times(RETRIES);
    let try_once = || with_restarts(&attempt);
    try_once
        .retry(pauses)
        .sleep(move |pause| sleep(&cancel, pause))
        .when(Fault::is_worth_a_retry)
        .notify(|fault, pause| {
            transfer.enter("waiting to retry");
            if let Fault::Busy {
                wait: Some(wait), ..
            } = fault
            {
                sleep(&network.cancel, wait.saturating_sub(pause));
            }
        })
        .call()
}

/// A cancel ends the pause early, and the next attempt reports it.
fn sleep(cancel: &Cancel, pause: Duration) {
    cancel.block_on(async { tokio::time::sleep(pause).await });
}

fn with_restarts(attempt: &Attempt<'_>) -> Result<(), Fault> {
    attempt.network.cancel.check()?;
    let mut outcome = with_any_client(attempt);
    // Once to create or repair the repo, and once more if the remote turns out to use SHA-256.
    for _ in 0..2 {
        let Err(Fault::Restart(hash)) = outcome else {
            break;
        };
        cache::reset(attempt.request.dir, hash)?;
        outcome = with_any_client(attempt);
    }
    outcome
}

fn with_any_client(attempt: &Attempt<'_>) -> Result<(), Fault> {
    // If the repo cannot be opened, for whatever reason, it is created again.
    let Ok(repository) = objects::open(attempt.request.dir) else {
        return Err(Fault::Restart(gix::hash::Kind::Sha1));
    };
    let outcome = match attempt.config.route(attempt.request.url) {
        Route::Http(url) => builtin::over_http(attempt, &repository, &url),
        Route::Local(url) => builtin::from_folder(attempt, &repository, &url),
        Route::SystemGit => Err(Fault::NeedsGit),
    };
    attempt.network.cancel.check()?;
    match outcome {
        // git may get past a sign-in page with credentials.
        Err(Fault::NeedsGit | Fault::Unauthorized(_) | Fault::WebPage) => {
            system_git::fetch(attempt, repository.object_hash())
        }
        other => other,
    }
}
