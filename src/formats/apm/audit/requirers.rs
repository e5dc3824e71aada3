//! What the pinned packages require, from their own manifests.

use std::collections::BTreeSet;

use super::root::AuditedRoot;
use crate::audit::Finding;
use crate::formats::apm;
use crate::formats::apm::resolve::visit::{Edge, Visit};
use crate::formats::apm::resolve::walk::GraphWalk;
use crate::formats::apm::source::version;
use crate::formats::apm::{MANIFEST, Spec};
use crate::model::CommitId;
use crate::project::Facts;
use crate::resolve::facts;

#[derive(Default)]
pub struct Requirements {
    /// The keys of the packages that a manifest requires.
    pub required: BTreeSet<String>,
    /// A warning for each package that is required at two different tags or commits.
    pub conflicts: Vec<Finding>,
}

/// A manifest that cannot be read adds nothing here: `drift` reports its commit.
pub fn check(root: &AuditedRoot<'_>) -> Requirements {
    let project = apm::ApmRoot::of_parsed(
        root.dir,
        root.env.clone(),
        root.manifest.clone(),
        root.lock.clone(),
    );
    let attempt = |facts: &Facts| {
        let mut found = Requirements::default();
        for (key, visit) in &GraphWalk::pinned(&project, facts).visits {
            if visit.edges.iter().any(|edge| edge.file == MANIFEST) {
                found.required.insert(key.clone());
            }
            if let Some(warning) = conflicting_refs(root, visit) {
                found.conflicts.push(warning);
            }
        }
        found
    };
    // Only a cancel is an error, and that ends the whole audit.
    facts::settle(root.audit.store, attempt, drop).unwrap_or_default()
}

/// No remote is asked, so a name counts as a tag where it looks like a version.
fn conflicting_refs(root: &AuditedRoot<'_>, visit: &Visit<'_>) -> Option<Finding> {
    let entry = visit.locked?;
    let git = visit.git()?;
    let is_fixed = |edge: &&Edge| match Spec::of(edge.version()) {
        Spec::Commit(_) => true,
        Spec::Name(name) => version::split_tag(name).is_some(),
        Spec::DefaultBranch | Spec::Range(_) => false,
    };
    let fixed: Vec<_> = [visit.winner()]
        .into_iter()
        .chain(visit.overruled())
        .filter(is_fixed)
        .collect();
    let commit_or_name = |edge: &&Edge| {
        let name = edge.version().unwrap_or_default();
        let commit = root
            .audit
            .store
            .last_named(&git.repo, name)
            .or_else(|| CommitId::parse(name));
        commit.map_or_else(|| name.to_owned(), |commit| commit.short().to_owned())
    };
    let distinct: BTreeSet<_> = fixed.iter().map(commit_or_name).collect();
    if distinct.len() < 2 {
        return None;
    }
    let message = format!("apm refuses two tags or commits for {}", visit.id);
    let lines = fixed
        .iter()
        .map(|edge| format!("{} requires {}", edge.by.short(), edge.dependency.label()));
    Some(
        root.pin(entry)
            .warn(message, "Require the same ref everywhere.")
            .details(lines),
    )
}
