//! The files in the program's old downloads. Where its lock has no hash for the installed version,
//! a deployed file that equals one of these is known not to be a local change.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use walkdir::WalkDir;

use crate::install::files::{self, File};

/// Whether the owner may run a file, and whether others may read it. The other permissions differ
/// with the umask of whoever wrote it.
const COMPARED_MODE_BITS: u32 = 0o104;

/// The modes of the files with each [digest](File::digest).
#[derive(Default)]
pub struct Downloaded(HashMap<String, BTreeSet<u32>>);

impl Downloaded {
    pub fn add(&mut self, download: &Path) {
        for file in files::readable_in(download) {
            let modes = self.0.entry(file.digest()).or_default();
            modes.extend(file.mode.map(|mode| mode & COMPARED_MODE_BITS));
        }
    }

    pub fn digests(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn has(&self, digest: &str) -> bool {
        self.0.contains_key(digest)
    }

    /// Whether every file at or below `path` came from a download. One that is empty, or cannot be
    /// read, proves nothing.
    pub fn has_all_of(&self, path: &Path) -> bool {
        let is_downloaded = |path: &Path| match File::read(path) {
            Ok(Some(file)) => !file.bytes.is_empty() && self.has(&file.digest()),
            Ok(None) | Err(_) => false,
        };
        let mut walk = WalkDir::new(path).follow_root_links(false).into_iter();
        walk.all(|entry| {
            entry.is_ok_and(|entry| entry.file_type().is_dir() || is_downloaded(entry.path()))
        })
    }

    /// The mode of a deployed file, if the user has changed it.
    pub fn changed_mode(&self, file: &File) -> Option<u32> {
        let original_modes = self.0.get(&file.digest())?;
        let mode = file.mode?;
        let is_original = original_modes.contains(&(mode & COMPARED_MODE_BITS));
        (!is_original).then_some(mode)
    }
}
