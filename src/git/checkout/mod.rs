//! Makes a standalone clone, with hard-linked packs and exactly the bytes that were reviewed.

pub mod clone;
pub mod verify;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use gix::progress::Discard;
use gix::worktree::stack::state::attributes::Source;
use walkdir::WalkDir;

use super::read::objects;
use super::{Objects, cache, damaged, damaged_by, describe, disk_fault};
use crate::model::{CommitId, RepoId};
use crate::util::error::{Error, IoContext, Result};
use crate::util::{disk, file_names, platform};

/// Outranks the repo's own `.gitattributes`, for gix now and for git later.
const NO_CONVERSION: &str = "* -text !eol !ident !filter !working-tree-encoding\n";

/// A checkout with at least this many files uses all cores.
const MANY_FILES: usize = 300;

impl Objects {
    /// Makes a clone of `repo` at `commit` in `target`, replacing whatever an earlier try left
    /// there. The clone has the commit's whole history, and no ref but a detached HEAD.
    pub fn check_out(
        &self,
        repo: &RepoId,
        commit: &CommitId,
        target: &Path,
        interrupt: &AtomicBool,
    ) -> Result<()> {
        // This also refuses a commit that is past the limits.
        let entries = self.list(commit, "")?;
        let paths = entries.iter().map(|entry| Path::new(&entry.path));
        file_names::check(repo, target.parent().unwrap_or(target), paths)?;
        let source = self.whole()?;
        let hash = source.object_hash();
        let git_dir = target.join(".git");
        disk::remove(target)?;
        init_clone(&git_dir, hash, repo, commit)?;
        link_objects(
            &source.git_dir().join("objects"),
            &git_dir.join("objects"),
            hash,
            interrupt,
        )?;
        // If the remote is shallow, so is the clone.
        if source.is_shallow().map_err(damaged)? {
            fs::copy(source.git_dir().join("shallow"), git_dir.join("shallow"))
                .doing("write in", &git_dir)?;
        }

        let clone = objects::open(&git_dir)?;
        verify::history(&clone, objects::object_id(commit)?, interrupt)?;
        let thread_limit = if entries.len() < MANY_FILES {
            Some(1)
        } else {
            None
        };
        write_files(&clone, repo, commit, target, thread_limit, interrupt)?;
        clone::stamp(target, commit)
    }
}

fn init_clone(
    git_dir: &Path,
    hash: gix::hash::Kind,
    repo: &RepoId,
    commit: &CommitId,
) -> Result<()> {
    // Git for Windows refuses a path of more than 260 characters without it.
    let long_paths = if platform::IS_WINDOWS {
        "\tlongpaths = true\n"
    } else {
        ""
    };
    let config = format!(
        "{long_paths}\tbare = false\n\tfilemode = {unix}\n\tsymlinks = {unix}\n\tautocrlf = false\n\
         [remote \"origin\"]\n\turl = {url}\n\tfetch = +refs/heads/*:refs/remotes/origin/*\n",
        url = repo.url(),
        unix = !platform::IS_WINDOWS,
    );
    cache::init(git_dir, hash, commit.as_str(), &config)?;
    let info = git_dir.join("info");
    fs::create_dir(&info).doing("create", &info)?;
    fs::write(info.join("attributes"), NO_CONVERSION).doing("write in", &info)
}

/// Brings every finished pack and loose object across, and checks it, so that damage never reaches
/// `deps/`.
fn link_objects(
    from: &Path,
    to: &Path,
    hash: gix::hash::Kind,
    interrupt: &AtomicBool,
) -> Result<()> {
    // Another run may be merging packs. It writes the new one before it removes any, so a second
    // look finds that.
    if link_all(from, to)? == Linked::SomeVanished {
        link_all(from, to)?;
    }
    for entry in fs::read_dir(to.join("pack")).doing("read", to)? {
        let path = entry.doing("read", to)?.path();
        if is_index(&path) {
            verify::pack(&path, hash, interrupt)?;
        }
    }
    verify::loose_objects(to, hash, interrupt)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Linked {
    All,
    SomeVanished,
}

fn link_all(from: &Path, to: &Path) -> Result<Linked> {
    let mut linked = Linked::All;
    for entry in WalkDir::new(from).min_depth(2).max_depth(2) {
        let source = entry.map_err(damaged_by)?.into_path();
        let name = PathBuf::from(disk::relative(&source, from));
        let target = to.join(&name);
        let is_loose = name
            .parent()
            .is_some_and(|folder| folder.as_os_str().len() == 2);
        let outcome = if is_loose {
            disk::create_parent(&target)?;
            link_or_copy(&source, &target)
        } else if is_index(&source) {
            link_pack(&source, &target)
        } else {
            continue;
        };
        match outcome {
            // Whether that leaves a gap is checked afterwards.
            Err(error) if error.kind() == ErrorKind::NotFound => linked = Linked::SomeVanished,
            outcome => outcome.doing("copy to", &target)?,
        }
    }
    Ok(linked)
}

fn is_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "idx")
}

/// Links both the index and its pack, or neither.
fn link_pack(source_index: &Path, target_index: &Path) -> io::Result<()> {
    link_or_copy(source_index, target_index)?;
    let linked = link_or_copy(
        &source_index.with_extension("pack"),
        &target_index.with_extension("pack"),
    );
    if linked.is_err() {
        fs::remove_file(target_index)?;
    }
    linked
}

fn link_or_copy(source: &Path, target: &Path) -> io::Result<()> {
    match fs::hard_link(source, target) {
        Ok(()) => Ok(()),
        // To copy a file onto a link to itself would empty it.
        Err(_) if target.exists() => Ok(()),
        // File systems refuse hard links with many different errors. A real one fails the copy too.
        Err(_) => fs::copy(source, target).map(drop),
    }
}

/// Writes the work tree and the index.
fn write_files(
    clone: &gix::Repository,
    repo: &RepoId,
    commit: &CommitId,
    target: &Path,
    thread_limit: Option<usize>,
    interrupt: &AtomicBool,
) -> Result<()> {
    let refuse = |why: String| {
        Error::new(format!(
            "Cannot check out {repo} at {}: {why}",
            commit.short()
        ))
    };
    let tree = clone
        .find_commit(objects::object_id(commit)?)
        .map_err(damaged)?
        .tree_id()
        .map_err(damaged)?;
    let mut index = clone
        .index_from_tree(&tree)
        .map_err(|error| refuse(format!("it contains an unsafe path: {}", describe(&error))))?;
    let mut options = clone.checkout_options(Source::IdMapping).map_err(damaged)?;
    options.destination_is_initially_empty = true;
    options.thread_limit = thread_limit;
    let objects = clone.objects.clone().into_arc().map_err(damaged_by)?;
    let outcome = gix::worktree::state::checkout(
        &mut index, target, objects, &Discard, &Discard, interrupt, options,
    );

    // An incomplete checkout may still be `Ok`.
    if interrupt.load(Ordering::SeqCst) {
        return Err(Error::cancelled());
    }
    let outcome = outcome.map_err(damaged)?;
    if let Some(collision) = outcome.collisions.first() {
        return Err(refuse(format!(
            "{} collides with another of its files",
            collision.path
        )));
    }
    if let Some(record) = outcome.errors.first() {
        return Err(refuse(format!(
            "{}: {}",
            record.path,
            describe(&record.error)
        )));
    }
    let written = index.write(Default::default(), Default::default());
    written.map_err(|error| disk_fault(&error).unwrap_or_else(|| refuse(describe(&error))))
}
