//! Hidden text in what apm deployed, of which the review knew nothing.
//!
//! The review goes by our account of what apm deploys, and cannot follow a marketplace or a registry at all. So what
//! has landed of each package that moved is searched once more.

use std::collections::BTreeSet;

use crate::examine::content;
use crate::formats::apm::contents::deliver;
use crate::formats::apm::{ApmRoot, Lock, LockEntry, deployed_path};
use crate::git::{Rev, Store};
use crate::install::deployed;
use crate::util::disk;
use crate::util::error::{Error, Result, Warning};

/// The entries of `landed` that are new, or at another commit or version than in `old`.
fn arrivals<'a>(old: &'a ApmRoot, landed: &'a Lock) -> impl Iterator<Item = &'a LockEntry> {
    landed.packages.iter().filter(|entry| {
        let is_same =
            |before: &LockEntry| before.commit == entry.commit && before.version == entry.version;
        !entry.origin.id().is_local() && !old.lock.get(&entry.origin).is_some_and(is_same)
    })
}

fn was_planned(new: &ApmRoot, entry: &LockEntry) -> bool {
    entry.commit.is_some()
        && new
            .lock
            .get(&entry.origin)
            .is_some_and(|planned| planned.commit == entry.commit)
}

/// One for each package that apm alone chose.
pub fn unreviewed(old: &ApmRoot, new: &ApmRoot, landed: &Lock) -> Vec<Warning> {
    let warning = |entry: &LockEntry| {
        let message = format!(
            "apm chose the version of {}, which was not reviewed",
            entry.origin.id()
        );
        Warning::new(message).hint("Run `prosedeps review` to see the uncommitted changes.")
    };
    arrivals(old, landed)
        .filter(|entry| !was_planned(new, entry))
        .map(warning)
        .collect()
}

pub fn check(old: &ApmRoot, new: &ApmRoot, landed: &Lock, store: &Store) -> Result<()> {
    let mut lines = Vec::new();
    for entry in arrivals(old, landed) {
        let found = in_deployed_files(new, entry)?;
        if found.is_empty() {
            continue;
        }
        let reviewed = if was_planned(new, entry) {
            in_delivered_files(entry, store)?
        } else {
            BTreeSet::new()
        };
        let unseen = found.into_iter().filter(|(_, run)| !reviewed.contains(run));
        lines.extend(unseen.map(|(name, run)| format!("{}: {name}: {run}", entry.origin.id())));
    }
    if lines.is_empty() {
        return Ok(());
    }
    let error = Error::new(
        "apm deployed hidden characters that no review has shown, so nothing was written",
    );
    Err(error
        .details(lines)
        .hint("To install them anyway, pass --force."))
}

fn dangerous_runs(path: &str, bytes: &[u8]) -> impl Iterator<Item = String> + use<> {
    let runs = content::HiddenRuns::in_file(path, bytes).runs.into_iter();
    runs.filter(|run| run.is_dangerous)
        .map(|run| run.description)
}

/// Each with its file.
fn in_deployed_files(root: &ApmRoot, entry: &LockEntry) -> Result<BTreeSet<(String, String)>> {
    let mut found = BTreeSet::new();
    for listed in entry
        .deployed
        .files
        .iter()
        .filter(|name| deployed_path(&root.deploy_dir, name).is_some())
    {
        for name in deployed::files_under(&root.deploy_dir, listed)? {
            let bytes = disk::content(&root.deploy_dir.join(&name))?;
            found.extend(dangerous_runs(&name, &bytes).map(|run| (name.clone(), run)));
        }
    }
    Ok(found)
}

fn in_delivered_files(entry: &LockEntry, store: &Store) -> Result<BTreeSet<String>> {
    let Some((git, commit)) = entry.source().zip(entry.commit.clone()) else {
        return Ok(BTreeSet::new());
    };
    let commit = &store.locate(&git.repo, &Rev::Commit(commit))?;
    store.read(&git.repo, &[commit], |objects| {
        let mut runs = BTreeSet::new();
        for (name, file) in
            deliver::delivery(objects, commit, &git.path, &deliver::usage(&entry.skills))?.files()
        {
            runs.extend(dangerous_runs(name, &objects.bytes(file)?));
        }
        Ok(runs)
    })
}
