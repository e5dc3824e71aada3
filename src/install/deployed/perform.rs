//! Running the other program inside a transaction, and recording what it did.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::downloaded::Downloaded;
use super::survey::Condition;
use super::{DeployReport, Deployment, area_of, with_real_parent};
use crate::install::changeset::Swap;
use crate::install::files::File;
use crate::install::history::Owner;
use crate::install::transaction::snapshot::{Snapshot, Watched, is_within};
use crate::install::transaction::{Transaction, changed_meanwhile};
use crate::model::PackageId;
use crate::util::error::{Result, Warning};
use crate::util::{disk, failpoint};

/// A run of the program, of which nothing has been done.
pub struct PendingDeploy<'a> {
    pub project: PackageId,
    pub(super) deploy_dir: PathBuf,
    pub(super) deployment: Deployment<'a>,
    pub(super) watched: Watched,
    /// By path, since two packages may list one file.
    pub(super) removals: BTreeMap<PathBuf, Swap>,
    /// What the user added, and the modified files of packages that stay.
    pub(super) to_park: BTreeMap<PathBuf, Condition>,
    /// Files with no hash to tell whether they hold work.
    pub(super) unverified: BTreeSet<PathBuf>,
    pub(super) downloaded: Downloaded,
    /// The permissions that the user has given files which are deployed anew.
    pub(super) modes: BTreeMap<PathBuf, u32>,
    /// Files to write over what it deploys: edits that an earlier release had replaced.
    pub overlay: Vec<(PathBuf, File)>,
}

impl PendingDeploy<'_> {
    pub fn perform(self, transaction: &mut Transaction<'_>, owner: &Owner) -> Result<()> {
        let Self {
            deploy_dir,
            deployment,
            mut watched,
            removals,
            mut to_park,
            unverified,
            modes,
            overlay,
            ..
        } = self;
        let mut inputs = BTreeSet::new();
        for input in &deployment.inputs {
            let now = disk::read(&input.path)?;
            if now != input.before && now != input.after {
                return Err(changed_meanwhile(&input.path));
            }
            inputs.insert(disk::real_path(&input.path));
        }

        let removed: BTreeSet<_> = removals.keys().cloned().collect();
        to_park.retain(|path, _| !removed.contains(path));
        let mut parked = Vec::new();
        for path in to_park.keys() {
            parked.push(transaction.park(path, &area_of(path, &deploy_dir))?);
            watched.parked.insert(path.clone());
        }
        transaction.remove(removals.into_values())?;
        let mut folder_modes = BTreeMap::new();
        for path in &removed {
            if !path.starts_with(&watched.downloads) {
                remove_emptied_folders(path, &deploy_dir, &mut folder_modes);
            }
        }
        let snapshot = Snapshot::take(
            watched,
            transaction.workspace(),
            &transaction.folder(),
            owner,
        )?;
        transaction.begin_deploy(owner)?;

        failpoint::step("deploy")?;
        let DeployReport { listed, warnings } = (deployment.run)(transaction.run_lock())?;
        transaction.warnings.extend(warnings);
        failpoint::step("record what was deployed")?;

        for (path, condition) in &to_park {
            if *condition == Condition::Modified {
                // It was just checked against its hash. The user's version takes its place.
                disk::remove(path)?;
            }
        }
        for (path, file) in overlay {
            disk::remove(&path)?;
            disk::create_parent(&path)?;
            file.write(&path)?;
        }
        for (path, mode) in modes.iter().chain(&folder_modes) {
            if path.exists() && !path.is_symlink() {
                disk::set_mode(path, Some(*mode))?;
            }
        }
        transaction.record_folder_modes(folder_modes);
        let changes = Changes {
            listed: listed.iter().map(|path| with_real_parent(path)).collect(),
            snapshot,
            inputs,
            unverified,
            deploy_dir,
        };
        changes.record(transaction)?;
        for one in parked {
            transaction.unpark(one)?;
        }
        Ok(())
    }
}

/// Notes their permissions in `modes`. The top folder stays: it tells the program which agents the
/// project uses.
fn remove_emptied_folders(path: &Path, deploy_dir: &Path, modes: &mut BTreeMap<PathBuf, u32>) {
    for folder in path.ancestors().skip(1) {
        if folder == deploy_dir || folder.parent() == Some(deploy_dir) {
            break;
        }
        if let Ok(metadata) = folder.symlink_metadata() {
            modes.insert(folder.to_owned(), disk::folder_mode(&metadata));
        }
        disk::remove_if_empty(folder);
    }
}

/// What the program did, as seen by comparing the disk with the snapshot.
struct Changes {
    snapshot: Snapshot,
    /// What the new lock lists.
    listed: BTreeSet<PathBuf>,
    /// These are recorded as edits of the lock.
    inputs: BTreeSet<PathBuf>,
    unverified: BTreeSet<PathBuf>,
    deploy_dir: PathBuf,
}

impl Changes {
    fn record(&self, transaction: &mut Transaction<'_>) -> Result<()> {
        let Snapshot { watched, files, .. } = &self.snapshot;
        let now = watched.list()?;
        let mut replaced = Vec::new();
        for path in BTreeSet::from_iter(files.keys().chain(&now.files)) {
            let is_claimed = is_within(path, &watched.claimed);
            // Whatever else has changed meanwhile is the user's doing.
            let is_programs = is_claimed || is_within(path, &self.listed);
            if !is_programs || self.inputs.contains(path) {
                continue;
            }
            let copy = files.get(path).and_then(Option::as_ref);
            let before = copy.map(|copy| File::read(copy)).transpose()?.flatten();
            let after = File::read(path)?;
            if let (Some(before), Some(after)) = (&before, &after)
                && before.bytes == after.bytes
            {
                // Deploying the same file again must not revert a `chmod`.
                if before.mode != after.mode {
                    disk::set_mode(path, before.mode)?;
                }
                continue;
            }
            if watched.bookkeeping.contains(path) {
                transaction.record_bookkeeping(path, copy);
                continue;
            }
            if let Some(copy) = copy
                && (!is_claimed || self.unverified.contains(path))
            {
                transaction.keep_work(path, copy);
                replaced.push(disk::relative(path, &self.deploy_dir));
            }
            transaction.record_file(path, &area_of(path, &self.deploy_dir), before, after);
        }
        if !replaced.is_empty() {
            let message = "Replaced files that may have had local changes";
            let warning = Warning::new(message).details(replaced);
            transaction.warnings.push(warning);
        }
        for folder in now.folders.difference(&self.snapshot.folders) {
            transaction.record_created_folder(folder.clone());
        }
        for download in self.snapshot.new_downloads()? {
            transaction.record_download(&download)?;
        }
        Ok(())
    }
}
