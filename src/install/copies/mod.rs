//! Packages that are installed as plain copies of a folder of their repository.

mod base;
mod carry;
mod found;
mod git_merge;
mod links;
mod prepare;
mod remove;
mod rename;
mod unhashed;

use std::path::{Path, PathBuf};

pub use self::base::{Comparer, Comparison, Lookup};
pub use self::found::{PlainFolder, Reached, find};
pub use self::links::Link;
pub use self::prepare::prepare;
pub use self::unhashed::prepare_pins;
use super::bases::Base;
use super::compare::ChangeKind;
use super::files::FileSet;
use super::{Absence, Carry, Collision, EditedFile, Installation, Status, Work};
use crate::git::{Objects, Store};
use crate::model::{CommitId, Node, PackageId};
use crate::util::disk;
use crate::util::error::{Error, Result, Warning};

/// What a format says about its copies.
pub trait Copies: Sync {
    /// The folders that surely hold the package now, by their real paths. [`find`] has all.
    fn copies(&self, package: &PackageId) -> Result<Vec<PathBuf>>;

    /// The folder in an agent's directory that is or holds `path`. Both are from the root.
    fn copy_holding<'p>(&self, path: &'p str) -> Option<&'p str>;

    /// The same for a folder that an agent reads, and in which a project may keep its own work.
    fn plain_folder_holding<'p>(&self, path: &'p str) -> Option<&'p str>;

    /// The package that the lock installs in a folder of either kind.
    fn package_in(&self, copy: &str) -> Option<PackageId>;

    /// Whether `path`, from the root, is a folder that agents read copies from, or is above one.
    fn is_above_copies(&self, path: &str) -> bool;

    /// The other folders of the project in which an agent finds a package of that name.
    fn plain_folders(&self, package: &PackageId) -> Result<Vec<PlainFolder>>;

    /// What the package lacks, beside `copies`, in order for every agent to find it.
    fn placement(&self, package: &PackageId, copies: &[PathBuf]) -> Result<Placement>;

    /// The symlinks by which agents reach one of `copies`, or would if it were installed. A folder
    /// that holds only symlinks counts as one.
    fn links(&self, package: &PackageId, copies: &[PathBuf]) -> Result<Vec<PathBuf>>;

    /// What the package's copies and links are called.
    fn folder_name(&self, package: &PackageId) -> String;

    /// The package's folder in `commit`, if it is there.
    fn locate(
        &self,
        objects: &Objects,
        package: &PackageId,
        commit: &CommitId,
        last_known: &str,
    ) -> Result<Option<String>>;

    /// How the lock contradicts itself about the pinned version, if it does.
    fn contradiction(&self, package: &PackageId, store: &Store) -> Result<Option<Error>>;

    /// The files that are installed from a version.
    fn files(&self, objects: &Objects, version: &Base) -> Result<FileSet>;

    /// Further files of a version, which only the format's own tool installs, and not always.
    fn extra_files(&self, objects: &Objects, version: &Base) -> Result<FileSet>;

    /// What the user should hear when a version is installed.
    fn remarks(&self, objects: &Objects, version: &Base) -> Result<Vec<Warning>>;

    /// Those files of the pinned version that the lock does not vouch for.
    fn unhashed(&self, objects: &Objects, package: &PackageId, pin: &Base) -> Result<Vec<PathBuf>>;

    /// Whether the format's own tool may have left this file out of a copy.
    fn may_be_omitted(&self, path: &Path) -> bool;

    /// Whether `own`, the file at `path`, is what the format's own tool makes of `original` there.
    fn is_converted(&self, path: &Path, own: &[u8], original: &[u8]) -> bool;
}

#[derive(Default)]
pub struct Placement {
    /// Where to make a copy, if one is missing.
    pub new_copy: Option<PathBuf>,
    pub missing_links: Vec<Link>,
    /// Why the package cannot be moved to another version.
    pub obstacle: Option<Error>,
    /// What the user can do for an agent that will not find the new copy.
    pub advice: Option<Warning>,
}

/// `None` if the pinned version is unknown.
fn pin_of(package: &PackageId, node: &Node) -> Option<Base> {
    Some(Base {
        repo: package.repo()?.clone(),
        commit: node.pinned.clone()?,
        folder: node.folder_of(package).to_owned(),
    })
}

pub fn status(
    layout: &dyn Copies,
    installation: Installation<'_>,
    package: &PackageId,
    node: &Node,
) -> Result<Status> {
    let copies = find(layout, installation, package, node)?.copies;
    if copies.is_empty() {
        return Ok(Status::Missing(if node.pinned.is_some() {
            Absence::NotInstalled
        } else {
            Absence::NotPinned
        }));
    }
    // The node says that the version is unknown, or why it could not be found.
    let Some(pin) = pin_of(package, node) else {
        return Ok(Status::Installed);
    };
    let comparer = Comparer::new(layout, installation, package, pin, Lookup::Quick)?;
    let mut status = Status::Installed;
    for copy in copies {
        let comparison = comparer.compare(&copy, &FileSet::new())?;
        if comparison.disk.is_vacant() {
            status = Status::Missing(Absence::NotInstalled);
            continue;
        }
        if !comparison.changes.is_empty() {
            return Ok(Status::Edited);
        }
        if comparison.is_off_pin {
            status = Status::Missing(Absence::OtherCommit(comparison.version.commit));
        }
    }
    Ok(status)
}

pub fn work(
    layout: &dyn Copies,
    installation: Installation<'_>,
    package: &PackageId,
    node: &Node,
    target: Option<&CommitId>,
) -> Result<Option<Work>> {
    let Some(pin) = pin_of(package, node) else {
        return Ok(None);
    };
    let comparer = Comparer::new(layout, installation, package, pin, Lookup::Thorough)?;
    let wanted = match target {
        Some(commit) => {
            let version = base::version_at(layout, installation, package, node, commit)?;
            base::read_files(layout, installation, &version)?
        }
        None => FileSet::new(),
    };
    let mut work = Work::none_yet(package.to_string());
    let mut collision = Collision::default();
    let mut is_only_formatting = true;
    for copy in find(layout, installation, package, node)?.copies {
        let comparison = comparer.compare(&copy, &wanted)?;
        if comparison.disk.is_vacant() {
            continue;
        }
        let place = PathBuf::from(disk::relative(&copy, installation.root));
        for change in &comparison.changes {
            let mut named = change.clone();
            named.path = place.join(&change.path);
            work.changes.push(named.to_string());
            let path = copy.join(&change.path);
            if change.kind != ChangeKind::ModeChanged && !path.is_dir() {
                let original = comparison.base.get(&change.path);
                let original = original.map(|file| file.bytes.to_vec()).unwrap_or_default();
                let name = disk::relative(&path, installation.root);
                work.files.push(EditedFile {
                    path,
                    name,
                    original,
                });
            }
        }
        let carried = comparison.carry_over_to(&wanted);
        is_only_formatting &= carried.reformatted.len() == comparison.changes.len();
        for name in &carried.conflicts {
            comparison.add_conflict(&mut collision, &copy, name, &wanted);
        }
    }
    if work.changes.is_empty() {
        return Ok(None);
    }
    work.carry = if target.is_none() && !is_only_formatting {
        Carry::Never
    } else if !collision.files.is_empty() {
        Carry::Collides(collision)
    } else if is_only_formatting {
        Carry::Reformatted
    } else {
        Carry::Merged
    };
    Ok(Some(work))
}

/// Every file of the first copy. For a package whose pin is unknown, they stand in for it.
pub fn installed_files(
    layout: &dyn Copies,
    installation: Installation<'_>,
    package: &PackageId,
) -> Result<FileSet> {
    let found = find(layout, installation, package, &Node::default())?;
    match found.copies.first() {
        Some(copy) => super::files::read_all(copy),
        None => Ok(FileSet::new()),
    }
}
