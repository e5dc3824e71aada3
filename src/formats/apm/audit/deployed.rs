//! `deployed-files-present` and `content-integrity`: the files that agents read, against the lock.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::Root;
use crate::audit::{Finding, Place, Severity, characters};
use crate::formats::apm::contents::hash;
use crate::formats::apm::{Deployed, deployed_path};
use crate::git::worktree;
use crate::util::error::IoContext;

pub const AGENT_FOLDERS: [&str; 10] = [
    ".agents",
    ".claude",
    ".codex",
    ".cursor",
    ".gemini",
    ".github",
    ".grok",
    ".kiro",
    ".opencode",
    ".windsurf",
];
/// What apm deploys into, in each of those.
const DEPLOY_TARGETS: [&str; 11] = [
    "agents",
    "chatmodes",
    "commands",
    "copilot-instructions.md",
    "hooks",
    "instructions",
    "prompts",
    "rules",
    "skills",
    "steering",
    "workflows",
];
const RESTORE: &str = "Restore it from git, or run `apm install`.";

#[derive(Default)]
pub struct Found {
    pub missing: Vec<Finding>,
    pub altered: Vec<Finding>,
    pub hidden: Vec<Finding>,
}

pub fn check(root: &Root<'_>) -> Found {
    let own = (root.audit.at(&root.lock_path, 1), &root.lock.local);
    let owners: Vec<_> = root
        .lock
        .packages
        .iter()
        .map(|entry| (root.pin(entry), &entry.deployed))
        .chain([own])
        .collect();
    let mut found = Found {
        missing: missing(root, &owners),
        ..Found::default()
    };
    for (owner, deployed) in &owners {
        found.altered.extend(
            deployed
                .hashes
                .iter()
                .filter_map(|(name, hash)| altered(root, owner, name, hash)),
        );
    }
    for (path, owner) in files(root, &owners, &mut found.altered) {
        let mut hidden = characters::in_file(root.audit, &path);
        hidden
            .iter_mut()
            .for_each(|finding| finding.package = owner.and_then(|owner| owner.package.clone()));
        found.altered.extend(
            hidden
                .iter()
                .filter(|finding| finding.severity() == Severity::Fail)
                .cloned(),
        );
        found.hidden.extend(hidden);
    }
    found
}

/// A target outside the project, such as an app's own store, is recorded as a URI.
fn is_uri(name: &str) -> bool {
    name.contains("://")
}

fn outside(owner: &Place, name: &str) -> Finding {
    owner.fail(
        format!("The deployed file `{name}` is not inside the install root"),
        "Restore the lock from git.",
    )
}

fn missing(root: &Root<'_>, owners: &[(Place, &Deployed)]) -> Vec<Finding> {
    let (mut findings, mut absent) = (Vec::new(), Vec::new());
    for (owner, deployed) in owners {
        for name in deployed.files.iter().filter(|name| !is_uri(name)) {
            match deployed_path(&root.deploy_dir, name) {
                Some(path) if path.exists() => {}
                Some(_) => absent.push((owner, name.as_str())),
                None => findings.push(outside(owner, name)),
            }
        }
    }
    // A project that does not commit its deployed files has none in a fresh clone.
    let ignored = worktree::ignored(&root.deploy_dir, absent.iter().map(|(_, name)| *name));
    let lost = absent
        .into_iter()
        .filter(|(_, name)| !ignored.contains(*name));
    findings.extend(
        lost.map(|(owner, name)| owner.fail(format!("The deployed `{name}` is missing"), RESTORE)),
    );
    findings
}

fn altered(root: &Root<'_>, owner: &Place, name: &str, recorded: &str) -> Option<Finding> {
    let Some(path) = deployed_path(&root.deploy_dir, name) else {
        return (!is_uri(name)).then(|| outside(owner, name));
    };
    let place = Place {
        package: owner.package.clone(),
        ..root.audit.at(&path, 1)
    };
    if path.is_symlink() {
        return Some(place.warn(
            "A link stands in place of the deployed file, and has no hash to check",
            RESTORE,
        ));
    }
    if !path.is_file() {
        return path.exists().then(|| {
            place.fail(
                "The lock has a hash for this, and it is not a file",
                RESTORE,
            )
        });
    }
    match fs::read(&path).doing("read", &path) {
        Ok(bytes) if hash::is_of_file(recorded, &bytes) => None,
        Ok(_) => Some(place.fail(
            "The file is not what apm deployed: its hash differs from the lock's",
            RESTORE,
        )),
        Err(error) => Some(place.error(&error)),
    }
}

/// Every file that the lock records, with its owner, and every other one where apm deploys: a file that is left
/// out of the lock is read by agents all the same.
fn files<'a>(
    root: &Root<'_>,
    owners: &'a [(Place, &Deployed)],
    faults: &mut Vec<Finding>,
) -> BTreeMap<PathBuf, Option<&'a Place>> {
    let mut starts = Vec::new();
    for (owner, deployed) in owners {
        let names = deployed.files.iter().chain(deployed.hashes.keys());
        starts.extend(
            names.filter_map(|name| Some((deployed_path(&root.deploy_dir, name)?, Some(owner)))),
        );
    }
    let folders = AGENT_FOLDERS
        .iter()
        .map(|name| root.deploy_dir.join(name))
        .filter(|folder| folder.is_dir());
    let targets = folders.flat_map(|folder| DEPLOY_TARGETS.map(|target| folder.join(target)));
    starts.extend(
        targets
            .filter(|target| !target.ends_with(".github/workflows"))
            .map(|target| (target, None)),
    );

    let mut files = BTreeMap::new();
    let is_inside = |real: PathBuf| {
        real.starts_with(root.audit.repository.base()) || real.starts_with(&root.deploy_dir)
    };
    let is_own = |path: &Path| dunce::canonicalize(path).is_ok_and(is_inside);
    for (start, owner) in starts {
        if files.contains_key(&start) || !is_own(&start) {
            continue;
        }
        for entry in root.audit.repository.walk_installed(&start) {
            match entry {
                Ok(entry) => _ = files.entry(entry.into_path()).or_insert(owner),
                Err(error) => faults.push(root.audit.at(&start, 1).error(&error)),
            }
        }
    }
    files
}
