//! What lies between two commits of one package.

use serde::Serialize;

use crate::{
    git::{Commit, FileChange},
    model::{CommitId, Flag},
};

/// An item of a file's interface that came or went.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct ItemChange {
    pub section: &'static str,
    pub added: bool,
    pub item: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum FileStatus {
    Added,
    Removed,
    Renamed,
    Modified,
}

impl FileStatus {
    pub fn word(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Renamed => "renamed",
            Self::Modified => "modified",
        }
    }
}

#[derive(Debug, Clone)]
pub struct FileReport {
    pub change: FileChange,
    /// It is delivered, before or after.
    pub used: bool,
    /// It gave cause for a flag, so it is never folded away.
    pub flagged: bool,
    /// Lines added and removed; `None` for a binary or huge file.
    pub lines: Option<(usize, usize)>,
    pub interface: Vec<ItemChange>,
}

impl FileReport {
    pub fn status(&self) -> FileStatus {
        match (&self.change.old, &self.change.new) {
            (None, _) => FileStatus::Added,
            (_, None) => FileStatus::Removed,
            (Some(old), Some(new)) if old.path != new.path => FileStatus::Renamed,
            _ => FileStatus::Modified,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Report {
    /// `None` for a new package.
    pub from: Option<CommitId>,
    /// `None` for a package that is dropped.
    pub to: Option<CommitId>,
    /// The commit that the package would stand at.
    pub tip: Option<Commit>,
    /// Newest first. Empty for a new package.
    pub commits: Vec<Commit>,
    /// What the old pin has and the new one lacks.
    pub lost: Vec<Commit>,
    /// The files that differ, those in use first.
    pub files: Vec<FileReport>,
    /// Files that do not differ, and were not delivered before. Each is given as if it were added.
    pub newly_used: Vec<FileReport>,
    pub flags: Vec<Flag>,
}

impl Report {
    pub fn used(&self) -> impl Iterator<Item = &FileReport> {
        self.files.iter().filter(|file| file.used)
    }

    /// Lines added and removed, in all files.
    pub fn lines(&self) -> (usize, usize) {
        let counts = || self.files.iter().filter_map(|file| file.lines);
        (counts().map(|(added, _)| added).sum(), counts().map(|(_, removed)| removed).sum())
    }
}
