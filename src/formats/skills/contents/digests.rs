//! Recognising which version of a skill an installed copy is.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::folder::FILE_LEFT_OUT;
use crate::formats::skills::names::DEFINITION;
use crate::install::files::{self, File, FileSet};
use crate::text;
use crate::util::error::Result;
use crate::util::{disk, repo_path};

/// Earlier releases of `skills` did not install these files.
pub fn may_be_left_out(path: &str) -> bool {
    path.split(['/', '\\'])
        .any(|part| part.starts_with(['_', '.']))
}

/// A digest of each file, which ignores line ends and modes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Digests(BTreeMap<String, String>);

fn digest(file: &File) -> String {
    let hash = Sha256::new()
        .chain_update([u8::from(file.is_link())])
        .chain_update(text::with_lf(&file.bytes));
    disk::hex(&hash.finalize()[..16])
}

impl Digests {
    pub fn of(files: &FileSet) -> Self {
        let mut digests = BTreeMap::new();
        for (path, file) in files {
            if !disk::is_junk(path) {
                digests.insert(disk::with_slashes(path), digest(file));
            }
        }
        Self(digests)
    }

    pub fn of_copy(copy: &Path) -> Result<Self> {
        Ok(Self::of(&files::read_all(copy)?))
    }

    /// Whether the copy has this file as its definition.
    pub fn has_definition(&self, file: &File) -> bool {
        let digest = digest(file);
        self.0
            .iter()
            .any(|(path, own)| path.eq_ignore_ascii_case(DEFINITION) && *own == digest)
    }

    /// Whether `copy` is this version, as some release of `skills` installs it.
    pub fn is_installed_as(&self, copy: &Self) -> bool {
        let is_optional =
            |path: &str| may_be_left_out(path) || Path::new(path).iter().any(files::is_generated);
        let is_from_the_service = |path: &str| repo_path::file_name(path) == FILE_LEFT_OUT;
        let mut copied = copy.0.iter().filter(|(path, _)| !is_from_the_service(path));
        let mut own = self.0.keys();
        copied.all(|(path, digest)| self.0.get(path) == Some(digest))
            && own.all(|path| copy.0.contains_key(path) || is_optional(path))
    }
}
