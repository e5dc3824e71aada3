//! What apm has left on disk for a package: its copy in `apm_modules`, and the files it deployed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use crate::formats::apm::contents::{copy, hash};
use crate::formats::apm::{ApmRoot, Deployed, Lock, LockEntry, MODULES, deployed_path};
use crate::git::{Difference, Store};
use crate::model::CommitId;
use crate::project::Presence;
use crate::util::disk;
use crate::util::error::{IoContext, Result};

/// The commit that apm noted in the package's copy.
fn marked_commit(root: &Path, entry: &LockEntry) -> Option<CommitId> {
    let marker: serde_json::Value =
        serde_json::from_slice(&disk::read(&entry.directory(root).join(hash::PIN_MARKER)).ok()??)
            .ok()?;
    CommitId::parse(marker["resolved_commit"].as_str()?)
}

/// Whether its copy stands at another commit than its pin. apm would deploy from that copy all the same.
pub fn is_stale(root: &Path, entry: &LockEntry) -> bool {
    marked_commit(root, entry)
        .zip(entry.commit.as_ref())
        .is_some_and(|(marked, pin)| !marked.same(pin))
}

/// The deployed files that are not there.
pub fn missing<'a>(root: &'a Path, deployed: &'a Deployed) -> impl Iterator<Item = &'a String> {
    deployed
        .files
        .iter()
        .filter(|name| deployed_path(root, name).is_some_and(|path| !path.exists()))
}

/// The deployed files whose content is not the one recorded, or cannot be read.
pub fn edited<'a>(root: &'a Path, deployed: &'a Deployed) -> impl Iterator<Item = &'a String> {
    let differs = |name: &str, recorded: &str| {
        own_file(root, name).is_some_and(|path| {
            !disk::content(&path).is_ok_and(|bytes| hash::is_of_file(recorded, &bytes))
        })
    };
    deployed
        .hashes
        .iter()
        .filter(move |(name, recorded)| differs(name, recorded))
        .map(|(name, _)| name)
}

/// Agents read the deployed files, so a clone that has those and no `apm_modules` is installed.
pub fn presence(root: &ApmRoot, entry: &LockEntry) -> Presence {
    if is_stale(&root.dir, entry) {
        Presence::Missing
    } else if edited(&root.deploy_dir, &entry.deployed).next().is_some() {
        Presence::Edited
    } else if missing(&root.deploy_dir, &entry.deployed).next().is_some() {
        Presence::Missing
    } else {
        Presence::Installed
    }
}

/// The path for a name from the lock, unless it leads out of `root` or into git's own folder.
pub fn own_path(root: &Path, name: &str) -> Option<PathBuf> {
    let path = deployed_path(root, name)?;
    let real = path
        .parent()?
        .ancestors()
        .find_map(|folder| dunce::canonicalize(folder).ok())?;
    (real.starts_with(root)
        && !name
            .split(['/', '\\'])
            .any(|part| part.eq_ignore_ascii_case(".git")))
    .then_some(path)
}

/// The same for a file or a link that is there.
fn own_file(root: &Path, name: &str) -> Option<PathBuf> {
    own_path(root, name).filter(|path| {
        path.symlink_metadata()
            .is_ok_and(|metadata| !metadata.is_dir())
    })
}

/// The files and links at or below `name`.
pub fn files_under(root: &Path, name: &str) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let Some(path) = own_path(root, name) else {
        return Ok(names);
    };
    if !disk::exists(&path)? {
        return Ok(names);
    }
    for entry in WalkDir::new(&path).follow_root_links(false) {
        let entry = entry.map_err(io::Error::from).doing("read", &path)?;
        // A link in place of a whole folder leads to something that is not apm's to clear.
        let is_linked_folder = entry.depth() == 0 && entry.path().is_dir();
        if !entry.file_type().is_dir() && !is_linked_folder {
            names.push(disk::relative(entry.path(), root));
        }
    }
    Ok(names)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Condition {
    AsDeployed,
    /// Changed, or put into a deployed folder, by someone else than apm.
    Edited,
    /// An older apm recorded no hash for it.
    Unknown,
}

/// A file that stands where apm has deployed.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DeployedFile {
    pub condition: Condition,
    /// The key of its package; `None` for one from the project's own sources.
    pub owner: Option<String>,
}

/// Each file that stands where `lock` says that something was deployed, by its name.
pub fn survey(root: &Path, lock: &Lock) -> Result<BTreeMap<String, DeployedFile>> {
    let packages = lock
        .packages
        .iter()
        .map(|entry| (Some(entry.origin.key()), &entry.deployed));
    let owners: Vec<_> = [(None, &lock.local)].into_iter().chain(packages).collect();
    let listed_by_anyone: BTreeSet<_> = owners
        .iter()
        .flat_map(|(_, deployed)| &deployed.files)
        .collect();
    let mut files = BTreeMap::new();
    for (owner, deployed) in owners {
        let changed: BTreeSet<_> = edited(root, deployed).collect();
        let own: BTreeSet<_> = deployed.files.iter().collect();
        let with_hashes: BTreeSet<_> = deployed
            .hashes
            .keys()
            .flat_map(|name| Path::new(name).ancestors())
            .collect();
        for listed in &deployed.files {
            for name in files_under(root, listed)? {
                let condition = match deployed.hashes.contains_key(&name) {
                    true if changed.contains(&name) => Condition::Edited,
                    true => Condition::AsDeployed,
                    false if !with_hashes.contains(Path::new(listed)) || own.contains(&name) => {
                        Condition::Unknown
                    }
                    false if !hash::is_content(&name) || listed_by_anyone.contains(&name) => {
                        continue;
                    }
                    false => Condition::Edited,
                };
                files.insert(
                    name,
                    DeployedFile {
                        condition,
                        owner: owner.clone(),
                    },
                );
            }
        }
    }
    Ok(files)
}

/// Whether the package's copy in `apm_modules` is proved to hold nothing that was written by hand.
pub fn is_copy_untouched(root: &Path, entry: &LockEntry, store: &Store) -> Result<bool> {
    let dir = entry.directory(root);
    // apm leaves no git folder, and no hash covers one.
    if disk::exists(&dir.join(".git"))? {
        return Ok(false);
    }
    if !dir.is_dir() || entry.content_hash.as_ref() == Some(&hash::of_folder(&dir)?) {
        return Ok(true);
    }
    let commit = marked_commit(root, entry).or(entry.commit.clone());
    let Some((git, commit)) = entry
        .source()
        .zip(commit)
        .filter(|(git, commit)| store.has(&git.repo, commit))
    else {
        return Ok(false);
    };
    let differences = store.read(&git.repo, &[&commit], |objects| {
        copy::differences(
            objects,
            &commit,
            &git.path,
            &objects.entries(&commit, &git.path)?,
            &dir,
        )
    })?;
    Ok(differences
        .iter()
        .all(|difference| matches!(difference, Difference::Deleted(_))))
}

/// Removes a deployed file, and the folders that this leaves empty. The top one stays: it tells apm the target.
pub fn remove_file(root: &Path, name: &str) -> Result<()> {
    let Some(path) = own_file(root, name) else {
        return Ok(());
    };
    disk::remove(&path)?;
    let mut folders = path
        .ancestors()
        .skip(1)
        .take_while(|folder| *folder != root && folder.parent() != Some(root));
    // `remove_dir` refuses a folder with anything in it, which is where to stop.
    folders.all(|folder| fs::remove_dir(folder).is_ok());
    Ok(())
}

/// Removes the package's copy, so that apm fetches it afresh.
pub fn remove_copy(root: &Path, entry: &LockEntry) -> Result<()> {
    let path = entry.directory(root);
    let real = |path: &Path| dunce::canonicalize(path).ok();
    let is_inside = path
        .parent()
        .and_then(real)
        .zip(real(&root.join(MODULES)))
        .is_some_and(|(parent, modules)| parent.starts_with(modules));
    if is_inside && !root.join(MODULES).is_symlink() {
        disk::remove(&path)
    } else {
        Ok(())
    }
}
