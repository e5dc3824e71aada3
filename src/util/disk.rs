//! Reading, replacing, moving and locking files.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{fs, io};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};
use walkdir::WalkDir;

use super::error::{Error, IoContext, Result};
use super::sync::Cancel;
use super::{failpoint, platform};
use crate::text;

/// The largest contract, manifest or lockfile that is parsed. Real ones are under 300 KiB.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

pub fn check_size(name: impl std::fmt::Display, bytes: u64) -> Result<()> {
    if bytes <= MAX_FILE_BYTES {
        return Ok(());
    }
    let size = text::size(bytes);
    let limit = text::size(MAX_FILE_BYTES);
    Err(Error::new(format!(
        "{name} is too large: {size} (the limit is {limit})"
    )))
}

/// The file's bytes, or `None` if it does not exist.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let metadata = match fs::metadata(path) {
        Err(error) if is_not_found(&error) => return Ok(None),
        other => other.doing("read", path)?,
    };
    if !metadata.is_file() {
        return Err(Error::new(format!(
            "{} is not a regular file",
            path.display()
        )));
    }
    check_size(path.display(), metadata.len())?;
    fs::read(path).map(Some).doing("read", path)
}

/// Replaces the file atomically, or removes it for `None`. Keeps a symlink and the file's mode.
pub fn replace(path: &Path, bytes: Option<&[u8]>) -> Result<()> {
    let Some(bytes) = bytes else {
        return remove(path);
    };
    // This fails for a file that does not exist yet, whose path is then used as given.
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let write = || {
        let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
        file.write_all(bytes)?;
        file.commit()
    };
    write().doing("write", path)
}

/// Like [`replace`], for a caller that holds the run lock. The temporary file has a
/// [fixed name](temporary_twin), so that a rollback can remove it after a kill.
pub fn replace_exclusively(path: &Path, bytes: Option<&[u8]>) -> Result<()> {
    let Some(bytes) = bytes else {
        return remove(path);
    };
    let path = &real_path(path);
    let temporary = temporary_twin(path);
    remove(&temporary)?;
    let write = || {
        let mut file = File::create_new(&temporary)?;
        if let Ok(metadata) = fs::metadata(path) {
            file.set_permissions(metadata.permissions())?;
        }
        file.write_all(bytes)?;
        file.sync_all()
    };
    write().doing("write", path)?;
    failpoint::step("rename a lock")?;
    platform::rename(&temporary, path).doing("write", path)
}

pub fn temporary_twin(path: &Path) -> PathBuf {
    real_path(path).with_added_extension("prosedeps-new")
}

/// Removes a file, a symlink or a whole directory. Succeeds if the path does not exist.
pub fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) => platform::remove(path, &metadata),
        Err(error) if is_not_found(&error) => Ok(()),
        Err(error) => Err(error),
    }
    .doing("remove", path)
}

fn is_not_found(error: &io::Error) -> bool {
    match error.kind() {
        ErrorKind::NotFound | ErrorKind::NotADirectory => true,
        // No file can have such a name. On Unix it means that the path is too long to look up.
        ErrorKind::InvalidFilename => platform::IS_WINDOWS,
        _ => false,
    }
}

/// Whether anything exists at `path`, including a dangling symlink.
pub fn exists(path: &Path) -> Result<bool> {
    match fs::symlink_metadata(path) {
        Err(error) if is_not_found(&error) => Ok(false),
        found => found.map(|_| true).doing("read", path),
    }
}

/// `path`, or the nearest of its parents that exists. A dangling symlink does.
pub fn nearest_existing(path: &Path) -> Result<&Path> {
    for ancestor in path.ancestors() {
        if exists(ancestor)? {
            return Ok(ancestor);
        }
    }
    Ok(path)
}

/// Copies a file, a symlink or a whole directory, with modes and times. `to` must not exist.
pub fn copy(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    let kind = fs::symlink_metadata(from).doing("read", from)?.file_type();
    let copied = if kind.is_dir() {
        copy_directory(from, to)
    } else if kind.is_symlink() {
        copy_link(from, to)
    } else {
        fs::copy(from, to).map(drop)
    };
    copied.doing("copy to", to)
}

fn copy_directory(from: &Path, to: &Path) -> io::Result<()> {
    // `cp_r` cannot copy a junction.
    let mut links = Vec::new();
    cp_r::CopyOptions::new()
        .filter(|path, entry| {
            let is_link = entry.path().is_symlink();
            if is_link {
                links.push(path.to_owned());
            }
            Ok(!is_link)
        })
        .copy_tree(from, to)
        .map_err(io::Error::other)?;
    for link in links {
        copy_link(&from.join(&link), &to.join(&link))?;
    }
    Ok(())
}

fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
    platform::create_link(&fs::read_link(from)?, to)
}

/// Moves `from` to `to`, also across file systems. `to` appears only once it is complete, and
/// `from` is removed after that.
pub fn move_to(from: &Path, to: &Path) -> Result<()> {
    create_parent(to)?;
    match platform::rename(from, to) {
        Err(error) if error.kind() == ErrorKind::CrossesDevices => {
            let partial = to.with_added_extension("partial");
            remove(&partial)?;
            copy(from, &partial)?;
            platform::rename(&partial, to).doing("move to", to)?;
            remove(from)
        }
        moved => moved.doing("move to", to),
    }
}

/// A file's bytes, or a symlink's target.
pub fn content(path: &Path) -> Result<Vec<u8>> {
    let read = if path.is_symlink() {
        platform::read_link(path)
    } else {
        fs::read(path)
    };
    read.doing("read", path)
}

/// A digest of the name, size and modification time of every file at or below `path`. Moving `path`
/// does not change it.
pub fn fingerprint(path: &Path) -> Result<String> {
    let mut hash = Sha256::new();
    for entry in WalkDir::new(path)
        .follow_root_links(false)
        .sort_by_file_name()
    {
        let entry = entry.map_err(io::Error::from).doing("read", path)?;
        if entry.file_type().is_dir() {
            continue;
        }
        let metadata = entry
            .metadata()
            .map_err(io::Error::from)
            .doing("read", entry.path())?;
        let modified = metadata.modified().doing("read", entry.path())?;
        hash.update(format!(
            "{}\0{}\0{modified:?}\0",
            relative(entry.path(), path),
            metadata.len()
        ));
    }
    Ok(hex(&hash.finalize()))
}

pub fn create_parent(path: &Path) -> Result<()> {
    let Some(parent) = path.parent() else {
        return Ok(());
    };
    fs::create_dir_all(parent).doing("create", parent)
}

/// Opens a file for locking. The system releases the lock when the process ends, even by a kill.
pub fn open_lock(path: &Path) -> Result<File> {
    create_parent(path)?;
    File::options()
        .create(true)
        .truncate(false)
        .read(true)
        .write(true)
        .open(path)
        .doing("open", path)
}

/// Takes a file lock, waiting for other runs until this one is cancelled.
pub fn wait_for_lock(path: &Path, cancel: &Cancel) -> Result<File> {
    let file = open_lock(path)?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(fs::TryLockError::Error(error)) => return Err(error).doing("lock", path),
            Err(fs::TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(20)),
        }
        cancel.check()?;
    }
}

/// `path` relative to `base`, with forward slashes.
pub fn relative(path: &Path, base: &Path) -> String {
    let below = path.strip_prefix(base).unwrap_or(path);
    below
        .to_string_lossy()
        .replace(std::path::MAIN_SEPARATOR, "/")
}

/// A relative path as git writes it, with forward slashes.
pub fn with_slashes(path: &Path) -> String {
    relative(path, Path::new(""))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A short directory name for `key` that is valid on any file system.
pub fn folder_name(key: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(key)[..8])
}

/// Whether any part of a relative path is something that a file manager or an interpreter leaves
/// behind. Such files never count as local changes.
pub fn is_junk(path: &Path) -> bool {
    const JUNK: [&str; 4] = [".DS_Store", "Thumbs.db", "desktop.ini", "__pycache__"];
    path.iter()
        .any(|part| JUNK.iter().any(|junk| part.eq_ignore_ascii_case(junk)))
}

/// The usual bits, on a system that has none.
pub fn folder_mode(metadata: &fs::Metadata) -> u32 {
    platform::mode(metadata).unwrap_or(0o755)
}

/// Does nothing for `None`.
pub fn set_mode(path: &Path, mode: Option<u32>) -> Result<()> {
    let Some(mode) = mode else {
        return Ok(());
    };
    platform::set_mode(path, mode).doing("set the permissions of", path)
}

pub fn remove_if_empty(folder: &Path) {
    // Windows would remove a link to a directory, whatever that holds.
    if folder.is_symlink() {
        return;
    }
    // Failure is expected if the directory is not empty, and harmless otherwise.
    fs::remove_dir(folder).ok();
}

/// Whether there is no file or symlink at or below `path`.
pub fn has_only_folders(path: &Path) -> bool {
    let mut walk = WalkDir::new(path).follow_root_links(false).into_iter();
    walk.all(|entry| entry.is_ok_and(|entry| entry.file_type().is_dir()))
}

/// Whether `path` is a directory with nothing below it but directories and [junk](is_junk). What
/// cannot be listed may hold anything.
pub fn has_only_junk(path: &Path) -> bool {
    let walk = WalkDir::new(path).follow_root_links(false).into_iter();
    walk.filter_entry(|entry| !is_junk(Path::new(entry.file_name())))
        .all(|entry| entry.is_ok_and(|entry| entry.file_type().is_dir()))
}

/// `path` with every symlink resolved, as far as the path exists.
pub fn real_path(path: &Path) -> PathBuf {
    for existing in path.ancestors() {
        if let Ok(real) = platform::canonicalize(existing)
            && let Ok(rest) = path.strip_prefix(existing)
        {
            return real.iter().chain(rest).collect();
        }
    }
    path.to_owned()
}

/// The canonical path of the user's home directory.
pub fn home() -> Result<PathBuf> {
    let home = std::env::home_dir().ok_or_else(|| Error::new("The home directory is unknown"))?;
    platform::canonicalize(&home).doing("open", &home)
}

/// The deepest directory that is, or contains, each of `paths`.
pub fn common_ancestor(paths: &[PathBuf]) -> PathBuf {
    let contains_all = |folder: &&Path| paths.iter().all(|path| path.starts_with(folder));
    let mut candidates = paths.iter().flat_map(|path| path.ancestors());
    candidates
        .find(contains_all)
        .unwrap_or(Path::new("/"))
        .to_owned()
}

/// A digest of the names and contents of the files in `dir`, except [junk](is_junk).
pub fn content_digest(dir: &Path) -> Result<String> {
    let mut hash = Sha256::new();
    for entry in WalkDir::new(dir)
        .follow_root_links(false)
        .sort_by_file_name()
    {
        let entry = entry.map_err(io::Error::from).doing("read", dir)?;
        let name = relative(entry.path(), dir);
        let kind = entry.file_type();
        if (kind.is_file() || kind.is_symlink()) && !is_junk(Path::new(&name)) {
            hash.update(Sha256::digest(name));
            hash.update(Sha256::digest(content(entry.path())?));
        }
    }
    Ok(hex(&hash.finalize()))
}

/// Reads one of prosedeps' own state files. `None` if it does not exist.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    if !exists(path)? {
        return Ok(None);
    }
    let bytes = fs::read(path).doing("read", path)?;
    serde_json::from_slice(&bytes).map(Some).map_err(|cause| {
        Error::new(format!("{} is damaged: {cause}", path.display()))
            .hint("Delete that file, then try again.")
    })
}

/// Serializes `value`. `path` is only for the error message.
pub fn to_json(value: &impl Serialize, path: &Path) -> Result<Vec<u8>> {
    serde_json::to_vec(value)
        .map_err(io::Error::from)
        .doing("write", path)
}
