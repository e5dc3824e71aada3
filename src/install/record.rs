//! The records of the last writes, from which they can be undone.

use std::fs;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::workspace::{StoredPath, Workspace, WriteId};
use crate::model::CommitId;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

/// How many writes of a project can be undone.
pub const WRITES_KEPT: usize = 10;

const RECORD: &str = "record.json";

/// One format's install root.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    pub format: String,
    pub root: StoredPath,
}

/// One file of a project, whole, before and after. `None` is no file.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    pub owner: Owner,
    /// Relative to the owner's root.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

/// A clone or a file that a write replaced.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Replaced {
    pub owner: Owner,
    /// Where it stood.
    pub path: StoredPath,
    /// Where it is now.
    pub kept_at: StoredPath,
    /// What its package was pinned at.
    pub pin: Option<CommitId>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Record {
    pub id: WriteId,
    /// The command, such as `update`.
    pub command: String,
    /// One line for each pin that it changed.
    pub changes: Vec<String>,
    pub owners: Vec<Owner>,
    pub edits: Vec<Edit>,
    pub replaced: Vec<Replaced>,
}

impl Record {
    pub fn concerns(&self, owners: &[Owner]) -> bool {
        self.owners.iter().any(|owner| owners.contains(owner))
    }

    /// Saves it, and forgets the writes of its projects that are now too old.
    pub fn save(&self, workspace: &Workspace) -> Result<()> {
        let path = workspace.folder_of(self.id).join(RECORD);
        let json = serde_json::to_vec(self)
            .map_err(std::io::Error::from)
            .doing("write", &path)?;
        disk::create_parent(&path)?;
        disk::replace(&path, Some(&json))?;

        let mut later: Vec<Record> = Vec::new();
        for id in ids(workspace)? {
            // A damaged record cannot be told to be old. `undo` names it.
            let Ok(Some(record)) = load(workspace, id) else {
                continue;
            };
            let count_for = |owner| {
                later
                    .iter()
                    .filter(|other| other.owners.contains(owner))
                    .count()
            };
            match record
                .owners
                .iter()
                .all(|owner| count_for(owner) >= WRITES_KEPT)
            {
                true => disk::remove(&workspace.folder_of(id))?,
                false => later.push(record),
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
        ids.extend(
            name.to_str()
                .and_then(|name| name.parse().ok())
                .map(WriteId),
        );
    }
    ids.sort_by(|a, b| b.cmp(a));
    Ok(ids)
}

/// `None` for a write that has not ended.
pub fn load(workspace: &Workspace, id: WriteId) -> Result<Option<Record>> {
    read_json(&workspace.folder_of(id).join(RECORD))
}

pub fn read_json<T: serde::de::DeserializeOwned>(path: &std::path::Path) -> Result<Option<T>> {
    if !disk::exists(path)? {
        return Ok(None);
    }
    serde_json::from_slice(&fs::read(path).doing("read", path)?)
        .map(Some)
        .map_err(|cause| {
            Error::new(format!("The record {} is damaged: {cause}", path.display()))
                .hint("Delete it, and restore the lock from git instead.")
        })
}
