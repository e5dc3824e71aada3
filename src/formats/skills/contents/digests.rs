//! The files of one skill, in memory, and how an installed copy differs from a version.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::path::Path;
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use crate::git::EntryKind;
use crate::text;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

/// All files of one skill together. Real ones stay under a few MiB.
const MAX_SKILL_BYTES: u64 = 256 << 20;
/// What programs leave in a folder. It is nobody's work, and no part of any version.
const LITTER: [&str; 3] = ["__pycache__", "__pypackages__", ".DS_Store"];

/// By their paths from the top of the skill.
pub type Files = BTreeMap<String, File>;

#[derive(Debug, Clone)]
pub struct File {
    pub kind: EntryKind,
    /// For a link, what it says.
    pub bytes: Vec<u8>,
    /// Those of a file that was read from the disk.
    pub permissions: Option<fs::Permissions>,
}

impl File {
    pub fn is_link(&self) -> bool {
        self.kind == EntryKind::Symlink
    }

    /// Git changes line ends as it checks a committed copy out, so they are no edit.
    pub fn with_lf(&self) -> Cow<'_, [u8]> {
        text::with_lf(&self.bytes)
    }

    fn digest(&self) -> String {
        let hash = Sha256::new()
            .chain_update([u8::from(self.is_link())])
            .chain_update(self.with_lf());
        disk::hex(&hash.finalize()[..16])
    }

    /// Apart from line ends and modes.
    pub fn reads_like(&self, other: &Self) -> bool {
        self.is_link() == other.is_link() && self.with_lf() == other.with_lf()
    }
}

/// Counts the bytes of one skill against the limit.
#[derive(Default)]
pub struct SizeLimit(u64);

impl SizeLimit {
    pub fn add(&mut self, bytes: u64, skill: impl fmt::Display) -> Result<()> {
        self.0 += bytes;
        if self.0 > MAX_SKILL_BYTES {
            return Err(Error::new(format!(
                "{skill} is past the limit of {} for a skill",
                text::size(MAX_SKILL_BYTES)
            )));
        }
        Ok(())
    }
}

/// The files of an installed copy. No link is followed.
pub fn read(copy: &Path) -> Result<Files> {
    let mut files = Files::new();
    let mut limit = SizeLimit::default();
    let is_litter =
        |entry: &walkdir::DirEntry| LITTER.iter().any(|name| entry.file_name() == *name);
    for entry in WalkDir::new(copy)
        .min_depth(1)
        .into_iter()
        .filter_entry(|entry| !is_litter(entry))
    {
        let entry = entry.map_err(io::Error::from).doing("read", copy)?;
        let metadata = fs::symlink_metadata(entry.path()).doing("read", entry.path())?;
        if metadata.is_dir() {
            continue;
        }
        let is_named_in_utf8 = entry
            .path()
            .strip_prefix(copy)
            .is_ok_and(|inside| inside.to_str().is_some());
        if !is_named_in_utf8 || !(metadata.is_file() || metadata.is_symlink()) {
            let error = Error::new(format!(
                "{} is no plain file with a UTF-8 name",
                entry.path().display()
            ));
            return Err(error.hint("Move it out of the skill's folder."));
        }
        limit.add(metadata.len(), copy.display())?;
        let permissions = Some(metadata.permissions());
        let file = File {
            kind: kind_of(&metadata),
            bytes: disk::content(entry.path())?,
            permissions,
        };
        files.insert(disk::relative(entry.path(), copy), file);
    }
    Ok(files)
}

fn kind_of(metadata: &fs::Metadata) -> EntryKind {
    if metadata.is_symlink() {
        return EntryKind::Symlink;
    }
    #[cfg(unix)]
    if std::os::unix::fs::MetadataExt::mode(metadata) & 0o100 != 0 {
        return EntryKind::Executable;
    }
    EntryKind::File
}

/// Whether a copy may lack the file without anybody having deleted it: earlier releases of `skills` left these out.
pub fn may_be_left_out(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with(['_', '.']))
}

/// A digest of each file, blind to line ends and modes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digests(BTreeMap<String, String>);

impl Digests {
    pub fn of(files: &Files) -> Self {
        let is_litter = |path: &str| path.split('/').any(|part| LITTER.contains(&part));
        Self(
            files
                .iter()
                .filter(|(path, _)| !is_litter(path))
                .map(|(path, file)| (path.clone(), file.digest()))
                .collect(),
        )
    }

    /// Each file in which `copy` differs from this version.
    pub fn edits_in(&self, copy: &Self) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (path, digest) in &copy.0 {
            match self.0.get(path) {
                None => edits.push(Edit::Added(path.clone())),
                Some(original) if original != digest => edits.push(Edit::Changed(path.clone())),
                Some(_) => {}
            }
        }
        let deleted = self
            .0
            .keys()
            .filter(|path| !copy.0.contains_key(*path) && !may_be_left_out(path));
        edits.extend(deleted.cloned().map(Edit::Deleted));
        edits
    }

    pub fn has(&self, path: &str, file: &File) -> bool {
        self.0.get(path) == Some(&file.digest())
    }

    pub fn is_installed_as(&self, copy: &Self) -> bool {
        self.edits_in(copy).is_empty()
    }
}

/// What the user did to the file at this path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Edit {
    Added(String),
    Changed(String),
    Deleted(String),
}

impl fmt::Display for Edit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Added(path) => write!(f, "{path} was added"),
            Self::Changed(path) => write!(f, "{path} was changed"),
            Self::Deleted(path) => write!(f, "{path} was deleted"),
        }
    }
}
