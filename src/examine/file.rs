//! One delivered file, read.

use sha2::{Digest, Sha256};

use super::content;
use super::content::MAX_SCANNED_BYTES;
use crate::git::{Entry, Objects};
use crate::util::error::Result;
use crate::util::repo_path;

pub struct File<'a> {
    /// Where the agent finds it, from the top of the repo. That decides what it does.
    pub name: &'a str,
    /// `name` from the top of the package.
    pub inner: &'a str,
    pub entry: &'a Entry,
    /// What can be read of it.
    pub text: String,
    /// Equal for equal content.
    pub digest: String,
}

impl<'a> File<'a> {
    pub fn read(objects: &Objects, package: &str, name: &'a str, entry: &'a Entry) -> Result<Self> {
        let inner = repo_path::below(name, package)
            .filter(|inner| !inner.is_empty())
            .unwrap_or(name);
        if objects.size(entry)? > MAX_SCANNED_BYTES {
            // The search for hidden characters flags it as unreadable.
            return Ok(Self {
                name,
                inner,
                entry,
                text: String::new(),
                digest: format!("{entry:?}"),
            });
        }
        let bytes = objects.bytes(entry)?;
        let digest = Sha256::digest(&bytes)
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        Ok(Self {
            name,
            inner,
            entry,
            text: content::readable(name, &bytes).into_owned(),
            digest,
        })
    }

    /// The last part of its name, in lower case.
    pub fn file_name(&self) -> String {
        repo_path::file_name(self.name).to_lowercase()
    }

    pub fn ending(&self) -> String {
        repo_path::ending(self.name)
    }

    pub fn is_markdown(&self) -> bool {
        matches!(&*self.ending(), "md" | "mdc")
    }

    /// Whether a folder of that name lies between the package and the file.
    pub fn lies_in(&self, folder: &str) -> bool {
        repo_path::parent(self.inner)
            .split('/')
            .any(|part| part.eq_ignore_ascii_case(folder))
    }
}
