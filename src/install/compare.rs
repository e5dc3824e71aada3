//! What is on disk, and how it differs from the files that were installed.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use walkdir::WalkDir;

use super::files::{self, File, FileSet};
use crate::util::error::{IoContext, Result};
use crate::util::{disk, platform};

/// One thing in an installed folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum OnDisk {
    /// A file at a path that the package has, or had.
    File(File),
    /// A file or a whole folder that the user added. It is not read.
    Added,
    /// Junk such as `.DS_Store`, a generated folder such as `.venv`, or an empty folder.
    Ignored,
}

/// The contents of an installed folder, keyed by the path from its top.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Disk(pub BTreeMap<PathBuf, OnDisk>);

impl Disk {
    /// Reads the files at `paths`, and only lists what is beside them. Follows no symlink.
    pub fn read<'a>(dir: &Path, paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Self> {
        let paths: BTreeSet<&Path> = paths.into_iter().map(PathBuf::as_path).collect();
        let folders: BTreeSet<&Path> = paths
            .iter()
            .flat_map(|path| path.ancestors().skip(1))
            .collect();
        let mut found = BTreeMap::new();
        let mut walk = WalkDir::new(dir).min_depth(1).into_iter();
        while let Some(entry) = walk.next() {
            let entry = entry.map_err(io::Error::from).doing("read", dir)?;
            let path = entry.path().strip_prefix(dir).unwrap_or(entry.path());
            let kind = entry.file_type();
            if kind.is_dir() {
                if folders.contains(path) {
                    continue;
                }
                walk.skip_current_dir();
            }
            let on_disk = if paths.contains(path) && (kind.is_file() || kind.is_symlink()) {
                let Some(file) = File::read(entry.path())? else {
                    continue;
                };
                OnDisk::File(file)
            } else if is_ignored(entry.path()) {
                OnDisk::Ignored
            } else {
                OnDisk::Added
            };
            found.insert(path.to_owned(), on_disk);
        }
        Ok(Self(found))
    }

    pub fn file(&self, path: &Path) -> Option<&File> {
        match self.0.get(path) {
            Some(OnDisk::File(file)) => Some(file),
            _ => None,
        }
    }

    /// Whether it holds only what is ignored, so that the package is not installed here.
    pub fn is_vacant(&self) -> bool {
        let mut entries = self.0.iter();
        entries.all(|(path, on_disk)| *on_disk == OnDisk::Ignored || disk::is_junk(path))
    }

    /// The local changes: the disk less `base`.
    pub fn changes_from(&self, base: &FileSet) -> Vec<LocalChange> {
        let mut changes = Vec::new();
        let paths: BTreeSet<_> = self.0.keys().chain(base.keys()).collect();
        for path in paths {
            if disk::is_junk(path) {
                continue;
            }
            let kind = match (base.get(path), self.0.get(path)) {
                (None, None | Some(OnDisk::Ignored)) => continue,
                (None, Some(_)) => ChangeKind::Added,
                (Some(_), None | Some(OnDisk::Ignored)) => ChangeKind::Deleted,
                (Some(_), Some(OnDisk::Added)) => ChangeKind::Modified,
                (Some(original), Some(OnDisk::File(file))) => {
                    if !file.has_content_of(original) {
                        ChangeKind::Modified
                    } else if !platform::IS_WINDOWS && file.kind != original.kind {
                        ChangeKind::ModeChanged
                    } else {
                        continue;
                    }
                }
            };
            changes.push(LocalChange::new(kind, path));
        }
        changes
    }

    /// How far the disk is from `base`: one for each changed file, and one for each line that only
    /// one side has.
    pub fn distance_from(&self, base: &FileSet) -> usize {
        let mut distance = 0;
        for change in self.changes_from(base) {
            let mut surplus: HashMap<&[u8], isize> = HashMap::new();
            for (file, sign) in [(self.file(&change.path), 1), (base.get(&change.path), -1)] {
                let bytes = file.map_or(&[][..], |file| &file.bytes);
                for line in bytes.split(|byte| *byte == b'\n') {
                    *surplus.entry(line.trim_ascii_end()).or_default() += sign;
                }
            }
            let lines: usize = surplus.values().map(|count| count.unsigned_abs()).sum();
            distance += 1 + lines;
        }
        distance
    }
}

/// Whether something that is no part of the package holds none of the user's work.
pub fn is_ignored(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default();
    if files::is_generated(name) || disk::is_junk(Path::new(name)) {
        return true;
    }
    disk::has_only_junk(path)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
    ModeChanged,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalChange {
    pub kind: ChangeKind,
    pub path: PathBuf,
}

impl LocalChange {
    pub fn new(kind: ChangeKind, path: impl Into<PathBuf>) -> Self {
        Self {
            kind,
            path: path.into(),
        }
    }
}

/// As `git status` puts it.
impl fmt::Display for LocalChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let label = match self.kind {
            ChangeKind::Added => "added",
            ChangeKind::Modified => "modified",
            ChangeKind::Deleted => "deleted",
            ChangeKind::ModeChanged => "mode changed",
        };
        write!(f, "{label}: {}", disk::with_slashes(&self.path))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::git::EntryKind;

    fn file_set(files: &[(&str, &str)]) -> FileSet {
        let file = |text: &str| File::new(EntryKind::File, text.as_bytes());
        files
            .iter()
            .map(|(path, text)| (path.into(), file(text)))
            .collect()
    }

    fn changes(base: &[(&str, &str)], on_disk: &[(&str, &str)]) -> Vec<String> {
        let dir = tempfile::tempdir().unwrap();
        for (path, text) in on_disk {
            if let Some(folder) = path.strip_suffix('/') {
                fs::create_dir_all(dir.path().join(folder)).unwrap();
                continue;
            }
            disk::create_parent(&dir.path().join(path)).unwrap();
            fs::write(dir.path().join(path), text).unwrap();
        }
        let base = file_set(base);
        let disk = Disk::read(dir.path(), base.keys()).unwrap();
        let changes = disk.changes_from(&base);
        changes.iter().map(ToString::to_string).collect()
    }

    #[test]
    fn any_difference_in_bytes_or_existence_is_a_change() {
        let base = [(".mcp.json", "{}"), ("a.md", "1\n2\n"), ("b/c.md", "1\n")];
        let on_disk = [("a.md", "1\n"), ("b/c.md", "1\n"), ("b/d/e.md", "")];
        assert_eq!(
            changes(&base, &on_disk),
            ["deleted: .mcp.json", "modified: a.md", "added: b/d"]
        );
    }

    #[test]
    fn line_ends_are_a_change_unless_git_converted_them_all() {
        let base = [("all", "1\n2\n"), ("binary", "\0\n"), ("one", "1\n2\n")];
        let on_disk = [
            ("all", "1\r\n2\r\n"),
            ("binary", "\0\r\n"),
            ("one", "1\r\n2\n"),
        ];
        assert_eq!(
            changes(&base, &on_disk),
            ["modified: binary", "modified: one"]
        );
    }

    #[test]
    fn junk_generated_folders_and_empty_folders_are_no_change() {
        let on_disk = [
            ("a/b.py", "1"),
            ("a/__pycache__/b.pyc", "x"),
            (".DS_Store", "x"),
            ("new/Thumbs.db", "x"),
            (".venv/bin/python", "x"),
            (".git/HEAD", "x"),
            ("empty/too/", ""),
        ];
        assert_eq!(changes(&[("a/b.py", "1")], &on_disk), [""; 0]);
    }

    #[test]
    #[cfg(unix)]
    fn a_mode_is_a_change() {
        let base = file_set(&[("run", "1")]);
        let executable = File::new(EntryKind::Executable, &b"1"[..]);
        let disk = Disk([("run".into(), OnDisk::File(executable))].into());
        assert_eq!(
            disk.changes_from(&base),
            [LocalChange::new(ChangeKind::ModeChanged, "run")]
        );
    }

    #[test]
    fn an_edited_copy_is_closest_to_the_version_that_it_came_from() {
        let old = file_set(&[("a", "1\n2\n3\nold\n")]);
        let new = file_set(&[("a", "1\n2\n3\nnew\n")]);
        let edited = File::new(EntryKind::File, &b"ours\n2\n3\nold\n"[..]);
        let disk = Disk([("a".into(), OnDisk::File(edited))].into());
        assert!(disk.distance_from(&old) < disk.distance_from(&new));
    }
}
