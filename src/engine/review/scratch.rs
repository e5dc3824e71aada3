//! The files that the formats read, as they are at one revision, in a temporary directory. There
//! they open as any project does.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{files_below, roots};
use crate::formats;
use crate::git::worktree::version::ProjectVersion;
use crate::model::Location;
use crate::project::{Format, Project};
use crate::util::error::{Error, IoContext, Result};
use crate::util::{disk, platform, repo_path};

pub struct ScratchCopy {
    version: ProjectVersion,
    /// Canonical.
    top: PathBuf,
    /// The content of each file in it, by its path from the top.
    files: BTreeMap<String, Vec<u8>>,
    /// Those of the files that are read only because another names them.
    imported: BTreeSet<String>,
    _scratch: TempDir,
}

impl ScratchCopy {
    /// It holds only plain files: a symlink is copied as the file that it points to in `version`.
    /// `locked` are the folders to copy from, which need not have their lock in `version`.
    pub fn of(version: ProjectVersion, locked: &[(&dyn Format, String)]) -> Result<Self> {
        let scratch = tempfile::tempdir().doing("write in", &std::env::temp_dir())?;
        let top = platform::canonicalize(scratch.path()).doing("open", scratch.path())?;
        let mut copy = Self {
            version,
            top,
            files: BTreeMap::new(),
            imported: BTreeSet::new(),
            _scratch: scratch,
        };

        let mut sources = BTreeMap::new();
        for (format, root) in locked {
            copy.find_sources(*format, root, &mut sources)?;
        }
        while !sources.is_empty() {
            copy.add_files(&sources)?;
            sources = copy.find_imports(sources.keys(), locked)?;
            copy.imported.extend(sources.keys().cloned());
        }
        Ok(copy)
    }

    /// `sources` maps each path to the file that has its content.
    fn add_files(&mut self, sources: &BTreeMap<String, String>) -> Result<()> {
        let contents = self.version.read(sources.values().map(String::as_str))?;
        for (path, source) in sources {
            let place = self.top.join(path);
            disk::create_parent(&place)?;
            // On a case-insensitive file system, a second name must not overwrite the first.
            let mut file = fs::File::create_new(&place).doing("copy", path.as_ref())?;
            file.write_all(&contents[source]).doing("write", &place)?;
            self.files.insert(path.clone(), contents[source].clone());
        }
        Ok(())
    }

    /// The files that `paths` name and that are not copied yet, each with its source.
    fn find_imports<'a>(
        &self,
        paths: impl Iterator<Item = &'a String>,
        locked: &[(&dyn Format, String)],
    ) -> Result<BTreeMap<String, String>> {
        let mut named = BTreeSet::new();
        for path in paths {
            for (format, root) in locked {
                if let Some(inside) = repo_path::below(path, root)
                    && (format.reads(inside) || self.imported.contains(path))
                {
                    let files = format.also_reads(inside, &self.files[path]);
                    named.extend(files.iter().filter_map(|file| repo_path::join(root, file)));
                }
            }
        }
        let mut sources = BTreeMap::new();
        for path in named {
            if !self.files.contains_key(&path)
                && let Some(source) = self.version.follow(&path)?
            {
                sources.insert(path, source);
            }
        }
        Ok(sources)
    }

    /// The user's own lock, which is at `path` in `version`, as the only file of a project.
    pub fn of_user_lock(version: &ProjectVersion, top: &Path, path: &str) -> Result<Self> {
        let mut copy = Self::of(ProjectVersion::empty(top), &[])?;
        if !version.paths().any(|listed| listed == path) {
            return Ok(copy);
        }
        let (format, directories) = formats::with_agent_directories();
        let lock = directories.as_project_lock(&version.read([path])?[path])?;
        let name = formats::get(format).layout().locks[0];
        disk::replace(&copy.top.join(name), Some(&lock))?;
        copy.files.insert(name.to_owned(), lock);
        Ok(copy)
    }

    /// Maps each file that the format reads in `root` to the file that has its content.
    fn find_sources(
        &self,
        format: &dyn Format,
        root: &str,
        sources: &mut BTreeMap<String, String>,
    ) -> Result<()> {
        for (path, inside) in files_below(&self.version, root) {
            let is_the_lock = format.layout().locks.contains(&inside);
            if !is_the_lock && !format.reads(inside) {
                continue;
            }
            match self.version.follow(path)? {
                Some(source) => {
                    sources.insert(path.to_owned(), source);
                }
                None if is_the_lock => {
                    let error = Error::new(format!(
                        "{path} is a symlink that leads to no file in the repository"
                    ));
                    return Err(error.hint(
                        "Commit the file that it points to, or replace it with a regular file.",
                    ));
                }
                // Without the file less is known of how a package is used, so all of it counts.
                None => {}
            }
        }
        Ok(())
    }

    /// An installed package may have been committed with its own lockfile, but is not a root.
    pub fn roots_of(&self, format: &dyn Format) -> Vec<String> {
        let is_a_root = |folder: &&str| {
            let location = Location::at(self.folder(folder));
            formats::outside_installed(&location).dir == location.dir
        };
        roots::folders_with_a_lock(&self.version, format)
            .into_iter()
            .filter(is_a_root)
            .map(Into::into)
            .collect()
    }

    /// Whether the lock, and every other file that the format reads in `root`, is as in `other`.
    pub fn has_same_inputs(&self, other: &Self, format: &dyn Format, root: &str) -> bool {
        let is_input = |(path, _): &(&String, &Vec<u8>)| {
            repo_path::below(path, root).is_some_and(|inside| {
                format.layout().locks.contains(&inside)
                    || format.reads(inside)
                    || self.imported.contains(*path)
                    || other.imported.contains(*path)
            })
        };
        let others = other.files.iter().filter(is_input);
        self.files.iter().filter(is_input).eq(others)
    }

    pub fn version(&self) -> &ProjectVersion {
        &self.version
    }

    pub fn folder(&self, root: &str) -> PathBuf {
        self.top.join(root)
    }

    pub fn has_lock(&self, format: &dyn Format, root: &str) -> bool {
        format
            .layout()
            .locks
            .iter()
            .any(|lock| self.folder(root).join(lock).is_file())
    }

    pub fn open(&self, format: &dyn Format, root: &str) -> Result<Box<dyn Project>> {
        let folder = self.folder(root);
        fs::create_dir_all(&folder).doing("create", &folder)?;
        format.open(&folder)
    }
}
