//! One conversation with a host: which refs it has, and a pack of what is missing here.
//!
//! gix's own `fetch` can neither leave blobs out nor ask for them, so this is built from the layer
//! below it.

use std::fs;
use std::io::BufRead;
use std::sync::atomic::AtomicBool;

use gix::progress::DynNestedProgress;
use gix::progress::tree::Item;
use gix::protocol::Handshake;
use gix::protocol::command::Feature;
use gix::protocol::fetch::{Negotiate, RefMap, Shallow, Tags, refmap};
use gix::refspec::parse::Operation;
use gix::{ObjectId, protocol};
use gix_transport::client::blocking_io::Transport;
use gix_transport::{Protocol, Service};

use super::fault::Fault;
use super::negotiation::{ForBlobs, ForRefs};
use super::refs;
use super::request::Attempt;
use crate::git::cache::want::{Extent, Want};
use crate::git::disk_fault;
use crate::util::disk;
use crate::util::error::{IoContext, Result};

/// Calls `on_accepted` once the host has let the client in.
pub(super) fn fetch(
    attempt: &Attempt<'_>,
    repository: &gix::Repository,
    mut transport: impl Transport,
    on_accepted: impl FnOnce(),
) -> Result<(), Fault> {
    let mut progress = attempt.transfer.counters.add_child("fetch");
    let no_credentials = |_| Ok(None);
    let handshake = protocol::handshake(
        &mut transport,
        Service::UploadPack,
        no_credentials,
        Vec::new(),
        &mut progress,
    );
    let handshake = handshake.map_err(fault)?;
    on_accepted();

    let mut conversation = Conversation {
        attempt,
        repository,
        transport,
        handshake,
        progress,
    };
    match attempt.request.want {
        Want::Blobs(ids) => conversation.fetch_blobs(ids),
        Want::Head | Want::Refs | Want::Commit(_) => conversation.fetch_refs(),
    }
}

/// Whatever else went wrong, git may do better, and explains a failure better.
fn fault(error: gix::Error) -> Fault {
    disk_fault(&error).map_or(Fault::NeedsGit, Fault::Final)
}

fn agent() -> Feature {
    ("agent", Some(protocol::agent(gix::env::agent())))
}

struct Conversation<'a, T> {
    attempt: &'a Attempt<'a>,
    repository: &'a gix::Repository,
    transport: T,
    handshake: Handshake,
    progress: Item,
}

impl<T: Transport> Conversation<'_, T> {
    fn fetch_refs(&mut self) -> Result<(), Fault> {
        let request = &self.attempt.request;
        let listed = self.list_refs().map_err(fault)?;
        if listed.object_hash != self.repository.object_hash() {
            return Err(Fault::Restart(listed.object_hash));
        }
        if listed.mappings.is_empty() {
            return Err(request.absent());
        }
        // Under the older protocols, a host that filters need not serve the blobs that it left out.
        let serves_blobs_later = self.handshake.server_protocol_version == Protocol::V2;
        let extent = if serves_blobs_later {
            request.extent
        } else {
            Extent::Whole
        };

        let mut objects = self.repository.objects.clone();
        // Otherwise gix lists the packs again for every missing object, and most are missing.
        objects.refresh_never();
        self.receive(&mut ForRefs::new(
            &objects,
            &self.repository.refs,
            &listed,
            extent,
        ))?;
        refs::update(self.repository, request.want, &listed).map_err(fault)
    }

    fn fetch_blobs(&mut self, ids: &[ObjectId]) -> Result<(), Fault> {
        self.receive(&mut ForBlobs(ids))
    }

    /// The remote's refs that are wanted, each with its name in the cache.
    fn list_refs(&mut self) -> gix::Result<RefMap> {
        let mut fetch_refspecs = Vec::new();
        for refspec in self.attempt.request.want.refspecs() {
            let parsed = gix::refspec::parse(refspec.as_str().into(), Operation::Fetch)?;
            fetch_refspecs.push(parsed.to_owned());
        }
        let context = refmap::init::Context {
            fetch_refspecs,
            extra_refspecs: Vec::new(),
        };
        let listing = self
            .handshake
            .prepare_lsrefs_or_extract_refmap(agent(), true, context)?;
        let mut listed = listing.fetch_blocking(&mut self.progress, &mut self.transport, false)?;
        // HEAD may name a branch that does not exist.
        listed
            .mappings
            .retain(|mapping| mapping.remote.as_id().is_some());
        Ok(listed)
    }

    fn receive(&mut self, negotiation: &mut impl Negotiate) -> Result<(), Fault> {
        self.attempt.transfer.enter("negotiating");
        let repository = self.repository;
        let context = protocol::fetch::Context {
            handshake: &mut self.handshake,
            transport: &mut self.transport,
            user_agent: agent(),
            trace_packetlines: false,
        };
        let options = protocol::fetch::Options {
            shallow_file: repository.git_dir().join("shallow"),
            shared_repository_permissions: Default::default(),
            shallow: &Shallow::NoChange,
            tags: Tags::None,
            reject_shallow_remote: false,
        };
        let mut pack = None;
        let store_pack = |reader: &mut dyn BufRead,
                          progress: &mut dyn DynNestedProgress,
                          interrupt: &AtomicBool| {
            pack = Some(gix::odb::pack::Bundle::write_to_directory(
                reader,
                Some(&repository.git_dir().join("objects/pack")),
                progress,
                interrupt,
                Some(repository.objects.clone()),
                repository.object_hash(),
                Default::default(),
            )?);
            Ok(true)
        };
        let interrupt = self.attempt.network.cancel.flag();
        protocol::fetch(
            negotiation,
            store_pack,
            &mut self.progress,
            interrupt,
            context,
            options,
        )
        .map_err(fault)?;
        if let Some(pack) = pack {
            finish_pack(&pack, self.attempt.request.extent)?;
        }
        Ok(())
    }
}

fn finish_pack(pack: &gix::odb::pack::bundle::write::Outcome, extent: Extent) -> Result<()> {
    // This file tells the system's git that missing blobs are expected.
    if extent == Extent::Partial
        && let Some(path) = &pack.data_path
    {
        let mark = path.with_extension("promisor");
        fs::write(&mark, "").doing("write", &mark)?;
    }
    // The `.keep` file guards against `git gc`, which never runs here.
    if let Some(keep_file) = &pack.keep_path {
        disk::remove(keep_file)?;
    }
    Ok(())
}
