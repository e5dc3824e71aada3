//! The records of the last writes, from which they can be undone.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::bases::Base;
use super::changeset::Contains;
use super::workspace::{StoredPath, Workspace, WriteId};
use crate::model::{CommitId, RepoId};
use crate::util::disk;
use crate::util::error::{IoContext, Result};

/// How many writes of a project can be undone.
pub const WRITES_KEPT: usize = 10;
const RECORD: &str = "record.json";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub id: WriteId,
    /// The command, such as `update`.
    pub command: String,
    /// One line for each pin that it changed.
    pub changes: Vec<String>,
    pub owners: Vec<Owner>,
    pub edits: Vec<LockEdit>,
    /// Only in the records of earlier releases, which have no `effects`.
    pub replaced: Vec<Replaced>,
    #[serde(default)]
    pub effects: Option<Effects>,
}

/// One format's install root.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub format: String,
    pub root: StoredPath,
}

/// A lock, a manifest or a file of holds, before and after. `None` is no file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LockEdit {
    pub owner: Owner,
    /// Relative to the owner's root.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

/// A clone, a copy or a file that a write of an earlier release replaced.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Replaced {
    pub owner: Owner,
    pub path: StoredPath,
    pub kept_at: StoredPath,
    /// What its package was pinned at.
    pub pin: Option<CommitId>,
}

/// Everything that a write did to the installed files. An undo needs nothing else.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Effects {
    pub packages: Vec<PackageEffect>,
    pub files: Vec<FileEffect>,
    pub folders: Vec<FolderEffect>,
    pub created_folders: Vec<StoredPath>,
    /// The folders that it may have removed, with their permissions.
    pub folder_modes: Vec<(StoredPath, u32)>,
    /// The base that each copy had before.
    pub bases: Vec<(StoredPath, Option<Base>)>,
}

/// A package whose pin or files changed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PackageEffect {
    /// Its install root. Earlier releases wrote in one root for each format, and did not say.
    #[serde(default)]
    pub root: Option<StoredPath>,
    pub format: String,
    pub repo: RepoId,
    pub path: String,
    pub name: Option<String>,
    /// The pin before and after. They are equal if it did not change.
    pub from: Option<CommitId>,
    pub to: Option<CommitId>,
    pub files: FilesEffect,
}

impl PackageEffect {
    pub fn short_name(&self) -> String {
        match &self.name {
            Some(name) => name.clone(),
            None if self.path.is_empty() => self.repo.to_string(),
            None => self.path.clone(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum FilesEffect {
    Untouched,
    Created,
    Replaced,
    Removed,
}

/// One file. `before` and `after` name copies of it; `None` is no file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FileEffect {
    pub path: StoredPath,
    /// See [`Swap::area`](super::changeset::Swap::area).
    pub area: StoredPath,
    pub before: Option<StoredPath>,
    pub after: Option<StoredPath>,
}

/// Something that was swapped as a whole, such as a clone.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct FolderEffect {
    pub path: StoredPath,
    pub area: StoredPath,
    /// Where the old one is now, and what is in it.
    pub before: Option<(StoredPath, Contains)>,
    pub after: Option<Placed>,
}

/// How to tell whether a folder is still as a write left it.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Placed {
    /// Git can tell.
    Clone,
    /// Something that an undo brought back.
    Restored {
        fingerprint: String,
        holds: Contains,
    },
    /// Another program's download, with the digest of its content.
    Download(String),
    /// One of another program's own records. It never holds the user's work.
    Bookkeeping,
}

impl Record {
    pub fn concerns(&self, owners: &[Owner]) -> bool {
        self.owners.iter().any(|owner| owners.contains(owner))
    }

    /// Saves it, and forgets the writes of its projects that are now too old.
    pub fn save(&self, workspace: &Workspace) -> Result<()> {
        let path = workspace.folder_of(self.id).join(RECORD);
        disk::create_parent(&path)?;
        disk::replace(&path, Some(&disk::to_json(self, &path)?))?;

        let mut later: Vec<Record> = Vec::new();
        for id in ids(workspace)? {
            // A damaged record is not known to be old. `undo` reports it.
            let Ok(Some(record)) = load(workspace, id) else {
                continue;
            };
            let has_enough_later_writes = |owner| {
                let of_owner = later.iter().filter(|other| other.owners.contains(owner));
                of_owner.count() >= WRITES_KEPT
            };
            if record.owners.iter().all(has_enough_later_writes) {
                disk::remove(&workspace.folder_of(id))?;
            } else {
                later.push(record);
            }
        }
        Ok(())
    }
}

/// Newest first.
pub fn ids(workspace: &Workspace) -> Result<Vec<WriteId>> {
    let dir = workspace.writes();
    if !disk::exists(&dir)? {
        return Ok(Vec::new());
    }
    let mut ids = Vec::new();
    for entry in fs::read_dir(&dir).doing("read", &dir)? {
        let name = entry.doing("read", &dir)?.file_name();
        if let Ok(id) = name.to_string_lossy().parse() {
            ids.push(WriteId(id));
        }
    }
    ids.sort_by(|a, b| b.cmp(a));
    Ok(ids)
}

/// `None` for a write that has not ended.
pub fn load(workspace: &Workspace, id: WriteId) -> Result<Option<Record>> {
    disk::read_json(&workspace.folder_of(id).join(RECORD))
}
