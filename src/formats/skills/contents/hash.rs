//! The lockfile's `computedHash`: SHA-256 over the path and bytes of each file in a checkout of the
//! skill's directory.

use std::borrow::Cow;
use std::sync::LazyLock;

use icu_collator::{Collator, CollatorBorrowed};
use sha2::{Digest, Sha256};

use crate::git::{Attributes, Entry, EntryKind, Objects, ToCrlf};
use crate::install::files::{SizeLimit, with_crlf};
use crate::model::CommitId;
use crate::util::error::Result;
use crate::util::{disk, repo_path};

/// What JavaScript's `localeCompare` sorts by.
static COLLATOR: LazyLock<CollatorBorrowed<'static>> = LazyLock::new(|| {
    Collator::try_new(Default::default(), Default::default())
        .expect("the root collation is compiled in")
});

/// The files and links of a folder that can count, in the hash's order.
pub struct Listing<'a> {
    objects: &'a Objects,
    commit: &'a CommitId,
    folder: &'a str,
    entries: Vec<Entry>,
}

/// How a checkout writes each entry of a listing. `None` for one that is not a regular file.
type Checkout = Vec<Option<ToCrlf>>;

impl<'a> Listing<'a> {
    pub fn of(objects: &'a Objects, commit: &'a CommitId, folder: &'a str) -> Result<Self> {
        let mut entries = objects.entries(commit, folder)?;
        let is_skipped = |entry: &Entry| {
            entry.kind == EntryKind::Submodule || is_in_a_skipped_folder(entry.path_in(folder))
        };
        entries.retain(|entry| !is_skipped(entry));
        entries.sort_by(|a, b| COLLATOR.compare(a.path_in(folder), b.path_in(folder)));
        Ok(Self {
            objects,
            commit,
            folder,
            entries,
        })
    }

    /// The hash that `skills` takes on Linux and macOS.
    pub fn hash(&self) -> Result<String> {
        let checkout = self.checkout(&self.attributes_at(self.commit)?, ToCrlf::Never);
        Ok(self.hashes(&[checkout])?.swap_remove(0))
    }

    /// Every hash that `npx skills` can have computed, on any system. `later` is a commit whose
    /// `.gitattributes` may have applied at the time.
    pub fn possible_hashes(&self, later: &CommitId) -> Result<Vec<String>> {
        let no_attributes = Attributes::among(self.objects, Vec::new())?;
        let mut checkouts = Vec::new();
        for attributes in [
            self.attributes_at(self.commit)?,
            self.attributes_at(later)?,
            no_attributes,
        ] {
            let with_autocrlf = self.checkout(&attributes, ToCrlf::IfText);
            // By default, git on Windows writes a symlink as a file that holds its target.
            let without_links = with_autocrlf
                .iter()
                .map(|written| written.or(Some(ToCrlf::Never)))
                .collect();
            for checkout in [
                self.checkout(&attributes, ToCrlf::Never),
                with_autocrlf,
                without_links,
            ] {
                if !checkouts.contains(&checkout) {
                    checkouts.push(checkout);
                }
            }
        }
        self.hashes(&checkouts)
    }

    fn attributes_at(&self, commit: &CommitId) -> Result<Attributes> {
        let mut files = attribute_files_above(self.objects, commit, self.folder)?;
        files.extend(self.entries.iter().cloned());
        Attributes::among(self.objects, files)
    }

    fn checkout(&self, attributes: &Attributes, default: ToCrlf) -> Checkout {
        let mut checkout = Checkout::new();
        for entry in &self.entries {
            if entry.is_file() {
                checkout.push(Some(attributes.to_crlf(&entry.path, default)));
            } else {
                checkout.push(None);
            }
        }
        checkout
    }

    fn hashes(&self, checkouts: &[Checkout]) -> Result<Vec<String>> {
        let mut hashes = vec![Sha256::new(); checkouts.len()];
        let mut limit = SizeLimit::default();
        for (index, entry) in self.entries.iter().enumerate() {
            limit.add(
                self.objects.size(entry)?,
                format_args!("{} at {}", self.folder, self.commit.short()),
            )?;
            let bytes = self.objects.bytes(entry)?;
            for (hash, checkout) in hashes.iter_mut().zip(checkouts) {
                if let Some(to_crlf) = checkout[index] {
                    hash.update(entry.path_in(self.folder));
                    hash.update(checked_out(&bytes, to_crlf));
                }
            }
        }
        Ok(hashes
            .into_iter()
            .map(|hash| disk::hex(&hash.finalize()))
            .collect())
    }
}

/// `path` is relative to the skill's folder.
pub fn is_in_a_skipped_folder(path: &str) -> bool {
    let mut folders = repo_path::parent(path).split('/');
    folders.any(|name| name == ".git" || name == "node_modules")
}

/// The `.gitattributes` files in the parent directories of `folder`.
pub fn attribute_files_above(
    objects: &Objects,
    commit: &CommitId,
    mut folder: &str,
) -> Result<Vec<Entry>> {
    let mut files = Vec::new();
    while !folder.is_empty() {
        folder = repo_path::parent(folder);
        if let Some(path) = repo_path::join(folder, ".gitattributes") {
            files.extend(objects.entry(commit, &path)?);
        }
    }
    Ok(files)
}

/// A blob as git writes it to the disk.
pub fn checked_out(blob: &[u8], to_crlf: ToCrlf) -> Cow<'_, [u8]> {
    if to_crlf == ToCrlf::Never || (to_crlf == ToCrlf::IfText && !is_text_without_cr(blob)) {
        return Cow::Borrowed(blob);
    }
    Cow::Owned(with_crlf(blob))
}

/// Git's test: no NUL, and at most one control character for 128 others.
fn is_text_without_cr(blob: &[u8]) -> bool {
    let controls = blob
        .iter()
        .filter(|byte| byte.is_ascii_control() && !b"\n\t\x08\x0c\x1b".contains(byte))
        .count();
    !blob.contains(&0) && !blob.contains(&b'\r') && controls <= (blob.len() - controls) / 128
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_in_the_order_that_node_gives_them() {
        let from_node = [
            "_a.md", "a_b.md", "a-b.md", "a.md", "A.md", "a/b.md", "a10.md", "a2.md", "é.md",
            "SKILL.md",
        ];
        let mut paths = from_node;
        paths.sort();
        paths.sort_by(|a, b| COLLATOR.compare(a, b));
        assert_eq!(paths, from_node);
    }

    #[test]
    fn only_text_without_a_cr_is_converted_unless_git_is_told_to() {
        assert_eq!(*checked_out(b"a\nb", ToCrlf::IfText), *b"a\r\nb");
        assert_eq!(*checked_out(b"a\nb\r\n", ToCrlf::IfText), *b"a\nb\r\n");
        assert_eq!(*checked_out(b"a\n\0", ToCrlf::IfText), *b"a\n\0");
        assert_eq!(*checked_out(b"a\nb\r\n", ToCrlf::Always), *b"a\r\nb\r\n");
    }
}
