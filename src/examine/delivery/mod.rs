//! The files that a package, at one commit, delivers to the agent.

mod references;
mod symlinks;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

pub use self::references::referred_paths;
pub use self::symlinks::{Expansion, SymlinkBudget, cannot_follow};
use super::content::Content;
use crate::git::{Entry, EntryKind, FileChange, Objects};
use crate::model::CommitId;
use crate::util::disk::MAX_FILE_BYTES;
use crate::util::error::Result;
use crate::util::repo_path;

/// How much of a package the project takes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Usage {
    Whole,
    /// What the format's references name: paths, or skills.
    Parts(BTreeSet<String>),
}

/// All paths are from the top of the repo.
#[derive(Debug, Clone, Default)]
pub struct Delivery {
    /// Each file by the path at which the agent finds it. Behind a symlink, that differs from the
    /// entry's own path.
    files: BTreeMap<String, Entry>,
    /// Each symlink, with its target.
    links: BTreeMap<String, String>,
    /// The real paths of all those files and symlinks.
    paths: BTreeSet<String>,
    /// What the project refers to and the commit does not have.
    pub missing: BTreeSet<String>,
    /// Files whose references could not be followed, and why.
    pub unreadable: BTreeMap<String, String>,
    budget: SymlinkBudget,
}

impl Delivery {
    pub fn files(&self) -> &BTreeMap<String, Entry> {
        &self.files
    }

    pub fn links(&self) -> &BTreeMap<String, String> {
        &self.links
    }

    pub fn paths(&self) -> &BTreeSet<String> {
        &self.paths
    }

    pub fn includes(&self, path: &str) -> bool {
        self.paths.contains(path)
    }

    /// The same delivery, with the directory `from` renamed to `to`.
    pub fn moved(mut self, from: &str, to: &str) -> Self {
        let rename = |path: String| match repo_path::below(&path, from) {
            Some(inside) => repo_path::join(to, inside).unwrap_or_else(|| path.clone()),
            None => path,
        };
        for entry in self.files.values_mut() {
            entry.path = rename(std::mem::take(&mut entry.path));
        }
        self.files = self
            .files
            .into_iter()
            .map(|(name, entry)| (rename(name), entry))
            .collect();
        self.links = self
            .links
            .into_iter()
            .map(|(link, target)| (rename(link), target))
            .collect();
        self.paths = self.paths.into_iter().map(rename).collect();
        self
    }

    /// The files that differ in a `later` delivery, by the names under which the agent finds them.
    pub fn changes_to(&self, later: &Self) -> Vec<FileChange> {
        let names: BTreeSet<_> = self.files.keys().chain(later.files.keys()).collect();
        let change = |name| FileChange {
            old: self.files.get(name).cloned(),
            new: later.files.get(name).cloned(),
        };
        names
            .into_iter()
            .map(change)
            .filter(|change| change.old != change.new)
            .collect()
    }

    /// Adds `entry`, or for a symlink the files that it points to inside the repo. Returns the
    /// files that were not delivered yet, each with the name under which the agent finds it.
    ///
    /// If symlinks exceed a limit, the rest are not followed and the delivery is marked unreadable.
    pub fn add(
        &mut self,
        objects: &Objects,
        commit: &CommitId,
        entry: &Entry,
    ) -> Result<Vec<(String, Entry)>> {
        let mut added = Vec::new();
        let mut queue = VecDeque::from([(entry.path.clone(), entry.clone())]);
        while let Some((name, entry)) = queue.pop_front() {
            self.paths.insert(entry.path.clone());
            if entry.is_file() && !self.files.contains_key(&name) {
                self.files.insert(name.clone(), entry.clone());
                added.push((name, entry));
            } else if entry.kind == EntryKind::Symlink {
                queue.extend(self.follow_symlink(objects, commit, &name, &entry)?);
            }
        }
        Ok(added)
    }

    fn follow_symlink(
        &mut self,
        objects: &Objects,
        commit: &CommitId,
        name: &str,
        link: &Entry,
    ) -> Result<Vec<(String, Entry)>> {
        // Each symlink is followed only once, since symlinks can form a cycle.
        if self.links.contains_key(&link.path) || self.budget.is_exceeded() {
            return Ok(Vec::new());
        }
        self.links.insert(link.path.clone(), objects.text(link)?);
        let target = symlinks::real_path(objects, commit, &link.path)?;
        match self
            .budget
            .expand(objects, commit, name, target.as_deref())?
        {
            Expansion::Entries(entries) => Ok(entries),
            Expansion::Refused(limit) => {
                self.unreadable.insert(link.path.clone(), limit.to_string());
                Ok(Vec::new())
            }
        }
    }

    /// The text of a delivered file, to look for what it refers to. `None` for a binary file.
    pub fn text_of(objects: &Objects, name: &str, entry: &Entry) -> Result<Option<String>> {
        let size = objects.size(entry)?;
        if size > super::content::MAX_SCANNED_BYTES {
            // The comparison flags it, as it cannot scan it either.
            return Ok(None);
        }
        let bytes = objects.bytes(entry)?;
        let Content::Text(text) = Content::of(name, &bytes) else {
            return Ok(None);
        };
        Ok(Some(text.into_owned()))
    }

    /// Whether the file is too large to parse. If so, it is recorded as unreadable.
    pub fn is_too_large(&mut self, entry: &Entry, text: &str) -> bool {
        let is_too_large = text.len() as u64 > MAX_FILE_BYTES;
        if is_too_large {
            let why = format!("it is larger than {}", crate::text::size(MAX_FILE_BYTES));
            self.unreadable.insert(entry.path.clone(), why);
        }
        is_too_large
    }
}
