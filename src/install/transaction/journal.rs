//! The journal of a write: one line of JSON for each step, on disk before the step is taken.

use std::fs;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::install::record::{Owner, Record};
use crate::install::workspace::{StoredPath, WriteId};
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Begin(WriteId),
    /// A folder of ours in the project, to be removed at the end, with the folders above it that were made for it.
    Staging {
        dir: StoredPath,
        made_from: StoredPath,
    },
    /// `path` is renamed to `staged`.
    SetAside {
        path: StoredPath,
        staged: StoredPath,
    },
    /// `staged` is renamed to `path`.
    PutInPlace {
        staged: StoredPath,
        path: StoredPath,
        fingerprint: String,
    },
    Rewrite(Rewrite),
    /// Another program changes the project. Only the format can take that back.
    HandOver(Owner),
    /// All else is done. The write has taken place as soon as one of these files is rewritten.
    Commit(Box<Commit>),
    /// The locks were rewritten, whatever they say now. What is tidied up from here on cannot be put back.
    Finish,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Rewrite {
    pub path: StoredPath,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Commit {
    pub rewrites: Vec<Rewrite>,
    /// What was replaced, and is to be moved out of the project.
    pub to_keep: Vec<Keep>,
    /// `None` where there is nothing that an undo would take back.
    pub record: Option<Record>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Keep {
    pub from: StoredPath,
    pub to: StoredPath,
    pub holds: Holds,
}

/// What is in something that a write replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Holds {
    /// Proved to be a copy of what the remote has.
    NoWork,
    MaybeWork,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    steps: Vec<Step>,
}

impl Journal {
    pub fn create(path: PathBuf) -> Result<Self> {
        let file = File::create_new(&path).doing("write", &path)?;
        Ok(Self {
            path,
            file,
            steps: Vec::new(),
        })
    }

    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    pub fn append(&mut self, steps: impl IntoIterator<Item = Step>) -> Result<()> {
        let steps = Vec::from_iter(steps);
        let mut write = || {
            let mut lines = Vec::new();
            for step in &steps {
                serde_json::to_writer(&mut lines, step)?;
                lines.push(b'\n');
            }
            self.file.write_all(&lines)?;
            self.file.sync_data()
        };
        write().doing("write", &self.path)?;
        self.steps.extend(steps);
        Ok(())
    }
}

/// The steps of the journal at `path`; `None` where there is none.
pub fn read(path: &Path) -> Result<Option<Vec<Step>>> {
    if !disk::exists(path)? {
        return Ok(None);
    }
    let bytes = fs::read(path).doing("read", path)?;
    // A last line that was cut short tells of a step that was never taken.
    let whole_lines = bytes
        .split_inclusive(|byte| *byte == b'\n')
        .filter(|line| line.ends_with(b"\n"));
    let steps: Result<_, _> = whole_lines.map(serde_json::from_slice).collect();
    steps.map(Some).map_err(|cause| {
        Error::new(format!(
            "The journal {} is damaged: {cause}",
            path.display()
        ))
        .hint("Delete it, restore the lock from git, and run `prosedeps install`.")
    })
}
