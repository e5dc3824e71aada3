//! The files of the user's own repository at one point, read with no checkout.
//!
//! That point may be a stranger's branch. So git always runs at the top of the work tree, where no
//! folder of the branch can pass for a repository, and no command is used that applies attributes,
//! filters or hooks.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use gix::ObjectId;

use crate::git::read::entry::EntryKind;
use crate::git::system::{cannot_start, git, ids_as_input};
use crate::git::worktree;
use crate::model::CommitId;
use crate::text;
use crate::util::error::{Error, IoContext, Result};
use crate::util::{disk, repo_path};

/// The total size of the files that one read may load.
const MAX_BYTES: u64 = 1 << 30;
/// The longest chain of symlinks that is followed.
pub const MAX_HOPS: usize = 40;

pub struct ProjectVersion {
    top: PathBuf,
    /// By their paths from the top.
    files: BTreeMap<String, ListedFile>,
    /// The commit of each, by its path from the top.
    submodules: BTreeMap<String, String>,
}

#[derive(Clone, Copy, PartialEq)]
struct ListedFile {
    kind: EntryKind,
    /// `None` for a file of the work tree.
    id: Option<ObjectId>,
}

fn git_at(top: &Path) -> Command {
    let mut git = git();
    git.current_dir(top)
        .args(["--no-replace-objects", "--no-optional-locks"]);
    git
}

fn stdout_of(output: Output) -> Result<Vec<u8>> {
    if output.status.success() {
        return Ok(output.stdout);
    }
    let stderr = String::from_utf8_lossy(&output.stderr);
    Err(Error::new("Cannot read the project's history").details(stderr.lines().map(text::redact)))
}

/// The commit that git prints. `None` where it finds none.
fn ask_for_commit(top: &Path, arguments: &[&str]) -> Result<Option<CommitId>> {
    let output = git_at(top).args(arguments).output().map_err(cannot_start)?;
    if output.status.code() == Some(1) {
        return Ok(None);
    }
    Ok(CommitId::parse(
        String::from_utf8_lossy(&stdout_of(output)?).trim(),
    ))
}

pub fn find_commit(top: &Path, rev: &str) -> Result<Option<CommitId>> {
    if rev.starts_with('-') {
        return Ok(None);
    }
    ask_for_commit(
        top,
        &[
            "rev-parse",
            "--verify",
            "--quiet",
            &format!("{rev}^{{commit}}"),
        ],
    )
}

pub fn merge_base(top: &Path, one: &CommitId, other: &CommitId) -> Result<Option<CommitId>> {
    ask_for_commit(top, &["merge-base", one.as_str(), other.as_str()])
}

pub fn is_shallow(top: &Path) -> Result<bool> {
    let output = git_at(top)
        .args(["rev-parse", "--is-shallow-repository"])
        .output()
        .map_err(cannot_start)?;
    Ok(stdout_of(output)?.starts_with(b"true"))
}

impl ProjectVersion {
    /// Before the first commit.
    pub fn empty(top: &Path) -> Self {
        Self {
            top: top.to_owned(),
            files: BTreeMap::new(),
            submodules: BTreeMap::new(),
        }
    }

    pub fn at_commit(top: &Path, commit: &CommitId) -> Result<Self> {
        let output = git_at(top)
            .args(["ls-tree", "-r", "-z", commit.as_str()])
            .output()
            .map_err(cannot_start)?;
        let mut version = Self::empty(top);
        for line in String::from_utf8_lossy(&stdout_of(output)?).split_terminator('\0') {
            let (path, listed) = parse_listed(line).ok_or_else(|| {
                Error::new(format!("Unexpected output from `git ls-tree`: {line}"))
            })?;
            // Git refuses to check such a path out, and here it could lead out of a scratch folder.
            if !is_safe_path(path) {
                return Err(Error::new(format!(
                    "Commit {} contains the unsafe path `{path}`",
                    commit.short()
                )));
            }
            if let (EntryKind::Submodule, Some(id)) = (listed.kind, listed.id) {
                version.submodules.insert(path.to_owned(), id.to_string());
            } else {
                version.files.insert(path.to_owned(), listed);
            }
        }
        Ok(version)
    }

    /// What `git add --all` would commit. Submodules are as the index has them.
    pub fn in_work_tree(top: &Path) -> Result<Self> {
        let mut version = Self::empty(top);
        for path in worktree::list_files(top, &["--cached", "--others", "--exclude-standard"])? {
            let full_path = top.join(&path);
            if !disk::exists(&full_path)? {
                continue;
            }
            let metadata = fs::symlink_metadata(&full_path).doing("read", &full_path)?;
            let kind = if metadata.is_symlink() {
                EntryKind::Symlink
            } else if metadata.is_file() {
                EntryKind::File
            } else {
                continue;
            };
            version.files.insert(path, ListedFile { kind, id: None });
        }
        let has_text_links = LazyCell::new(|| checks_links_out_as_text(top));
        for line in worktree::list_files(top, &["--stage"])? {
            // `<mode> <id> <stage>\t<path>`.
            let Some((about, path)) = line.split_once('\t') else {
                continue;
            };
            match about.split(' ').collect::<Vec<_>>()[..] {
                ["160000", id, _] => {
                    version.submodules.insert(path.to_owned(), id.to_owned());
                }
                ["120000", ..] if *has_text_links => {
                    if let Some(file) = version.files.get_mut(path) {
                        file.kind = EntryKind::Symlink;
                    }
                }
                _ => {}
            }
        }
        Ok(version)
    }

    /// As if the folder had been renamed. Only for the version of a commit.
    pub fn move_folder(&mut self, from: &str, to: &str) {
        fn rename<T>(map: &mut BTreeMap<String, T>, from: &str, to: &str) {
            for (path, value) in std::mem::take(map) {
                let moved = repo_path::below(&path, from).map(|inside| format!("{to}/{inside}"));
                map.insert(moved.unwrap_or(path), value);
            }
        }
        rename(&mut self.files, from, to);
        rename(&mut self.submodules, from, to);
    }

    pub fn submodules(&self) -> &BTreeMap<String, String> {
        &self.submodules
    }

    /// The target of each symlink, by its path.
    pub fn links(&self) -> Result<BTreeMap<String, String>> {
        let targets = self.read(self.paths().filter(|path| self.is_link(path)))?;
        let as_text = |(link, target): (String, Vec<u8>)| {
            (link, String::from_utf8_lossy(&target).into_owned())
        };
        Ok(targets.into_iter().map(as_text).collect())
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// Whether the repository has that commit, in any of its versions.
    pub fn knows_commit(&self, commit: &CommitId) -> bool {
        worktree::has_commit(&self.top, commit)
    }

    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub fn is_link(&self, path: &str) -> bool {
        self.files
            .get(path)
            .is_some_and(|listed| listed.kind == EntryKind::Symlink)
    }

    /// False only if the file is known to be the same in both without reading it.
    pub fn may_differ(&self, other: &Self, path: &str) -> bool {
        let (own, others) = (self.files.get(path), other.files.get(path));
        own != others || own.is_some_and(|listed| listed.id.is_none())
    }

    /// The content of each of `paths` that exists. For a symlink, that is its target.
    pub fn read<'a>(
        &self,
        paths: impl IntoIterator<Item = &'a str>,
    ) -> Result<BTreeMap<String, Vec<u8>>> {
        let mut contents = BTreeMap::new();
        let mut committed = Vec::new();
        let mut total = 0;
        for path in paths {
            match self.files.get(path) {
                Some(ListedFile { id: Some(id), .. }) => committed.push((path, *id)),
                Some(ListedFile { id: None, .. }) => {
                    let full_path = self.top.join(path);
                    total += fs::symlink_metadata(&full_path)
                        .doing("read", &full_path)?
                        .len();
                    check_total(total)?;
                    contents.insert(path.to_owned(), disk::content(&full_path)?);
                }
                None => {}
            }
        }
        let ids: Vec<_> = committed.iter().map(|(_, id)| *id).collect();
        for ((path, _), blob) in committed.into_iter().zip(self.blobs(&ids)?) {
            contents.insert(path.to_owned(), blob);
        }
        Ok(contents)
    }

    /// The file that `path` is, or that it leads to. `None` for a link to anything but a file of
    /// this version.
    pub fn follow(&self, path: &str) -> Result<Option<String>> {
        let mut path = path.to_owned();
        for _ in 0..MAX_HOPS {
            if !self.is_link(&path) {
                return Ok(self.files.contains_key(&path).then_some(path));
            }
            let target = self
                .read([path.as_str()])?
                .remove(&path)
                .unwrap_or_default();
            match repo_path::join(repo_path::parent(&path), &String::from_utf8_lossy(&target)) {
                Some(next) => path = next,
                None => break,
            }
        }
        Ok(None)
    }

    fn blobs(&self, ids: &[ObjectId]) -> Result<Vec<Vec<u8>>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        let batch = |mode: &str| {
            let mut git = git_at(&self.top);
            git.args(["cat-file", mode]).stdin(ids_as_input(ids)?);
            stdout_of(git.output().map_err(cannot_start)?)
        };
        let missing_object = || {
            Error::new("An object is missing from the project's git repository")
                .hint("Run `git fsck`.")
        };
        let sizes = batch("--batch-check=%(objectsize)")?;
        let sizes: Option<Vec<usize>> = String::from_utf8_lossy(&sizes)
            .lines()
            .map(|size| size.parse().ok())
            .collect();
        let sizes = sizes
            .filter(|sizes| sizes.len() == ids.len())
            .ok_or_else(missing_object)?;
        check_total(sizes.iter().map(|size| *size as u64).sum())?;

        // Each blob has an empty header line before it, and a newline after it.
        let output = batch("--batch=")?;
        let mut start = 1;
        let mut blobs = Vec::new();
        for size in sizes {
            let blob = output.get(start..start + size).ok_or_else(missing_object)?;
            blobs.push(blob.to_vec());
            start += size + 2;
        }
        Ok(blobs)
    }
}

fn check_total(bytes: u64) -> Result<()> {
    if bytes > MAX_BYTES {
        return Err(Error::new(format!(
            "The files to review exceed the limit of {}",
            text::size(MAX_BYTES)
        )));
    }
    Ok(())
}

/// As git does by default on Windows. It then commits such a file as the symlink that it was.
fn checks_links_out_as_text(top: &Path) -> bool {
    let output = git_at(top)
        .args(["config", "--type=bool", "core.symlinks"])
        .output();
    // If git cannot say, the file counts as one that has replaced the link, which is reported.
    output.is_ok_and(|output| output.stdout.trim_ascii() == b"false")
}

/// `100644 blob <id>\t<path>`.
fn parse_listed(line: &str) -> Option<(&str, ListedFile)> {
    let (about, path) = line.split_once('\t')?;
    let [mode, _, id] = about.split(' ').collect::<Vec<_>>()[..] else {
        return None;
    };
    let kind = match mode {
        "120000" => EntryKind::Symlink,
        "160000" => EntryKind::Submodule,
        _ => EntryKind::File,
    };
    let id = ObjectId::from_hex(id.as_bytes()).ok()?;
    Some((path, ListedFile { kind, id: Some(id) }))
}

fn is_safe_path(path: &str) -> bool {
    let is_a_name = |part: std::path::Component<'_>| match part {
        std::path::Component::Normal(name) => !name.eq_ignore_ascii_case(".git"),
        _ => false,
    };
    Path::new(path).components().all(is_a_name)
}
