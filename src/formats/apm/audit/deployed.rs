//! `deployed-files-present` and `content-integrity`: compares the files that agents read with the
//! lockfile.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::root::AuditedRoot;
use crate::audit::{CheckId, CheckResults, Finding, Place, Severity, characters};
use crate::formats::apm::contents::hash;
use crate::formats::apm::install::places;
use crate::formats::apm::{Deployed, deployed_path};
use crate::git::worktree;
use crate::model::PackageId;
use crate::util::error::IoContext;
use crate::util::platform;

const RESTORE: &str = "Restore it from git, or run `prosedeps install --replace-edits`.";

/// The deployed files of one package, or those of the project's own primitives.
struct Owner<'a> {
    /// Where the lockfile records them.
    place: Place,
    deployed: &'a Deployed,
}

pub fn check(root: &AuditedRoot<'_>) -> CheckResults {
    let mut owners = Vec::new();
    for entry in &root.lock.packages {
        owners.push(Owner {
            place: root.pin(entry),
            deployed: &entry.deployed,
        });
    }
    owners.push(Owner {
        place: root.audit.at(&root.lock_path, 1),
        deployed: &root.lock.local,
    });

    let mut results = CheckResults::default();
    results.add_all(CheckId::DeployedFilesPresent, missing_files(root, &owners));
    for owner in &owners {
        for (name, hash) in &owner.deployed.hashes {
            if let Some(finding) = check_hash(root, &owner.place, name, hash) {
                results.add(CheckId::ContentIntegrity, finding);
            }
        }
    }
    for (path, package) in files_to_search(root, &owners, &mut results) {
        for mut finding in characters::in_file(root.audit, &path) {
            finding.package = package.clone();
            if finding.severity() == Severity::Fail {
                results.add(CheckId::ContentIntegrity, finding.clone());
            }
            results.add(CheckId::HiddenCharacters, finding);
        }
    }
    results
}

/// A target outside the project, such as an app's own store, is recorded as a URI.
fn is_uri(name: &str) -> bool {
    name.contains("://")
}

fn outside_the_root(owner: &Place, name: &str) -> Finding {
    owner.fail(
        format!("The deployed file `{name}` is not inside the install root"),
        "Restore the lockfile from git.",
    )
}

fn missing_files(root: &AuditedRoot<'_>, owners: &[Owner<'_>]) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut absent = Vec::new();
    for owner in owners {
        for name in owner.deployed.files.iter().filter(|name| !is_uri(name)) {
            match deployed_path(&root.deploy_dir, name) {
                Some(path) if path.exists() => {}
                Some(_) => absent.push((&owner.place, name.as_str())),
                None => findings.push(outside_the_root(&owner.place, name)),
            }
        }
    }
    // A project that does not commit its deployed files has none in a fresh clone.
    let ignored = worktree::ignored(&root.deploy_dir, absent.iter().map(|(_, name)| *name));
    for (place, name) in absent {
        if !ignored.contains(name) {
            findings.push(place.fail(format!("The deployed file `{name}` is missing"), RESTORE));
        }
    }
    findings
}

fn check_hash(
    root: &AuditedRoot<'_>,
    owner: &Place,
    name: &str,
    recorded: &str,
) -> Option<Finding> {
    let path = match deployed_path(&root.deploy_dir, name) {
        Some(path) => path,
        None if is_uri(name) => return None,
        None => return Some(outside_the_root(owner, name)),
    };
    let place = Place {
        package: owner.package.clone(),
        ..root.audit.at(&path, 1)
    };
    if path.is_symlink() {
        let message = "The deployed file is a symlink, so its hash was not checked";
        return Some(place.warn(message, RESTORE));
    }
    // `deployed-files-present` reports a missing file.
    if !path.exists() {
        return None;
    }
    if !path.is_file() {
        let message = "The lockfile has a hash for this path, but it is not a file";
        return Some(place.fail(message, RESTORE));
    }
    match fs::read(&path).doing("read", &path) {
        Ok(bytes) if hash::is_of_file(recorded, &bytes) => None,
        Ok(_) => Some(place.fail(
            "The file is not what apm deployed: its hash differs from the lockfile's",
            RESTORE,
        )),
        Err(error) => Some(place.error(&error)),
    }
}

/// Every file that the lockfile records, with its package, and every other file in the places
/// where apm deploys: agents read a file whether or not the lockfile lists it.
fn files_to_search(
    root: &AuditedRoot<'_>,
    owners: &[Owner<'_>],
    results: &mut CheckResults,
) -> BTreeMap<PathBuf, Option<PackageId>> {
    let mut starts = Vec::new();
    for Owner { place, deployed } in owners {
        for name in deployed.files.iter().chain(deployed.hashes.keys()) {
            if let Some(path) = deployed_path(&root.deploy_dir, name) {
                starts.push((path, place.package.clone()));
            }
        }
    }
    for target in places::targets(&root.deploy_dir) {
        starts.push((target, None));
    }

    let mut files = BTreeMap::new();
    for (start, package) in starts {
        if files.contains_key(&start) || !exists_in_project(root, &start) {
            continue;
        }
        for entry in root.audit.repository.walk_installed(&start) {
            match entry {
                Ok(entry) => {
                    files.entry(entry.into_path()).or_insert(package.clone());
                }
                Err(error) => {
                    results.add(
                        CheckId::ContentIntegrity,
                        root.audit.at(&start, 1).error(&error),
                    );
                }
            }
        }
    }
    files
}

/// False if the path does not exist, or goes through a symlink that points outside the project.
fn exists_in_project(root: &AuditedRoot<'_>, path: &Path) -> bool {
    platform::canonicalize(path).is_ok_and(|real| {
        real.starts_with(root.audit.repository.base()) || real.starts_with(&root.deploy_dir)
    })
}
