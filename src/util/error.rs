//! The error type: what happened, where it came from, and what to do next.

use std::fmt;
use std::path::Path;

use serde::Serialize;

use super::platform;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for callers that handle some errors differently.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Default)]
pub enum ErrorKind {
    #[default]
    Failed,
    Cancelled,
    /// The answer needs the network, and the run is offline.
    Offline,
    /// The remote answered, and has no such commit, tag or branch.
    Absent,
    /// The lockfile has merge conflict markers, which a review can resolve.
    Merged,
    /// The dependencies form a cycle.
    Cycle,
    /// Local git objects could not be read.
    Damaged,
}

/// How much of a plan an error affects.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum ErrorScope {
    /// The project's own files, or the graph as a whole.
    Project,
    /// One package, whose node in the graph has the error too.
    Package,
}

/// What an error's message starts by naming. `problem` is the rest of the message, for a display
/// that shows the subject elsewhere.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ErrorSubject {
    Line {
        file: String,
        line: usize,
        problem: String,
    },
    Repo {
        name: String,
        problem: String,
    },
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    #[serde(skip)]
    pub kind: ErrorKind,
    #[serde(skip)]
    pub scope: ErrorScope,
    #[serde(skip)]
    pub subject: Option<Box<ErrorSubject>>,
    /// Only for display. Code must match on the fields above.
    pub message: String,
    /// One line each: the file and line, or the chain, that led here.
    pub details: Vec<String>,
    pub hint: Option<String>,
}

/// A warning has the same parts as an error, but does not stop the run.
pub type Warning = Error;

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            kind: ErrorKind::Failed,
            scope: ErrorScope::Project,
            subject: None,
            message: message.into(),
            details: Vec::new(),
            hint: None,
        }
    }

    /// `<repo> <problem>`, as in "github.com/a/b has no commit 1234567".
    pub fn about_repo(repo: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self::new(format!("{repo} {problem}")).with_repo(repo, problem)
    }

    /// `Cannot fetch <repo>: <problem>`.
    pub fn cannot_fetch(repo: impl fmt::Display, problem: impl fmt::Display) -> Self {
        Self::new(format!("Cannot fetch {repo}: {problem}")).with_repo(repo, problem)
    }

    fn with_repo(mut self, repo: impl fmt::Display, problem: impl fmt::Display) -> Self {
        self.subject = Some(Box::new(ErrorSubject::Repo {
            name: repo.to_string(),
            problem: problem.to_string(),
        }));
        self
    }

    pub fn cancelled() -> Self {
        Self::new("Interrupted").kind(ErrorKind::Cancelled)
    }

    pub fn kind(mut self, kind: ErrorKind) -> Self {
        self.kind = kind;
        self
    }

    pub fn scope(mut self, scope: ErrorScope) -> Self {
        self.scope = scope;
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
        let problem = self.message;
        self.message = format!("{file}:{line}: {problem}");
        self.subject = Some(Box::new(ErrorSubject::Line {
            file: file.to_string(),
            line,
            problem,
        }));
        self
    }

    /// The message for a row that already shows the name of `repo`.
    pub fn message_without_repo(&self, repo: &str) -> &str {
        match self.subject.as_deref() {
            Some(ErrorSubject::Repo { name, problem }) if name == repo => problem,
            _ => &self.message,
        }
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
                _ if platform::may_be_in_use(&cause) => error.hint(
                    "Close any program that has it open, check its permissions, then try again.",
                ),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_subject_is_in_the_message_and_not_in_the_json() {
        let error = Error::new("a:1: b").at("odd: name", 7);
        let subject = ErrorSubject::Line {
            file: "odd: name".into(),
            line: 7,
            problem: "a:1: b".into(),
        };
        assert_eq!(error.subject.as_deref(), Some(&subject));
        assert_eq!(
            serde_json::to_string(&error).unwrap(),
            r#"{"message":"odd: name:7: a:1: b","details":[],"hint":null}"#
        );
    }

    #[test]
    fn only_the_repo_that_a_row_shows_is_left_out() {
        let error = Error::cannot_fetch("a.b/c/d", "timed out");
        assert_eq!(error.message_without_repo("a.b/c/d"), "timed out");
        assert_eq!(error.message_without_repo("a.b/c"), error.message);
    }
}
