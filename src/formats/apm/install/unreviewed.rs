//! Checks what apm deployed beyond what the review showed.
//!
//! The review predicts what apm deploys, and cannot follow a marketplace or a registry at all. So
//! the deployed files of each new or updated package are searched for hidden characters again.

use std::collections::BTreeSet;

use crate::examine::content;
use crate::formats::apm::contents::deliver;
use crate::formats::apm::{ApmRoot, Lock, LockEntry, deployed_path};
use crate::git::{Rev, Store};
use crate::install::deployed;
use crate::util::disk;
use crate::util::error::{Error, Result, Warning};

/// The entries of `installed` that are new, or have a different commit or version than in `old`.
fn changed_entries<'a>(
    old: &'a ApmRoot,
    installed: &'a Lock,
) -> impl Iterator<Item = &'a LockEntry> {
    installed.packages.iter().filter(|entry| {
        let is_same =
            |before: &LockEntry| before.commit == entry.commit && before.version == entry.version;
        !entry.origin.id().is_local() && !old.lock.get(&entry.origin).is_some_and(is_same)
    })
}

fn was_planned(new: &ApmRoot, entry: &LockEntry) -> bool {
    let planned = new.lock.get(&entry.origin);
    entry.commit.is_some() && planned.is_some_and(|planned| planned.commit == entry.commit)
}

/// A warning for each package whose version apm chose. `installed` is the lockfile that apm wrote.
pub fn warnings(old: &ApmRoot, new: &ApmRoot, installed: &Lock) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for entry in changed_entries(old, installed) {
        if !was_planned(new, entry) {
            let id = entry.origin.id();
            let message = format!("apm chose the version of {id}, which was not reviewed");
            let hint = "Run `prosedeps review` to see the uncommitted changes.";
            warnings.push(Warning::new(message).hint(hint));
        }
    }
    warnings
}

/// Fails if a deployed file has hidden characters that were not in the reviewed files.
pub fn check_hidden_characters(
    old: &ApmRoot,
    new: &ApmRoot,
    installed: &Lock,
    store: &Store,
) -> Result<()> {
    let mut details = Vec::new();
    for entry in changed_entries(old, installed) {
        let found = hidden_in_deployed_files(new, entry)?;
        if found.is_empty() {
            continue;
        }
        let reviewed = if was_planned(new, entry) {
            hidden_in_delivered_files(entry, store)?
        } else {
            BTreeSet::new()
        };
        for HiddenText { file, description } in found {
            if !reviewed.contains(&description) {
                details.push(format!("{}: {file}: {description}", entry.origin.id()));
            }
        }
    }
    if details.is_empty() {
        return Ok(());
    }
    let message = "apm deployed hidden characters that no review has shown, so nothing was written";
    Err(Error::new(message)
        .details(details)
        .hint("To install them anyway, pass --force."))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct HiddenText {
    file: String,
    description: String,
}

/// Describes each dangerous run of hidden characters in a file.
fn dangerous_runs(path: &str, bytes: &[u8]) -> Vec<String> {
    let runs = content::HiddenRuns::in_file(path, bytes).runs.into_iter();
    runs.filter(|run| run.is_dangerous)
        .map(|run| run.description)
        .collect()
}

fn hidden_in_deployed_files(root: &ApmRoot, entry: &LockEntry) -> Result<BTreeSet<HiddenText>> {
    let mut found = BTreeSet::new();
    for listed in &entry.deployed.files {
        if deployed_path(&root.deploy_dir, listed).is_none() {
            continue;
        }
        for file in deployed::files_under(&root.deploy_dir, listed)? {
            let bytes = disk::content(&root.deploy_dir.join(&file))?;
            for description in dangerous_runs(&file, &bytes) {
                let file = file.clone();
                found.insert(HiddenText { file, description });
            }
        }
    }
    Ok(found)
}

fn hidden_in_delivered_files(entry: &LockEntry, store: &Store) -> Result<BTreeSet<String>> {
    let (Some(git), Some(commit)) = (entry.source(), &entry.commit) else {
        return Ok(BTreeSet::new());
    };
    let commit = &store.locate(&git.repo, &Rev::Commit(commit.clone()))?;
    store.read(&git.repo, &[commit], |objects| {
        let usage = deliver::usage(&entry.skills);
        let delivery = deliver::delivery(objects, commit, &git.path, &usage)?;
        let mut runs = BTreeSet::new();
        for (name, file) in delivery.files() {
            runs.extend(dangerous_runs(name, &objects.bytes(file)?));
        }
        Ok(runs)
    })
}
