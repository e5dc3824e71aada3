//! Checks every manifest and lockfile in a repository.
//!
//! Each format finds its install roots and packages in the [`Repository`], and audits them with the
//! shared checks in [`pin`] and [`characters`]. The [`Report`] is printed as text, JSON or SARIF.

pub mod characters;
mod check_id;
mod context;
mod finding;
pub mod pin;
mod report;
mod repository;
pub mod sarif;
mod unmanaged;

use std::sync::Arc;

use globset::Glob;

pub use self::check_id::CheckId;
pub use self::context::{Audit, read};
pub use self::finding::{Finding, Place, Severity, Status, shortened};
pub use self::report::{Audited, Check, CheckResults, PackageFindings, Report, Role};
pub use self::repository::{Repository, is_there};
pub use self::unmanaged::UnmanagedFolder;
use crate::git::Store;
use crate::util::error::Result;
use crate::util::sync::map_in_parallel;

/// How many manifests are audited at a time. They share the store's jobs between them.
const MANIFESTS_AT_ONCE: usize = 4;

/// One install root or package.
pub trait Auditable: Sync {
    fn audit(&self, audit: &Audit<'_>) -> Audited;
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// A skipped check fails the audit, unless `--offline` caused it to be skipped.
    pub ci: bool,
    /// Ask the remotes for every ref and pin.
    pub online: bool,
    /// Nested manifests to skip, by their path or that of a parent directory. These are added to
    /// the patterns in `.prosedeps-exclude`.
    pub exclude: Vec<Glob>,
}

/// Audits the manifests. It blocks, and writes nothing but the cache.
///
/// It fails only if the run is cancelled. Every other problem is a finding.
pub fn run(
    repository: &Repository,
    manifests: &[Box<dyn Auditable>],
    unmanaged: &[UnmanagedFolder],
    store: &Arc<Store>,
    options: &Options,
) -> Result<Report> {
    let jobs = store.settings().jobs.max(1);
    let at_once = manifests.len().clamp(1, MANIFESTS_AT_ONCE.min(jobs));
    let audit = &Audit {
        repository,
        store,
        online: options.online,
        jobs: jobs / at_once,
    };
    let mut audited = map_in_parallel(manifests, at_once, |manifest| manifest.audit(audit));
    unmanaged::search(audit, unmanaged, &mut audited);
    store.cancel().check()?;
    let mut report = Report::new(audited, options.ci);
    for UnmanagedFolder { folder, .. } in unmanaged {
        report.unmanaged.push(repository.name(folder));
    }
    Ok(report)
}
