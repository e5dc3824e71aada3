//! The folder in which prosedeps keeps what it must remember of a project's writes.
//!
//! ```text
//! run.lock                    held during a write
//! journal-v2                  the steps of a write that is under way, or was cut short
//! writes-v2/<time>/           one of the last writes: its record, and the clean clones that it replaced
//! skipped-v1.json             the bumps that were skipped in a review
//! kept/<time>/<path>          what a write replaced that may hold somebody's work. Never deleted
//! ```

use std::path::{Path, PathBuf};

use crate::git::worktree;
use crate::util::disk;

#[derive(Debug, Clone)]
pub struct Workspace {
    /// Stored paths are relative to this, so that they hold for a project that was moved or copied.
    base: PathBuf,
    dir: PathBuf,
}

impl Workspace {
    /// In the git folder, where it moves with the project and no agent reads it; else in the cache.
    pub fn around(roots: &[PathBuf], cache: &Path) -> Self {
        let holds_all = |dir: &&Path| roots.iter().all(|root| root.starts_with(dir));
        let common = roots
            .iter()
            .flat_map(|root| root.ancestors())
            .find(holds_all)
            .unwrap_or(Path::new("/"));
        match worktree::git_dir(common).zip(worktree::top_level(common)) {
            Some((git_dir, top)) => Self {
                base: top.to_owned(),
                dir: git_dir.join("prosedeps"),
            },
            None => {
                let name = disk::folder_name(common.as_os_str().as_encoded_bytes());
                Self {
                    base: common.to_owned(),
                    dir: cache.join("projects").join(name),
                }
            }
        }
    }

    pub fn run_lock(&self) -> PathBuf {
        self.dir.join("run.lock")
    }

    pub fn journal(&self) -> PathBuf {
        self.dir.join("journal-v2")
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
        self.dir
            .join("kept")
            .join(time.strftime("%Y%m%dT%H%M%S%.6fZ").to_string())
    }

    pub fn store(&self, path: &Path) -> StoredPath {
        match (path.strip_prefix(&self.dir), path.strip_prefix(&self.base)) {
            (Ok(own), _) => StoredPath::State(own.to_owned()),
            (_, Ok(inside)) => StoredPath::Project(inside.to_owned()),
            _ => StoredPath::Project(path.to_owned()),
        }
    }

    pub fn path(&self, stored: &StoredPath) -> PathBuf {
        match stored {
            StoredPath::State(path) => self.dir.join(path),
            StoredPath::Project(path) => self.base.join(path).components().collect(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum StoredPath {
    /// Below the workspace's own folder.
    State(PathBuf),
    Project(PathBuf),
}

impl StoredPath {
    /// For people, and for the name of a copy.
    pub fn name(&self) -> PathBuf {
        let (Self::State(path) | Self::Project(path)) = self;
        path.components()
            .filter(|part| matches!(part, std::path::Component::Normal(_)))
            .collect()
    }
}

/// When a write began, in microseconds.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize, serde::Deserialize,
)]
pub struct WriteId(pub i64);

impl WriteId {
    pub fn seconds(self) -> i64 {
        self.0 / 1_000_000
    }
}
