//! The lockfile's `computedHash`: SHA-256 over the path and bytes of each file of a skill.
//!
//! The same files can have several hashes. It depends on how git checked them out, on the locale
//! in which their paths were sorted, and on whether they came from git or from the download
//! service.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use icu_collator::{Collator, CollatorBorrowed};
use icu_locale_core::Locale;
use sha2::{Digest, Sha256};

use super::{definition, service};
use crate::git::{Attributes, Entry, EntryKind, MarkedFolder, Objects, ToCrlf};
use crate::install::files::{MAX_PACKAGE_BYTES, SizeLimit, with_crlf};
use crate::model::CommitId;
use crate::util::error::Result;
use crate::util::{disk, repo_path};

/// Locales that sort some file names differently from English. Czech has `ch` after `h`, for one,
/// and Chinese has its own script first.
const OTHER_LOCALES: [&str; 26] = [
    "zh", "zh-TW", "ja", "ko", "th", "vi", "ru", "uk", "el", "he", "ar", "hi", "cs", "sk", "pl",
    "hr", "hu", "ro", "tr", "da", "nb", "sv", "fi", "et", "lt", "es",
];

/// What JavaScript's `localeCompare` sorts by.
static COLLATOR: LazyLock<CollatorBorrowed<'static>> = LazyLock::new(|| collator("en"));
static OTHER_COLLATORS: LazyLock<[CollatorBorrowed<'static>; OTHER_LOCALES.len()]> =
    LazyLock::new(|| OTHER_LOCALES.map(collator));

fn collator(locale: &str) -> CollatorBorrowed<'static> {
    let locale: Locale = locale.parse().expect("the locale is valid");
    Collator::try_new(locale.into(), Default::default()).expect("the collations are compiled in")
}

/// What a lock's hash is taken of.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum HashKind {
    Content,
    /// The git tree id of the folder, which the user's own lock has for a skill from GitHub.
    Tree,
}

impl HashKind {
    pub fn of(hash: &str) -> Self {
        const SHA1_DIGITS: usize = 40;
        if hash.len() == SHA1_DIGITS {
            Self::Tree
        } else {
            Self::Content
        }
    }
}

/// The hash to record for a version.
pub fn of(objects: &Objects, commit: &CommitId, folder: &str, kind: HashKind) -> Result<String> {
    if kind == HashKind::Tree
        && let Some(skill) = definition::skill_in(objects, commit, folder)?
    {
        return Ok(skill.tree_id());
    }
    Listing::read(objects, commit, folder)?.hash(objects)
}

/// For a skill at the top of its repo, GitHub's API gives the id of the commit.
pub fn is_tree_of(skill: &MarkedFolder, hash: &str) -> bool {
    skill.tree_id() == hash || (skill.path.is_empty() && skill.commit.as_str() == hash)
}

/// In which orders a hash is tried.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Locales {
    English,
    All,
}

/// The files and symlinks of one version of a skill, with their content.
#[derive(Clone)]
pub struct Listing {
    commit: CommitId,
    folder: String,
    /// In the English order.
    files: Vec<ListedFile>,
}

#[derive(Clone)]
struct ListedFile {
    /// Relative to the skill's directory.
    name: String,
    entry: Entry,
    content: Arc<Content>,
}

/// A blob, and what `core.autocrlf` makes of it.
struct Content {
    plain: Vec<u8>,
    with_autocrlf: Vec<u8>,
}

/// How git writes each file of a listing. `None` leaves it out.
type Checkout = Vec<Option<ToCrlf>>;

impl Listing {
    pub fn read(objects: &Objects, commit: &CommitId, folder: &str) -> Result<Self> {
        Self::read_reusing(objects, commit, folder, None)
    }

    /// Whether the files are within the size limit of a package.
    pub fn fits(objects: &Objects, commit: &CommitId, folder: &str) -> Result<bool> {
        let mut size = 0;
        for entry in hashed_entries(objects, commit, folder)? {
            size += objects.size(&entry)?;
        }
        Ok(size <= MAX_PACKAGE_BYTES)
    }

    /// Takes the content of unchanged files from `similar`, which saves most of the reading in a
    /// search through history.
    pub fn read_reusing(
        objects: &Objects,
        commit: &CommitId,
        folder: &str,
        similar: Option<&Self>,
    ) -> Result<Self> {
        let similar_files = similar.into_iter().flat_map(|similar| &similar.files);
        let known: HashMap<_, _> = similar_files.map(|file| (&*file.name, file)).collect();
        let mut limit = SizeLimit::default();
        let mut files = Vec::new();
        for entry in hashed_entries(objects, commit, folder)? {
            let name = entry.path_in(definition::directory_of(folder)).to_owned();
            let description = format_args!("{folder} at {commit:.7}");
            let content = match known.get(&*name) {
                Some(file) if file.entry.has_same_content_as(&entry) => {
                    limit.add(file.content.plain.len() as u64, description)?;
                    file.content.clone()
                }
                _ => {
                    limit.add(objects.size(&entry)?, description)?;
                    let plain = objects.bytes(&entry)?;
                    Arc::new(Content {
                        with_autocrlf: checked_out(&plain, ToCrlf::IfText).into_owned(),
                        plain,
                    })
                }
            };
            files.push(ListedFile {
                name,
                entry,
                content,
            });
        }
        files.sort_by(|one, other| COLLATOR.compare(&one.name, &other.name));
        Ok(Self {
            commit: commit.clone(),
            folder: folder.to_owned(),
            files,
        })
    }

    pub fn size(&self) -> u64 {
        let sizes = self.files.iter().map(|file| file.content.plain.len());
        sizes.sum::<usize>() as u64
    }

    /// The hash that `npx skills` takes of a clone on Linux and macOS, in an English locale.
    fn hash(&self, objects: &Objects) -> Result<String> {
        let attributes = Attributes::among(objects, self.attribute_files(objects, &self.commit)?)?;
        let checkout = self.checkout(&attributes, ToCrlf::Never);
        Ok(self.hash_by(&checkout, &self.english_order()))
    }

    /// `later` is a commit whose `.gitattributes` may have applied when the hash was taken.
    pub fn possible_hashes(
        &self,
        objects: &Objects,
        later: &CommitId,
        locales: Locales,
    ) -> Result<PossibleHashes> {
        Ok(PossibleHashes {
            checkouts: self.possible_checkouts(objects, later)?,
            listing: self.clone(),
            locales,
        })
    }

    fn english_order(&self) -> Vec<usize> {
        (0..self.files.len()).collect()
    }

    /// If `hash` is that of the download service: the files that it does not cover.
    pub fn left_out_by_the_service(&self, hash: &str) -> Option<Vec<&str>> {
        let mut files = Vec::new();
        for file in self.files.iter().filter(|file| file.entry.is_file()) {
            files.push((file.name.as_str(), &file.content.plain[..]));
        }
        service::left_out_of(hash, &files)
    }

    /// One for each way in which git can have checked the files out.
    fn possible_checkouts(&self, objects: &Objects, later: &CommitId) -> Result<Vec<Checkout>> {
        let mut attribute_sets = vec![
            self.attribute_files(objects, &self.commit)?,
            self.attribute_files(objects, later)?,
            Vec::new(),
        ];
        attribute_sets.dedup();
        let mut checkouts = Vec::new();
        for files in attribute_sets {
            let attributes = Attributes::among(objects, files)?;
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
        Ok(checkouts)
    }

    /// Those in the folder, and those above it as `commit` has them.
    fn attribute_files(&self, objects: &Objects, commit: &CommitId) -> Result<Vec<Entry>> {
        let mut files = attribute_files_above(objects, commit, &self.folder)?;
        for file in &self.files {
            if repo_path::file_name(&file.name) == ".gitattributes" {
                files.push(file.entry.clone());
            }
        }
        Ok(files)
    }

    fn checkout(&self, attributes: &Attributes, default: ToCrlf) -> Checkout {
        let mut checkout = Vec::new();
        for ListedFile { entry, .. } in &self.files {
            if entry.is_file() {
                checkout.push(Some(attributes.to_crlf(&entry.path, default)));
            } else {
                checkout.push(None);
            }
        }
        checkout
    }

    /// `order` has the index of each file.
    fn hash_by(&self, checkout: &Checkout, order: &[usize]) -> String {
        let mut hash = Sha256::new();
        for &index in order {
            let Some(to_crlf) = checkout[index] else {
                continue;
            };
            let ListedFile { name, content, .. } = &self.files[index];
            hash.update(name);
            match to_crlf {
                ToCrlf::IfText => hash.update(&content.with_autocrlf),
                ToCrlf::Never | ToCrlf::Always => hash.update(checked_out(&content.plain, to_crlf)),
            }
        }
        disk::hex(&hash.finalize())
    }
}

/// The hashes that `npx skills` can have computed from a listing, on any system. It reads nothing
/// more from git, so it can be tried on any thread.
pub struct PossibleHashes {
    listing: Listing,
    checkouts: Vec<Checkout>,
    locales: Locales,
}

impl PossibleHashes {
    pub fn include(&self, hash: &str) -> bool {
        let listing = &self.listing;
        let is_match_in = |order: &[usize]| {
            let mut checkouts = self.checkouts.iter();
            checkouts.any(|checkout| listing.hash_by(checkout, order) == hash)
        };
        let english = listing.english_order();
        if is_match_in(&english) || listing.left_out_by_the_service(hash).is_some() {
            return true;
        }
        if self.locales == Locales::English {
            return false;
        }
        let name = |index: &usize| &listing.files[*index].name;
        let mut tried = vec![english];
        for collator in OTHER_COLLATORS.iter() {
            let mut order = tried[0].clone();
            order.sort_by(|a, b| collator.compare(name(a), name(b)));
            if tried.contains(&order) {
                continue;
            }
            if is_match_in(&order) {
                return true;
            }
            tried.push(order);
        }
        false
    }
}

fn hashed_entries(objects: &Objects, commit: &CommitId, folder: &str) -> Result<Vec<Entry>> {
    let mut entries = objects.entries(commit, folder)?;
    entries.retain(|entry| {
        entry.kind != EntryKind::Submodule && !is_in_a_skipped_folder(entry.path_in(folder))
    });
    Ok(entries)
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
    fn other_locales_sort_in_their_own_way() {
        assert!(OTHER_COLLATORS.len() > 20);
        assert!(collator("zh").compare("写作.md", "SKILL.md").is_lt());
        assert!(collator("cs").compare("checks.md", "data.md").is_gt());
        assert!(COLLATOR.compare("写作.md", "SKILL.md").is_gt());
    }

    #[test]
    fn only_text_without_a_cr_is_converted_unless_git_is_told_to() {
        assert_eq!(*checked_out(b"a\nb", ToCrlf::IfText), *b"a\r\nb");
        assert_eq!(*checked_out(b"a\nb\r\n", ToCrlf::IfText), *b"a\nb\r\n");
        assert_eq!(*checked_out(b"a\n\0", ToCrlf::IfText), *b"a\n\0");
        assert_eq!(*checked_out(b"a\nb\r\n", ToCrlf::Always), *b"a\r\nb\r\n");
    }
}
