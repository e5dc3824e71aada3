//! Running the other program inside a transaction.
//!
//! It trusts what it finds: with an old download it deploys the old text under the new pin, and over
//! old files it may deploy nothing. So both are first removed for every package that moves. It may
//! also overwrite or delete anything in its folders, so the user's work is parked while it runs.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::downloaded::Downloaded;
use super::survey::{self, Condition, DeployedPackage};
use super::{Deployed, Deployer, DeployerState, Deployment};
use crate::git::EntryKind;
use crate::install::changeset::{Changeset, Holds, Old, Seen, Swap};
use crate::install::files::File;
use crate::install::history::Owner;
use crate::install::transaction::snapshot::{Snapshot, Watched, is_within};
use crate::install::transaction::{Transaction, changed_meanwhile};
use crate::install::work::{Fate, Standing};
use crate::install::{Installation, Order, Work};
use crate::model::FormatId;
use crate::util::error::{Result, Warning};
use crate::util::{disk, failpoint};

/// A run of the program, of which nothing has been done.
pub struct PendingDeploy<'a> {
    pub format: FormatId,
    deploy_dir: PathBuf,
    deployment: Deployment<'a>,
    watched: Watched,
    /// By path, since two packages may list one file.
    removals: BTreeMap<PathBuf, Swap>,
    /// What the user added, and the modified files of packages that stay.
    to_park: BTreeMap<PathBuf, Condition>,
    /// Files with no hash to tell whether they hold work.
    unverified: BTreeSet<PathBuf>,
    downloaded: Downloaded,
    /// The permissions that the user has given files which are deployed anew.
    modes: BTreeMap<PathBuf, u32>,
    /// Files to write over what it deploys: edits that an earlier release had replaced.
    pub overlay: Vec<(PathBuf, File)>,
}

pub fn prepare<'a>(
    deployer: &'a dyn Deployer,
    installation: Installation<'a>,
    order: Order<'a>,
) -> Result<Changeset<'a>> {
    let Some(deployment) = deployer.deployment(order, installation.store)? else {
        return Ok(Changeset::default());
    };
    let mut changeset = Changeset {
        outcome: deployment.outcome.clone(),
        replaces_files: !deployment.leaving.is_empty() || !deployment.refetched.is_empty(),
        ..Changeset::default()
    };
    let packages = deployer.packages();
    changeset
        .created
        .extend(deployment.outcome.installed.iter().cloned());
    for package in &packages {
        if package.missing().len() < package.listed.len() {
            changeset.created.remove(&package.id);
        }
    }
    let state = DeployerState::of(deployer);
    let mut pending = PendingDeploy {
        format: installation.format,
        deploy_dir: state.deploy_dir.clone(),
        watched: watched(&deployment, state),
        deployment,
        removals: BTreeMap::new(),
        to_park: BTreeMap::new(),
        unverified: BTreeSet::new(),
        downloaded: Downloaded::default(),
        modes: BTreeMap::new(),
        overlay: Vec::new(),
    };
    pending.remove_downloads(installation.root, &mut changeset)?;
    for package in &packages {
        let files = package.survey(&packages)?;
        pending.add_package(package, files, order, &mut changeset)?;
    }
    changeset.deploys.push(pending);
    Ok(changeset)
}

fn watched(deployment: &Deployment<'_>, state: DeployerState) -> Watched {
    let mut watched = Watched {
        downloads: deployment.downloads_dir.clone(),
        known_content: state.digests,
        commits: &state.commits | &deployment.commits,
        ..Watched::default()
    };
    for input in &deployment.inputs {
        let path = disk::real_path(&input.path);
        if let Some(bytes) = &input.after {
            let file = File::new(EntryKind::File, bytes.as_slice());
            watched.known_content.insert(file.digest());
        }
        if input.is_lock {
            watched.rewritten.insert(path.clone());
        }
        watched.claimed.insert(path);
    }
    for path in &deployment.settings {
        watched.claimed.insert(disk::real_path(path));
        watched.rewritten.insert(disk::real_path(path));
    }
    watched
        .bookkeeping
        .extend(deployment.bookkeeping.iter().cloned());
    watched
        .claimed
        .extend(deployment.bookkeeping.iter().cloned());
    watched.places.clone_from(&watched.claimed);
    for target in &deployment.targets {
        let real = disk::real_path(target);
        if real.starts_with(&state.deploy_dir) && real != state.deploy_dir {
            watched.places.insert(real);
        }
    }
    watched
}

/// The path with the symlinks above it resolved. It may be a symlink itself.
fn with_real_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => disk::real_path(parent).join(name),
        _ => path.to_owned(),
    }
}

impl PendingDeploy<'_> {
    fn remove_downloads(&mut self, root: &Path, changeset: &mut Changeset<'_>) -> Result<()> {
        let downloads: BTreeMap<_, _> = self.deployment.old_downloads.iter().cloned().collect();
        let paths: BTreeSet<_> = downloads.keys().cloned().collect();
        for path in &paths {
            // One that lies in another goes with that.
            if path.parent().is_some_and(|up| is_within(up, &paths)) || !disk::exists(path)? {
                continue;
            }
            let holds_work = downloads
                .iter()
                .any(|(inner, holds)| inner.starts_with(path) && *holds == Holds::MaybeWork);
            let mut holds = Holds::NoWork;
            if holds_work {
                holds = Holds::MaybeWork;
                let name = disk::relative(path, root);
                let message = format!("Replacing {name}, which may have local changes");
                changeset.warn(Warning::new(message));
            }
            self.downloaded.add(path);
            let removal = Swap {
                path: path.clone(),
                area: path.parent().unwrap_or(root).to_owned(),
                old: Some(Old::unread(path, holds)?),
                new: None,
            };
            self.removals.insert(path.clone(), removal);
        }
        self.watched
            .known_content
            .extend(self.downloaded.digests().cloned());
        Ok(())
    }

    fn add_package(
        &mut self,
        package: &DeployedPackage<'_>,
        files: BTreeMap<String, Condition>,
        order: Order<'_>,
        changeset: &mut Changeset<'_>,
    ) -> Result<()> {
        let is_leaving = self.deployment.leaving.contains(&package.id);
        let is_refetched = self.deployment.refetched.contains(&package.id);
        for name in package.listed {
            let Some(path) = survey::own_path(package.dir, name) else {
                continue;
            };
            let path = with_real_parent(&path);
            if is_leaving || is_refetched {
                self.watched.rewritten.insert(path.clone());
            }
            self.watched.claimed.insert(path.clone());
            self.watched.places.insert(path);
        }
        // Git brought a new lock, so the old download is the only record of the files' version.
        let is_off_pin = is_refetched && !is_leaving;
        let fate = if is_leaving {
            order.fate_of_work(Standing::Moves)
        } else if is_off_pin || package.id.is_project() {
            // A file that the program converts differs from its download without any edit. And the
            // project's own sources are deployed anew on every run.
            Fate::Replaced
        } else {
            order.fate_of_work(Standing::OnPin)
        };
        let discards_additions = !is_leaving && order.repairs() && order.overrides.replaces_edits();

        let mut work = Work::none_yet(package.id.to_string());
        let mut staying = work.clone();
        let mut kept = work.clone();
        for (name, condition) in files {
            let path = with_real_parent(&package.dir.join(&name));
            match condition {
                Condition::AsDeployed if is_leaving || is_refetched => {
                    let file = File::read(&path)?.ok_or_else(|| changed_meanwhile(&path))?;
                    if !(package.has_hash)(&package.hashes[&name], &file.bytes)
                        && !disk::is_junk(Path::new(&name))
                    {
                        return Err(changed_meanwhile(&path));
                    }
                    if let Some(mode) = self.downloaded.changed_mode(&file) {
                        self.modes.insert(path.clone(), mode);
                    }
                    self.remove(path, Seen::File(file), Holds::NoWork);
                }
                Condition::AsDeployed => {}
                Condition::Unverified => {
                    self.unverified.insert(path);
                }
                Condition::Modified if fate != Fate::Stays => {
                    let file = File::read(&path)?.ok_or_else(|| changed_meanwhile(&path))?;
                    let is_old_version =
                        !is_leaving && self.watched.known_content.contains(&file.digest());
                    let is_same_upstream = is_off_pin && self.downloaded.has(package.digest(&name));
                    if is_old_version {
                        self.remove(path, Seen::File(file), Holds::NoWork);
                    } else if is_same_upstream && !order.overrides.replaces_edits() {
                        kept.changes.push(format!("modified: {name}"));
                        self.to_park.insert(path, condition);
                    } else {
                        work.changes.push(format!("modified: {name}"));
                        self.remove(path, Seen::File(file), Holds::MaybeWork);
                    }
                }
                Condition::Added if is_off_pin && self.downloaded.has_all_of(&path) => {
                    // Upstream has deleted it.
                    let seen = Seen::Unread(disk::fingerprint(&path)?);
                    self.remove(path, seen, Holds::NoWork);
                }
                Condition::Added if discards_additions => {
                    work.changes.push(format!("added: {name}"));
                    let seen = Seen::Unread(disk::fingerprint(&path)?);
                    self.remove(path, seen, Holds::MaybeWork);
                }
                Condition::Modified | Condition::Added | Condition::Ignored => {
                    if condition == Condition::Modified {
                        staying.changes.push(format!("modified: {name}"));
                    }
                    self.to_park.insert(path, condition);
                }
            }
        }
        if !staying.changes.is_empty() {
            changeset.warn(staying.left_alone());
        }
        if !kept.changes.is_empty() {
            changeset.warn(kept.merged());
        }
        if !is_off_pin {
            warn_of_restored_files(package, changeset);
        }
        if work.changes.is_empty() {
            return Ok(());
        }
        if fate == Fate::Blocks {
            changeset.blocking.push(work);
        } else {
            changeset.warn(work.replaced());
            if !is_leaving && !changeset.outcome.installed.contains(&package.id) {
                changeset.outcome.installed.push(package.id.clone());
            }
        }
        Ok(())
    }

    fn remove(&mut self, path: PathBuf, seen: Seen, holds: Holds) {
        self.removals.entry(path.clone()).or_insert(Swap {
            area: area_of(&path, &self.deploy_dir),
            path,
            old: Some(Old { seen, holds }),
            new: None,
        });
    }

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
        let Deployed { listed, warnings } = (deployment.run)(transaction.run_lock())?;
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

/// The program deploys every file, and cannot be told to leave out one that the user has deleted.
fn warn_of_restored_files(package: &DeployedPackage<'_>, changeset: &mut Changeset<'_>) {
    let mut missing = package.missing();
    missing.retain(|name| package.hashes.contains_key(*name));
    let is_partly_there = !missing.is_empty() && missing.len() < package.hashes.len();
    if is_partly_there && !changeset.outcome.removed.contains(&package.id) {
        changeset.warn(Work::new(package.id.to_string(), missing).restored());
    }
}

/// Such as `.claude/skills` for anything in that folder.
fn area_of(path: &Path, deploy_dir: &Path) -> PathBuf {
    let parent = path.parent().unwrap_or(path);
    match parent.strip_prefix(deploy_dir) {
        Ok(inside) => deploy_dir.iter().chain(inside.iter().take(2)).collect(),
        Err(_) => parent.to_owned(),
    }
}

/// Notes their permissions in `modes`. The top folder stays: it tells the program which agents the
/// project uses.
fn remove_emptied_folders(path: &Path, deploy_dir: &Path, modes: &mut BTreeMap<PathBuf, u32>) {
    for folder in path.ancestors().skip(1) {
        if folder == deploy_dir || folder.parent() == Some(deploy_dir) {
            break;
        }
        if let Ok(metadata) = folder.symlink_metadata()
            && let Some(mode) = disk::mode(&metadata)
        {
            modes.insert(folder.to_owned(), mode);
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
