//! The difference between two trees, worked out one folder at a time and only as far down as it is
//! asked about.

use std::collections::{BTreeMap, HashSet};
use std::sync::OnceLock;

use gix::ObjectId;
use gix::bstr::BString;
use gix::objs::tree::EntryRef;

pub(in crate::git) struct TreeChange {
    /// `None` where that side has no folder here.
    old: Option<ObjectId>,
    new: Option<ObjectId>,
    /// The names that differ, sorted.
    inside: OnceLock<Vec<(BString, TreeChange)>>,
}

impl TreeChange {
    pub fn between(old: Option<ObjectId>, new: Option<ObjectId>) -> Self {
        Self {
            old,
            new,
            inside: OnceLock::new(),
        }
    }

    /// Whether the sides differ at `path`, a file or a folder.
    pub fn touches(&self, repository: &gix::Repository, path: &[&str]) -> gix::Result<bool> {
        let mut change = self;
        for name in path {
            let inside = change.inside(repository)?;
            match inside.binary_search_by(|(changed, _)| changed.as_slice().cmp(name.as_bytes())) {
                Ok(found) => change = &inside[found].1,
                Err(_) => return Ok(false),
            }
        }
        Ok(true)
    }

    fn inside(&self, repository: &gix::Repository) -> gix::Result<&[(BString, Self)]> {
        if let Some(inside) = self.inside.get() {
            return Ok(inside);
        }
        let inside = self.compare(repository)?;
        Ok(self.inside.get_or_init(|| inside))
    }

    fn compare(&self, repository: &gix::Repository) -> gix::Result<Vec<(BString, Self)>> {
        let empty = ObjectId::empty_tree(repository.object_hash());
        let old_tree = repository.find_tree(self.old.unwrap_or(empty))?;
        let new_tree = repository.find_tree(self.new.unwrap_or(empty))?;
        let old_entries = old_tree.decode()?.entries;
        let new_entries = new_tree.decode()?.entries;
        let (old_entries, new_entries) = without_common_ends(&old_entries, &new_entries);
        let old_entries: HashSet<_> = old_entries.iter().collect();
        let new_entries: HashSet<_> = new_entries.iter().collect();

        let subtree = |entry: &EntryRef<'_>| {
            if entry.mode.is_tree() {
                Some(entry.oid.to_owned())
            } else {
                None
            }
        };
        let no_folders = || Self::between(None, None);
        let mut inside = BTreeMap::new();
        for entry in old_entries.difference(&new_entries) {
            inside
                .entry(entry.filename.to_owned())
                .or_insert_with(no_folders)
                .old = subtree(entry);
        }
        for entry in new_entries.difference(&old_entries) {
            inside
                .entry(entry.filename.to_owned())
                .or_insert_with(no_folders)
                .new = subtree(entry);
        }
        Ok(inside.into_iter().collect())
    }
}

/// Most commits change one entry of a folder, so this leaves little to compare.
fn without_common_ends<'a, T: PartialEq>(old: &'a [T], new: &'a [T]) -> (&'a [T], &'a [T]) {
    let start = old
        .iter()
        .zip(new)
        .take_while(|(old, new)| old == new)
        .count();
    let (old, new) = (&old[start..], &new[start..]);
    let end = old
        .iter()
        .rev()
        .zip(new.iter().rev())
        .take_while(|(old, new)| old == new)
        .count();
    (&old[..old.len() - end], &new[..new.len() - end])
}
