//! What apm has left on disk for a package: its copy in `apm_modules`, and the files it deployed.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::{Path, PathBuf},
};

use walkdir::WalkDir;

use super::{Deployed, Lock, Locked, MODULES, deployed_path, hash};
use crate::{disk, error::Result, model::CommitId, project::Presence};

/// The commit that apm noted in the package's copy.
fn marked_commit(root: &Path, entry: &Locked) -> Option<CommitId> {
    let marker: serde_json::Value =
        serde_json::from_slice(&disk::read(&entry.directory(root).join(hash::PIN_MARKER)).ok()??).ok()?;
    CommitId::parse(marker["resolved_commit"].as_str()?)
}

/// Whether its copy stands at another commit than its pin. apm would deploy from that copy all the same.
pub fn is_stale(root: &Path, entry: &Locked) -> bool {
    marked_commit(root, entry).zip(entry.commit.as_ref()).is_some_and(|(marked, pin)| !marked.same(pin))
}

/// The deployed files that are not there.
pub fn missing<'a>(root: &'a Path, deployed: &'a Deployed) -> impl Iterator<Item = &'a String> {
    deployed.files.iter().filter(|name| deployed_path(root, name).is_some_and(|path| !path.exists()))
}

/// The deployed files whose content is not the one recorded.
pub fn edited<'a>(root: &'a Path, deployed: &'a Deployed) -> impl Iterator<Item = &'a String> {
    let differs = |name: &str, recorded: &str| {
        own_file(root, name).and_then(|path| fs::read(path).ok()).is_some_and(|bytes| hash::of_file(&bytes) != recorded)
    };
    deployed.hashes.iter().filter(move |(name, recorded)| differs(name, recorded)).map(|(name, _)| name)
}

/// Agents read the deployed files, so a clone that has those and no `apm_modules` is installed.
pub fn presence(root: &Path, entry: &Locked) -> Presence {
    if is_stale(root, entry) {
        Presence::Missing
    } else if edited(root, &entry.deployed).next().is_some() {
        Presence::Edited
    } else if missing(root, &entry.deployed).next().is_some() {
        Presence::Missing
    } else {
        Presence::Installed
    }
}

/// The path for a name from the lock, unless it leads out of `root` or into git's own folder.
pub fn own_path(root: &Path, name: &str) -> Option<PathBuf> {
    let path = deployed_path(root, name)?;
    let real = path.parent()?.ancestors().find_map(|folder| dunce::canonicalize(folder).ok())?;
    (real.starts_with(root) && !name.split(['/', '\\']).any(|part| part.eq_ignore_ascii_case(".git"))).then_some(path)
}

fn own_file(root: &Path, name: &str) -> Option<PathBuf> {
    own_path(root, name).filter(|path| path.symlink_metadata().is_ok_and(|metadata| metadata.is_file()))
}

/// The regular files at or below `name`.
pub fn files_under<'a>(root: &'a Path, name: &str) -> impl Iterator<Item = String> + use<'a> {
    let walks = own_path(root, name).into_iter().flat_map(|path| WalkDir::new(path).follow_root_links(false));
    walks.flatten().filter(|entry| entry.file_type().is_file()).map(move |entry| disk::relative(entry.path(), root))
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Condition {
    AsDeployed,
    /// Changed, or put into a deployed folder, by someone else than apm.
    Edited,
    /// An older apm recorded no hash for it.
    Unknown,
}

/// Each file that stands where the package was deployed, by its name.
pub fn survey(root: &Path, lock: &Lock, deployed: &Deployed) -> BTreeMap<String, Condition> {
    let changed: BTreeSet<_> = edited(root, deployed).collect();
    let all = || lock.packages.iter().map(|entry| &entry.deployed).chain([&lock.local]);
    let mut files = BTreeMap::new();
    for listed in &deployed.files {
        let has_hashes = deployed.hashes.keys().any(|name| Path::new(name).starts_with(listed));
        for name in files_under(root, listed) {
            let condition = match deployed.hashes.contains_key(&name) {
                true if changed.contains(&name) => Condition::Edited,
                true => Condition::AsDeployed,
                false if !has_hashes || deployed.files.contains(&name) => Condition::Unknown,
                false if !hash::is_content(&name) || all().any(|other| other.files.contains(&name)) => continue,
                false => Condition::Edited,
            };
            files.insert(name, condition);
        }
    }
    files
}

/// Removes a deployed file, and the folders that this leaves empty. The top one stays: it tells apm the target.
pub fn remove_file(root: &Path, name: &str) -> Result<()> {
    let Some(path) = own_file(root, name) else { return Ok(()) };
    disk::remove(&path)?;
    let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != root && folder.parent() != Some(root));
    folders.all(|folder| fs::remove_dir(folder).is_ok());
    Ok(())
}

/// Removes the package's copy, so that apm fetches it afresh.
pub fn remove_copy(root: &Path, entry: &Locked) -> Result<()> {
    let path = entry.directory(root);
    let real = |path: &Path| dunce::canonicalize(path).ok();
    let is_inside = path
        .parent()
        .and_then(real)
        .zip(real(&root.join(MODULES)))
        .is_some_and(|(parent, modules)| parent.starts_with(modules));
    if is_inside && !root.join(MODULES).is_symlink() { disk::remove(&path) } else { Ok(()) }
}
