//! Commits, trees and blobs of one local repository.

use std::{
    collections::{HashMap, HashSet},
    path::Path,
};

use gix::{ObjectId, bstr::ByteSlice, object::tree::diff::ChangeDetached, revision::walk::Sorting};
use serde::Serialize;

use super::{damaged, damaged_by, want};
use crate::{
    error::{Error, Kind, Result},
    model::CommitId,
};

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
    pub(super) id: ObjectId,
    /// The content of a file that is in no commit.
    pub(super) content: Option<std::sync::Arc<[u8]>>,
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
        Some(Self { path, kind, id, content: None })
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
        self.new.as_ref().or(self.old.as_ref()).map_or("", |entry| &entry.path)
    }
}

/// Whether `path` is `folder` or lies in it. Everything lies in the empty one.
fn is_under(path: &str, folder: &str) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Opens a git folder with none of the user's configuration or environment.
pub(super) fn open(git_dir: &Path) -> Result<gix::Repository> {
    let options = gix::open::Options::isolated().open_path_as_is(true).with_trust(gix::sec::Trust::Full);
    // Replacement refs would show one commit under the id of another.
    gix::open_opts(git_dir, options.config_overrides(["core.useReplaceRefs=false"])).map_err(damaged)
}

pub(super) fn object_id(id: &CommitId) -> Result<ObjectId> {
    ObjectId::from_hex(id.as_str().as_bytes()).map_err(|_| Error::new(format!("{id} is not a full commit id")))
}

pub struct Objects(pub(super) gix::Repository);

impl Objects {
    pub(super) fn open(git_dir: &Path) -> Result<Self> {
        open(git_dir).map(Self)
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
            self.0.objects.lookup_prefix(prefix, Some(&mut candidates)).map_err(damaged_by)?;
        }
        let mut commits = Vec::new();
        for candidate in candidates {
            let Some(object) = self.0.try_find_object(candidate).map_err(damaged)? else { continue };
            let object = object.peel_tags_to_end().map_err(damaged)?;
            if object.kind.is_commit() {
                commits.push(CommitId::from_digest(object.id.as_bytes()));
            }
        }
        if commits.iter().any(|commit| *commit != commits[0]) {
            return Err(
                Error::new(format!("{id} abbreviates more than one commit")).hint("Write more digits of the id.")
            );
        }
        Ok(commits.pop())
    }

    /// Whether the commit is here, and can be read.
    pub(super) fn has_commit(&self, id: &CommitId) -> bool {
        matches!(self.find(id), Ok(Some(_)))
    }

    /// The commit that a ref leads to, through any tags. `None` also for a damaged ref; [`Self::has_ref`] tells.
    pub(super) fn peel(&self, name: &str) -> Option<CommitId> {
        let commit = self.0.try_find_reference(name).ok()??.peel_to_commit().ok()?;
        Some(CommitId::from_digest(commit.id.as_bytes()))
    }

    pub(super) fn has_ref(&self, name: &str) -> bool {
        matches!(self.0.try_find_reference(name), Ok(Some(_)))
    }

    /// Whether a branch or tag of the last fetch leads to the commit.
    pub(super) fn is_on_a_fetched_ref(&self, id: &CommitId) -> Result<bool> {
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
            if commit.map_err(damaged)?.id == wanted {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The tags that were last fetched, with their commits.
    pub(super) fn tags(&self) -> Result<Vec<(String, CommitId)>> {
        self.refs(want::TAGS)
    }

    /// The refs below `prefix` that lead to a commit, each named without the prefix.
    fn refs(&self, prefix: &str) -> Result<Vec<(String, CommitId)>> {
        let references = self.0.references().map_err(damaged)?;
        let mut found = Vec::new();
        for reference in references.prefixed(prefix).map_err(damaged)? {
            let mut reference = reference.map_err(damaged)?;
            let name = reference.name().as_bstr().to_string().split_off(prefix.len());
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
        let subject: String = message.trim_start().lines().next().unwrap_or_default().chars().take(300).collect();
        // Old tools wrote dates and names that do not parse, and git shows those commits too.
        Ok(Commit {
            id: id.clone(),
            time: commit.time().map_or(0, |time| time.seconds),
            author: commit.author().map(|author| author.name.to_string()).unwrap_or_default(),
            breaking: subject.split_once(':').is_some_and(|(kind, _)| kind.ends_with('!'))
                || message.contains("\nBREAKING CHANGE"),
            subject,
        })
    }

    pub fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        let ancestor = object_id(ancestor)?;
        Ok(self.0.merge_base(ancestor, object_id(of)?).map_err(damaged)?.is_some_and(|base| base == ancestor))
    }

    /// The commits of `tip` that `known` lacks, newest first. With a `path`, those that `git log -- path` lists.
    pub fn log(&self, tip: &CommitId, known: Option<&CommitId>, path: &str, limit: usize) -> Result<Vec<Commit>> {
        let tip = object_id(tip)?;
        let walk = self.0.rev_walk([tip]).with_hidden(known.map(object_id).transpose()?);
        let walk = walk.sorting(Sorting::ByCommitTime(Default::default())).all().map_err(damaged)?;
        let walk = walk.take(if path.is_empty() { limit } else { usize::MAX });
        let mut range = walk
            .map(|info| info.map(|info| (info.id, info.parent_ids.to_vec())))
            .collect::<Result<Vec<_>, _>>()
            .map_err(damaged)?;
        if !path.is_empty() {
            let touching = self.touching(tip, &range.iter().cloned().collect(), path)?;
            range.retain(|(id, _)| touching.contains(id));
        }
        range.iter().take(limit).map(|(id, _)| self.commit(&CommitId::from_digest(id.as_bytes()))).collect()
    }

    /// The commits that change `path` against every parent. Behind a merge that took it from one parent,
    /// only that parent is followed.
    fn touching(
        &self,
        tip: ObjectId,
        parents: &HashMap<ObjectId, Vec<ObjectId>>,
        path: &str,
    ) -> Result<HashSet<ObjectId>> {
        let (mut touching, mut followed, mut open) = (HashSet::new(), HashSet::new(), vec![tip]);
        while let Some(id) = open.pop() {
            let Some(parents) = parents.get(&id).filter(|_| followed.insert(id)) else { continue };
            let here = self.lookup(id, path)?;
            let there = parents.iter().map(|parent| self.lookup(*parent, path)).collect::<Result<Vec<_>>>()?;
            match there.iter().position(|there| *there == here) {
                Some(same) => open.push(parents[same]),
                None if parents.is_empty() && here.is_none() => {}
                None => {
                    touching.insert(id);
                    open.extend(parents);
                }
            }
        }
        Ok(touching)
    }

    /// Whether the file or folder at `path` is the same in both commits.
    pub fn is_unchanged(&self, from: &CommitId, to: &CommitId, path: &str) -> Result<bool> {
        Ok(self.lookup(object_id(from)?, path)? == self.lookup(object_id(to)?, path)?)
    }

    fn lookup(&self, commit: ObjectId, path: &str) -> Result<Option<(gix::object::tree::EntryMode, ObjectId)>> {
        let tree = self.0.find_commit(commit).map_err(damaged)?.tree().map_err(damaged)?;
        if path.is_empty() {
            return Ok(Some((gix::object::tree::EntryKind::Tree.into(), tree.id)));
        }
        Ok(tree.lookup_entry(path.split('/')).map_err(damaged)?.map(|entry| (entry.mode(), entry.object_id())))
    }

    /// The file at `path`; `None` for a folder or nothing.
    pub fn entry(&self, commit: &CommitId, path: &str) -> Result<Option<Entry>> {
        Ok(self.lookup(object_id(commit)?, path)?.and_then(|(mode, id)| Entry::new(path.to_owned(), mode, id)))
    }

    /// Everything at or below `path`, sorted by path.
    pub fn entries(&self, commit: &CommitId, path: &str) -> Result<Vec<Entry>> {
        let mut open =
            Vec::from_iter(self.lookup(object_id(commit)?, path)?.map(|(mode, id)| (path.to_owned(), mode, id, 0)));
        let (mut entries, mut seen) = (Vec::new(), 0);
        while let Some((path, mode, id, depth)) = open.pop() {
            seen += 1;
            if seen > MAX_ENTRIES || depth > MAX_FOLDER_DEPTH {
                let limits = format!("{MAX_ENTRIES} files, or folders nested {MAX_FOLDER_DEPTH} deep");
                return Err(Error::new(format!("Commit {} is past the limit of {limits}", commit.short())));
            }
            if !mode.is_tree() {
                entries.extend(Entry::new(path, mode, id));
                continue;
            }
            for child in self.0.find_tree(id).map_err(damaged)?.decode().map_err(damaged)?.entries {
                let path =
                    if path.is_empty() { child.filename.to_string() } else { format!("{path}/{}", child.filename) };
                open.push((path, child.mode, child.oid.to_owned(), depth + 1));
            }
        }
        entries.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(entries)
    }

    /// A file that is in no commit, to be read and compared like one that is. Nothing is stored.
    pub fn entry_of(&self, path: String, kind: EntryKind, content: std::sync::Arc<[u8]>) -> Result<Entry> {
        let id = gix::objs::compute_hash(self.0.object_hash(), gix::objs::Kind::Blob, &content).map_err(damaged_by)?;
        Ok(Entry { path, kind, id, content: Some(content) })
    }

    pub fn size(&self, entry: &Entry) -> Result<u64> {
        if let Some(content) = &entry.content {
            return Ok(content.len() as u64);
        }
        match entry.kind {
            EntryKind::Submodule => Ok(0),
            _ => Ok(self.0.find_header(entry.id).map_err(damaged)?.size()),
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
        let bytes = self.0.find_blob(entry.id).map_err(damaged)?.take_data();
        if !is_blob(&bytes, &entry.id) {
            return Err(
                Error::new(format!("The stored content of {} does not match its id", entry.path)).kind(Kind::Damaged)
            );
        }
        Ok(bytes)
    }

    /// A file that is to be parsed, within the size limit.
    pub fn text(&self, entry: &Entry) -> Result<String> {
        crate::disk::check_size(&entry.path, self.size(entry)?)?;
        Ok(crate::text::decode(&self.bytes(entry)?).into_owned())
    }

    /// What differs at or below `path`, with renames, sorted by path. `None` is the empty commit.
    pub fn changes(&self, from: Option<&CommitId>, to: Option<&CommitId>, path: &str) -> Result<Vec<FileChange>> {
        let tree = |commit: Option<&CommitId>| match commit {
            Some(commit) => {
                self.entries(commit, "")?;
                self.0.find_commit(object_id(commit)?).map_err(damaged)?.tree().map_err(damaged)
            }
            None => Ok(self.0.empty_tree()),
        };
        let options = gix::diff::Options::default().with_rewrites(Some(Default::default()));
        let side = |location: gix::bstr::BString, mode, id| {
            Entry::new(location.to_string(), mode, id).filter(|entry| is_under(&entry.path, path))
        };
        let mut changes = Vec::new();
        for change in self.0.diff_tree_to_tree(&tree(from)?, &tree(to)?, options).map_err(damaged)? {
            let (old, new) = match change {
                ChangeDetached::Addition { location, entry_mode, id, .. } => (None, side(location, entry_mode, id)),
                ChangeDetached::Deletion { location, entry_mode, id, .. } => (side(location, entry_mode, id), None),
                ChangeDetached::Modification { location, previous_entry_mode, previous_id, entry_mode, id } => {
                    (side(location.clone(), previous_entry_mode, previous_id), side(location, entry_mode, id))
                }
                ChangeDetached::Rewrite {
                    source_location,
                    source_entry_mode,
                    source_id,
                    location,
                    entry_mode,
                    id,
                    ..
                } => (side(source_location, source_entry_mode, source_id), side(location, entry_mode, id)),
            };
            if old.is_some() || new.is_some() {
                changes.push(FileChange { old, new });
            }
        }
        changes.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(changes)
    }
}

/// Whether `bytes` are the blob with this id.
pub(super) fn is_blob(bytes: &[u8], id: &gix::oid) -> bool {
    gix::objs::compute_hash(id.kind(), gix::objs::Kind::Blob, bytes).is_ok_and(|actual| *actual == *id)
}
