//! Compares apm's copy of a package with a commit, allowing for what apm and git change in it.

use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::hash;
use crate::examine::{Expansion, SymlinkBudget, cannot_follow};
use crate::formats::apm::{LockEntry, MANIFEST};
use crate::git::{Attributes, Difference, Entry, EntryKind, Objects, compare_folder};
use crate::model::CommitId;
use crate::text;
use crate::util::error::Result;
use crate::util::{disk, repo_path};

/// Symlinks can form a cycle, so they are followed a second or further time only this often.
const MAX_REPEATED_SYMLINKS: usize = 1000;

/// Whether apm copies and hashes `files`, the directory `path` of a commit, exactly as they are in
/// git. It adds files to a plugin first, whatever type it records, unless the plugin is also an APM
/// package.
pub fn is_as_committed(entry: &LockEntry, files: &[Entry], path: &str) -> bool {
    let has = |start: &str| {
        files
            .iter()
            .any(|file| file.path_in(path).starts_with(start))
    };
    let is_plugin = [
        ".claude-plugin/",
        ".codex-plugin/",
        "plugin.json",
        ".github/plugin/plugin.json",
        ".cursor-plugin/plugin.json",
    ]
    .into_iter()
    .any(has);
    match entry.package_type.as_deref() {
        Some("apm_package") if has(MANIFEST) && has(".apm/") => true,
        Some("hybrid" | "hook_package") => !is_plugin,
        _ => entry.is_hashed_as_committed() && !is_plugin,
    }
}

/// How the copy in `dir` differs from `files`, the directory `path` of the commit. A symlink may
/// have been kept, left out, or replaced by its target.
pub fn differences(
    objects: &Objects,
    commit: &CommitId,
    path: &str,
    files: &[Entry],
    dir: &Path,
) -> Result<Vec<Difference>> {
    let mut differences = compare_folder(dir, files, path)?;
    differences.retain(|difference| hash::is_content(difference.path()));
    let links: HashSet<_> = files
        .iter()
        .filter(|file| file.kind == EntryKind::Symlink)
        .map(|file| file.path_in(path))
        .collect();
    if !differences.is_empty() && !links.is_empty() {
        let others = compare_folder(dir, &following_links(objects, commit, files)?, path)?;
        let wrong_too: HashSet<_> = others
            .iter()
            .filter(|other| !matches!(other, Difference::Deleted(_)))
            .map(Difference::path)
            .collect();
        differences.retain(|difference| match difference {
            Difference::Deleted(path) => !links.contains(path.as_str()),
            Difference::Modified(path) | Difference::Untracked(path) => {
                wrong_too.contains(path.as_str())
            }
        });
    }

    let mut unexplained = Vec::new();
    for difference in differences {
        if let Difference::Modified(name) = &difference
            && let Some(file) = files
                .iter()
                .find(|file| file.is_file() && file.path_in(path) == name)
            && !dir.join(name).is_symlink()
            && is_checkout_of(&objects.bytes(file)?, &disk::content(&dir.join(name))?)
        {
            continue;
        }
        unexplained.push(difference);
    }
    Ok(unexplained)
}

/// The hash of the content that a Git LFS pointer refers to.
pub fn lfs_hash(blob: &[u8]) -> Option<&str> {
    let fields =
        str::from_utf8(blob.strip_prefix(b"version https://git-lfs.github.com/spec/v1")?).ok()?;
    fields.lines().find_map(|line| line.strip_prefix("oid "))
}

/// Whether a checkout turns `blob` into `content`, through Git LFS or the `ident` attribute.
pub fn is_checkout_of(blob: &[u8], content: &[u8]) -> bool {
    static EXPANDED_ID: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\$Id: [0-9a-f]{40,64} \$").expect("the pattern is valid"));
    match lfs_hash(blob) {
        Some(recorded) => hash::is_of_file(recorded, content),
        None => {
            hash::of_file(&EXPANDED_ID.replace_all(content, &b"$$Id$$"[..])) == hash::of_file(blob)
        }
    }
}

/// Whether a checkout gives one of `files` other content than its blob, apart from line endings.
pub fn is_filtered(objects: &Objects, commit: &CommitId, files: &[Entry]) -> Result<bool> {
    let attributes = Attributes::of(objects, commit)?;
    for file in files.iter().filter(|file| file.is_file()) {
        if attributes.has(&file.path, "filter", "lfs") && lfs_hash(&objects.bytes(file)?).is_some()
        {
            return Ok(true);
        }
        if attributes.is_set(&file.path, "ident") && has_id_keyword(&objects.bytes(file)?) {
            return Ok(true);
        }
    }
    Ok(false)
}

pub fn has_id_keyword(blob: &[u8]) -> bool {
    blob.windows(4).any(|word| word == b"$Id$")
}

/// `files` with each symlink replaced by what it points to in the commit, as in a copy from apm's
/// own cache. Fails if the limits do not allow following every symlink at least once.
pub fn following_links(
    objects: &Objects,
    commit: &CommitId,
    files: &[Entry],
) -> Result<Vec<Entry>> {
    let mut queue: VecDeque<_> = files
        .iter()
        .map(|file| (file.path.clone(), file.clone()))
        .collect();
    let mut copied = Vec::new();
    let mut budget = SymlinkBudget::default();
    let mut followed = HashSet::new();
    let mut repeats = 0;
    while let Some((name, mut entry)) = queue.pop_front() {
        if entry.kind != EntryKind::Symlink {
            entry.path = name;
            copied.push(entry);
            continue;
        }
        let is_repeat = !followed.insert(entry.path.clone());
        if is_repeat {
            repeats += 1;
            if repeats > MAX_REPEATED_SYMLINKS {
                continue;
            }
        }
        let target = repo_path::join(repo_path::parent(&entry.path), &objects.text(&entry)?);
        let target = target.filter(|target| !target.is_empty());
        match budget.expand(objects, commit, &name, target.as_deref())? {
            Expansion::Entries(entries) => queue.extend(entries),
            // A cycle never ends by itself, and its files have been listed once already.
            Expansion::Refused(_) if is_repeat => {}
            Expansion::Refused(limit) => return Err(cannot_follow(&entry.path, commit, limit)),
        }
    }
    Ok(copied)
}

/// Which text files a checkout writes with CRLF.
#[derive(Clone, Copy)]
enum CrlfFiles<'a> {
    None,
    /// Those with `eol=crlf`.
    ByAttribute(&'a Attributes),
    /// As with `core.autocrlf`.
    All,
}

/// Whether `recorded` is the hash of `files`, the directory `path` of the commit. Symlinks may have
/// been left out or followed, and line endings converted in any way that git does.
pub fn has_hash(
    objects: &Objects,
    commit: &CommitId,
    path: &str,
    files: &[Entry],
    recorded: &str,
) -> Result<bool> {
    let matches = |files: &[Entry], crlf: CrlfFiles<'_>| -> Result<bool> {
        let named = files
            .iter()
            .filter(|file| file.is_file())
            .map(|file| (file.path_in(path).to_owned(), file))
            .collect();
        let hash = hash::of_package(named, |file| checked_out(objects, file, crlf))?;
        Ok(hash == recorded)
    };
    if matches(files, CrlfFiles::None)? {
        return Ok(true);
    }
    let followed = following_links(objects, commit, files)?;
    let attributes = Attributes::of(objects, commit)?;
    for crlf in [
        CrlfFiles::None,
        CrlfFiles::ByAttribute(&attributes),
        CrlfFiles::All,
    ] {
        if matches(&followed, crlf)? || matches(files, crlf)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn checked_out(objects: &Objects, file: &Entry, crlf: CrlfFiles<'_>) -> Result<Vec<u8>> {
    let bytes = objects.bytes(file)?;
    let gets_crlf = match crlf {
        CrlfFiles::None => false,
        CrlfFiles::ByAttribute(attributes) => attributes.has(&file.path, "eol", "crlf"),
        CrlfFiles::All => true,
    };
    if !gets_crlf || text::is_binary(&bytes) || bytes.contains(&b'\r') {
        return Ok(bytes);
    }
    Ok(gix::bstr::ByteSlice::replace(
        bytes.as_slice(),
        "\n",
        "\r\n",
    ))
}
