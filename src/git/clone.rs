//! What stands in an installed folder, and whether replacing it would lose anything.

use std::{
    collections::BTreeMap,
    fmt, fs,
    path::{Path, PathBuf},
    time::UNIX_EPOCH,
};

use gix::bstr::ByteSlice;
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::{Entry, EntryKind, Objects, objects};
use crate::{
    disk,
    error::{IoContext, Result},
    model::CommitId,
};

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
        !entry.as_ref().is_ok_and(|entry| entry.file_type().is_dir() || (entry.depth() == 0 && entry.path().is_dir()))
    })
}

/// Compares the files in `dir` with `entries`, which lie below `prefix` in their commit, by content.
/// No ignore rule or index flag can hide a file from this.
pub fn compare_folder(dir: &Path, entries: &[Entry], prefix: &str) -> Result<Vec<Difference>> {
    let name = |entry: &'_ Entry| entry.path_in(prefix).to_owned();
    let mut expected: BTreeMap<_, _> =
        entries.iter().filter(|entry| entry.kind != EntryKind::Submodule).map(|entry| (name(entry), entry)).collect();
    let mut differences = Vec::new();
    for file in files(dir) {
        let file = file.map_err(std::io::Error::from).doing("read", dir)?;
        let path = disk::relative(file.path(), dir);
        match expected.remove(&path) {
            Some(entry) if holds(&file, entry).doing("read", file.path())? => {}
            Some(_) => differences.push(Difference::Modified(path)),
            None => differences.push(Difference::Untracked(path)),
        }
    }
    differences.extend(expected.into_keys().map(Difference::Deleted));
    Ok(differences)
}

fn holds(file: &DirEntry, entry: &Entry) -> std::io::Result<bool> {
    if file.path_is_symlink() {
        let target = fs::read_link(file.path())?;
        return Ok(
            entry.kind == EntryKind::Symlink && objects::is_blob(target.as_os_str().as_encoded_bytes(), &entry.id)
        );
    }
    if !file.file_type().is_file() {
        return Ok(false);
    }
    let bytes = fs::read(file.path())?;
    // A clone that git made under `autocrlf` has other line ends, and no edits.
    Ok(objects::is_blob(&bytes, &entry.id) || objects::is_blob(&bytes.replace("\r\n", "\n"), &entry.id))
}

/// Changes with the name, size or time of any file or pack.
fn fingerprint(dir: &Path) -> Option<String> {
    let mut hash = Sha256::new();
    for file in files(dir).chain(files(&dir.join(".git/objects/pack"))) {
        let file = file.ok()?;
        let metadata = file.metadata().ok()?;
        hash.update(file.path().strip_prefix(dir).ok()?.as_os_str().as_encoded_bytes());
        hash.update(metadata.len().to_le_bytes());
        hash.update(metadata.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_nanos().to_le_bytes());
    }
    Some(disk::hex(&hash.finalize()))
}

pub(super) fn stamp(dir: &Path, commit: &CommitId) -> Result<()> {
    let path = dir.join(STAMP);
    fs::write(&path, format!("{commit} {}\n", fingerprint(dir).unwrap_or_default())).doing("write", &path)
}

/// A folder of `deps/`, whoever made it.
pub struct Clone {
    dir: PathBuf,
}

impl Clone {
    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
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
        let detached_there =
            fs::read_to_string(self.dir.join(".git/HEAD")).is_ok_and(|head| head.trim_end() == commit.as_str());
        detached_there
            && self.dir.join(".git/index").is_file()
            && self.stamp().is_some_and(|(stamped, print)| stamped == *commit && Some(print) == fingerprint(&self.dir))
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
        let differences = compare_folder(&self.dir, &objects.entries(&head, "").ok()?, "").ok()?;
        Some((head, differences))
    }

    /// Whether HEAD is detached and there is an index, as in a finished install.
    pub fn is_detached(&self) -> bool {
        self.objects().is_some_and(|objects| {
            objects.0.index_path().is_file() && objects.0.head().is_ok_and(|head| head.is_detached())
        })
    }

    /// Work that only its git folder holds: staged files, and commits that `is_published` does not know.
    pub fn unpublished(&self, is_published: impl Fn(&CommitId) -> bool) -> Vec<String> {
        let Some(objects) = self.objects() else { return Vec::new() };
        let repository = &objects.0;
        let mut tips = Vec::from_iter(objects.peel("HEAD"));
        let mut known = Vec::from_iter(self.stamp().map(|(commit, _)| commit));
        for reference in repository.references().iter().flat_map(|references| references.all()).flatten().flatten() {
            let name = reference.name().as_bstr().to_string();
            let fetched = name.starts_with("refs/remotes/") || name.starts_with("refs/tags/");
            if fetched { &mut known } else { &mut tips }.extend(objects.peel(&name));
        }
        // A commit made on the detached HEAD and then left is named by the reflog alone.
        let reflog = fs::read(repository.git_dir().join("logs/HEAD")).unwrap_or_default();
        let commits = reflog.lines().filter(|line| line.contains_str("\tcommit"));
        tips.extend(commits.filter_map(|line| CommitId::parse(line.fields().nth(1)?.to_str().ok()?)));
        tips.sort();
        tips.dedup();
        tips.retain(|tip| {
            !known.iter().any(|known| objects.is_ancestor(tip, known).unwrap_or(false)) && !is_published(tip)
        });
        let mut work: Vec<_> = tips.iter().map(|tip| format!("local commit: {}", tip.short())).collect();

        let committed = objects.peel("HEAD").and_then(|head| objects.entries(&head, "").ok());
        if let (Ok(index), Some(committed)) = (repository.open_index(), committed) {
            let ids: std::collections::HashSet<_> = committed.iter().map(|entry| entry.id).collect();
            let staged = index.entries().iter().filter(|entry| !ids.contains(&entry.id));
            work.extend(staged.map(|entry| format!("staged: {}", entry.path(&index))));
        }
        work
    }
}
