//! Which files differ between two commits, and which of them were renamed.

use std::collections::{BTreeMap, HashSet};
use std::convert::Infallible;
use std::ops::ControlFlow;

use gix::diff::Rewrites;
use gix::diff::rewrites::{Tracker, tracker};
use gix::object::tree::{EntryKind as GitKind, EntryMode};
use gix::objs::{Data, Find, FindHeader, Header};

use super::entry::{Entry, EntryKind, FileChange};
use super::objects::Objects;
use crate::git::damaged;
use crate::model::CommitId;
use crate::util::error::Result;
use crate::util::sync::Cancel;

/// Each deleted file is compared with each added one, at a cost of both their sizes. Past this many
/// bytes, only files that keep their content or their name are paired. The comparing cannot be
/// interrupted, so it must be short.
const MAX_BYTES_COMPARED: u64 = 1 << 30;

impl Objects {
    /// What differs at or below `path`, with renames, sorted by path. `None` is the empty commit.
    pub fn changes(
        &self,
        from: Option<&CommitId>,
        to: Option<&CommitId>,
        path: &str,
    ) -> Result<Vec<FileChange>> {
        let list = |commit: Option<&CommitId>| match commit {
            Some(commit) => self.list(commit, path),
            None => Ok(Vec::new()),
        };
        let changes = by_path(list(from)?, list(to)?);
        self.expect(
            changes
                .iter()
                .flat_map(|change| change.old.iter().chain(&change.new)),
        );

        let mut deleted = Vec::new();
        let mut added = Vec::new();
        let mut modified = Vec::new();
        for change in changes {
            match (change.old, change.new) {
                (Some(old), None) => deleted.push(old),
                (None, Some(new)) => added.push(new),
                (old, new) => modified.push(FileChange { old, new }),
            }
        }
        let mut changes = self.with_renames(deleted, added)?;
        changes.append(&mut modified);
        changes.sort_by(|a, b| a.path().cmp(b.path()));
        Ok(changes)
    }

    /// One change for each renamed file, and one for each other.
    fn with_renames(&self, deleted: Vec<Entry>, added: Vec<Entry>) -> Result<Vec<FileChange>> {
        let renames = if deleted.is_empty() || added.is_empty() {
            Vec::new()
        } else {
            self.find_renames(&deleted, &added)?
        };
        let mut deleted: Vec<_> = deleted.into_iter().map(Some).collect();
        let mut changes: Vec<_> = added
            .into_iter()
            .map(|new| FileChange {
                old: None,
                new: Some(new),
            })
            .collect();
        for (source, destination) in renames {
            changes[destination].old = deleted[source].take();
        }
        changes.extend(deleted.into_iter().flatten().map(|old| FileChange {
            old: Some(old),
            new: None,
        }));
        Ok(changes)
    }

    /// Pairs of an index into `deleted` and one into `added`, by git's measure of similarity.
    fn find_renames(&self, deleted: &[Entry], added: &[Entry]) -> Result<Vec<(usize, usize)>> {
        let repository = self.repository_with(deleted.iter().chain(added))?;
        let mut rewrites = Rewrites::default();
        if self.cost_of_comparing(deleted, added)? > MAX_BYTES_COMPARED {
            // The lowest limit: zero would mean none.
            rewrites.limit = 1;
        }
        let mut tracker = Tracker::new(rewrites);
        for (entries, kind) in [
            (deleted, tracker::ChangeKind::Deletion),
            (added, tracker::ChangeKind::Addition),
        ] {
            for (index, entry) in entries.iter().enumerate() {
                tracker.try_push_change(
                    RenameCandidate { index, entry, kind },
                    entry.path.as_str().into(),
                );
            }
        }

        let mut renames = Vec::new();
        let outcome = tracker.emit(
            |destination, source| {
                if let Some(source) = source {
                    renames.push((source.change.index, destination.change.index));
                }
                ControlFlow::Continue(())
            },
            &mut repository
                .diff_resource_cache_for_tree_diff()
                .map_err(damaged)?,
            &Interruptible {
                repository,
                cancel: self.cancel(),
            },
            |_| Ok::<(), Infallible>(()),
            tracker::Context::default(),
        );
        self.cancel().check()?;
        outcome.map_err(damaged)?;
        Ok(renames)
    }

    fn cost_of_comparing(&self, deleted: &[Entry], added: &[Entry]) -> Result<u64> {
        let (deleted_count, deleted_bytes) = self.measure_unmatched(deleted, added)?;
        let (added_count, added_bytes) = self.measure_unmatched(added, deleted)?;
        Ok(deleted_bytes
            .saturating_mul(added_count)
            .saturating_add(added_bytes.saturating_mul(deleted_count)))
    }

    /// The number and the total size of the `entries` whose content none of `others` has.
    fn measure_unmatched(&self, entries: &[Entry], others: &[Entry]) -> Result<(u64, u64)> {
        let other_ids: HashSet<_> = others.iter().map(|other| other.id).collect();
        let mut count = 0;
        let mut bytes = 0u64;
        for entry in entries
            .iter()
            .filter(|entry| !other_ids.contains(&entry.id))
        {
            count += 1;
            bytes = bytes.saturating_add(self.size(entry)?);
        }
        Ok((count, bytes))
    }
}

/// The entries at one path, before and after.
#[derive(Default)]
struct Sides {
    old: Vec<Entry>,
    new: Vec<Entry>,
}

/// Pairs the entries of one path, and leaves out those that are the same on both sides.
fn by_path(old: Vec<Entry>, new: Vec<Entry>) -> Vec<FileChange> {
    // Names that are not UTF-8 may read alike, so a path may have several entries. None of them
    // must be lost.
    let mut sides: BTreeMap<String, Sides> = BTreeMap::new();
    for entry in old {
        sides.entry(entry.path.clone()).or_default().old.push(entry);
    }
    for entry in new {
        sides.entry(entry.path.clone()).or_default().new.push(entry);
    }
    let mut changes = Vec::new();
    for Sides { mut old, mut new } in sides.into_values() {
        if old == new {
            continue;
        }
        while !old.is_empty() || !new.is_empty() {
            changes.push(FileChange {
                old: old.pop(),
                new: new.pop(),
            });
        }
    }
    changes
}

/// A deleted or added file, as gix's search for renames takes it.
#[derive(Clone)]
struct RenameCandidate<'a> {
    index: usize,
    entry: &'a Entry,
    kind: tracker::ChangeKind,
}

impl tracker::Change for RenameCandidate<'_> {
    fn id(&self) -> Option<&gix::oid> {
        Some(&self.entry.id)
    }

    fn kind(&self) -> tracker::ChangeKind {
        self.kind
    }

    fn entry_mode(&self) -> EntryMode {
        match self.entry.kind {
            EntryKind::File => GitKind::Blob.into(),
            EntryKind::Executable => GitKind::BlobExecutable.into(),
            EntryKind::Symlink => GitKind::Link.into(),
            EntryKind::Submodule => GitKind::Commit.into(),
        }
    }
}

/// Objects that can no longer be read once the run is cancelled.
struct Interruptible<'a> {
    repository: &'a gix::Repository,
    cancel: &'a Cancel,
}

impl Find for Interruptible<'_> {
    fn try_find<'a>(
        &self,
        id: &gix::oid,
        buffer: &'a mut Vec<u8>,
    ) -> gix::Result<Option<Data<'a>>> {
        self.cancel.check().map_err(gix::Error::from_error)?;
        self.repository.objects.try_find(id, buffer)
    }
}

impl FindHeader for Interruptible<'_> {
    fn try_header(&self, id: &gix::oid) -> gix::Result<Option<Header>> {
        FindHeader::try_header(&self.repository.objects, id)
    }
}
