//! Following symlinks inside a commit, within limits.
//!
//! A small repo can expand to a huge package: 1,000 symlinks to a directory of 1,000 files are a
//! million files.

use std::collections::{HashSet, VecDeque};
use std::fmt;

use crate::git::{Entry, EntryKind, Objects};
use crate::model::CommitId;
use crate::text;
use crate::util::error::{Error, Result};
use crate::util::repo_path;

/// Symlinks in one path. Linux gives up at the same number.
const MAX_HOPS: usize = 40;
/// Symlinks in one package.
const MAX_SYMLINKS: usize = 10_000;
/// Files that the symlinks of one package point to. A file counts once for each symlink.
const MAX_FILES: usize = 50_000;
/// The size of the files that symlinks point to a second or further time.
const MAX_REPEATED_BYTES: u64 = 256 << 20;
/// The length of a path that goes through symlinks. Linux cannot open a longer one.
const MAX_PATH_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SymlinkLimit {
    Symlinks,
    Files,
    RepeatedBytes,
    PathLength,
}

impl fmt::Display for SymlinkLimit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Symlinks => write!(f, "the package has more than {MAX_SYMLINKS} symlinks"),
            Self::Files => write!(
                f,
                "the package's symlinks expand to more than {MAX_FILES} files"
            ),
            Self::RepeatedBytes => write!(
                f,
                "the package's symlinks expand to more than {} of duplicate files",
                text::size(MAX_REPEATED_BYTES)
            ),
            Self::PathLength => write!(
                f,
                "the package's symlinks expand to a path longer than {MAX_PATH_BYTES} bytes"
            ),
        }
    }
}

/// The error for a caller that cannot go on without following `symlink`.
pub fn cannot_follow(symlink: &str, commit: &CommitId, reason: impl fmt::Display) -> Error {
    let commit = commit.short();
    Error::new(format!(
        "Cannot follow the symlink {symlink} at {commit}: {reason}"
    ))
    .hint("Pin another commit, or remove the dependency.")
}

/// The result of following one symlink.
pub enum Expansion {
    /// What it points to, each entry with its path through the symlink.
    Entries(Vec<(String, Entry)>),
    Refused(SymlinkLimit),
}

/// Counts what the symlinks of one package have expanded to.
#[derive(Debug, Clone, Default)]
pub struct SymlinkBudget {
    symlinks: usize,
    files: usize,
    reached: HashSet<String>,
    repeated_bytes: u64,
    exceeded: Option<SymlinkLimit>,
}

impl SymlinkBudget {
    pub fn is_exceeded(&self) -> bool {
        self.exceeded.is_some()
    }

    /// Follows the symlink called `name` to `target`, which is `None` if it points outside the
    /// repo. Once a limit is exceeded, every further symlink is refused without being read.
    pub fn expand(
        &mut self,
        objects: &Objects,
        commit: &CommitId,
        name: &str,
        target: Option<&str>,
    ) -> Result<Expansion> {
        if let Some(limit) = self.exceeded {
            return Ok(Expansion::Refused(limit));
        }
        self.symlinks += 1;
        if self.symlinks > MAX_SYMLINKS {
            return Ok(self.refuse(SymlinkLimit::Symlinks));
        }
        let Some(target) = target else {
            return Ok(Expansion::Entries(Vec::new()));
        };
        let entries = objects.entries(commit, target)?;
        self.files += entries.len();
        if self.files > MAX_FILES {
            return Ok(self.refuse(SymlinkLimit::Files));
        }

        let mut expanded = Vec::new();
        for entry in entries {
            let is_repeated = !self.reached.insert(entry.path.clone());
            if is_repeated && entry.is_file() {
                self.repeated_bytes += objects.size(&entry)?;
            }
            if self.repeated_bytes > MAX_REPEATED_BYTES {
                return Ok(self.refuse(SymlinkLimit::RepeatedBytes));
            }
            let path = repo_path::join(name, entry.path_in(target));
            let path = path.unwrap_or_else(|| name.to_owned());
            if path.len() > MAX_PATH_BYTES {
                return Ok(self.refuse(SymlinkLimit::PathLength));
            }
            expanded.push((path, entry));
        }
        Ok(Expansion::Entries(expanded))
    }

    fn refuse(&mut self, limit: SymlinkLimit) -> Expansion {
        self.exceeded = Some(limit);
        Expansion::Refused(limit)
    }
}

/// `path` with every symlink in it resolved. `None` if one points outside the repo, or if they
/// form a cycle.
pub fn real_path(objects: &Objects, commit: &CommitId, path: &str) -> Result<Option<String>> {
    let mut resolved = String::new();
    let mut remaining: VecDeque<String> = path.split('/').map(Into::into).collect();
    let mut hops = 0;
    while let Some(component) = remaining.pop_front() {
        let Some(next) = repo_path::join(&resolved, &component) else {
            return Ok(None);
        };
        match objects.entry(commit, &next)? {
            Some(link) if link.kind == EntryKind::Symlink => {
                let target = objects.text(&link)?;
                hops += 1;
                if hops > MAX_HOPS || target.starts_with('/') {
                    return Ok(None);
                }
                for component in target.rsplit('/') {
                    remaining.push_front(component.to_owned());
                }
            }
            // The path continues below a file.
            Some(_) if !remaining.is_empty() => return Ok(None),
            _ => resolved = next,
        }
    }
    Ok(Some(resolved))
}
