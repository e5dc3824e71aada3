//! What every check is given.

use std::path::Path;
use std::sync::Arc;

use super::report::{Finding, Place};
use super::repository::Repository;
use crate::git::Store;
use crate::text;
use crate::util::disk;
use crate::util::error::{Error, ErrorSubject, Result};
use crate::util::sync::map_in_parallel;

/// How many findings of one kind are listed for one file or package, before the rest are counted.
pub(super) const MOST_LISTED: usize = 20;

pub struct Audit<'a> {
    pub repository: &'a Repository,
    pub store: &'a Arc<Store>,
    pub online: bool,
    pub(super) jobs: usize,
}

impl Audit<'_> {
    pub fn at(&self, path: &Path, line: usize) -> Place {
        Place {
            file: self.repository.name(path),
            line,
            package: None,
        }
    }

    pub fn each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        map_in_parallel(items, self.jobs, work)
    }

    /// An error about the file `path`, or about the line below `dir` that its message starts with.
    pub fn locate(&self, error: &Error, dir: &Path, path: &Path) -> Finding {
        let Some(ErrorSubject::Line {
            file,
            line,
            problem,
        }) = error.subject.as_deref()
        else {
            return self.at(path, 1).error(error);
        };
        self.at(&dir.join(file), *line).error(&Error {
            message: problem.clone(),
            ..error.clone()
        })
    }

    pub fn misspelled(&self, path: &Path) -> Finding {
        self.at(path, 1).fail(
            "With this letter case the file is found only on some systems",
            "Rename it in lower case.",
        )
    }

    /// A lock that git ignores is there on this machine, and missing in every other clone.
    pub fn ignored_lock(&self, lock: &Path) -> Option<Finding> {
        let is_ignored = self.repository.is_git() && lock.exists() && !self.repository.lists(lock);
        is_ignored.then(|| {
            self.at(lock, 1).warn(
                "Git ignores the lock",
                "Take it out of .gitignore, and commit it.",
            )
        })
    }
}

/// The bytes of a file that is known to be there, if only as a link.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let lost = || {
        Error::new("The file cannot be opened")
            .hint("Mend it if it is a link, and give it a UTF-8 name.")
    };
    disk::read(path)?.ok_or_else(lost)
}

/// The worst findings, of which the last counts the rest.
pub fn shortened(findings: Vec<Finding>) -> Vec<Finding> {
    shortened_with_omitted(findings, 0)
}

/// [`shortened`], where `omitted` further findings were only counted.
pub(super) fn shortened_with_omitted(mut findings: Vec<Finding>, omitted: usize) -> Vec<Finding> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity().status()));
    let omitted = omitted + findings.len().saturating_sub(MOST_LISTED);
    findings.truncate(MOST_LISTED);
    if omitted > 0
        && let Some(last) = findings.last_mut()
    {
        let more = text::count(omitted, "more finding");
        last.details.push(format!("And {more} like it"));
    }
    findings
}
