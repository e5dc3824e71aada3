//! What a write will do to the installed files, worked out before anything is touched.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::bases::Base;
use super::compare::{Disk, OnDisk};
use super::deployed::PendingDeploy;
use super::files::File;
use super::work::{Handling, Work};
use super::{OnConflict, Order};
use crate::model::{CommitId, LeftOut, PackageId, Reason, RepoId, Reroot, RootName};
use crate::util::disk;
use crate::util::error::{Error, Result, Warning};

/// What is in something that a write replaces.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Contains {
    /// Nothing that exists only there.
    NoWork,
    /// It is moved to `kept/`, which only the user empties.
    MaybeWork,
}

/// Replaces, adds or removes one file or folder.
pub struct Swap {
    pub path: PathBuf,
    /// A folder above `path` on the same file system, in which the swap is staged.
    pub area: PathBuf,
    pub old: Option<Old>,
    pub new: Option<New>,
}

/// What is at a path now. If it changes before it is replaced, the write fails.
pub struct Old {
    pub seen: Seen,
    pub holds: Contains,
}

pub enum Seen {
    File(File),
    /// The [fingerprint](disk::fingerprint) of a folder, or of a file that was not read.
    Unread(String),
}

impl Old {
    pub fn unread(path: &Path, holds: Contains) -> Result<Self> {
        let seen = Seen::Unread(disk::fingerprint(path)?);
        Ok(Self { seen, holds })
    }
}

pub enum New {
    File(File),
    Clone {
        repo: RepoId,
        commit: CommitId,
    },
    /// Something that an earlier write replaced, and an undo brings back.
    CopyOf {
        source: PathBuf,
        holds: Contains,
    },
}

/// Files that are about to be installed, and that the lock's hash does not cover.
pub struct Unhashed {
    pub package: PackageId,
    pub commit: CommitId,
    /// Paths in the package's repository.
    pub files: Vec<String>,
}

/// What a write does on disk.
#[derive(Debug, Default, Clone)]
pub struct Applied {
    pub installed: Vec<PackageId>,
    pub removed: Vec<PackageId>,
    /// The names of the project's files that it changed, besides those in the plan.
    pub also_written: Vec<String>,
    pub left_out: Vec<LeftOut>,
    pub warnings: Vec<Warning>,
}

impl Applied {
    pub fn is_idle(&self) -> bool {
        self.installed.is_empty() && self.removed.is_empty()
    }
}

#[derive(Default)]
pub struct Changeset<'a> {
    pub swaps: Vec<Swap>,
    /// Folders to remove if the write leaves them empty.
    pub prune: BTreeSet<PathBuf>,
    /// The permissions of folders that the write may have to create.
    pub folder_modes: BTreeMap<PathBuf, u32>,
    /// The version that each of these copies will be based on. `None` forgets it.
    pub bases: BTreeMap<PathBuf, Option<Base>>,
    /// Runs of another program, which follow the swaps.
    pub deploys: Vec<PendingDeploy<'a>>,
    /// Folders in which an earlier run left its staging folder.
    pub leftovers: Vec<PathBuf>,
    /// Local changes that stop the write.
    pub blocking: Vec<Work>,
    /// The other local changes, until they become warnings.
    pub handled: BTreeMap<Handling, Vec<Work>>,
    pub unhashed: Vec<Unhashed>,
    /// Whether it replaces installed files. A write that only restores missing ones, and changes
    /// no lock, is not added to the undo history.
    pub replaces_files: bool,
    pub outcome: Applied,
    /// Those of the installed packages that were not on disk before.
    pub created: BTreeSet<PackageId>,
}

impl Changeset<'_> {
    pub fn is_empty(&self) -> bool {
        self.swaps.is_empty() && self.deploys.is_empty() && self.leftovers.is_empty()
    }

    pub fn warn(&mut self, warning: Warning) {
        if !self.outcome.warnings.contains(&warning) {
            self.outcome.warnings.push(warning);
        }
    }

    /// Notes what becomes of `work`, unless it has no changes.
    pub(super) fn tell(&mut self, handling: Handling, work: Work) {
        if !work.changes.is_empty() {
            self.handled.entry(handling).or_default().push(work);
        }
    }

    /// Adds one warning for each way in which local changes are handled, however many packages
    /// have them.
    pub fn warn_of_work(&mut self) {
        for (handling, works) in std::mem::take(&mut self.handled) {
            self.warn(handling.warning(&works));
        }
    }

    /// Notes that local changes keep `package` from being installed.
    pub(super) fn block(&mut self, order: Order<'_>, package: &PackageId, work: Work) {
        let moves = order
            .plan
            .change(package)
            .is_some_and(|change| !change.is_skipped());
        if moves || order.on_conflict == OnConflict::Fail {
            self.blocking.push(work);
            return;
        }
        let pin = order
            .plan
            .graph
            .nodes
            .get(package)
            .and_then(|node| node.commit.clone());
        let left_out = LeftOut::new(package, Reason::Edits, pin).because(work.listed());
        self.outcome.left_out.push(left_out);
    }

    /// The same, among the changesets of a repository's other roots.
    pub fn in_root(mut self, root: &RootName) -> Self {
        let reroot = Reroot::into_root(root);
        reroot.items(&mut self.deploys, |deploy| &mut deploy.project);
        reroot.items(&mut self.unhashed, |unhashed| &mut unhashed.package);
        reroot.items(&mut self.outcome.left_out, |left_out| &mut left_out.package);
        self.created = reroot.ids(self.created);
        self.outcome.installed = reroot.ids(self.outcome.installed);
        self.outcome.removed = reroot.ids(self.outcome.removed);
        self.outcome.warnings = reroot.problems(self.outcome.warnings);
        for name in &mut self.outcome.also_written {
            *name = root.join(name);
        }
        let handled = self.handled.values_mut().flatten();
        for work in self.blocking.iter_mut().chain(handled) {
            work.place = root.qualify(std::mem::take(&mut work.place));
        }
        self
    }

    /// For a package that stays on its pin and cannot be installed. That fails the write, unless
    /// such packages are to be left out.
    pub(super) fn without(package: &PackageId, error: Error, order: Order<'_>) -> Result<Self> {
        if order.on_conflict == OnConflict::Fail {
            return Err(error);
        }
        let left_out = LeftOut::new(package, Reason::Unreachable, None).because([error.message]);
        let mut changeset = Self::default();
        changeset.outcome.left_out.push(left_out);
        Ok(changeset)
    }

    pub fn absorb(&mut self, other: Self) {
        self.swaps.extend(other.swaps);
        self.prune.extend(other.prune);
        self.folder_modes.extend(other.folder_modes);
        self.bases.extend(other.bases);
        self.deploys.extend(other.deploys);
        self.leftovers.extend(other.leftovers);
        self.blocking.extend(other.blocking);
        for (handling, works) in other.handled {
            self.handled.entry(handling).or_default().extend(works);
        }
        self.unhashed.extend(other.unhashed);
        self.created.extend(other.created);
        self.replaces_files |= other.replaces_files;
        self.outcome.installed.extend(other.outcome.installed);
        self.outcome.removed.extend(other.outcome.removed);
        self.outcome.also_written.extend(other.outcome.also_written);
        self.outcome.left_out.extend(other.outcome.left_out);
        for warning in other.outcome.warnings {
            self.warn(warning);
        }
    }

    /// Removes the folders between `path` and `top`, neither included, if they end up empty.
    pub fn prune_above(&mut self, path: &Path, top: &Path) {
        for folder in path.ancestors().skip(1) {
            if folder == top || !folder.starts_with(top) {
                break;
            }
            self.prune.insert(folder.to_owned());
        }
    }
}

/// The swaps that turn `before` into `after`, in the folder `dir`. What is replaced at one of the
/// paths in `work` is kept.
pub fn swaps_between(
    dir: &Path,
    before: &Disk,
    after: &Disk,
    work: &BTreeSet<PathBuf>,
) -> Result<Vec<Swap>> {
    let mut swaps = Vec::new();
    let names: BTreeSet<_> = before.0.keys().chain(after.0.keys()).collect();
    for name in names {
        if before.0.get(name) == after.0.get(name) {
            continue;
        }
        let path = dir.join(name);
        let holds = if work.contains(name) {
            Contains::MaybeWork
        } else {
            Contains::NoWork
        };
        let old = match before.0.get(name) {
            None => None,
            Some(OnDisk::File(file)) => Some(Old {
                seen: Seen::File(file.clone()),
                holds,
            }),
            Some(OnDisk::Added | OnDisk::Ignored) => Some(Old::unread(&path, holds)?),
        };
        swaps.push(Swap {
            path,
            area: dir.parent().unwrap_or(dir).to_owned(),
            old,
            new: after.file(name).cloned().map(New::File),
        });
    }
    Ok(swaps)
}
