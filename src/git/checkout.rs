//! Making a clone that stands on its own: the packs hard-linked, the files byte for byte as reviewed.

use std::{fs, path::Path, sync::atomic::AtomicBool};

use gix::{progress::Discard, worktree::stack::state::attributes::Source};
use walkdir::WalkDir;

use super::{Objects, cache, clone, damaged, damaged_by, describe, disk_fault, objects};
use crate::{
    error::{Error, IoContext, Result},
    model::{CommitId, RepoId},
};

/// Outranks the repo's own `.gitattributes`, for gix now and for git later.
const NO_CONVERSION: &str = "* -text !eol !ident !filter !working-tree-encoding\n";

/// Files of this many and more are written on all cores.
const MANY_FILES: usize = 300;

impl Objects {
    /// Makes a clone of `repo` at `commit` in `target`, replacing whatever an earlier try left there.
    pub fn check_out(&self, repo: &RepoId, commit: &CommitId, target: &Path, interrupt: &AtomicBool) -> Result<()> {
        let refuse = |why: String| Error::new(format!("Cannot check out {repo} at {}: {why}", commit.short()));
        let many = self.entries(commit, "")?.len() >= MANY_FILES;
        let git_dir = target.join(".git");
        crate::disk::remove(target)?;
        let config = format!(
            "\tbare = false\n\tfilemode = {unix}\n\tsymlinks = {unix}\n\tautocrlf = false\n\
             [remote \"origin\"]\n\turl = {}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n",
            repo.url(),
            unix = cfg!(unix),
        );
        cache::init(&git_dir, self.0.object_hash(), commit.as_str(), &config)?;
        let info = git_dir.join("info");
        fs::create_dir(&info)
            .and_then(|()| fs::write(info.join("attributes"), NO_CONVERSION))
            .doing("write in", &info)?;
        link_objects(&self.0.git_dir().join("objects"), &git_dir.join("objects"))?;

        verify_packs(&git_dir.join("objects/pack"), self.0.object_hash(), interrupt)?;

        let clone = objects::open(&git_dir)?;
        let tree = clone.find_commit(objects::object_id(commit)?).map_err(damaged)?.tree_id().map_err(damaged)?;
        let mut index = clone
            .index_from_tree(&tree)
            .map_err(|error| refuse(format!("it holds an unsafe path: {}", describe(&error))))?;
        let mut options = clone.checkout_options(Source::IdMapping).map_err(damaged)?;
        options.destination_is_initially_empty = true;
        options.thread_limit = (!many).then_some(1);
        let objects = clone.objects.clone().into_arc().map_err(damaged_by)?;
        let outcome =
            gix::worktree::state::checkout(&mut index, target, objects, &Discard, &Discard, interrupt, options);

        // An incomplete checkout may still be `Ok`.
        if interrupt.load(std::sync::atomic::Ordering::SeqCst) {
            return Err(Error::cancelled());
        }
        let outcome = outcome.map_err(damaged)?;
        if let Some(collision) = outcome.collisions.first() {
            return Err(refuse(format!("{} collides with another of its files", collision.path)));
        }
        if let Some(record) = outcome.errors.first() {
            return Err(refuse(format!("{}: {}", record.path, describe(&record.error))));
        }
        index
            .write(Default::default(), Default::default())
            .map_err(|error| disk_fault(&error).unwrap_or_else(|| refuse(describe(&error))))?;
        clone::stamp(target, commit)
    }
}

/// Hard-links every finished object file, or copies it where the file systems differ.
fn link_objects(from: &Path, to: &Path) -> Result<()> {
    for entry in WalkDir::new(from).min_depth(2).max_depth(2).into_iter().flatten() {
        let source = entry.path();
        let Ok(name) = source.strip_prefix(from) else { continue };
        let loose = name.parent().is_some_and(|folder| folder.as_os_str().len() == 2);
        let packed = source.extension().is_some_and(|kind| kind == "pack" || kind == "idx")
            && ["pack", "idx"].iter().all(|kind| source.with_extension(kind).exists());
        if !loose && !packed {
            continue;
        }
        let target = to.join(name);
        if loose {
            crate::disk::create_parent(&target)?;
        }
        fs::hard_link(source, &target).or_else(|_| fs::copy(source, &target).map(drop)).doing("copy to", &target)?;
    }
    Ok(())
}

/// Checks each pack and its index against their checksums, so that a damaged cache never reaches `deps/`.
fn verify_packs(folder: &Path, hash: gix::hash::Kind, interrupt: &AtomicBool) -> Result<()> {
    let files = fs::read_dir(folder).doing("read", folder)?.flatten().map(|entry| entry.path());
    for index in files.filter(|file| file.extension().is_some_and(|kind| kind == "idx")) {
        let verified = gix::odb::pack::Bundle::at(index, hash).and_then(|bundle| {
            bundle.index.verify_checksum(&mut Discard, interrupt)?;
            bundle.pack.verify_checksum(&mut Discard, interrupt)
        });
        verified.map_err(damaged)?;
    }
    Ok(())
}
