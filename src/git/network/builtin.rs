//! A fetch with gix, in this process.

use std::collections::HashSet;

use gix::{
    bstr::BString,
    remote::{Direction, fetch::Tags},
};
use gix_transport::{Protocol, client::blocking_io};

use super::{fault::Fault, http::Pooled, request::Request, shared::Network};
use crate::git::{
    describe, disk_fault,
    want::{BRANCHES, HEAD_REF, TAGS, Want},
};

pub(super) fn over_http(
    network: &Network,
    request: &Request<'_>,
    repository: &gix::Repository,
    url: gix::Url,
) -> Result<(), Fault> {
    let client = network.http_client()?.ok_or(Fault::NeedsGit)?;
    let http = Pooled::new(client, network.cancel.clone());
    let transport = blocking_io::http::Transport::new_http(http.clone(), url.clone(), Protocol::V2, false);
    fetch(network, request, repository, url, transport).map_err(|fault| http.take_fault().unwrap_or(fault))
}

pub(super) fn from_folder(
    network: &Network,
    request: &Request<'_>,
    repository: &gix::Repository,
    url: gix::Url,
) -> Result<(), Fault> {
    match blocking_io::file::connect(url.path.clone(), Protocol::V2, false) {
        Ok(transport) => fetch(network, request, repository, url, transport),
        Err(_) => Err(Fault::NeedsGit),
    }
}

fn fetch(
    network: &Network,
    request: &Request<'_>,
    repository: &gix::Repository,
    url: gix::Url,
    transport: impl blocking_io::Transport,
) -> Result<(), Fault> {
    let fault = |error: gix::Error| match disk_fault(&error) {
        Some(error) => Fault::Final(error),
        None if describe(&error).contains("not our ref") => request.absent(),
        None => Fault::NeedsGit,
    };
    let refspecs = request.want.refspecs();
    let remote = repository.remote_at_without_url_rewrite(url).map_err(fault)?.with_fetch_tags(Tags::None);
    let remote = remote.with_refspecs(refspecs.iter().map(String::as_str), Direction::Fetch).map_err(fault)?;
    let mut progress = request.transfer.counters.add_child("fetch");
    let connection = remote.to_connection_with_transport(transport).with_credentials(|_| Ok(None));
    let prepared = connection.prepare_fetch(&mut progress, Default::default()).map_err(fault)?;

    let map = prepared.ref_map();
    if map.object_hash != repository.object_hash() {
        return Err(Fault::Restart(map.object_hash));
    }
    let born = map.mappings.iter().filter(|mapping| mapping.remote.as_id().is_some());
    let listed: HashSet<_> = born.filter_map(|mapping| mapping.local.clone()).collect();
    if listed.is_empty() {
        return Err(request.absent());
    }
    request.transfer.enter("negotiating");
    prepared.receive(&mut progress, network.cancel.flag()).map_err(fault)?;
    delete_stale_refs(repository, request.want, &listed).map_err(fault)
}

/// Deletes the refs that `want` covers and the remote no longer lists.
fn delete_stale_refs(repository: &gix::Repository, want: &Want, listed: &HashSet<BString>) -> gix::Result<()> {
    let mut covered = Vec::from_iter(repository.try_find_reference(HEAD_REF)?);
    let references = repository.references()?;
    if *want == Want::Refs {
        for prefix in [BRANCHES, TAGS] {
            // A ref that cannot be read names nothing, so it cannot mislead either.
            covered.extend(references.prefixed(prefix)?.flatten());
        }
    }
    for reference in covered {
        if !listed.contains(reference.name().as_bstr()) {
            reference.delete()?;
        }
    }
    Ok(())
}
