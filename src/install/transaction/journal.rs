//! The journal of a write: one line of JSON for each step, on disk before the step is taken.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::install::changeset::Contains;
use crate::install::history::{Owner, Record};
use crate::install::workspace::{StoredPath, WriteId};
use crate::util::disk;
use crate::util::error::{Error, IoContext, Result};

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Step {
    Begin(WriteId),
    /// A temporary folder is created. Earlier releases created its parents with it, starting at
    /// `made_from`.
    Staging {
        dir: StoredPath,
        made_from: StoredPath,
    },
    CreateFolder(StoredPath),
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
    /// Another program changes the project, of which a [snapshot](super::snapshot) was taken.
    Deploy(Owner),
    /// The same, with a snapshot as earlier releases took it.
    HandOver(Owner),
    /// The installed files are in place, and the locks are about to be rewritten.
    Commit(Box<Commit>),
    /// The write has taken place. Without this step it is rolled back.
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
    /// Folders to remove if they are empty, the deepest first.
    #[serde(default)]
    pub prune: Vec<StoredPath>,
    /// `None` if the write is not added to the undo history.
    pub record: Option<Record>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Keep {
    pub from: StoredPath,
    pub to: StoredPath,
    pub holds: Contains,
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

    pub fn append(&mut self, steps: Vec<Step>) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        let mut lines = Vec::new();
        for step in &steps {
            lines.extend(disk::to_json(step, &self.path)?);
            lines.push(b'\n');
        }
        self.file.write_all(&lines).doing("write", &self.path)?;
        self.file.sync_data().doing("write", &self.path)?;
        self.steps.extend(steps);
        Ok(())
    }
}

/// The steps of the journal at `path`; `None` if there is none.
pub fn read(path: &Path) -> Result<Option<Vec<Step>>> {
    if !disk::exists(path)? {
        return Ok(None);
    }
    let bytes = fs::read(path).doing("read", path)?;
    let mut steps = Vec::new();
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        // An incomplete last line is a step that was never taken.
        if !line.ends_with(b"\n") {
            break;
        }
        let step = serde_json::from_slice(line).map_err(|cause| {
            Error::new(format!(
                "The journal {} is damaged: {cause}",
                path.display()
            ))
            .hint("Delete it, restore the lockfile from git, and run `prosedeps install`.")
        })?;
        steps.push(step);
    }
    Ok(Some(steps))
}
