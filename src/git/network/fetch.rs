//! Chooses the way for a fetch, and tries again where that may help.

use std::{path::Path, time::Duration};

use backon::{BlockingRetryable, ExponentialBuilder};

use super::{
    builtin,
    config::Route,
    fault::{Fault, RETRIES},
    request::Request,
    shared::Network,
    system_git,
};
use crate::{
    error::{Kind, Result},
    git::{cache, objects, settings::Event, want::Want},
    model::RepoId,
    sync::Cancel,
};

/// Fetches `want` into the bare repo at `dir`, which is made if need be. The caller holds that repo's lock.
pub fn fetch(network: &Network, repo: &RepoId, url: &str, want: &Want, dir: &Path) -> Result<()> {
    let size_of_packs = || cache::size_of_folder(&dir.join("objects/pack"));
    let size_before = size_of_packs();
    let transfer = network.transfers.begin(repo);
    with_retries(network, &Request { repo, url, want, dir, transfer: &transfer })?;
    drop(transfer);

    let bytes = size_of_packs().saturating_sub(size_before);
    if bytes > 0 {
        network.report(Event::Fetched { repo: repo.clone(), bytes });
    }
    Ok(())
}

fn with_retries(network: &Network, request: &Request<'_>) -> Result<()> {
    let cancel = network.cancel.clone();
    let pauses = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250)).with_max_times(RETRIES);
    let outcome = (|| attempt(network, request))
        .retry(pauses)
        .sleep(move |pause| sleep(&cancel, pause))
        .when(Fault::is_worth_a_retry)
        .notify(|fault, pause| {
            request.transfer.enter("waiting to retry");
            if let Fault::Busy { wait: Some(wait), .. } = fault {
                sleep(&network.cancel, wait.saturating_sub(pause));
            }
        })
        .call();
    network.cancel.check()?;
    outcome.map_err(|fault| fault.explain(request.repo, network.settings.silence))
}

/// A cancel ends the pause early, and the next attempt reports it.
fn sleep(cancel: &Cancel, pause: Duration) {
    cancel.block_on(async { tokio::time::sleep(pause).await });
}

fn attempt(network: &Network, request: &Request<'_>) -> Result<(), Fault> {
    network.cancel.check()?;
    let mut outcome = by_any_means(network, request);
    // Once to make or mend the repo, and once more if the remote turns out to use SHA-256.
    for _ in 0..2 {
        let Err(Fault::Restart(hash)) = outcome else { break };
        cache::reset(request.dir, hash)?;
        outcome = by_any_means(network, request);
    }
    outcome
}

fn by_any_means(network: &Network, request: &Request<'_>) -> Result<(), Fault> {
    // Whyever the repo does not open, a new one will.
    let Ok(repository) = objects::open(request.dir) else { return Err(Fault::Restart(gix::hash::Kind::Sha1)) };
    let outcome = match network.config()?.route(request.url) {
        Route::Http(url) => builtin::over_http(network, request, &repository, url),
        Route::Local(url) => builtin::from_folder(network, request, &repository, url),
        Route::SystemGit => Err(Fault::NeedsGit),
    };
    network.cancel.check()?;
    let with_system_git = || system_git::fetch(network, request, repository.object_hash());
    match outcome {
        Err(Fault::NeedsGit) => with_system_git(),
        // git may get past the page with credentials.
        Err(Fault::WebPage) => match with_system_git() {
            // It takes a page, which lists no refs, for an empty repo.
            Err(Fault::Final(error)) if error.kind == Kind::Absent => Err(Fault::WebPage),
            other => other,
        },
        other => other,
    }
}
