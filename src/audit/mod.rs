//! Every manifest of a repository, checked in the role that its place gives it.
//!
//! ```text
//! repository ──each format's Auditor──▶ roots and packages ──checks──▶ Report ──▶ text, JSON, SARIF
//! ```

pub mod characters;
mod context;
pub mod remote;
mod report;
mod repository;
pub mod sarif;

use std::sync::Arc;

use globset::Glob;

pub use self::context::{Audit, read, shortened};
pub use self::report::{
    Audited, Check, CheckId, Finding, PackageFindings, Place, Report, Role, Severity, Status,
};
pub use self::repository::{Layout, Repository, is_there};
use crate::git::Store;
use crate::model::{FormatId, Inclusion, Location};
use crate::util::error::Result;
use crate::util::sync::map_in_parallel;

/// How many manifests are audited at a time. They share the store's jobs between them.
const MANIFESTS_AT_ONCE: usize = 4;

/// A format's part in the audit.
pub trait Auditor: Layout {
    /// The format, if it is one that joins others only when it is included.
    fn optional(&self) -> Option<FormatId> {
        None
    }

    /// Its install roots and packages in the repository.
    fn manifests(&self, repository: &Repository) -> Vec<Box<dyn Auditable>>;
}

/// One install root or package.
pub trait Auditable: Sync {
    fn audit(&self, audit: &Audit<'_>) -> Audited;
}

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// A check that was skipped fails the audit, unless the store is offline and that was the cause.
    pub ci: bool,
    /// Ask the remotes for every ref and pin.
    pub online: bool,
    /// Nested manifests to leave out, by their path or that of a folder above them. They add to those
    /// that the repository itself lists.
    pub exclude: Vec<Glob>,
    pub inclusion: Inclusion,
}

/// Audits the repository that holds `location`. Blocks, may fill the cache, and writes nothing else.
///
/// It is an error only if the repository cannot be listed or the run is cancelled: any other fault is a finding.
pub fn run(
    auditors: &[&'static dyn Auditor],
    location: &Location,
    store: &Arc<Store>,
    options: &Options,
) -> Result<Report> {
    let layouts = auditors
        .iter()
        .map(|auditor| *auditor as &dyn Layout)
        .collect();
    let repository = &Repository::open(location, layouts, &options.exclude)?;
    let mut found: Vec<_> = auditors
        .iter()
        .map(|auditor| (auditor.optional(), auditor.manifests(repository)))
        .collect();
    found.retain(|(_, manifests)| !manifests.is_empty());
    let left_out = options
        .inclusion
        .left_out(&Vec::from_iter(found.iter().map(|(optional, _)| *optional)));
    found.retain(|(optional, _)| optional.is_none_or(|format| !left_out.contains(&format)));
    let manifests: Vec<_> = found
        .into_iter()
        .flat_map(|(_, manifests)| manifests)
        .collect();

    let jobs = store.settings().jobs.max(1);
    let at_once = manifests.len().clamp(1, MANIFESTS_AT_ONCE.min(jobs));
    let audit = &Audit {
        repository,
        store,
        online: options.online,
        jobs: jobs / at_once,
    };
    let audited = map_in_parallel(&manifests, at_once, |manifest| manifest.audit(audit));
    store.cancel().check()?;
    let mut report = Report::new(audited, options.ci);
    report.left_out = left_out;
    Ok(report)
}
