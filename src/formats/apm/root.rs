//! An APM install root, as its files are.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use super::{FORMAT, LOCK, Lock, Locked, MANIFEST, Manifest, Origin};
use crate::{
    disk,
    error::{Error, Result},
    model::{FileEdit, PackageId},
    project::holds::{self, Holds},
    text,
};

/// The manifest, the lock and the holds, as far as they exist.
pub type Files = BTreeMap<String, Vec<u8>>;

pub struct Root {
    pub dir: PathBuf,
    files: Files,
    pub manifest: Manifest,
    pub lock: Lock,
    pub holds: Holds,
}

const FILES: [&str; 3] = [MANIFEST, LOCK, holds::FILE];

impl Root {
    pub fn open(dir: &Path) -> Result<Self> {
        let mut files = BTreeMap::new();
        for name in FILES {
            files.extend(disk::read(&dir.join(name))?.map(|bytes| (name.to_owned(), bytes)));
        }
        Ok(Self::of(dir, files))
    }

    pub fn of(dir: &Path, files: Files) -> Self {
        let text = |name: &str| files.get(name).map(|bytes| text::decode(bytes));
        Self {
            dir: dir.to_owned(),
            manifest: text(MANIFEST).map(|text| Manifest::parse(&text)).unwrap_or_default(),
            lock: text(LOCK).map(|text| Lock::parse(&text)).unwrap_or_default(),
            holds: text(holds::FILE).map(|text| Holds::parse(&text)).unwrap_or_default(),
            files,
        }
    }

    /// The root as it would be after those of `edits` that are APM's.
    pub fn with_edits(&self, edits: &[FileEdit]) -> Self {
        let after = |name: &'static str| match edits
            .iter()
            .find(|edit| edit.format == FORMAT && edit.path == Path::new(name))
        {
            Some(edit) => Some((name.to_owned(), edit.after.clone()?)),
            None => Some((name.to_owned(), self.bytes(name)?.to_vec())),
        };
        Self::of(&self.dir, FILES.into_iter().filter_map(after).collect())
    }

    pub fn files(&self) -> &Files {
        &self.files
    }

    pub fn bytes(&self, name: &str) -> Option<&[u8]> {
        self.files.get(name).map(Vec::as_slice)
    }

    pub fn unchanged(&self, name: &str) -> FileEdit {
        let bytes = self.files.get(name).cloned();
        FileEdit { format: FORMAT, path: name.into(), before: bytes.clone(), after: bytes }
    }

    /// Makes the files with these names on disk those of `self`, in that order.
    pub fn write(&self, names: &[&str]) -> Result<()> {
        for name in names {
            let path = self.dir.join(name);
            if disk::read(&path)?.as_deref() != self.bytes(name) {
                disk::replace(&path, self.bytes(name))?;
            }
        }
        Ok(())
    }

    /// What is wrong with the manifest and the lock.
    pub fn problems(&self) -> Vec<Error> {
        let parents =
            self.manifest.dependencies.iter().filter(|dependency| matches!(dependency.origin, Origin::Parent(_)));
        let parents = parents.map(|dependency| {
            Error::new("`git: parent` means nothing in an install root").at(MANIFEST, dependency.line)
        });
        let manifest = self.manifest.problems.iter().map(|problem| problem.in_file(MANIFEST)).chain(parents);
        let lock = self
            .lock
            .problems
            .iter()
            .map(|problem| problem.in_file(LOCK).hint("Mend that line, or restore the lock from git."));
        manifest.map(|error| error.hint("Mend that line.")).chain(lock).collect()
    }

    /// Whether there is anything for apm to install or to remove.
    pub fn is_in_use(&self) -> bool {
        !self.manifest.dependencies.is_empty() || !self.lock.packages.is_empty()
    }

    pub fn entry(&self, package: &PackageId) -> Option<&Locked> {
        self.lock.packages.iter().find(|entry| entry.origin.id() == *package)
    }
}
