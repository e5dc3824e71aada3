//! The gate: every manifest of a repository, checked in the role that its place gives it.
//!
//! ```text
//! repository ──apm::find, openprose::find──▶ roots and packages ──checks──▶ Report ──▶ text, JSON, SARIF
//! ```

pub mod characters;
pub mod remote;
mod report;
pub mod repository;
pub mod sarif;

use std::{path::Path, sync::Arc};

use globset::Glob;
pub use report::{Audited, Check, CheckId, Finding, PackageFindings, Place, Report, Role, Severity, Status};
pub use repository::Repository;

use crate::{
    disk,
    error::{Error, Result},
    formats::{apm::audit as apm, openprose::audit as openprose},
    git::Store,
    project::Location,
    sync::map_in_parallel,
    text,
};

/// How many manifests are audited at a time. They share the store's jobs between them.
const MANIFESTS_AT_ONCE: usize = 4;
/// How many findings of one kind are listed for one file or package, before the rest are counted.
const MOST_LISTED: usize = 20;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// A check that was skipped fails the audit, unless the store is offline and that was the cause.
    pub ci: bool,
    /// Ask the remotes for every ref and pin.
    pub online: bool,
    /// Nested manifests to leave out, by their path or that of a folder above them.
    pub exclude: Vec<Glob>,
}

/// Audits the repository that holds `location`. Blocks, may fill the cache, and writes nothing else.
///
/// It is an error only if the repository cannot be listed or the run is cancelled: any other fault is a finding.
pub fn run(location: &Location, store: &Arc<Store>, options: &Options) -> Result<Report> {
    let repository = &Repository::open(location, &options.exclude)?;
    let (apm, prose) = (apm::find(repository), openprose::find(repository));
    let subjects: Vec<_> = apm.iter().map(Subject::Apm).chain(prose.iter().map(Subject::Prose)).collect();
    let jobs = store.settings().jobs.max(1);
    let at_once = subjects.len().clamp(1, MANIFESTS_AT_ONCE.min(jobs));
    let audit = &Audit { repository, store, online: options.online, jobs: jobs / at_once };
    let manifests = map_in_parallel(&subjects, at_once, |subject| match subject {
        Subject::Apm(subject) => apm::audit(audit, subject),
        Subject::Prose(subject) => openprose::audit(audit, subject),
    });
    store.cancel().check()?;
    Ok(Report::new(manifests, options.ci))
}

enum Subject<'a> {
    Apm(&'a apm::Subject),
    Prose(&'a openprose::Subject),
}

/// What every check needs.
pub struct Audit<'a> {
    pub repository: &'a Repository,
    pub store: &'a Arc<Store>,
    pub online: bool,
    jobs: usize,
}

impl Audit<'_> {
    pub fn at(&self, path: &Path, line: usize) -> Place {
        Place { file: self.repository.name(path), line, package: None }
    }

    pub fn each<T: Sync, R: Send>(&self, items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
        map_in_parallel(items, self.jobs, work)
    }

    /// An error about the file `path`, or about the line below `dir` that its message starts with.
    pub fn locate(&self, error: &Error, dir: &Path, path: &Path) -> Finding {
        match error.place() {
            Some((file, line, message)) => {
                self.at(&dir.join(file), line).error(&Error { message: message.to_owned(), ..error.clone() })
            }
            None => self.at(path, 1).error(error),
        }
    }

    pub fn misspelled(&self, path: &Path) -> Finding {
        self.at(path, 1)
            .fail("With this letter case the file is found only on some systems", "Rename it in lower case.")
    }

    /// A lock that git ignores is there on this machine, and missing in every other clone.
    pub fn ignored_lock(&self, lock: &Path) -> Option<Finding> {
        let is_ignored = self.repository.is_git() && lock.exists() && !self.repository.lists(lock);
        is_ignored.then(|| self.at(lock, 1).warn("Git ignores the lock", "Take it out of .gitignore, and commit it."))
    }
}

/// The bytes of a file that is known to be there, if only as a link.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let lost = || Error::new("The file cannot be opened").hint("Mend it if it is a link, and give it a UTF-8 name.");
    disk::read(path)?.ok_or_else(lost)
}

/// The worst findings, of which the last counts the rest.
pub fn shortened(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity().status()));
    if findings.len() > MOST_LISTED {
        let more = text::count(findings.len() - MOST_LISTED, "more finding");
        findings.truncate(MOST_LISTED);
        findings[MOST_LISTED - 1].details.push(format!("And {more} like it"));
    }
    findings
}
