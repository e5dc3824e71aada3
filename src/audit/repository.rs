//! The files that an audit covers: those that git tracks or does not ignore.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use globset::{Glob, GlobSet};
use walkdir::{DirEntry, WalkDir};

use crate::git::worktree;
use crate::layout::{FormatLayout, find_top};
use crate::model::Location;
use crate::text;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

/// At the top of the repository: a glob for `--exclude` on each line, and comments that start with `#`.
const EXCLUSIONS: &str = ".prosedeps-exclude";

/// Directories that tools create inside an installed package. They can be huge, and are often
/// full of harmless hidden characters.
const TOOL_DIRECTORIES: [&str; 5] = ["node_modules", ".venv", "venv", ".git", "__pycache__"];

pub struct Repository {
    /// The folder of the top-level project.
    pub top: PathBuf,
    /// `top` was given with `--root`, and not searched for.
    pub top_was_given: bool,
    /// The top of the work tree. It lies above `top` only with `--root`.
    work_tree: Option<PathBuf>,
    /// Each file below `top`, and whether git tracks it.
    files: BTreeMap<PathBuf, bool>,
    install_folders: Vec<&'static str>,
    exclude: GlobSet,
}

impl Repository {
    pub fn open(location: &Location, layouts: &[&FormatLayout], exclude: &[Glob]) -> Result<Self> {
        let top = location
            .root
            .clone()
            .unwrap_or_else(|| find_top(&location.dir, layouts));
        let work_tree = worktree::top_level(&top).map(Path::to_owned);
        let files = if work_tree.is_some() {
            ask_git(&top)?
        } else {
            walk(&top, layouts)?
        };
        let install_folders = layouts
            .iter()
            .filter_map(|layout| layout.install_folder)
            .map(|folder| folder.name)
            .collect();
        let committed = read_exclusions(work_tree.as_ref().unwrap_or(&top))?;
        let exclude = GlobSet::new(exclude.iter().chain(&committed))
            .map_err(|error| Error::new(format!("Cannot use --exclude: {error}")))?;
        Ok(Self {
            top,
            top_was_given: location.root.is_some(),
            work_tree,
            files,
            install_folders,
            exclude,
        })
    }

    pub fn is_git(&self) -> bool {
        self.work_tree.is_some()
    }

    /// What paths in the report are relative to.
    pub fn base(&self) -> &Path {
        self.work_tree.as_ref().unwrap_or(&self.top)
    }

    pub fn name(&self, path: &Path) -> String {
        Some(disk::relative(path, self.base()))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| ".".into())
    }

    pub fn lists(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    fn entries_below<'a>(
        &'a self,
        dir: &Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a bool)> + use<'a> {
        let dir = dir.to_owned();
        self.files
            .range(dir.clone()..)
            .take_while(move |(path, _)| path.starts_with(&dir))
    }

    /// Git may list one that has been deleted since.
    pub fn below<'a>(&'a self, dir: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.entries_below(dir).map(|(path, _)| path.as_path())
    }

    pub fn tracked_below<'a>(&'a self, dir: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.entries_below(dir)
            .filter(|(_, tracked)| **tracked)
            .map(|(path, _)| path.as_path())
    }

    /// The project's own files whose name is `wanted`. Those at the top count even if git ignores them.
    pub fn named(&self, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let at_top = self
            .top
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        let at_top: Vec<_> = at_top
            .filter(|path| !self.lists(path) && !path.is_dir())
            .collect();
        let is_wanted = |path: &&PathBuf| {
            path.file_name()
                .is_some_and(|name| wanted(&name.to_string_lossy()))
                && !self.is_installed(path)
                && is_there(path)
        };
        self.files
            .keys()
            .chain(&at_top)
            .filter(is_wanted)
            .cloned()
            .collect()
    }

    /// Everything at or below `start` except directories, whether or not git ignores it. Only tool
    /// directories such as `node_modules` are skipped, unless git lists files in them.
    pub fn walk_installed(&self, start: &Path) -> Vec<Result<DirEntry>> {
        let walk = WalkDir::new(start).sort_by_file_name().into_iter();
        let mut files = Vec::new();
        for entry in walk.filter_entry(|entry| !self.is_unlisted_tool_directory(entry)) {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {}
                entry => files.push(entry.map_err(io::Error::from).doing("read", start)),
            }
        }
        files
    }

    fn is_unlisted_tool_directory(&self, entry: &DirEntry) -> bool {
        let has_such_a_name = TOOL_DIRECTORIES
            .iter()
            .any(|name| entry.file_name() == *name);
        if entry.depth() == 0 || !entry.file_type().is_dir() || !has_such_a_name {
            return false;
        }
        // A skill may itself be called `venv`.
        if entry.path().join("SKILL.md").exists() {
            return false;
        }
        if !self.is_git() {
            return true;
        }
        // Git lists real paths, and the walk may have started at a symlink. A directory that cannot
        // be resolved is entered, so that the walk reports the error.
        let Ok(real_path) = dunce::canonicalize(entry.path()) else {
            return false;
        };
        self.below(entry.path()).next().is_none() && self.below(&real_path).next().is_none()
    }

    pub fn is_installed(&self, path: &Path) -> bool {
        let below = path.strip_prefix(&self.top).unwrap_or(path);
        below
            .iter()
            .any(|part| self.install_folders.iter().any(|name| part == *name))
    }

    pub fn is_excluded(&self, path: &Path) -> bool {
        let below = path.strip_prefix(self.base()).unwrap_or(path);
        below
            .ancestors()
            .any(|path| !path.as_os_str().is_empty() && self.exclude.is_match(path))
    }
}

fn read_exclusions(base: &Path) -> Result<Vec<Glob>> {
    let bytes = disk::read(&base.join(EXCLUSIONS))?.unwrap_or_default();
    let mut globs = Vec::new();
    for (number, line) in (1..).zip(text::decode(&bytes).lines()) {
        let pattern = line.trim().trim_start_matches("./").trim_matches('/');
        if pattern.is_empty() || pattern.starts_with('#') {
            continue;
        }
        let invalid =
            |error: globset::Error| Error::new(format!("This is no glob: {}", error.kind()));
        globs.push(Glob::new(pattern).map_err(|error| invalid(error).at(EXCLUSIONS, number))?);
    }
    Ok(globs)
}

/// False for a tracked file that was deleted. One whose name is not UTF-8 cannot be found under the name that
/// was listed; it counts as there, and so fails when it is read.
pub fn is_there(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(_) => true,
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            path.to_string_lossy().contains(char::REPLACEMENT_CHARACTER)
        }
        Err(_) => true,
    }
}

fn ask_git(top: &Path) -> Result<BTreeMap<PathBuf, bool>> {
    let listed = worktree::list_files(top, &["-t", "--cached", "--others", "--exclude-standard"])?;
    Ok(listed
        .iter()
        .filter_map(|line| line.split_once(' '))
        .map(|(tag, path)| (top.join(path), tag != "?"))
        .collect())
}

fn walk(top: &Path, layouts: &[&FormatLayout]) -> Result<BTreeMap<PathBuf, bool>> {
    let is_foreign = |entry: &DirEntry| {
        [".git", "node_modules"]
            .iter()
            .any(|name| entry.file_name() == *name)
            || layouts
                .iter()
                .any(|layout| layout.is_install_folder(entry.path()))
    };
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(top)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| !is_foreign(entry))
    {
        let entry = entry
            .map_err(io::Error::from)
            .doing("list the files of", top)?;
        if !entry.file_type().is_dir() {
            files.insert(entry.into_path(), false);
        }
    }
    Ok(files)
}
