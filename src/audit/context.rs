//! What every check is given.

use std::path::Path;
use std::sync::Arc;

use super::check_id::CheckId;
use super::finding::{Finding, Place};
use super::report::CheckResults;
use super::repository::Repository;
use crate::git::Store;
use crate::util::disk;
use crate::util::error::{Error, ErrorSubject, Result};
use crate::util::sync::map_in_parallel;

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

    /// Runs `work` on the items in parallel. The results are in the order of the items.
    pub fn each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        map_in_parallel(items, self.jobs, work)
    }

    /// Audits the items in parallel, and merges their results in the order of the items.
    pub fn check_each<T: Sync>(
        &self,
        items: &[T],
        check: impl Fn(&T) -> CheckResults + Sync,
    ) -> CheckResults {
        let mut all = CheckResults::default();
        for results in self.each(items, check) {
            all.merge(results);
        }
        all
    }

    /// Reports `error` at the line that it names, relative to `dir`, or else at the file `path`.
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

    pub fn wrong_letter_case(&self, path: &Path) -> Finding {
        self.at(path, 1).fail(
            "The file name has the wrong letter case, so case-sensitive systems do not find it",
            "Rename the file to lower case.",
        )
    }

    /// A lockfile that git ignores exists on this machine, but not in any other clone.
    pub fn warn_if_ignored(&self, lockfile: &Path, results: &mut CheckResults) {
        if self.repository.is_git() && lockfile.exists() && !self.repository.lists(lockfile) {
            let warning = self.at(lockfile, 1).warn(
                "Git ignores the lockfile",
                "Remove it from .gitignore, and commit it.",
            );
            results.add(CheckId::LockfileExists, warning);
        }
    }

    /// The finding for a check that is skipped because the lockfile is missing or invalid.
    pub fn needs_valid_lockfile(&self, lockfile: &Path) -> Finding {
        self.at(lockfile, 1).unchecked(
            "This check needs a valid lockfile",
            "Fix the `lockfile-exists` failure first.",
        )
    }
}

/// Reads a file that was listed, so its absence is an error.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    disk::read(path)?.ok_or_else(|| {
        Error::new("Cannot open the file: it is a broken symlink, or its name is not UTF-8")
            .hint("Fix the symlink, or rename the file.")
    })
}
