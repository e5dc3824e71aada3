//! The folders that hold a certain file, in one commit and through a history. Only commits and trees are read.

use std::collections::{BTreeSet, HashMap, HashSet};

use gix::ObjectId;
use gix::object::tree::EntryMode;
use gix::revision::walk::Sorting;

use super::objects::{Entry, EntryKind, MAX_ENTRIES, Objects, object_id};
use crate::git::damaged;
use crate::model::CommitId;
use crate::util::error::{Error, Result};
use crate::util::repo_path;
use crate::util::sync::Cancel;

/// A folder as one commit has it.
#[derive(Debug, Clone)]
pub struct MarkedFolder {
    pub commit: CommitId,
    pub path: String,
    /// The file by which it was found.
    pub marker: Entry,
    tree: ObjectId,
}

/// Which folders are wanted.
#[derive(Clone, Copy)]
pub struct FolderFilter<'a> {
    /// The name of a regular file that lies directly in them.
    pub marker: &'a str,
    /// Their paths, where those are known.
    pub paths: Option<&'a BTreeSet<String>>,
}

impl FolderFilter<'_> {
    fn leads_through(&self, folder: &str) -> bool {
        self.paths.is_none_or(|paths| {
            paths
                .iter()
                .any(|path| repo_path::below(path, folder).is_some())
        })
    }
}

impl Objects {
    pub fn marked_folders(
        &self,
        commit: &CommitId,
        filter: FolderFilter<'_>,
    ) -> Result<Vec<MarkedFolder>> {
        self.changed_folders(object_id(commit)?, None, filter)
    }

    /// Each version of each folder in the history of `tip`, with the commit that brought it. Those along the first
    /// parents come first, and the newer before the older.
    pub fn folder_versions(
        &self,
        tip: &CommitId,
        filter: FolderFilter<'_>,
        cancel: &Cancel,
    ) -> Result<Vec<MarkedFolder>> {
        let tip = object_id(tip)?;
        let mut commits = Vec::new();
        let mut first_parents = HashMap::new();
        let walk = self
            .0
            .rev_walk([tip])
            .sorting(Sorting::ByCommitTime(Default::default()));
        for commit in walk.all().map_err(damaged)? {
            cancel.check()?;
            let commit = commit.map_err(damaged)?;
            commits.push(commit.id);
            first_parents.extend(commit.parent_ids.first().map(|parent| (commit.id, *parent)));
        }
        let main_line: Vec<_> =
            std::iter::successors(Some(tip), |id| first_parents.get(id).copied()).collect();
        let on_main_line: HashSet<_> = main_line.iter().collect();
        commits.retain(|id| !on_main_line.contains(id));

        let mut versions = Vec::new();
        let mut seen = HashSet::new();
        for id in main_line.iter().chain(&commits) {
            cancel.check()?;
            for folder in self.changed_folders(*id, first_parents.get(id).copied(), filter)? {
                if seen.insert((folder.path.clone(), folder.tree)) {
                    versions.push(folder);
                }
            }
        }
        Ok(versions)
    }

    /// The wanted folders of `commit` that `parent` does not have as they are.
    fn changed_folders(
        &self,
        commit: ObjectId,
        parent: Option<ObjectId>,
        filter: FolderFilter<'_>,
    ) -> Result<Vec<MarkedFolder>> {
        let top_of = |commit| {
            Ok(self
                .0
                .find_commit(commit)
                .map_err(damaged)?
                .tree_id()
                .map_err(damaged)?
                .detach())
        };
        let id = CommitId::from_digest(commit.as_bytes());
        let mut open = vec![(
            String::new(),
            top_of(commit)?,
            parent.map(top_of).transpose()?,
        )];
        let mut folders = Vec::new();
        let mut seen = 0;
        while let Some((path, tree, earlier)) = open.pop() {
            if Some(tree) == earlier {
                continue;
            }
            let mut earlier_folders = HashMap::new();
            for (name, mode, id) in earlier
                .map(|earlier| self.children(earlier))
                .transpose()?
                .unwrap_or_default()
            {
                if mode.is_tree() {
                    earlier_folders.insert(name, id);
                }
            }
            for (name, mode, child) in self.children(tree)? {
                seen += 1;
                if seen > MAX_ENTRIES {
                    return Err(Error::new(format!(
                        "Commit {} is past the limit of {MAX_ENTRIES} files",
                        id.short()
                    )));
                }
                let child_path = if path.is_empty() {
                    name.clone()
                } else {
                    format!("{path}/{name}")
                };
                if mode.is_tree() && filter.leads_through(&child_path) {
                    open.push((child_path, child, earlier_folders.get(&name).copied()));
                } else if mode.is_blob() && name == filter.marker {
                    let marker = Entry {
                        path: child_path,
                        kind: EntryKind::File,
                        id: child,
                        content: None,
                    };
                    folders.push(MarkedFolder {
                        commit: id.clone(),
                        path: path.clone(),
                        marker,
                        tree,
                    });
                }
            }
        }
        folders.retain(|folder| {
            filter
                .paths
                .is_none_or(|paths| paths.contains(&folder.path))
        });
        folders.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(folders)
    }

    fn children(&self, tree: ObjectId) -> Result<Vec<(String, EntryMode, ObjectId)>> {
        let tree = self.0.find_tree(tree).map_err(damaged)?;
        let entries = tree.decode().map_err(damaged)?.entries;
        Ok(entries
            .iter()
            .map(|entry| (entry.filename.to_string(), entry.mode, entry.oid.to_owned()))
            .collect())
    }
}
