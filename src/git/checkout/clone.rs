//! The state of an installed clone, and whether replacing it would lose local changes.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{fmt, fs};

use gix::bstr::ByteSlice;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use crate::git::read::objects;
use crate::git::{Entry, EntryKind, Objects, worktree};
use crate::model::CommitId;
use crate::util::error::{IoContext, Result};
use crate::util::{disk, platform, repo_path};

const STAMP: &str = ".git/prosedeps-v1";

/// The state of a clone when prosedeps created it, stored as `<commit> <fingerprint>`.
struct Stamp {
    commit: CommitId,
    fingerprint: String,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Difference {
    Modified(String),
    Untracked(String),
    Deleted(String),
}

impl Difference {
    pub fn path(&self) -> &str {
        let (Self::Modified(path) | Self::Untracked(path) | Self::Deleted(path)) = self;
        path
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Modified(path) => write!(f, "modified: {path}"),
            Self::Untracked(path) => write!(f, "untracked: {path}"),
            Self::Deleted(path) => write!(f, "deleted: {path}"),
        }
    }
}

/// Every entry that is not a directory, except in the top-level `.git`, sorted by name.
fn files(dir: &Path) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> + use<> {
    let is_git_dir = |entry: &DirEntry| entry.depth() == 1 && entry.file_name() == ".git";
    // `dir` itself may be a symlink to a directory.
    let is_dir = |entry: &DirEntry| {
        entry.file_type().is_dir() || (entry.depth() == 0 && entry.path().is_dir())
    };
    let walk = WalkDir::new(dir).sort_by_file_name().into_iter();
    walk.filter_entry(move |entry| !is_git_dir(entry))
        .filter(move |entry| !entry.as_ref().is_ok_and(is_dir))
}

/// Compares the content of the files in `dir` with `entries`, which are below `prefix` in git.
/// No ignore rule or index flag can hide a file from this.
pub fn compare_folder(dir: &Path, entries: &[Entry], prefix: &str) -> Result<Vec<Difference>> {
    let name = |entry: &'_ Entry| entry.path_in(prefix).to_owned();
    let mut expected: BTreeMap<_, _> = entries
        .iter()
        .filter(|entry| entry.kind != EntryKind::Submodule)
        .map(|entry| (name(entry), entry))
        .collect();
    let mut differences = Vec::new();
    for file in files(dir) {
        let file = file.map_err(std::io::Error::from).doing("read", dir)?;
        let path = disk::relative(file.path(), dir);
        if disk::is_junk(Path::new(&path)) {
            continue;
        }
        match expected.remove(&path) {
            Some(entry) if matches_entry(&file, entry).doing("read", file.path())? => {}
            Some(_) => differences.push(Difference::Modified(path)),
            None => differences.push(Difference::Untracked(path)),
        }
    }
    expected.retain(|path, _| !disk::is_junk(Path::new(path)));
    differences.extend(expected.into_keys().map(Difference::Deleted));
    Ok(differences)
}

fn matches_entry(file: &DirEntry, entry: &Entry) -> std::io::Result<bool> {
    if file.path_is_symlink() {
        let target = platform::read_link(file.path())?;
        return Ok(entry.kind == EntryKind::Symlink && objects::is_blob(&target, &entry.id));
    }
    if !file.file_type().is_file() {
        return Ok(false);
    }
    Ok(entry.has_content(&fs::read(file.path())?))
}

impl Entry {
    /// Whether `bytes` are this file, perhaps with the line endings that `core.autocrlf` gives it.
    pub fn has_content(&self, bytes: &[u8]) -> bool {
        objects::is_blob(bytes, &self.id)
            || objects::is_blob(&bytes.replace("\r\n", "\n"), &self.id)
    }
}

/// The files that are executable on disk and not in git, or the reverse.
fn changed_modes(dir: &Path, entries: &[Entry]) -> Vec<Difference> {
    let is_executable = |path: &Path| {
        let mode = platform::mode(&fs::symlink_metadata(path).ok()?)?;
        Some(mode & 0o100 != 0)
    };
    // A file system without modes shows every file as executable.
    if is_executable(&dir.join(".git/HEAD")) != Some(false) {
        return Vec::new();
    }
    let mut changed = Vec::new();
    for entry in entries.iter().filter(|entry| entry.is_file()) {
        let in_git = entry.kind == EntryKind::Executable;
        if is_executable(&dir.join(&entry.path)) == Some(!in_git) {
            changed.push(Difference::Modified(entry.path.clone()));
        }
    }
    changed
}

/// A digest of the name, size and modification time of every file and pack. `None` if one cannot be
/// read, which matches no stamp.
fn fingerprint(dir: &Path) -> Option<String> {
    let mut hash = Sha256::new();
    for file in files(dir).chain(files(&dir.join(".git/objects/pack"))) {
        let file = file.ok()?;
        let name = file.path().strip_prefix(dir).ok()?;
        let metadata = file.metadata().ok()?;
        let modified = metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?;
        hash.update(name.as_os_str().as_encoded_bytes());
        hash.update(metadata.len().to_le_bytes());
        hash.update(modified.as_nanos().to_le_bytes());
    }
    Some(disk::hex(&hash.finalize()))
}

pub(in crate::git) fn stamp(dir: &Path, commit: &CommitId) -> Result<()> {
    let path = dir.join(STAMP);
    let fingerprint = fingerprint(dir).unwrap_or_default();
    fs::write(&path, format!("{commit} {fingerprint}\n")).doing("write", &path)
}

/// A directory in `deps/`, whether or not prosedeps created it.
pub struct Checkout {
    dir: PathBuf,
}

impl Checkout {
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
        }
    }

    fn stamp(&self) -> Option<Stamp> {
        let stamp = fs::read_to_string(self.dir.join(STAMP)).ok()?;
        let (commit, fingerprint) = stamp.trim_end().split_once(' ')?;
        Some(Stamp {
            commit: CommitId::parse(commit)?,
            fingerprint: fingerprint.to_owned(),
        })
    }

    /// Whether prosedeps created it.
    pub fn is_ours(&self) -> bool {
        self.stamp().is_some()
    }

    /// Whether it is exactly as prosedeps left it at `commit`, judged by file sizes and times.
    pub fn is_untouched_at(&self, commit: &CommitId) -> bool {
        self.is_detached_at(commit)
            && self.dir.join(".git/index").is_file()
            && self.stamp().is_some_and(|stamp| {
                stamp.commit == *commit && Some(stamp.fingerprint) == fingerprint(&self.dir)
            })
    }

    fn is_detached_at(&self, commit: &CommitId) -> bool {
        fs::read_to_string(self.dir.join(".git/HEAD"))
            .is_ok_and(|head| head.trim_end() == commit.as_str())
    }

    fn objects(&self) -> Option<Objects> {
        Objects::open(&self.dir.join(".git")).ok()
    }

    pub fn head(&self) -> Option<CommitId> {
        self.objects()?.peel("HEAD")
    }

    /// Its commit, and how its files differ from it. `None` if it is not a readable git repository.
    pub fn status(&self) -> Option<(CommitId, Vec<Difference>)> {
        let objects = self.objects()?;
        let head = objects.peel("HEAD")?;
        let entries = objects.entries(&head, "").ok()?;
        let mut differences = compare_folder(&self.dir, &entries, "").ok()?;
        differences.extend(changed_modes(&self.dir, &entries));
        differences.sort();
        differences.dedup();
        Some((head, differences))
    }

    /// Whether HEAD is detached and there is an index, as in a finished install.
    pub fn is_detached(&self) -> bool {
        let Some(objects) = self.objects() else {
            return false;
        };
        let repository = &objects.repository;
        repository.index_path().is_file() && repository.head().is_ok_and(|head| head.is_detached())
    }

    /// One line for each local change that exists only in `.git`: staged files, linked worktrees,
    /// and commits that are neither on a remote branch nor `is_published`. A failure to check is
    /// such a line too, so that the clone is not replaced.
    pub fn work_in_git_folder(&self, is_published: impl Fn(&CommitId) -> bool) -> Vec<String> {
        match self.search_git_dir(&is_published) {
            Ok(work) => work,
            Err(error) => vec![format!("its .git directory could not be read: {error}")],
        }
    }

    fn search_git_dir(&self, is_published: &dyn Fn(&CommitId) -> bool) -> Result<Vec<String>> {
        let git_dir = self.dir.join(".git");
        if !disk::exists(&git_dir)? {
            return Ok(Vec::new());
        }
        if git_dir.is_symlink() || !git_dir.is_dir() {
            return Ok(vec![
                "its .git is a symlink or a file, not a directory".into(),
            ]);
        }
        let git_files = relative_paths(&git_dir)?;
        let has_files_in = |folder: &str| {
            let mut paths = git_files.iter();
            paths.any(|path| repo_path::below(path, folder).is_some())
        };
        if has_files_in("worktrees") || has_files_in("modules") {
            return Ok(vec![
                "a linked worktree or a submodule depends on it".into(),
            ]);
        }
        if !has_files_in("objects") || self.is_git_dir_untouched(&git_files) {
            return Ok(Vec::new());
        }
        let mut work = self.local_commits(&git_dir, is_published)?;
        work.extend(self.staged_files(&git_dir)?);
        // In a clone that git created, the hooks come from the user's template.
        if self.is_ours() {
            for path in &git_files {
                if path.starts_with("hooks/") && !path.ends_with(".sample") {
                    work.push(format!("added: .git/{path}"));
                }
            }
        }
        Ok(work)
    }

    /// Any git command that saves work leaves a loose object, a ref or a reflog.
    fn is_git_dir_untouched(&self, git_files: &[String]) -> bool {
        const OUR_FILES: [&str; 5] = ["HEAD", "config", "index", "info/attributes", "prosedeps-v1"];
        let is_ours = |path: &String| {
            disk::is_junk(Path::new(path))
                || OUR_FILES.contains(&path.as_str())
                || path.starts_with("objects/pack/")
        };
        if !git_files.iter().all(is_ours) {
            return false;
        }
        self.stamp()
            .is_some_and(|stamp| self.is_detached_at(&stamp.commit))
    }

    /// Runs the system's git, since only it can read every storage format of refs and reflogs.
    fn local_commits(
        &self,
        git_dir: &Path,
        is_published: &dyn Fn(&CommitId) -> bool,
    ) -> Result<Vec<String>> {
        const MAX_LISTED: usize = 5;
        let stamp = self.stamp();
        let mut arguments = vec!["rev-list", "--all", "--reflog", "--not", "--remotes"];
        if let Some(stamp) = &stamp {
            arguments.push(stamp.commit.as_str());
        }
        let output = worktree::ask_git_folder(git_dir, &self.dir, &arguments)?;
        Ok(output
            .lines()
            .filter_map(CommitId::parse)
            .filter(|commit| !is_published(commit))
            .take(MAX_LISTED)
            .map(|commit| format!("local commit: {}", commit.short()))
            .collect())
    }

    fn staged_files(&self, git_dir: &Path) -> Result<Vec<String>> {
        let arguments = [
            "diff",
            "--cached",
            "--name-only",
            "--no-renames",
            "--diff-filter=d",
            "-z",
        ];
        let output = worktree::ask_git_folder(git_dir, &self.dir, &arguments)?;
        let paths = output.split_terminator('\0');
        Ok(paths.map(|path| format!("staged: {path}")).collect())
    }
}

/// The path of every file below `dir`, relative to it.
fn relative_paths(dir: &Path) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for file in files(dir) {
        let file = file.map_err(std::io::Error::from).doing("read", dir)?;
        paths.push(disk::relative(file.path(), dir));
    }
    Ok(paths)
}
