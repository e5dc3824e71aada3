//! Every manifest of a repository, checked in the role that its place gives it.
//!
//! ```text
//! repository ──each format's manifests──▶ roots and packages ──checks──▶ Report ──▶ text, JSON, SARIF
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
pub use self::repository::{Repository, is_there};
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
    /// A check that was skipped fails the audit, unless the store is offline and that was the cause.
    pub ci: bool,
    /// Ask the remotes for every ref and pin.
    pub online: bool,
    /// Nested manifests to leave out, by their path or that of a folder above them. They add to those
    /// that the repository itself lists.
    pub exclude: Vec<Glob>,
}

/// Audits what the formats found in `repository`. Blocks, may fill the cache, and writes nothing else.
///
/// It is an error only if the run is cancelled: any other fault is a finding.
pub fn run(
    repository: &Repository,
    manifests: &[Box<dyn Auditable>],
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
    let audited = map_in_parallel(manifests, at_once, |manifest| manifest.audit(audit));
    store.cancel().check()?;
    Ok(Report::new(audited, options.ci))
}
