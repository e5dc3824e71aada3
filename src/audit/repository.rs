//! The files that an audit covers: those that git tracks or does not ignore.

use std::{
    collections::BTreeMap,
    io,
    path::{Path, PathBuf},
};

use globset::{Glob, GlobSet};
use walkdir::WalkDir;

use crate::{
    disk,
    error::{Error, IoContext, Result},
    formats::apm,
    formats::openprose,
    git::worktree,
    project::Location,
};

/// What lies in these was installed, and is checked against its pin and not as the project's own.
const INSTALLED: [&str; 2] = ["deps", apm::MODULES];

pub struct Repository {
    /// The folder of the top-level project.
    pub top: PathBuf,
    /// The top-level OpenProse root: `top`, or the one attached to it.
    pub prose_top: PathBuf,
    /// The top of the work tree. It lies above `top` only with `--root`.
    work_tree: Option<PathBuf>,
    /// Each file below `top`, and whether git tracks it.
    files: BTreeMap<PathBuf, bool>,
    exclude: GlobSet,
}

impl Repository {
    pub fn open(location: &Location, exclude: &[Glob]) -> Result<Self> {
        let top = location.root.clone().unwrap_or_else(|| find_top(&location.dir));
        let attached = Some(top.join(openprose::ATTACHED_ROOT)).filter(|dir| location.root.is_none() && dir.is_dir());
        let prose_top = attached.unwrap_or_else(|| top.clone());
        let work_tree = worktree::top_level(&top).map(Path::to_owned);
        let files = if work_tree.is_some() { ask_git(&top)? } else { walk(&top)? };
        let exclude = GlobSet::new(exclude).map_err(|error| Error::new(format!("Cannot use --exclude: {error}")))?;
        Ok(Self { top, prose_top, work_tree, files, exclude })
    }

    pub fn is_git(&self) -> bool {
        self.work_tree.is_some()
    }

    /// What paths in the report are relative to.
    pub fn base(&self) -> &Path {
        self.work_tree.as_ref().unwrap_or(&self.top)
    }

    pub fn name(&self, path: &Path) -> String {
        Some(disk::relative(path, self.base())).filter(|name| !name.is_empty()).unwrap_or_else(|| ".".into())
    }

    pub fn lists(&self, path: &Path) -> bool {
        self.files.contains_key(path)
    }

    fn entries_below<'a>(&'a self, dir: &Path) -> impl Iterator<Item = (&'a PathBuf, &'a bool)> + use<'a> {
        let dir = dir.to_owned();
        self.files.range(dir.clone()..).take_while(move |(path, _)| path.starts_with(&dir))
    }

    /// Git may list one that has been deleted since.
    pub fn below<'a>(&'a self, dir: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.entries_below(dir).map(|(path, _)| path.as_path())
    }

    pub fn tracked_below<'a>(&'a self, dir: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
        self.entries_below(dir).filter(|(_, tracked)| **tracked).map(|(path, _)| path.as_path())
    }

    /// The project's own files whose name is `wanted`. Those at the top count even if git ignores them.
    pub fn named(&self, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
        let at_top = self.top.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
        let at_top: Vec<_> = at_top.filter(|path| !self.lists(path) && !path.is_dir()).collect();
        let is_wanted = |path: &&PathBuf| {
            path.file_name().is_some_and(|name| wanted(&name.to_string_lossy()))
                && !self.is_installed(path)
                && is_there(path)
        };
        self.files.keys().chain(&at_top).filter(is_wanted).cloned().collect()
    }

    pub fn is_installed(&self, path: &Path) -> bool {
        let below = path.strip_prefix(&self.top).unwrap_or(path);
        below.iter().any(|part| INSTALLED.iter().any(|name| part == *name))
    }

    pub fn is_excluded(&self, path: &Path) -> bool {
        let below = path.strip_prefix(self.base()).unwrap_or(path);
        below.ancestors().any(|path| !path.as_os_str().is_empty() && self.exclude.is_match(path))
    }
}

/// False for a tracked file that was deleted. One whose name is not UTF-8 cannot be found under the name that
/// was listed; it counts as there, and so fails when it is read.
pub fn is_there(path: &Path) -> bool {
    match path.symlink_metadata() {
        Ok(_) => true,
        Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
            path.to_string_lossy().contains(char::REPLACEMENT_CHARACTER)
        }
        Err(_) => true,
    }
}

/// Outside git nothing marks the top, so the nearest folder with a lock or an attached root stands for it.
fn find_top(dir: &Path) -> PathBuf {
    let modules = dir.ancestors().filter(|dir| dir.ends_with(apm::MODULES)).last();
    let start = openprose::outside_deps(modules.and_then(Path::parent).unwrap_or(dir));
    let home = std::env::home_dir().and_then(|home| dunce::canonicalize(home).ok());
    let is_top = |dir: &&Path| {
        [apm::LOCK, openprose::LOCK].iter().any(|lock| dir.join(lock).exists())
            || (dir.join(openprose::ATTACHED_ROOT).is_dir() && Some(*dir) != home.as_deref())
    };
    worktree::top_level(start).or_else(|| start.ancestors().find(is_top)).unwrap_or(start).to_owned()
}

fn ask_git(top: &Path) -> Result<BTreeMap<PathBuf, bool>> {
    let listed = worktree::list_files(top, &["-t", "--cached", "--others", "--exclude-standard"])?;
    Ok(listed.iter().filter_map(|line| line.split_once(' ')).map(|(tag, path)| (top.join(path), tag != "?")).collect())
}

fn walk(top: &Path) -> Result<BTreeMap<PathBuf, bool>> {
    let is_foreign = |entry: &walkdir::DirEntry| {
        [".git", "node_modules", apm::MODULES].iter().any(|name| entry.file_name() == *name)
            || (entry.file_name() == "deps" && entry.path().with_file_name(openprose::LOCK).exists())
    };
    let mut files = BTreeMap::new();
    for entry in WalkDir::new(top).min_depth(1).into_iter().filter_entry(|entry| !is_foreign(entry)) {
        let entry = entry.map_err(io::Error::from).doing("list the files of", top)?;
        if !entry.file_type().is_dir() {
            files.insert(entry.into_path(), false);
        }
    }
    Ok(files)
}
