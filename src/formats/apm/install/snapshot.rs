//! The project as it was before a hand-over, on disk, so that any run can put it back.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::installed;
use super::installed::{Condition, DeployedFile};
use crate::formats::apm::ApmRoot;
use crate::formats::apm::files::root::Files;
use crate::install::record;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

const INDEX: &str = "snapshot.json";

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    /// What deployed files are named from.
    #[serde(skip)]
    pub root: PathBuf,
    /// Holds the index, and a copy of each of `files`.
    #[serde(skip)]
    notes: PathBuf,
    pub taken: SystemTime,
    /// The manifest, the lock and the holds, as they were and as they are handed over.
    pub old: Files,
    pub new: Files,
    /// The keys of the packages whose files are cleared.
    pub replaced: BTreeSet<String>,
    pub files: BTreeMap<String, DeployedFile>,
    /// The folders that apm deploys into, such as `.claude/skills`.
    folders: BTreeSet<String>,
    /// Every file in those, whoever made it.
    present: BTreeSet<String>,
}

impl Snapshot {
    pub fn take(
        old: &ApmRoot,
        new: &ApmRoot,
        replaced: BTreeSet<String>,
        notes: PathBuf,
    ) -> Result<Self> {
        let files = installed::survey(&old.deploy_dir, &old.lock)?;
        let folder_of = |name: &String| {
            name.match_indices('/')
                .nth(1)
                .map(|(end, _)| name[..end].to_owned())
        };
        let mut snapshot = Self {
            root: old.deploy_dir.clone(),
            notes,
            taken: SystemTime::now(),
            old: old.files().clone(),
            new: new.files().clone(),
            replaced,
            folders: files.keys().filter_map(folder_of).collect(),
            files,
            present: BTreeSet::new(),
        };
        snapshot.present = snapshot.newcomers()?.into_iter().collect();
        for name in snapshot.files.keys() {
            disk::copy(&old.deploy_dir.join(name), &snapshot.copy_of(name))?;
        }
        let index = snapshot.notes.join(INDEX);
        let json = serde_json::to_vec(&snapshot)
            .map_err(std::io::Error::from)
            .doing("write", &index)?;
        disk::create_parent(&index)?;
        disk::replace(&index, Some(&json))?;
        Ok(snapshot)
    }

    pub fn load(root: &Path, notes: &Path) -> Result<Self> {
        let missing = || Error::new(format!("{} is missing", notes.join(INDEX).display()));
        let stored: Self = record::read_json(&notes.join(INDEX))?.ok_or_else(missing)?;
        Ok(Self {
            root: root.to_owned(),
            notes: notes.to_owned(),
            ..stored
        })
    }

    pub fn copy_of(&self, name: &str) -> PathBuf {
        self.notes.join("files").join(name)
    }

    pub fn is_replaced(&self, file: &DeployedFile) -> bool {
        file.owner
            .as_ref()
            .is_some_and(|owner| self.replaced.contains(owner))
    }

    pub fn was_there(&self, name: &str) -> bool {
        self.files.contains_key(name) || self.present.contains(name)
    }

    /// The files that may hold the user's work.
    pub fn unproved(&self) -> impl Iterator<Item = (&String, &DeployedFile)> {
        self.files
            .iter()
            .filter(|(_, file)| file.condition != Condition::AsDeployed)
    }

    /// False too where either cannot be read.
    pub fn is_intact(&self, name: &str) -> bool {
        matches!((disk::content(&self.root.join(name)), disk::content(&self.copy_of(name))), (Ok(now), Ok(then)) if now == then)
    }

    pub fn put_back(&self, name: &str) -> Result<()> {
        if self.is_intact(name) {
            return Ok(());
        }
        let path = self.root.join(name);
        disk::remove(&path)?;
        disk::copy(&self.copy_of(name), &path)
    }

    /// Takes the file as it is now for the one to put back.
    pub fn adopt(&self, name: &str) -> Result<()> {
        let staged = self.notes.join("adopted");
        disk::remove(&staged)?;
        disk::copy(&self.root.join(name), &staged)?;
        std::fs::rename(&staged, self.copy_of(name)).doing("move", &staged)
    }

    /// The files in the folders that apm deploys into that were not there before.
    pub fn newcomers(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for folder in &self.folders {
            names.extend(installed::files_under(&self.root, folder)?);
        }
        names.retain(|name| !self.present.contains(name));
        Ok(names)
    }
}
