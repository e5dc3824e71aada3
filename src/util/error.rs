//! The one error type: a cause, where it came from, and the next step.

use std::fmt;
use std::path::Path;

use serde::Serialize;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a caller can do about an error.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum ErrorKind {
    #[default]
    Failed,
    Cancelled,
    /// The answer needs the network, and the run is offline.
    Offline,
    /// The remote answered, and has no such commit, tag or branch.
    Absent,
    /// The lock holds both sides of a git merge, which a review can settle.
    Merged,
    /// Dependencies require each other in a circle.
    Cycle,
    /// Local git objects could not be read.
    Damaged,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    #[serde(skip)]
    pub kind: ErrorKind,
    pub message: String,
    /// One line each: the file and line, or the chain, that led here.
    pub details: Vec<String>,
    pub hint: Option<String>,
}

/// A warning reads like an error, and does not stop the run.
pub type Warning = Error;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Failed,
            message: message.into(),
            details: Vec::new(),
            hint: None,
        }
    }

    pub fn cancelled() -> Self {
        Self::new("Interrupted").kind(ErrorKind::Cancelled)
    }

    pub fn kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    pub fn detail(mut self, line: impl Into<String>) -> Self {
        self.details.push(line.into());
        self
    }

    pub fn details(mut self, lines: impl IntoIterator<Item = String>) -> Self {
        self.details.extend(lines);
        self
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Puts `file:line: ` before the message.
    pub fn at(mut self, file: impl fmt::Display, line: usize) -> Self {
        self.message = format!("{file}:{line}: {}", self.message);
        self
    }

    /// The file, the line and the rest of a message that [`Self::at`] made.
    pub fn place(&self) -> Option<(&str, usize, &str)> {
        self.message.match_indices(": ").find_map(|(end, _)| {
            let (file, line) = self.message[..end].rsplit_once(':')?;
            Some((file, line.parse().ok()?, &self.message[end + 2..]))
        })
    }
}

pub trait IoContext<T> {
    /// Names what was being done to which file: `.doing("read", path)`.
    fn doing(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> IoContext<T> for std::io::Result<T> {
    fn doing(self, verb: &str, path: &Path) -> Result<T> {
        use std::io::ErrorKind::*;
        self.map_err(|cause| {
            let error = Error::new(format!("Cannot {verb} {}: {cause}", path.display()));
            match cause.kind() {
                StorageFull | QuotaExceeded | FileTooLarge => {
                    error.hint("Free some disk space, then try again.")
                }
                PermissionDenied | ReadOnlyFilesystem => {
                    error.hint("Check the permissions of that path, then try again.")
                }
                _ => error,
            }
        })
    }
}
