//! The record of the last write: the project's files, whole, before and after.

use std::{fs, path::Path};

use serde::{Deserialize, Serialize};

use crate::{
    disk,
    error::{Error, IoContext, Result},
    failpoint,
    model::FileEdit,
};

const RECORD: &str = "undo-v1.json";
/// Written before the apply, so that a kill just after the lock was replaced still leaves its record.
const PENDING: &str = "undo-v1.pending.json";

/// Tells which records, of several formats, belong to one command: its time in microseconds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Write(i64);

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub write: Write,
    #[serde(with = "stored_edits")]
    pub edits: Vec<FileEdit>,
}

impl Record {
    fn save(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(std::io::Error::from);
        json.and_then(|json| fs::write(path, json)).doing("write", path)
    }

    /// Takes each file's `after` from the disk. True if one differed.
    fn catch_up(&mut self, root: &Path) -> bool {
        let mut differed = false;
        for edit in &mut self.edits {
            if let Some(now) = disk::read(&root.join(&edit.path)).ok().filter(|now| *now != edit.after) {
                (edit.after, differed) = (now, true);
            }
        }
        differed
    }
}

impl Write {
    pub fn now() -> Self {
        Self(jiff::Timestamp::now().as_microsecond())
    }

    /// Runs `apply`, and if it works, makes `edits` what an undo takes back. With no edits the old record stays.
    pub fn record<T>(
        self,
        state: &Path,
        root: &Path,
        edits: Vec<FileEdit>,
        apply: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        if edits.is_empty() {
            return apply();
        }
        let pending = state.join(PENDING);
        failpoint::step("record the undo")?;
        let mut record = Record { write: self, edits };
        record.save(&pending)?;
        let outcome = apply();
        // apm rewrites the lock that it is handed, so the disk has the last word on what was written.
        if outcome.is_ok() && record.catch_up(root) {
            record.save(&pending).ok();
        }
        // Either may fail unseen: `load` tells from the files whether a pending write took place.
        match outcome {
            Ok(_) => fs::rename(&pending, state.join(RECORD)).ok(),
            Err(_) => fs::remove_file(&pending).ok(),
        };
        outcome
    }
}

pub fn load(state: &Path, was_made: impl Fn(&FileEdit) -> bool) -> Result<Option<Record>> {
    let pending = fs::read(state.join(PENDING)).ok().and_then(|json| serde_json::from_slice::<Record>(&json).ok());
    if let Some(record) = pending.filter(|record| record.edits.iter().all(&was_made)) {
        return Ok(Some(record));
    }
    let path = state.join(RECORD);
    let Ok(json) = fs::read(&path) else { return Ok(None) };
    serde_json::from_slice(&json).map(Some).map_err(|cause| {
        Error::new(format!("The undo record {} is damaged: {cause}", path.display()))
            .hint("Restore the lock from git instead.")
    })
}

mod stored_edits {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

    use crate::{formats, model::FileEdit};

    #[derive(Serialize, Deserialize)]
    struct Stored {
        format: String,
        path: std::path::PathBuf,
        before: Option<Vec<u8>>,
        after: Option<Vec<u8>>,
    }

    pub fn serialize<S: Serializer>(edits: &[FileEdit], serializer: S) -> Result<S::Ok, S::Error> {
        let stored =
            |FileEdit { format, path, before, after }| Stored { format: format.key().into(), path, before, after };
        serializer.collect_seq(edits.iter().cloned().map(stored))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<FileEdit>, D::Error> {
        let edit = |Stored { format, path, before, after }| match formats::by_key(&format) {
            Some(format) => Ok(FileEdit { format: format.id(), path, before, after }),
            None => Err(D::Error::custom("unknown format")),
        };
        Vec::deserialize(deserializer)?.into_iter().map(edit).collect()
    }
}
