//! The record of which version was last installed in each copy. Local changes are measured from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::workspace::{StoredPath, Workspace};
use crate::model::{CommitId, RepoId};
use crate::util::disk;
use crate::util::error::Result;

/// One folder of a repository, at one commit.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Base {
    pub repo: RepoId,
    pub commit: CommitId,
    pub folder: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    copy: StoredPath,
    #[serde(flatten)]
    base: Base,
    recorded_at: SystemTime,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bases(BTreeMap<PathBuf, Entry>);

impl Bases {
    pub fn load(workspace: &Workspace) -> Result<Self> {
        let entries: Vec<Entry> = disk::read_json(&workspace.bases())?.unwrap_or_default();
        let by_copy = entries
            .into_iter()
            .map(|entry| (workspace.path(&entry.copy), entry));
        Ok(Self(by_copy.collect()))
    }

    pub fn get(&self, copy: &Path) -> Option<&Base> {
        self.0.get(copy).map(|entry| &entry.base)
    }

    pub fn recorded_at(&self, copy: &Path) -> Option<SystemTime> {
        self.0.get(copy).map(|entry| entry.recorded_at)
    }

    /// The record's file after `changes`; `None` if they change nothing.
    pub fn updated(
        &self,
        workspace: &Workspace,
        changes: &BTreeMap<PathBuf, Option<Base>>,
    ) -> Result<Option<Vec<u8>>> {
        let mut entries = self.0.clone();
        for (copy, base) in changes {
            let Some(base) = base else {
                entries.remove(copy);
                continue;
            };
            let entry = Entry {
                copy: workspace.store(copy),
                base: base.clone(),
                recorded_at: SystemTime::now(),
            };
            entries.insert(copy.clone(), entry);
        }
        if entries == self.0 {
            return Ok(None);
        }
        disk::to_json(&Vec::from_iter(entries.values()), &workspace.bases()).map(Some)
    }
}
