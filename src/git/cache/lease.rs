//! Tells `cache prune` which repos a run is using.
//!
//! ```text
//! run-<N>.lock    held by one run for as long as it lives
//! run-<N>.repos   the folders that this run uses, one a line
//! prune.lock      held while a run adds a line, and while repos are pruned
//! ```
//!
//! A lock for each repo would be simpler, but a run may use more repos than it may have open files.

use std::collections::HashSet;
use std::fs;
use std::fs::{File, TryLockError};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use crate::util::disk;
use crate::util::error::{IoContext, Result};
use crate::util::sync::{Cancel, Unpoisoned};

const PRUNE_LOCK: &str = "prune.lock";

/// The repos that this run uses. They are not pruned until it is dropped, or the process ends.
pub(in crate::git) struct Lease {
    /// The folder that holds the cache's repos.
    dir: PathBuf,
    cancel: Cancel,
    state: Mutex<LeaseState>,
}

#[derive(Default)]
struct LeaseState {
    repos: HashSet<String>,
    slot: Option<Slot>,
}

struct Slot {
    _lock: File,
    list: File,
}

impl Lease {
    pub fn new(dir: PathBuf, cancel: Cancel) -> Self {
        Self {
            dir,
            cancel,
            state: Mutex::default(),
        }
    }

    /// Keeps the repo in the folder of this name from being pruned. Waits for a prune that is under
    /// way.
    pub fn add(&self, repo: &str) -> Result<()> {
        let mut state = self.state.locked();
        if !state.repos.insert(repo.to_owned()) {
            return Ok(());
        }
        let _no_pruning = disk::wait_for_lock(&self.dir.join(PRUNE_LOCK), &self.cancel)?;
        let slot = match &mut state.slot {
            Some(slot) => slot,
            none => none.insert(Slot::first_free(&self.dir)?),
        };
        slot.list
            .write_all(format!("{repo}\n").as_bytes())
            .doing("write in", &self.dir)
    }
}

impl Slot {
    fn first_free(dir: &Path) -> Result<Self> {
        let mut number = 0;
        loop {
            if let Some(lock) = try_lock(&lock_path(dir, number))? {
                let path = list_path(dir, number);
                return Ok(Self {
                    _lock: lock,
                    list: File::create(&path).doing("write", &path)?,
                });
            }
            number += 1;
        }
    }
}

/// The repos that all running processes use. None can add a repo until this is dropped.
pub(in crate::git) struct Leased {
    _lock: File,
    repos: HashSet<String>,
}

impl Leased {
    /// Also clears the lists of runs that have ended.
    pub fn read(dir: &Path) -> Result<Self> {
        let path = dir.join(PRUNE_LOCK);
        let lock = disk::open_lock(&path)?;
        lock.lock().doing("lock", &path)?;

        let mut repos = HashSet::new();
        for number in (0..).take_while(|number| lock_path(dir, *number).exists()) {
            let list = list_path(dir, number);
            if try_lock(&lock_path(dir, number))?.is_some() {
                disk::remove(&list)?;
                continue;
            }
            match fs::read_to_string(&list) {
                // That run could not write its list.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                text => repos.extend(text.doing("read", &list)?.lines().map(str::to_owned)),
            }
        }
        Ok(Self { _lock: lock, repos })
    }

    pub fn contains(&self, repo: &str) -> bool {
        self.repos.contains(repo)
    }
}

fn lock_path(dir: &Path, number: usize) -> PathBuf {
    dir.join(format!("run-{number}.lock"))
}

fn list_path(dir: &Path, number: usize) -> PathBuf {
    dir.join(format!("run-{number}.repos"))
}

/// `None` if another process holds the lock.
pub(in crate::git) fn try_lock(path: &Path) -> Result<Option<File>> {
    let file = disk::open_lock(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(error).doing("lock", path),
    }
}
