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
use crate::util::error::{Error, IoContext, Result};
use crate::util::{disk, platform};

/// A file at the top of the repository, with one `--exclude` glob or `#` comment on each line.
const EXCLUSIONS: &str = ".prosedeps-exclude";

/// Directories that tools create inside an installed package. They can be huge, and are often
/// full of harmless hidden characters.
const TOOL_DIRECTORIES: [&str; 5] = ["node_modules", ".venv", "venv", ".git", "__pycache__"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Tracking {
    Tracked,
    Untracked,
}

pub struct Repository {
    /// The directory of the top-level project.
    pub top: PathBuf,
    /// `top` was given with `--root`, and not searched for.
    pub top_was_given: bool,
    /// The top of the work tree. It is above `top` only with `--root`.
    work_tree: Option<PathBuf>,
    /// Each file below `top` that git does not ignore.
    files: BTreeMap<PathBuf, Tracking>,
    /// The files directly in `top` that git ignores.
    ignored_at_top: Vec<PathBuf>,
    install_folders: Vec<&'static str>,
    exclude: GlobSet,
}

impl Repository {
    pub fn open(location: &Location, layouts: &[&FormatLayout], exclude: &[Glob]) -> Result<Self> {
        Self::listing(location, layouts, exclude, &[])
    }

    /// Need list only the lockfiles, which is much faster in a large repository.
    pub fn of_lockfiles(location: &Location, layouts: &[&FormatLayout]) -> Result<Self> {
        let locks = layouts.iter().flat_map(|layout| layout.locks);
        let pathspecs: Vec<_> = locks.map(|lock| format!(":(glob)**/{lock}")).collect();
        Self::listing(location, layouts, &[], &pathspecs)
    }

    /// For a home directory, which is far too large to list.
    pub fn without_listing(top: PathBuf) -> Self {
        Self {
            top,
            top_was_given: true,
            work_tree: None,
            files: BTreeMap::new(),
            ignored_at_top: Vec::new(),
            install_folders: Vec::new(),
            exclude: GlobSet::empty(),
        }
    }

    fn listing(
        location: &Location,
        layouts: &[&FormatLayout],
        exclude: &[Glob],
        pathspecs: &[String],
    ) -> Result<Self> {
        let top = location
            .root
            .clone()
            .unwrap_or_else(|| find_top(&location.dir, layouts));
        let work_tree = worktree::top_level(&top).map(Path::to_owned);
        let files = if work_tree.is_some() {
            ask_git(&top, pathspecs)?
        } else {
            walk(&top, layouts)?
        };
        let mut ignored_at_top = Vec::new();
        for entry in top.read_dir().doing("list the files of", &top)? {
            let path = entry.doing("list the files of", &top)?.path();
            if !files.contains_key(&path) && !path.is_dir() {
                ignored_at_top.push(path);
            }
        }
        let install_folders = layouts
            .iter()
            .filter_map(|layout| layout.install_folder)
            .map(|folder| folder.name)
            .collect();
        let committed = read_exclusions(work_tree.as_ref().unwrap_or(&top))?;
        let exclude = GlobSet::new(exclude.iter().chain(&committed))
            .map_err(|error| Error::new(format!("Invalid --exclude pattern: {error}")))?;
        Ok(Self {
            top,
            top_was_given: location.root.is_some(),
            work_tree,
            files,
            ignored_at_top,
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

    /// The path as the report shows it.
    pub fn name(&self, path: &Path) -> String {
        let name = disk::relative(path, self.base());
        if name.is_empty() { ".".into() } else { name }
    }

    pub fn lists(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    fn entries_below<'a>(
        &'a self,
        dir: &Path,
    ) -> impl Iterator<Item = (&'a PathBuf, &'a Tracking)> + use<'a> {
        let dir = dir.to_owned();
        self.files
            .range(dir.clone()..)
            .take_while(move |(path, _)| path.starts_with(&dir))
    }

    /// The listed files below `dir`. A tracked file is listed even if it has been deleted.
    pub fn below<'a>(&'a self, dir: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.entries_below(dir).map(|(path, _)| path.as_path())
    }

    pub fn tracked_below<'a>(&'a self, dir: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.entries_below(dir)
            .filter(|(_, tracking)| **tracking == Tracking::Tracked)
            .map(|(path, _)| path.as_path())
    }

    /// The project's own files with a name that `is_wanted` accepts. Files at the top count even if
    /// git ignores them.
    pub fn named(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let has_wanted_name = |path: &Path| {
            let name = path.file_name();
            name.is_some_and(|name| is_wanted(&name.to_string_lossy()))
        };
        self.files
            .keys()
            .chain(&self.ignored_at_top)
            .filter(|path| has_wanted_name(path) && !self.is_installed(path) && is_there(path))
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

    /// Whether `path` is, or is below, a directory such as `node_modules`.
    pub fn is_in_a_tool_directory(&self, path: &Path) -> bool {
        let relative = disk::relative(path, &self.top);
        let mut parts = relative.split('/');
        parts.any(|part| TOOL_DIRECTORIES.contains(&part))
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
        let Ok(real_path) = platform::canonicalize(entry.path()) else {
            return false;
        };
        self.below(entry.path()).next().is_none() && self.below(&real_path).next().is_none()
    }

    /// Whether the path is inside a directory such as `deps` or `apm_modules`.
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
        let invalid = |error: globset::Error| Error::new(format!("Invalid glob: {}", error.kind()));
        globs.push(Glob::new(pattern).map_err(|error| invalid(error).at(EXCLUSIONS, number))?);
    }
    Ok(globs)
}

/// False for a tracked file that was deleted. A file that cannot be checked counts as there, so
/// that reading it reports the error.
pub fn is_there(path: &Path) -> bool {
    // A name that is not UTF-8 was changed when it was listed, so the file cannot be found by it.
    let had_invalid_name = path.to_string_lossy().contains(char::REPLACEMENT_CHARACTER);
    had_invalid_name || disk::exists(path).unwrap_or(true)
}

fn ask_git(top: &Path, pathspecs: &[String]) -> Result<BTreeMap<PathBuf, Tracking>> {
    let mut options = vec!["-t", "--cached", "--others", "--exclude-standard", "--"];
    options.extend(pathspecs.iter().map(String::as_str));
    let listed = worktree::list_files(top, &options)?;
    let mut files = BTreeMap::new();
    for (status, path) in listed.iter().filter_map(|line| line.split_once(' ')) {
        let tracking = match status {
            "?" => Tracking::Untracked,
            _ => Tracking::Tracked,
        };
        // Git writes forward slashes on Windows too.
        files.insert(top.join(path).components().collect(), tracking);
    }
    Ok(files)
}

/// Lists the files of a project that is not in a git repository.
fn walk(top: &Path, layouts: &[&FormatLayout]) -> Result<BTreeMap<PathBuf, Tracking>> {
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
            files.insert(entry.into_path(), Tracking::Untracked);
        }
    }
    Ok(files)
}
