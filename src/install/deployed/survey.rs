//! Comparing deployed files with the hashes in the lock.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Component, Path, PathBuf};

use walkdir::WalkDir;

use crate::install::{compare, files};
use crate::model::{CommitId, PackageId};
use crate::util::error::{IoContext, Result};
use crate::util::{disk, file_names};

/// What a lock says was deployed of one package.
pub struct DeployedPackage<'a> {
    /// The project, for the files from its own sources.
    pub id: PackageId,
    pub commit: Option<&'a CommitId>,
    /// The folder that the names below start from.
    pub dir: &'a Path,
    /// Files and folders.
    pub listed: &'a [String],
    pub hashes: &'a BTreeMap<String, String>,
    /// Whether a recorded hash is that of these bytes.
    pub has_hash: fn(&str, &[u8]) -> bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    AsDeployed,
    Modified,
    /// A file or a whole folder that the user put into a deployed folder.
    Added,
    /// Junk, a generated folder or an empty one.
    Ignored,
    /// An older version of the program recorded no hash for it.
    Unverified,
}

impl Condition {
    pub fn is_local_change(self) -> bool {
        matches!(self, Self::Modified | Self::Added)
    }
}

/// The path for a name from a lock, unless it leads out of `dir` or into git's own folder.
pub fn own_path(dir: &Path, name: &str) -> Option<PathBuf> {
    let mut parts = Vec::new();
    for part in Path::new(name).components() {
        match part {
            Component::CurDir => {}
            Component::Normal(part) if part.eq_ignore_ascii_case(".git") => return None,
            Component::Normal(part) if file_names::is_valid(part) => parts.push(part),
            _ => return None,
        }
    }
    if parts.is_empty() || name.contains("://") {
        return None;
    }
    let path = dir.join(PathBuf::from_iter(parts));
    let real_parent = disk::real_path(path.parent()?);
    let inside = real_parent.strip_prefix(dir).ok()?;
    let is_in_git = inside.iter().any(|part| part.eq_ignore_ascii_case(".git"));
    (!is_in_git).then_some(path)
}

/// The names of the files and symlinks at or below `name`.
pub fn files_under(dir: &Path, name: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let Some(path) = own_path(dir, name) else {
        return Ok(names);
    };
    if !disk::exists(&path)? || is_linked_folder(&path) {
        return Ok(names);
    }
    for entry in WalkDir::new(&path).follow_root_links(false) {
        let entry = entry.map_err(io::Error::from).doing("read", &path)?;
        if !entry.file_type().is_dir() {
            names.push(disk::relative(entry.path(), dir));
        }
    }
    Ok(names)
}

/// A symlink in place of a whole folder leads to something that is not the package's.
fn is_linked_folder(path: &Path) -> bool {
    path.is_symlink() && path.is_dir()
}

fn with_ancestors<'a>(names: impl IntoIterator<Item = &'a String>) -> BTreeSet<&'a Path> {
    let paths = names.into_iter().map(Path::new);
    paths.flat_map(Path::ancestors).collect()
}

impl DeployedPackage<'_> {
    /// The listed files and folders that are not there.
    pub fn missing(&self) -> Vec<&String> {
        let is_missing =
            |name: &&String| !self.dir.join(name).exists() && own_path(self.dir, name).is_some();
        self.listed.iter().filter(is_missing).collect()
    }

    /// The files whose content is not the recorded one, or cannot be read.
    pub fn modified(&self) -> Vec<&String> {
        let is_there = |name: &str| {
            let metadata = own_path(self.dir, name).map(|path| path.symlink_metadata());
            matches!(metadata, Some(Ok(metadata)) if !metadata.is_dir())
        };
        let names = self.hashes.keys();
        names
            .filter(|name| is_there(name) && !self.is_as_deployed(name))
            .collect()
    }

    /// The recorded [digest](files::File::digest) of a file that has a hash.
    pub(super) fn digest(&self, name: &str) -> &str {
        self.hashes[name].trim_start_matches("sha256:")
    }

    fn is_as_deployed(&self, name: &str) -> bool {
        let content = disk::content(&self.dir.join(name));
        content.is_ok_and(|bytes| (self.has_hash)(&self.hashes[name], &bytes))
    }

    /// Everything that is where the lock lists something, by name. What belongs to another of `all`
    /// is left out.
    pub(super) fn survey(
        &self,
        all: &[DeployedPackage<'_>],
    ) -> Result<BTreeMap<String, Condition>> {
        let hashed = with_ancestors(self.hashes.keys());
        let own = with_ancestors(self.listed);
        let of_others = OnceCell::new();
        let is_listed_by_another = |name: &Path| {
            let listed = all.iter().flat_map(|other| other.listed);
            of_others
                .get_or_init(|| with_ancestors(listed))
                .contains(name)
        };
        let mut found = BTreeMap::new();
        for listed in self.listed {
            let Some(start) = own_path(self.dir, listed) else {
                continue;
            };
            if found.contains_key(listed) || !disk::exists(&start)? || is_linked_folder(&start) {
                continue;
            }
            let has_hashes = hashed.contains(Path::new(listed));
            let mut walk = WalkDir::new(&start).follow_root_links(false).into_iter();
            while let Some(entry) = walk.next() {
                let entry = entry.map_err(io::Error::from).doing("read", &start)?;
                let name = disk::relative(entry.path(), self.dir);
                let path = Path::new(&name);
                let is_folder = entry.file_type().is_dir();
                let is_own = entry.depth() == 0 || hashed.contains(path) || own.contains(path);
                let is_junk_or_generated =
                    disk::is_junk(path) || files::is_generated(entry.file_name());

                let condition = if self.hashes.contains_key(&name) && !is_folder {
                    if self.is_as_deployed(&name) || disk::is_junk(path) {
                        Condition::AsDeployed
                    } else {
                        Condition::Modified
                    }
                } else if is_own || (!has_hashes && !is_junk_or_generated) {
                    if is_folder {
                        continue;
                    }
                    Condition::Unverified
                } else if is_listed_by_another(path) {
                    continue;
                } else if compare::is_ignored(entry.path()) {
                    Condition::Ignored
                } else {
                    Condition::Added
                };
                if is_folder {
                    walk.skip_current_dir();
                }
                found.insert(name, condition);
            }
        }
        Ok(found)
    }
}
