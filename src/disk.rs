//! Reading files within a size limit, replacing them atomically, and locking them.

use std::{
    fs::{self, File},
    io::{ErrorKind, Write},
    path::Path,
    time::Duration,
};

use sha2::{Digest, Sha256};

use crate::{
    error::{Error, IoContext, Result},
    sync::Cancel,
};

/// The largest contract, manifest or lock that is parsed. Real ones stay under 300 KiB.
pub const MAX_FILE_BYTES: u64 = 8 << 20;

pub fn check_size(name: impl std::fmt::Display, bytes: u64) -> Result<()> {
    if bytes <= MAX_FILE_BYTES {
        return Ok(());
    }
    let (size, limit) = (crate::text::size(bytes), crate::text::size(MAX_FILE_BYTES));
    Err(Error::new(format!("{name} is too large: {size}, where the limit is {limit}")))
}

/// The file's bytes, or `None` where there is no such file.
pub fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    let metadata = match fs::metadata(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => return Ok(None),
        other => other.doing("read", path)?,
    };
    if !metadata.is_file() {
        return Err(Error::new(format!("{} is not a regular file", path.display())));
    }
    check_size(path.display(), metadata.len())?;
    fs::read(path).map(Some).doing("read", path)
}

/// Replaces the file in one step, or removes it for `None`. A symlink and the file's mode are kept.
pub fn replace(path: &Path, bytes: Option<&[u8]>) -> Result<()> {
    let Some(bytes) = bytes else { return remove(path) };
    let path = &fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let write = || {
        let mut file = atomic_write_file::AtomicWriteFile::open(path)?;
        file.write_all(bytes)?;
        file.commit()
    };
    write().doing("write", path)
}

/// Removes a file, a symlink or a whole folder. A path that is not there is no error.
pub fn remove(path: &Path) -> Result<()> {
    match fs::symlink_metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .doing("remove", path)
}

pub fn create_parent(path: &Path) -> Result<()> {
    path.parent().map_or(Ok(()), |parent| fs::create_dir_all(parent).doing("create", parent))
}

/// Opens the file that stands for a lock. The system releases it when the process ends, however it ends.
pub fn open_lock(path: &Path) -> Result<File> {
    create_parent(path)?;
    File::options().create(true).truncate(false).read(true).write(true).open(path).doing("open", path)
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

/// `path` below `base`, with forward slashes.
pub fn relative(path: &Path, base: &Path) -> String {
    let below = path.strip_prefix(base).unwrap_or(path);
    below.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/")
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// A short folder name that stands for `key` on any file system.
pub fn folder_name(key: impl AsRef<[u8]>) -> String {
    hex(&Sha256::digest(key)[..8])
}
