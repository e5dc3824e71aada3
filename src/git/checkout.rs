//! Making a clone that stands on its own: the packs hard-linked, the files byte for byte as reviewed.

use std::{
    fs,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::atomic::{AtomicBool, Ordering},
};

use gix::{progress::Discard, worktree::stack::state::attributes::Source};
use walkdir::WalkDir;

use super::{Objects, cache, clone, damaged, damaged_by, describe, disk_fault, objects, verify};
use crate::{
    disk,
    error::{Error, IoContext, Kind, Result},
    model::{CommitId, RepoId},
};

/// Outranks the repo's own `.gitattributes`, for gix now and for git later.
const NO_CONVERSION: &str = "* -text !eol !ident !filter !working-tree-encoding\n";

/// Files of this many and more are written on all cores.
const MANY_FILES: usize = 300;

impl Objects {
    /// Makes a clone of `repo` at `commit` in `target`, replacing whatever an earlier try left there. The clone has
    /// the commit's whole history, and no ref but a detached HEAD.
    pub fn check_out(&self, repo: &RepoId, commit: &CommitId, target: &Path, interrupt: &AtomicBool) -> Result<()> {
        // This also refuses a commit that is past the limits.
        let file_count = self.entries(commit, "")?.len();
        let hash = self.0.object_hash();
        let git_dir = target.join(".git");
        disk::remove(target)?;
        init_clone(&git_dir, hash, repo, commit)?;
        link_objects(&self.0.git_dir().join("objects"), &git_dir.join("objects"), hash, interrupt)?;

        let clone = objects::open(&git_dir)?;
        verify::history(&clone, objects::object_id(commit)?, interrupt)?;
        let threads = (file_count < MANY_FILES).then_some(1);
        write_files(&clone, repo, commit, target, threads, interrupt)?;
        clone::stamp(target, commit)
    }
}

fn init_clone(git_dir: &Path, hash: gix::hash::Kind, repo: &RepoId, commit: &CommitId) -> Result<()> {
    let config = format!(
        "\tbare = false\n\tfilemode = {unix}\n\tsymlinks = {unix}\n\tautocrlf = false\n\
         [remote \"origin\"]\n\turl = {url}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n",
        url = repo.url(),
        unix = cfg!(unix),
    );
    cache::init(git_dir, hash, commit.as_str(), &config)?;
    let info = git_dir.join("info");
    fs::create_dir(&info).doing("create", &info)?;
    fs::write(info.join("attributes"), NO_CONVERSION).doing("write in", &info)
}

/// Brings every finished pack and loose object across, and checks it, so that damage never reaches `deps/`.
fn link_objects(from: &Path, to: &Path, hash: gix::hash::Kind, interrupt: &AtomicBool) -> Result<()> {
    let mut has_loose_objects = false;
    for entry in WalkDir::new(from).min_depth(2).max_depth(2) {
        let source = entry.map_err(damaged_by)?.into_path();
        let name = PathBuf::from(disk::relative(&source, from));
        let target = to.join(&name);
        let is_loose = name.parent().is_some_and(|folder| folder.as_os_str().len() == 2);
        let is_index = name.extension().is_some_and(|extension| extension == "idx");
        if is_loose {
            disk::create_parent(&target)?;
            link_or_copy(&source, &target)?;
            has_loose_objects = true;
        } else if is_index && source.with_extension("pack").exists() {
            link_or_copy(&source.with_extension("pack"), &target.with_extension("pack"))?;
            link_or_copy(&source, &target)?;
            verify::pack(&target, hash, interrupt)?;
        }
    }
    if has_loose_objects {
        verify::loose_objects(to, hash, interrupt)?;
    }
    Ok(())
}

fn link_or_copy(source: &Path, target: &Path) -> Result<()> {
    // File systems refuse a link in many words. A fault that matters fails the copy too.
    if fs::hard_link(source, target).is_ok() {
        return Ok(());
    }
    match fs::copy(source, target) {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == ErrorKind::NotFound && !source.exists() => {
            Err(Error::new(format!("{} has gone", source.display())).kind(Kind::Damaged))
        }
        Err(error) => Err(error).doing("copy to", target),
    }
}

/// Writes the work tree and the index.
fn write_files(
    clone: &gix::Repository,
    repo: &RepoId,
    commit: &CommitId,
    target: &Path,
    threads: Option<usize>,
    interrupt: &AtomicBool,
) -> Result<()> {
    let refuse = |why: String| Error::new(format!("Cannot check out {repo} at {}: {why}", commit.short()));
    let tree = clone.find_commit(objects::object_id(commit)?).map_err(damaged)?.tree_id().map_err(damaged)?;
    let mut index = clone
        .index_from_tree(&tree)
        .map_err(|error| refuse(format!("it holds an unsafe path: {}", describe(&error))))?;
    let mut options = clone.checkout_options(Source::IdMapping).map_err(damaged)?;
    options.destination_is_initially_empty = true;
    options.thread_limit = threads;
    let objects = clone.objects.clone().into_arc().map_err(damaged_by)?;
    let outcome = gix::worktree::state::checkout(&mut index, target, objects, &Discard, &Discard, interrupt, options);

    // An incomplete checkout may still be `Ok`.
    if interrupt.load(Ordering::SeqCst) {
        return Err(Error::cancelled());
    }
    let outcome = outcome.map_err(damaged)?;
    if let Some(collision) = outcome.collisions.first() {
        return Err(refuse(format!("{} collides with another of its files", collision.path)));
    }
    if let Some(record) = outcome.errors.first() {
        return Err(refuse(format!("{}: {}", record.path, describe(&record.error))));
    }
    let written = index.write(Default::default(), Default::default());
    written.map_err(|error| disk_fault(&error).unwrap_or_else(|| refuse(describe(&error))))
}
