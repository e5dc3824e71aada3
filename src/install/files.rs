//! Files in memory, and the names that are never counted as the user's work.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gix::bstr::ByteSlice;
use sha2::{Digest, Sha256};

use crate::git::EntryKind;
use crate::text;
use crate::util::error::{Error, IoContext, Result};
use crate::util::{disk, platform};

/// The most bytes that are read of one package. Real ones stay under a few MiB.
pub const MAX_PACKAGE_BYTES: u64 = 256 << 20;

/// Folders that a package manager or git fills. They are left in place, unread.
const GENERATED: [&str; 5] = [".git", ".venv", "__pypackages__", "node_modules", "venv"];

pub fn is_generated(name: &OsStr) -> bool {
    GENERATED.iter().any(|generated| name == *generated)
}

/// Keyed by the path from the top of the package.
pub type FileSet = BTreeMap<PathBuf, File>;

/// A regular file or a symlink.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct File {
    pub kind: EntryKind,
    /// For a symlink, its target.
    pub bytes: Arc<[u8]>,
    /// The Unix permission bits. `None` leaves them to the umask, as for a file from git.
    pub mode: Option<u32>,
}

impl File {
    pub fn new(kind: EntryKind, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self {
            kind,
            bytes: bytes.into(),
            mode: None,
        }
    }

    /// Does not follow a symlink. `None` if nothing is at `path`.
    pub fn read(path: &Path) -> Result<Option<Self>> {
        if !disk::exists(path)? {
            return Ok(None);
        }
        let metadata = fs::symlink_metadata(path).doing("read", path)?;
        if metadata.is_symlink() {
            return Ok(Some(Self::new(EntryKind::Symlink, disk::content(path)?)));
        }
        if !metadata.is_file() {
            let message = format!("{} is not a regular file", path.display());
            return Err(Error::new(message).hint("Move it away, then try again."));
        }
        SizeLimit::default().add(metadata.len(), path.display())?;
        let file = Self::new(EntryKind::File, disk::content(path)?);
        Ok(Some(file.with_mode(platform::mode(&metadata))))
    }

    /// Sets the permission bits, and the kind that follows from them.
    pub fn with_mode(self, mode: Option<u32>) -> Self {
        let kind = match mode {
            None => self.kind,
            Some(_) if self.is_link() => return self,
            Some(mode) if mode & 0o100 != 0 => EntryKind::Executable,
            Some(_) => EntryKind::File,
        };
        Self { kind, mode, ..self }
    }

    /// Creates the file. Nothing may be at `path`.
    pub fn write(&self, path: &Path) -> Result<()> {
        self.create(path).doing("write", path)?;
        // The umask has taken bits away from the mode that was asked for.
        disk::set_mode(path, self.mode)
    }

    fn create(&self, path: &Path) -> io::Result<()> {
        if self.is_link() {
            let target = str::from_utf8(&self.bytes).map_err(io::Error::other)?;
            return platform::create_link(Path::new(target), path);
        }
        let executable = self.kind == EntryKind::Executable;
        let default_mode = if executable { 0o777 } else { 0o666 };
        platform::create_file(path, self.mode.unwrap_or(default_mode))?.write_all(&self.bytes)
    }

    pub fn is_link(&self) -> bool {
        self.kind == EntryKind::Symlink
    }

    /// Whether the content is the same, or differs only as after git's `core.autocrlf`, which
    /// converts every line end of a file or none.
    pub fn has_content_of(&self, other: &Self) -> bool {
        if self.is_link() != other.is_link() {
            return false;
        }
        if self.bytes == other.bytes {
            return true;
        }
        let is_converted = |plain: &[u8], converted: &[u8]| {
            !text::is_binary(plain) && with_crlf(plain) == converted
        };
        is_converted(&self.bytes, &other.bytes) || is_converted(&other.bytes, &self.bytes)
    }

    /// The SHA-256 of the content, with CRLF read as LF.
    pub fn digest(&self) -> String {
        disk::hex(&Sha256::digest(text::with_lf(&self.bytes)))
    }
}

/// Ends every line with CRLF.
pub fn with_crlf(bytes: &[u8]) -> Vec<u8> {
    let mut converted = Vec::with_capacity(bytes.len());
    for line in bytes.lines_with_terminator() {
        match line.strip_suffix(b"\n") {
            Some(text) if !text.ends_with(b"\r") => {
                converted.extend_from_slice(text);
                converted.extend_from_slice(b"\r\n");
            }
            _ => converted.extend_from_slice(line),
        }
    }
    converted
}

/// Counts the bytes of one package against [`MAX_PACKAGE_BYTES`].
#[derive(Default)]
pub struct SizeLimit(u64);

impl SizeLimit {
    pub fn add(&mut self, bytes: u64, name: impl std::fmt::Display) -> Result<()> {
        self.0 += bytes;
        if self.0 > MAX_PACKAGE_BYTES {
            let limit = text::size(MAX_PACKAGE_BYTES);
            return Err(Error::new(format!(
                "{name} is larger than the limit of {limit} for a package"
            )));
        }
        Ok(())
    }
}

/// Every file in `dir`, less junk and generated folders. Follows no symlink.
pub fn read_all(dir: &Path) -> Result<FileSet> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        let name = entry.file_name();
        !is_generated(name) && !disk::is_junk(Path::new(name))
    };
    let mut files = FileSet::new();
    let mut limit = SizeLimit::default();
    let walk = walkdir::WalkDir::new(dir).min_depth(1).into_iter();
    for entry in walk.filter_entry(is_wanted) {
        let entry = entry.map_err(io::Error::from).doing("read", dir)?;
        if entry.file_type().is_dir() {
            continue;
        }
        let Some(file) = File::read(entry.path())? else {
            continue;
        };
        limit.add(file.bytes.len() as u64, dir.display())?;
        let name = entry.path().strip_prefix(dir).unwrap_or(entry.path());
        files.insert(name.to_owned(), file);
    }
    Ok(files)
}

/// The files in `dir`, as proof that one with the same content is not the user's. What cannot be
/// read proves nothing, and is passed over.
pub fn readable_in(dir: &Path) -> impl Iterator<Item = File> {
    let entries = walkdir::WalkDir::new(dir).into_iter().flatten();
    entries.filter_map(|entry| File::read(entry.path()).ok().flatten())
}
