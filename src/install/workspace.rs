//! The folder in which prosedeps keeps what it must remember about a project.
//!
//! ```text
//! run.lock             held during a write
//! journal-v2           the steps of a write that is running, or was interrupted
//! writes-v2/<time>/    one of the last writes: its record, and what it replaced
//! installed-v1.json    the version that was last installed in each copy
//! skipped-v1.json      the updates that were skipped in a review
//! kept/<time>/<path>   what a write replaced that may hold the user's work; never deleted
//! ```

use std::path::{Component, Path, PathBuf};

use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};

use crate::git::{Settings, worktree};
use crate::util::disk;

#[derive(Debug, Clone)]
pub struct Workspace {
    /// Stored paths are relative to this, so that they hold for a project that was moved or copied.
    base: PathBuf,
    dir: PathBuf,
    /// Where earlier releases kept the folder, if that is somewhere else.
    former_dir: Option<PathBuf>,
}

/// The platform's folder for state that must outlive a cache.
pub fn user_state_dir() -> Option<PathBuf> {
    let platform = etcetera::base_strategy::choose_native_strategy().ok()?;
    let state = platform.state_dir().unwrap_or_else(|| platform.data_dir());
    Some(state.join("prosedeps"))
}

impl Workspace {
    /// In the git folder, where it moves with the project and no agent reads it. Outside git, in
    /// the user's state folder.
    pub fn around(roots: &[PathBuf], settings: &Settings) -> Self {
        let common = disk::common_ancestor(roots);
        if let Some(git_dir) = worktree::git_dir(&common)
            && let Some(top) = worktree::top_level(&common)
        {
            return Self {
                base: top.to_owned(),
                dir: git_dir.join("prosedeps"),
                former_dir: None,
            };
        }
        let name = disk::folder_name(common.as_os_str().as_encoded_bytes());
        let in_cache = settings.cache.dir().join("projects").join(&name);
        let dir = settings.state_dir.join("projects").join(name);
        Self {
            base: common,
            former_dir: (in_cache != dir).then_some(in_cache),
            dir,
        }
    }

    /// This workspace, and then the one that earlier releases used.
    pub fn with_former(&self) -> Vec<Self> {
        let mut all = vec![self.clone()];
        if let Some(dir) = &self.former_dir {
            all.push(Self {
                base: self.base.clone(),
                dir: dir.clone(),
                former_dir: None,
            });
        }
        all
    }

    pub fn run_lock(&self) -> PathBuf {
        self.dir.join("run.lock")
    }

    pub fn journal(&self) -> PathBuf {
        self.dir.join("journal-v2")
    }

    pub fn bases(&self) -> PathBuf {
        self.dir.join("installed-v1.json")
    }

    pub fn skips(&self) -> PathBuf {
        self.dir.join("skipped-v1.json")
    }

    pub fn writes(&self) -> PathBuf {
        self.dir.join("writes-v2")
    }

    pub fn folder_of(&self, write: WriteId) -> PathBuf {
        self.writes().join(write.0.to_string())
    }

    pub fn kept_by(&self, write: WriteId) -> PathBuf {
        let time = jiff::Timestamp::from_microsecond(write.0).unwrap_or_default();
        let name = time.strftime("%Y%m%dT%H%M%S%.6fZ").to_string();
        self.dir.join("kept").join(name)
    }

    pub fn store(&self, path: &Path) -> StoredPath {
        if let Ok(own) = path.strip_prefix(&self.dir) {
            return StoredPath::State(own.to_owned());
        }
        StoredPath::Project(path.strip_prefix(&self.base).unwrap_or(path).to_owned())
    }

    pub fn path(&self, stored: &StoredPath) -> PathBuf {
        match stored {
            StoredPath::State(path) => self.dir.join(path),
            StoredPath::Project(path) => self.base.join(path).components().collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredPath {
    /// Below the workspace's own folder.
    State(PathBuf),
    Project(PathBuf),
}

impl StoredPath {
    /// A relative path, for messages and for the name of a copy.
    pub fn name(&self) -> PathBuf {
        let (Self::State(path) | Self::Project(path)) = self;
        path.components()
            .filter(|part| matches!(part, Component::Normal(_)))
            .collect()
    }
}

/// When a write began, in microseconds since the epoch.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct WriteId(pub i64);

impl WriteId {
    pub fn seconds(self) -> i64 {
        self.0 / 1_000_000
    }
}
