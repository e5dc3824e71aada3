//! The layout of the cache, and pruning it.

pub mod blobs;
pub mod fetcher;
pub mod handles;
pub mod lease;
pub mod local;
pub mod packs;
pub mod want;

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use etcetera::BaseStrategy;
use serde::Serialize;
use serde::de::DeserializeOwned;
use walkdir::WalkDir;

use self::lease::Leased;
use self::want::Extent;
use crate::model::RepoId;
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

/// The suffix of a partial repo. It has its own directory, because older releases expect every
/// blob in the other one.
const PARTIAL: &str = "-partial";

#[derive(Debug, Clone)]
pub struct Cache {
    dir: PathBuf,
}

impl Cache {
    pub fn at(dir: PathBuf) -> Self {
        Self { dir }
    }

    /// `$PROSEDEPS_CACHE_DIR`, else the platform's cache folder.
    pub fn of_user() -> Result<Self> {
        if let Some(dir) = std::env::var_os("PROSEDEPS_CACHE_DIR").filter(|dir| !dir.is_empty()) {
            return std::path::absolute(&dir)
                .map(Self::at)
                .doing("find", Path::new(&dir));
        }
        let platform = etcetera::base_strategy::choose_native_strategy().map_err(|_| {
            Error::new("Cannot find a home directory for the cache")
                .hint("Set PROSEDEPS_CACHE_DIR.")
        })?;
        Ok(Self::at(platform.cache_dir().join("prosedeps")))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    pub(super) fn repos(&self) -> PathBuf {
        self.dir.join("git-v1")
    }

    /// The name of the repo's folder. Released caches are found by it, so it must never change.
    pub(super) fn folder_of(repo: &RepoId) -> String {
        let last_part = repo.as_str().rsplit('/').next().unwrap_or_default();
        let readable: String = last_part
            .chars()
            .filter(char::is_ascii_alphanumeric)
            .take(40)
            .collect();
        let key = format!(
            "https://{}.git",
            repo.as_str().strip_suffix(".git").unwrap_or(repo.as_str())
        );
        format!("{readable}-{}", disk::folder_name(key))
    }

    /// `folder` is from [`Self::folder_of`].
    pub(super) fn git_dir(&self, folder: &str, extent: Extent) -> PathBuf {
        match extent {
            Extent::Whole => self.repos().join(folder),
            Extent::Partial => self.repos().join(format!("{folder}{PARTIAL}")),
        }
    }

    /// A note can be in either of the repo's folders, of which only one may exist.
    fn note_paths(&self, repo: &RepoId, name: &str) -> [PathBuf; 2] {
        [Extent::Whole, Extent::Partial]
            .map(|extent| self.git_dir(&Self::folder_of(repo), extent).join(name))
    }

    pub(super) fn lock_of(repo_dir: &Path) -> PathBuf {
        repo_dir.with_extension("lock")
    }

    /// A value derived from the repo's objects, stored under a name that says how and from which
    /// commit. `None` also where it cannot be read: it is then derived again.
    pub fn recall<T: DeserializeOwned>(&self, repo: &RepoId, name: &str) -> Option<T> {
        self.note_paths(repo, name)
            .iter()
            .find_map(|note| serde_json::from_slice(&fs::read(note).ok()?).ok())
    }

    /// Best effort: a note that is missing or truncated is derived again.
    pub fn remember(&self, repo: &RepoId, name: &str, value: &impl Serialize) {
        let Ok(json) = serde_json::to_vec(value) else {
            return;
        };
        for note in self.note_paths(repo, name) {
            if fs::write(note, &json).is_ok() {
                break;
            }
        }
    }

    pub fn size(&self) -> u64 {
        size_of_folder(&self.dir)
    }

    /// Removes each repo that nothing was fetched into for `idle`, unless a run is using it now.
    /// Returns the number of repos removed and their size in bytes.
    pub fn prune(&self, idle: Duration) -> Result<(usize, u64)> {
        let repos = self.repos();
        let entries = match fs::read_dir(&repos) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok((0, 0)),
            entries => entries.doing("read", &repos)?,
        };
        let leased = Leased::read(&repos)?;
        let mut count = 0;
        let mut bytes = 0;
        for entry in entries {
            let entry = entry.doing("read", &repos)?;
            let dir = entry.path();
            let name = entry.file_name().to_string_lossy().into_owned();
            let is_in_use = leased.contains(name.strip_suffix(PARTIAL).unwrap_or(&name));
            if is_in_use || !dir.is_dir() || was_written_within(&dir, idle) {
                continue;
            }
            // A run of an older release takes no lease, but holds this lock while it fetches.
            let Some(_lock) = lease::try_lock(&Self::lock_of(&dir))? else {
                continue;
            };
            bytes += size_of_folder(&dir);
            count += 1;
            disk::remove(&dir)?;
        }
        Ok((count, bytes))
    }
}

fn was_written_within(repo_dir: &Path, span: Duration) -> bool {
    // A folder that is missing, or dated in the future, counts as old: the cache can always be
    // filled again.
    let age = |path: &Path| fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
    [repo_dir, &repo_dir.join("objects/pack")]
        .into_iter()
        .filter_map(age)
        .any(|age| age < span)
}

/// For display only. Files that cannot be read, or that another run removes meanwhile, count as
/// empty.
pub(super) fn size_of_folder(dir: &Path) -> u64 {
    let files = WalkDir::new(dir)
        .into_iter()
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .filter_map(|entry| entry.metadata().ok())
        .map(|metadata| metadata.len())
        .sum()
}

/// Writes the minimum that git and gix accept as a repository. It is several times quicker than
/// their `init`.
pub(super) fn init(git_dir: &Path, hash: gix::hash::Kind, head: &str, config: &str) -> Result<()> {
    for folder in ["", "objects", "objects/pack", "refs"] {
        fs::create_dir_all(git_dir.join(folder)).doing("create", git_dir)?;
    }
    let format = match hash {
        gix::hash::Kind::Sha1 => "[core]\n\trepositoryformatversion = 0\n".to_owned(),
        other => format!(
            "[extensions]\n\tobjectformat = {other}\n[core]\n\trepositoryformatversion = 1\n"
        ),
    };
    fs::write(git_dir.join("config"), format + config).doing("write in", git_dir)?;
    fs::write(git_dir.join("HEAD"), format!("{head}\n")).doing("write in", git_dir)
}

/// Replaces a cached repo with an empty one.
pub(super) fn reset(dir: &Path, hash: gix::hash::Kind) -> Result<()> {
    disk::remove(dir)?;
    init(
        dir,
        hash,
        "ref: refs/heads/unborn",
        "\tbare = true\n\tlogallrefupdates = false\n",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn folders_have_the_names_that_released_caches_gave_them() {
        for (repo, folder) in [
            ("github.com/acme/my-kit", "mykit-93b2fd9613caf674"),
            ("gitlab.com/acme/group/kit.git", "kitgit-9b9e36a5f9037cdd"),
            ("git.sr.ht/~acme/kit", "kit-0274d27aca85deae"),
        ] {
            assert_eq!(Cache::folder_of(&RepoId::new(repo).unwrap()), folder);
        }
    }
}
