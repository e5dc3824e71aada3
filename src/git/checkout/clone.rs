//! What stands in an installed folder, and whether replacing it would lose anything.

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
use crate::util::{disk, repo_path};

/// Holds `<commit> <fingerprint>`, as they were when prosedeps made the clone.
const STAMP: &str = ".git/prosedeps-v1";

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

/// Everything but folders, less the top `.git`, in a fixed order.
fn files(dir: &Path) -> impl Iterator<Item = Result<DirEntry, walkdir::Error>> + use<> {
    let walk = WalkDir::new(dir).sort_by_file_name().into_iter();
    let outside_git = walk.filter_entry(|entry| entry.depth() != 1 || entry.file_name() != ".git");
    outside_git.filter(|entry| {
        !entry.as_ref().is_ok_and(|entry| {
            entry.file_type().is_dir() || (entry.depth() == 0 && entry.path().is_dir())
        })
    })
}

/// Compares the files in `dir` with `entries`, which lie below `prefix` in their commit, by content.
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
        match expected.remove(&path) {
            _ if disk::is_junk(Path::new(&path)) => {}
            Some(entry) if holds(&file, entry).doing("read", file.path())? => {}
            Some(_) => differences.push(Difference::Modified(path)),
            None => differences.push(Difference::Untracked(path)),
        }
    }
    expected.retain(|path, _| !disk::is_junk(Path::new(path)));
    differences.extend(expected.into_keys().map(Difference::Deleted));
    Ok(differences)
}

fn holds(file: &DirEntry, entry: &Entry) -> std::io::Result<bool> {
    if file.path_is_symlink() {
        let target = fs::read_link(file.path())?;
        return Ok(entry.kind == EntryKind::Symlink
            && objects::is_blob(target.as_os_str().as_encoded_bytes(), &entry.id));
    }
    if !file.file_type().is_file() {
        return Ok(false);
    }
    Ok(entry.has_content(&fs::read(file.path())?))
}

impl Entry {
    /// Whether `bytes` are this file, perhaps with the line ends that `core.autocrlf` gives it.
    pub fn has_content(&self, bytes: &[u8]) -> bool {
        objects::is_blob(bytes, &self.id)
            || objects::is_blob(&bytes.replace("\r\n", "\n"), &self.id)
    }
}

/// The files that are executable on disk and not in git, or the other way round.
fn changed_modes(dir: &Path, entries: &[Entry]) -> Vec<Difference> {
    let is_executable = |path: &Path| {
        let mode = disk::mode(&fs::symlink_metadata(path).ok()?)?;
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

/// Changes with the name, size or time of any file or pack. `None`, which matches no stamp, where one cannot be read.
fn fingerprint(dir: &Path) -> Option<String> {
    let mut hash = Sha256::new();
    for file in files(dir).chain(files(&dir.join(".git/objects/pack"))) {
        let file = file.ok()?;
        let metadata = file.metadata().ok()?;
        hash.update(
            file.path()
                .strip_prefix(dir)
                .ok()?
                .as_os_str()
                .as_encoded_bytes(),
        );
        hash.update(metadata.len().to_le_bytes());
        hash.update(
            metadata
                .modified()
                .ok()?
                .duration_since(UNIX_EPOCH)
                .ok()?
                .as_nanos()
                .to_le_bytes(),
        );
    }
    Some(disk::hex(&hash.finalize()))
}

pub(in crate::git) fn stamp(dir: &Path, commit: &CommitId) -> Result<()> {
    let path = dir.join(STAMP);
    fs::write(
        &path,
        format!("{commit} {}\n", fingerprint(dir).unwrap_or_default()),
    )
    .doing("write", &path)
}

/// A folder of `deps/`, whoever made it.
pub struct Checkout {
    dir: PathBuf,
}

impl Checkout {
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.to_owned(),
        }
    }

    fn stamp(&self) -> Option<(CommitId, String)> {
        let stamp = fs::read_to_string(self.dir.join(STAMP)).ok()?;
        let (commit, fingerprint) = stamp.trim_end().split_once(' ')?;
        Some((CommitId::parse(commit)?, fingerprint.to_owned()))
    }

    /// Whether prosedeps made it.
    pub fn is_ours(&self) -> bool {
        self.stamp().is_some()
    }

    /// Whether it is exactly as prosedeps left it at `commit`, judged by file sizes and times alone.
    pub fn is_untouched_at(&self, commit: &CommitId) -> bool {
        self.is_detached_at(commit)
            && self.dir.join(".git/index").is_file()
            && self.stamp().is_some_and(|(stamped, print)| {
                stamped == *commit && Some(print) == fingerprint(&self.dir)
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

    /// Its commit, and how its files differ from it. `None` if it is no whole git repository.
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
        self.objects().is_some_and(|objects| {
            objects.repository.index_path().is_file()
                && objects
                    .repository
                    .head()
                    .is_ok_and(|head| head.is_detached())
        })
    }

    /// What only its git folder holds, one line for each piece: staged files, other work trees, and commits that
    /// are neither on a branch of a remote nor `is_published`. Where that cannot be told, the reason is such a line.
    pub fn work_in_git_folder(&self, is_published: impl Fn(&CommitId) -> bool) -> Vec<String> {
        let git_dir = self.dir.join(".git");
        let search = || -> Result<Vec<String>> {
            if !disk::exists(&git_dir)? {
                return Ok(Vec::new());
            }
            if git_dir.is_symlink() || !git_dir.is_dir() {
                return Ok(vec![
                    "its .git is a symlink or a file, not a directory".into(),
                ]);
            }
            let contents = contents(&git_dir)?;
            let has = |folder: &str| {
                contents
                    .iter()
                    .any(|path| repo_path::below(path, folder).is_some())
            };
            if has("worktrees") || has("modules") {
                return Ok(vec![
                    "a linked worktree or a submodule depends on it".into(),
                ]);
            }
            if !has("objects") || self.is_as_we_made_it(&contents) {
                return Ok(Vec::new());
            }
            let mut work = self.ask_git_for_work(&git_dir, &is_published)?;
            // Where git made the clone, the hooks came from the user's template.
            let hooks = contents
                .iter()
                .filter(|path| self.is_ours() && path.starts_with("hooks/"));
            work.extend(
                hooks
                    .filter(|path| !path.ends_with(".sample"))
                    .map(|path| format!("added: .git/{path}")),
            );
            Ok(work)
        };
        search().unwrap_or_else(|error| {
            vec![format!(
                "its .git directory could not be read: {}",
                error.message
            )]
        })
    }

    /// Whatever git does for a user leaves a loose object, a ref or a log.
    fn is_as_we_made_it(&self, contents: &[String]) -> bool {
        let is_ours = |path: &String| {
            disk::is_junk(Path::new(path))
                || ["HEAD", "config", "index", "info/attributes", "prosedeps-v1"]
                    .contains(&path.as_str())
                || path.starts_with("objects/pack/")
        };
        contents.iter().all(is_ours)
            && self
                .stamp()
                .is_some_and(|(commit, _)| self.is_detached_at(&commit))
    }

    /// Git itself is asked, since it alone knows every way in which refs and their logs are stored.
    fn ask_git_for_work(
        &self,
        git_dir: &Path,
        is_published: &dyn Fn(&CommitId) -> bool,
    ) -> Result<Vec<String>> {
        const MOST_COMMITS: usize = 5;
        let ask = |arguments: &[&str]| worktree::ask_git_folder(git_dir, &self.dir, arguments);
        let mut unreached = vec!["rev-list", "--all", "--reflog", "--not", "--remotes"];
        let stamp = self.stamp();
        unreached.extend(stamp.iter().map(|(commit, _)| commit.as_str()));
        let commits = ask(&unreached)?;
        let local = commits
            .lines()
            .filter_map(CommitId::parse)
            .filter(|commit| !is_published(commit));
        let mut work: Vec<_> = local
            .take(MOST_COMMITS)
            .map(|commit| format!("local commit: {}", commit.short()))
            .collect();

        let staged = ask(&[
            "diff",
            "--cached",
            "--name-only",
            "--no-renames",
            "--diff-filter=d",
            "-z",
        ])?;
        work.extend(
            staged
                .split_terminator('\0')
                .map(|path| format!("staged: {path}")),
        );
        Ok(work)
    }
}

/// Every file below `dir`, by its path from there.
fn contents(dir: &Path) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for file in files(dir) {
        paths.push(disk::relative(
            file.map_err(std::io::Error::from)
                .doing("read", dir)?
                .path(),
            dir,
        ));
    }
    Ok(paths)
}
