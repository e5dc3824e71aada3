//! The deployed files as they were before apm ran, to put back or to keep copies of.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use super::{
    Lock, Root,
    installed::{self, Condition},
};
use crate::{
    disk,
    error::{IoContext, Result},
};

pub struct File {
    pub condition: Condition,
    /// The key of its package; `None` for one from the project's own sources.
    pub owner: Option<String>,
    bytes: Vec<u8>,
    permissions: fs::Permissions,
}

pub struct Snapshot {
    root: PathBuf,
    pub files: BTreeMap<String, File>,
    /// The folders that apm deploys into, such as `.claude/skills`.
    shelves: BTreeSet<String>,
    /// Every file in those, whoever made it.
    shelved: BTreeSet<String>,
}

impl Snapshot {
    pub fn take(root: &Root) -> Result<Self> {
        let packages = root.lock.packages.iter().map(|entry| (Some(entry.origin.key()), &entry.deployed));
        let mut files = BTreeMap::new();
        for (owner, deployed) in [(None, &root.lock.local)].into_iter().chain(packages) {
            for (name, condition) in installed::survey(&root.dir, &root.lock, deployed) {
                let path = root.dir.join(&name);
                let (bytes, metadata) =
                    fs::read(&path).and_then(|bytes| Ok((bytes, path.metadata()?))).doing("read", &path)?;
                files
                    .insert(name, File { condition, owner: owner.clone(), bytes, permissions: metadata.permissions() });
            }
        }
        let shelf = |name: &String| name.match_indices('/').nth(1).map(|(end, _)| name[..end].to_owned());
        let shelves: BTreeSet<_> = files.keys().filter_map(shelf).collect();
        let shelved = shelves.iter().flat_map(|shelf| installed::files_under(&root.dir, shelf)).collect();
        Ok(Self { root: root.dir.clone(), files, shelves, shelved })
    }

    pub fn is_intact(&self, name: &str) -> bool {
        self.files.get(name).is_some_and(|file| fs::read(self.root.join(name)).is_ok_and(|bytes| bytes == file.bytes))
    }

    /// Writes the file as it was, below `base`.
    pub fn write(&self, name: &str, base: &Path) -> Result<()> {
        let (Some(file), path) = (self.files.get(name), base.join(name)) else { return Ok(()) };
        disk::create_parent(&path)?;
        disk::remove(&path)?;
        fs::write(&path, &file.bytes)
            .and_then(|()| fs::set_permissions(&path, file.permissions.clone()))
            .doing("write", &path)
    }

    pub fn put_back(&self, name: &str) -> Result<()> {
        if self.is_intact(name) { Ok(()) } else { self.write(name, &self.root) }
    }

    /// Removes what `landed` says apm deployed and was not there before. Off the shelves, `is_new` tells.
    pub fn remove_recorded(&self, landed: &Lock, is_new: impl Fn(&Path) -> bool) -> Result<()> {
        for entry in &landed.packages {
            for (name, condition) in installed::survey(&self.root, landed, &entry.deployed) {
                let is_known = self.files.contains_key(&name) || self.shelved.contains(&name);
                if condition == Condition::AsDeployed && !is_known && is_new(&self.root.join(&name)) {
                    installed::remove_file(&self.root, &name)?;
                }
            }
        }
        Ok(())
    }

    /// Moves every other new file on the shelves to `aside`: apm may have failed before it recorded them, or a
    /// person may have made them meanwhile. True if there were any.
    pub fn move_strays(&self, aside: &Path) -> Result<bool> {
        let now = self.shelves.iter().flat_map(|shelf| installed::files_under(&self.root, shelf));
        let strays: Vec<_> = now.filter(|name| !self.shelved.contains(name)).collect();
        for name in &strays {
            let copy = aside.join(name);
            disk::create_parent(&copy)?;
            fs::copy(self.root.join(name), &copy).doing("write", &copy)?;
            installed::remove_file(&self.root, name)?;
        }
        Ok(!strays.is_empty())
    }
}
