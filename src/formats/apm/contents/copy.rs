//! What apm's copy of a package may look like, with the content still that of the commit.

use std::collections::{HashSet, VecDeque};
use std::fmt::Display;
use std::path::Path;
use std::sync::LazyLock;

use regex::bytes::Regex;

use super::hash;
use crate::examine::{Expansion, SymlinkBudget};
use crate::formats::apm::{LockEntry, MANIFEST};
use crate::git::{Attributes, Difference, Entry, EntryKind, Objects, compare_folder};
use crate::model::CommitId;
use crate::text;
use crate::util::error::{Error, Result};
use crate::util::{disk, repo_path};

/// Symlinks can form a cycle, so they are followed a second or further time only this often.
const MAX_REPEATED_SYMLINKS: usize = 1000;

/// Whether apm copies and hashes `files`, the folder `path` of a commit, as they are in git. To a plugin it adds
/// some first, whatever type it then records, unless the plugin is an APM package too.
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

/// How the copy in `dir` differs from `files`, the folder `path` of the commit. A link may have been kept, left
/// out, or replaced by what it leads to.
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

/// The hash of the content that a Git LFS pointer stands for.
pub fn lfs_hash(blob: &[u8]) -> Option<&str> {
    let fields =
        str::from_utf8(blob.strip_prefix(b"version https://git-lfs.github.com/spec/v1")?).ok()?;
    fields.lines().find_map(|line| line.strip_prefix("oid "))
}

/// Whether git makes `content` of `blob` through Git LFS, or through the `ident` attribute.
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

/// Whether a checkout gives one of `files` other content than its blob, line ends aside.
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

pub fn cannot_follow(symlink: &str, commit: &CommitId, reason: impl Display) -> Error {
    let commit = commit.short();
    Error::new(format!(
        "Cannot follow the symlink {symlink} at {commit}: {reason}"
    ))
    .hint("Pin another commit, or remove the dependency.")
}

/// Whether `recorded` is the hash of `files`, the folder `path` of the commit: with links left out or followed,
/// and with CRLF nowhere, where the repo's attributes ask for it, or in all text as under `autocrlf`.
pub fn has_hash(
    objects: &Objects,
    commit: &CommitId,
    path: &str,
    files: &[Entry],
    recorded: &str,
) -> Result<bool> {
    let hash = |files: &[Entry], gets_crlf: &dyn Fn(&str) -> bool| {
        let named = files.iter().filter(|file| file.is_file());
        let named = named.map(|file| (file.path_in(path).to_owned(), file));
        hash::of_package(named.collect(), |file| match objects.bytes(file)? {
            bytes
                if !gets_crlf(&file.path) || text::is_binary(&bytes) || bytes.contains(&b'\r') =>
            {
                Ok(bytes)
            }
            bytes => Ok(Vec::from_iter(bytes.split(|byte| *byte == b'\n')).join(&b"\r\n"[..])),
        })
    };
    if hash(files, &|_| false)? == recorded {
        return Ok(true);
    }
    let followed = following_links(objects, commit, files)?;
    let attributes = Attributes::of(objects, commit)?;
    let rules: [&dyn Fn(&str) -> bool; 3] = [
        &|_| false,
        &|path| attributes.has(path, "eol", "crlf"),
        &|_| true,
    ];
    for gets_crlf in rules {
        if hash(&followed, gets_crlf)? == recorded || hash(files, gets_crlf)? == recorded {
            return Ok(true);
        }
    }
    Ok(false)
}
