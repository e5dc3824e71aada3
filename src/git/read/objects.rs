//! Commits, trees and blobs of one local repository.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use gix::ObjectId;
use gix::bstr::ByteSlice;
use gix::revision::walk::Sorting;
use serde::Serialize;

use super::history::{History, Range};
use super::partial::{Batch, Partial};
use crate::git::cache::want;
use crate::git::{damaged, damaged_by};
use crate::model::CommitId;
use crate::util::error::{Error, ErrorKind, Result};
use crate::util::sync::{Cancel, Unpoisoned};

/// The most files and folders that a commit may hold. A few nested trees can stand for billions.
pub const MAX_ENTRIES: usize = 500_000;
const MAX_FOLDER_DEPTH: usize = 128;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Commit {
    pub id: CommitId,
    /// Committer time, in seconds since the epoch.
    pub time: i64,
    pub author: String,
    pub subject: String,
    /// Marked as Conventional Commits marks a breaking change.
    pub breaking: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    File,
    Executable,
    Symlink,
    Submodule,
}

/// Anything in a commit but a folder.
#[derive(Debug, Clone, Eq)]
pub struct Entry {
    /// From the top of the repo.
    pub path: String,
    pub kind: EntryKind,
    pub(in crate::git) id: ObjectId,
    /// The content of a file that is in no commit.
    pub(in crate::git) content: Option<std::sync::Arc<[u8]>>,
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        self.path == other.path && self.kind == other.kind && self.id == other.id
    }
}

impl Entry {
    fn new(path: String, mode: gix::object::tree::EntryMode, id: ObjectId) -> Option<Self> {
        use gix::object::tree::EntryKind::*;
        let kind = match mode.kind() {
            Tree => return None,
            Blob => EntryKind::File,
            BlobExecutable => EntryKind::Executable,
            Link => EntryKind::Symlink,
            Commit => EntryKind::Submodule,
        };
        Some(Self {
            path,
            kind,
            id,
            content: None,
        })
    }

    /// Its path from `folder`, in which it lies; empty where that names the entry itself.
    pub fn path_in(&self, folder: &str) -> &str {
        self.path[folder.len()..].trim_start_matches('/')
    }

    pub fn is_file(&self) -> bool {
        matches!(self.kind, EntryKind::File | EntryKind::Executable)
    }
}

/// At least one side is there. The paths differ for a rename.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileChange {
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl FileChange {
    pub fn path(&self) -> &str {
        self.new
            .as_ref()
            .or(self.old.as_ref())
            .map_or("", |entry| &entry.path)
    }
}

/// The ids of those entries that are blobs. A submodule's is that of a commit in another repository.
pub(in crate::git) fn blob_ids<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> Vec<ObjectId> {
    let is_stored = |entry: &&Entry| entry.kind != EntryKind::Submodule && entry.content.is_none();
    entries
        .into_iter()
        .filter(is_stored)
        .map(|entry| entry.id)
        .collect()
}

/// Opens a git folder with none of the user's configuration or environment.
pub(in crate::git) fn open(git_dir: &Path) -> Result<gix::Repository> {
    let options = gix::open::Options::isolated()
        .open_path_as_is(true)
        .with_trust(gix::sec::Trust::Full);
    // Replacement refs would show one commit under the id of another.
    gix::open_opts(
        git_dir,
        options.config_overrides(["core.useReplaceRefs=false"]),
    )
    .map_err(damaged)
}

pub(in crate::git) fn object_id(id: &CommitId) -> Result<ObjectId> {
    ObjectId::from_hex(id.as_str().as_bytes())
        .map_err(|_| Error::new(format!("{id} is not a full commit id")))
}

/// Every method works on a partial repo too: a blob that it lacks is fetched, or the read fails with
/// `ErrorKind::Offline`. To be quick about many files, list their folder first, or call [`Self::prefetch`].
pub struct Objects(pub(in crate::git) gix::Repository, Run);

/// What ties a repository to the run that reads it.
#[derive(Default)]
struct Run {
    history: Arc<Mutex<History>>,
    cancel: Cancel,
    partial: Option<Partial>,
}

impl Objects {
    pub(in crate::git) fn open(git_dir: &Path) -> Result<Self> {
        Ok(Self(open(git_dir)?, Run::default()))
    }

    /// `history` is shared by all repositories of one remote.
    pub(in crate::git) fn in_run(
        repository: gix::Repository,
        history: Arc<Mutex<History>>,
        cancel: Cancel,
    ) -> Self {
        Self(
            repository,
            Run {
                history,
                cancel,
                partial: None,
            },
        )
    }

    pub(in crate::git) fn into_partial(mut self, partial: Partial) -> Self {
        self.1.partial = Some(partial);
        self
    }

    pub(in crate::git) fn cancel(&self) -> &Cancel {
        &self.1.cancel
    }

    /// The full id of the commit that `id` names or abbreviates, if it is here.
    pub fn find(&self, id: &CommitId) -> Result<Option<CommitId>> {
        if id.as_str().len() > self.0.object_hash().len_in_hex() {
            return Ok(None);
        }
        let mut candidates = HashSet::new();
        if id.as_str().len() == self.0.object_hash().len_in_hex() {
            candidates.insert(object_id(id)?);
        } else if let Ok(prefix) = gix::hash::Prefix::from_hex(id.as_str()) {
            self.0
                .objects
                .lookup_prefix(prefix, Some(&mut candidates))
                .map_err(damaged_by)?;
        }
        let mut commits = Vec::new();
        for candidate in candidates {
            let Some(object) = self.0.try_find_object(candidate).map_err(damaged)? else {
                continue;
            };
            let object = object.peel_tags_to_end().map_err(damaged)?;
            if object.kind.is_commit() {
                commits.push(CommitId::from_digest(object.id.as_bytes()));
            }
        }
        if commits.iter().any(|commit| *commit != commits[0]) {
            return Err(Error::new(format!("{id} abbreviates more than one commit"))
                .hint("Write more digits of the id."));
        }
        Ok(commits.pop())
    }

    /// Whether the commit is here, and can be read.
    pub(in crate::git) fn has_commit(&self, id: &CommitId) -> bool {
        matches!(self.find(id), Ok(Some(_)))
    }

    /// The commit that a ref leads to, through any tags. `None` also for a damaged ref; [`Self::has_ref`] tells.
    pub(in crate::git) fn peel(&self, name: &str) -> Option<CommitId> {
        let commit = self
            .0
            .try_find_reference(name)
            .ok()??
            .peel_to_commit()
            .ok()?;
        Some(CommitId::from_digest(commit.id.as_bytes()))
    }

    pub(in crate::git) fn has_ref(&self, name: &str) -> bool {
        matches!(self.0.try_find_reference(name), Ok(Some(_)))
    }

    pub(in crate::git) fn has_refs_below(&self, prefix: &str) -> bool {
        // Refs that cannot be read are reported by whoever needs them.
        self.refs(prefix).map_or(true, |refs| !refs.is_empty())
    }

    /// Whether a branch or tag of the last fetch leads to the commit.
    pub(in crate::git) fn is_on_a_fetched_ref(&self, id: &CommitId) -> Result<bool> {
        let mut tips = Vec::from_iter(self.peel(want::HEAD_REF));
        for prefix in [want::TAGS, want::BRANCHES] {
            tips.extend(self.refs(prefix)?.into_iter().map(|(_, tip)| tip));
        }
        if tips.contains(id) {
            return Ok(true);
        }
        let wanted = object_id(id)?;
        let tips = tips.iter().map(object_id).collect::<Result<Vec<_>>>()?;
        for commit in self.0.rev_walk(tips).all().map_err(damaged)? {
            self.cancel().check()?;
            if commit.map_err(damaged)?.id == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The tags that were last fetched, with their commits.
    pub(in crate::git) fn tags(&self) -> Result<Vec<(String, CommitId)>> {
        self.refs(want::TAGS)
    }

    /// The refs below `prefix` that lead to a commit, each named without the prefix.
    fn refs(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let references = self.0.references().map_err(damaged)?;
        let mut found = Vec::new();
        for reference in references.prefixed(prefix).map_err(damaged)? {
            let mut reference = reference.map_err(damaged)?;
            let name = reference
                .name()
                .as_bstr()
                .to_string()
                .split_off(prefix.len());
            let id = reference.peel_to_id().map_err(damaged)?;
            // A tag may name a tree or a blob, such as a signing key.
            if id.header().map_err(damaged)?.kind().is_commit() {
                found.push((name, CommitId::from_digest(id.as_bytes())));
            }
        }
        Ok(found)
    }

    pub fn commit(&self, id: &CommitId) -> Result<Commit> {
        let commit = self.0.find_commit(object_id(id)?).map_err(damaged)?;
        let message = commit.message_raw_sloppy().to_str_lossy();
        let subject: String = message
            .trim_start()
            .lines()
            .next()
            .unwrap_or_default()
            .chars()
            .take(300)
            .collect();
        // Old tools wrote dates and names that do not parse, and git shows those commits too.
        Ok(Commit {
            id: id.clone(),
            time: commit.time().map_or(0, |time| time.seconds),
            author: commit
                .author()
                .map(|author| author.name.to_string())
                .unwrap_or_default(),
            breaking: subject
                .split_once(':')
                .is_some_and(|(kind, _)| kind.ends_with('!'))
                || message.contains("\nBREAKING CHANGE"),
            subject,
        })
    }

    pub fn first_parent(&self, id: &CommitId) -> Result<Option<CommitId>> {
        let commit = self.0.find_commit(object_id(id)?).map_err(damaged)?;
        Ok(commit
            .parent_ids()
            .next()
            .map(|parent| CommitId::from_digest(parent.as_bytes())))
    }

    pub fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        let (ancestor, of) = (object_id(ancestor)?, object_id(of)?);
        // The way down to an ancestor ends with a child of it, which it lacks.
        Ok(ancestor == of || self.range(of, Some(ancestor))?.has_child_of(ancestor))
    }

    /// The commits of `tip` that `known` lacks, newest first. With a `path`, those that `git log -- path` lists.
    pub fn log(
        &self,
        tip: &CommitId,
        known: Option<&CommitId>,
        path: &str,
        limit: usize,
    ) -> Result<Vec<Commit>> {
        let tip = object_id(tip)?;
        let known = known.map(object_id).transpose()?;
        let ids = if !path.is_empty() {
            let range = self.range(tip, known)?;
            // The first to come compares the trees, and those who wait find that done.
            let _turn = self.1.history.locked();
            range.touching(&self.0, path, self.cancel())?
        } else if known.is_some() {
            self.range(tip, known)?.ids()
        } else {
            self.newest(tip, limit)?
        };
        ids.iter()
            .take(limit)
            .map(|id| self.commit(&CommitId::from_digest(id.as_bytes())))
            .collect()
    }

    /// Reads no more of the history than it gives.
    fn newest(&self, tip: ObjectId, limit: usize) -> Result<Vec<ObjectId>> {
        let walk = self
            .0
            .rev_walk([tip])
            .sorting(Sorting::ByCommitTime(Default::default()));
        let mut ids = Vec::new();
        for commit in walk.all().map_err(damaged)?.take(limit) {
            self.cancel().check()?;
            ids.push(commit.map_err(damaged)?.id);
        }
        Ok(ids)
    }

    fn range(&self, tip: ObjectId, known: Option<ObjectId>) -> Result<Range> {
        self.1
            .history
            .locked()
            .range(&self.0, tip, known, self.cancel())
    }

    /// Those of [`Self::log`] for any of `paths`, newest first.
    pub fn log_of_paths(
        &self,
        tip: &CommitId,
        known: &CommitId,
        paths: &[&str],
    ) -> Result<Vec<Commit>> {
        let mut commits = Vec::new();
        for path in paths {
            commits.extend(self.log(tip, Some(known), path, usize::MAX)?);
        }
        if paths.len() > 1 {
            let mut seen = std::collections::HashSet::new();
            commits.retain(|commit| seen.insert(commit.id.clone()));
            commits.sort_by_key(|commit| std::cmp::Reverse(commit.time));
        }
        Ok(commits)
    }

    /// Whether the file or folder at `path` is the same in both commits.
    pub fn is_unchanged(&self, from: &CommitId, to: &CommitId, path: &str) -> Result<bool> {
        Ok(self.lookup(object_id(from)?, path)? == self.lookup(object_id(to)?, path)?)
    }

    fn lookup(
        &self,
        commit: ObjectId,
        path: &str,
    ) -> Result<Option<(gix::object::tree::EntryMode, ObjectId)>> {
        let tree = self
            .0
            .find_commit(commit)
            .map_err(damaged)?
            .tree()
            .map_err(damaged)?;
        if path.is_empty() {
            return Ok(Some((gix::object::tree::EntryKind::Tree.into(), tree.id)));
        }
        Ok(tree
            .lookup_entry(path.split('/'))
            .map_err(damaged)?
            .map(|entry| (entry.mode(), entry.object_id())))
    }

    /// The file at `path`; `None` for a folder or nothing.
    pub fn entry(&self, commit: &CommitId, path: &str) -> Result<Option<Entry>> {
        Ok(self
            .lookup(object_id(commit)?, path)?
            .and_then(|(mode, id)| Entry::new(path.to_owned(), mode, id)))
    }

    /// Everything at or below `path`, sorted by path. In a partial repo, the first of them that is read and is
    /// missing brings the others along.
    pub fn entries(&self, commit: &CommitId, path: &str) -> Result<Vec<Entry>> {
        let entries = self.list(commit, path)?;
        if self
            .1
            .partial
            .as_ref()
            .is_some_and(|partial| !path.is_empty() || !partial.supplier.serves_only_folders())
        {
            self.expect(&entries);
        }
        Ok(entries)
    }

    /// [`Self::entries`], with no thought of reading them.
    pub(in crate::git) fn list(&self, commit: &CommitId, path: &str) -> Result<Vec<Entry>> {
        let mut open = Vec::from_iter(
            self.lookup(object_id(commit)?, path)?
                .map(|(mode, id)| (path.to_owned(), mode, id, 0)),
        );
        let (mut entries, mut seen) = (Vec::new(), 0);
        while let Some((path, mode, id, depth)) = open.pop() {
            seen += 1;
            if seen > MAX_ENTRIES || depth > MAX_FOLDER_DEPTH {
                let limits =
                    format!("{MAX_ENTRIES} files, or folders nested {MAX_FOLDER_DEPTH} deep");
                return Err(Error::new(format!(
                    "Commit {} is past the limit of {limits}",
                    commit.short()
                )));
            }
            if !mode.is_tree() {
                entries.extend(Entry::new(path, mode, id));
                continue;
            }
            for child in self
                .0
                .find_tree(id)
                .map_err(damaged)?
                .decode()
                .map_err(damaged)?
                .entries
            {
                let path = if path.is_empty() {
                    child.filename.to_string()
                } else {
                    format!("{path}/{}", child.filename)
                };
                open.push((path, child.mode, child.oid.to_owned(), depth + 1));
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        // Names that are not UTF-8 can read alike, and one would then hide the other.
        if let Some([twin, _]) = entries.array_windows().find(|[a, b]| a.path == b.path) {
            return Err(Error::new(format!(
                "Two files cannot be told apart by their names: {}",
                twin.path
            )));
        }
        Ok(entries)
    }

    /// Fetches, in one request, those of `entries` whose content is not here. They may be of any commits.
    pub fn prefetch<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) -> Result<()> {
        if let Some(partial) = &self.1.partial {
            partial.repository_with(&self.0, &blob_ids(entries), Batch::AsNamed)?;
        }
        Ok(())
    }

    /// Notes that `entries` will probably be read.
    pub(in crate::git) fn expect<'a>(&self, entries: impl IntoIterator<Item = &'a Entry>) {
        if let Some(partial) = &self.1.partial {
            partial.supplier.expect(blob_ids(entries));
        }
    }

    /// A repository in which the content of `entries` can be read.
    pub(in crate::git) fn repository_with<'a>(
        &self,
        entries: impl IntoIterator<Item = &'a Entry>,
    ) -> Result<&gix::Repository> {
        match &self.1.partial {
            Some(partial) => {
                partial.repository_with(&self.0, &blob_ids(entries), Batch::WithExpected)
            }
            None => Ok(&self.0),
        }
    }

    /// A repository that has every blob of the commits that are being read.
    pub(in crate::git) fn whole(&self) -> Result<&gix::Repository> {
        self.1.partial.as_ref().map_or(Ok(&self.0), Partial::whole)
    }

    /// A file that is in no commit, to be read and compared like one that is. Nothing is stored.
    pub fn entry_of(
        &self,
        path: String,
        kind: EntryKind,
        content: std::sync::Arc<[u8]>,
    ) -> Result<Entry> {
        let id = gix::objs::compute_hash(self.0.object_hash(), gix::objs::Kind::Blob, &content)
            .map_err(damaged_by)?;
        Ok(Entry {
            path,
            kind,
            id,
            content: Some(content),
        })
    }

    pub fn size(&self, entry: &Entry) -> Result<u64> {
        if let Some(content) = &entry.content {
            return Ok(content.len() as u64);
        }
        match entry.kind {
            EntryKind::Submodule => Ok(0),
            _ => Ok(self
                .repository_with([entry])?
                .find_header(entry.id)
                .map_err(damaged)?
                .size()),
        }
    }

    /// A file's content, a symlink's target, or a submodule's line as git shows it.
    pub fn bytes(&self, entry: &Entry) -> Result<Vec<u8>> {
        if let Some(content) = &entry.content {
            return Ok(content.to_vec());
        }
        if entry.kind == EntryKind::Submodule {
            return Ok(format!("Subproject commit {}\n", entry.id).into_bytes());
        }
        let bytes = self
            .repository_with([entry])?
            .find_blob(entry.id)
            .map_err(damaged)?
            .take_data();
        if !is_blob(&bytes, &entry.id) {
            return Err(Error::new(format!(
                "The stored content of {} does not match its id",
                entry.path
            ))
            .kind(ErrorKind::Damaged));
        }
        Ok(bytes)
    }

    /// A file that is to be parsed, within the size limit.
    pub fn text(&self, entry: &Entry) -> Result<String> {
        crate::util::disk::check_size(&entry.path, self.size(entry)?)?;
        Ok(crate::text::decode(&self.bytes(entry)?).into_owned())
    }
}

/// Whether `bytes` are the blob with this id.
pub(in crate::git) fn is_blob(bytes: &[u8], id: &gix::oid) -> bool {
    gix::objs::compute_hash(id.kind(), gix::objs::Kind::Blob, bytes)
        .is_ok_and(|actual| *actual == *id)
}
