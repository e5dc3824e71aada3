//! Where things lie in the cache, and its housekeeping.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use etcetera::BaseStrategy;
use serde::{Serialize, de::DeserializeOwned};
use walkdir::WalkDir;

use crate::{
    disk,
    error::{Error, IoContext, Result},
    model::RepoId,
};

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
            return std::path::absolute(&dir).map(Self::at).doing("find", Path::new(&dir));
        }
        let platform = etcetera::base_strategy::choose_native_strategy()
            .map_err(|_| Error::new("There is no home folder for the cache").hint("Set PROSEDEPS_CACHE_DIR."))?;
        Ok(Self::at(platform.cache_dir().join("prosedeps")))
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    fn repos(&self) -> PathBuf {
        self.dir.join("git-v1")
    }

    pub(super) fn repo(&self, repo: &RepoId) -> PathBuf {
        let name: String = repo
            .as_str()
            .rsplit('/')
            .take(1)
            .flat_map(str::chars)
            .filter(char::is_ascii_alphanumeric)
            .take(40)
            .collect();
        self.repos().join(format!("{name}-{}", disk::folder_name(repo.url())))
    }

    pub(super) fn lock_of(repo_dir: &Path) -> PathBuf {
        repo_dir.with_extension("lock")
    }

    /// A value derived from the repo's objects, stored under a name that says how and from which commit.
    pub fn recall<T: DeserializeOwned>(&self, repo: &RepoId, name: &str) -> Option<T> {
        serde_json::from_slice(&fs::read(self.repo(repo).join(name)).ok()?).ok()
    }

    /// Best effort: a note that is missing or cut short is derived again.
    pub fn remember(&self, repo: &RepoId, name: &str, value: &impl Serialize) {
        if let Ok(json) = serde_json::to_vec(value) {
            fs::write(self.repo(repo).join(name), json).ok();
        }
    }

    pub fn size(&self) -> u64 {
        size_of_folder(&self.dir)
    }

    /// Removes each repo that nothing was fetched into for `idle`, unless a run is fetching it now.
    /// Returns how many went, and their bytes.
    pub fn prune(&self, idle: Duration) -> Result<(usize, u64)> {
        let (mut count, mut bytes) = (0, 0);
        for entry in fs::read_dir(self.repos()).into_iter().flatten().flatten() {
            let dir = entry.path();
            let written = |path: &Path| fs::metadata(path).ok()?.modified().ok()?.elapsed().ok();
            let recent =
                [dir.clone(), dir.join("objects/pack")].iter().any(|path| written(path).is_some_and(|age| age < idle));
            if !dir.is_dir() || recent {
                continue;
            }
            let lock = disk::open_lock(&Self::lock_of(&dir))?;
            if lock.try_lock().is_ok() {
                bytes += size_of_folder(&dir);
                count += 1;
                disk::remove(&dir)?;
            }
        }
        Ok((count, bytes))
    }
}

pub(super) fn size_of_folder(dir: &Path) -> u64 {
    let files = WalkDir::new(dir).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    files.filter_map(|entry| entry.metadata().ok()).map(|metadata| metadata.len()).sum()
}

/// Writes the least that git and gix take for a repository. It is several times quicker than their `init`.
pub(super) fn init(git_dir: &Path, hash: gix::hash::Kind, head: &str, config: &str) -> Result<()> {
    for folder in ["", "objects", "objects/pack", "refs"] {
        fs::create_dir_all(git_dir.join(folder)).doing("create", git_dir)?;
    }
    let format = match hash {
        gix::hash::Kind::Sha1 => "[core]\n\trepositoryformatversion = 0\n".to_owned(),
        other => format!("[extensions]\n\tobjectformat = {other}\n[core]\n\trepositoryformatversion = 1\n"),
    };
    fs::write(git_dir.join("config"), format + config).doing("write in", git_dir)?;
    fs::write(git_dir.join("HEAD"), format!("{head}\n")).doing("write in", git_dir)
}

/// Starts the cache's repo afresh.
pub(super) fn reset(dir: &Path, hash: gix::hash::Kind) -> Result<()> {
    disk::remove(dir)?;
    init(dir, hash, "ref: refs/heads/unborn", "\tbare = true\n\tlogallrefupdates = false\n")
}
