//! Finding the files of a pin that the lock does not vouch for.
//!
//! A review covers what differs from the pin. These files do not, and yet nobody need have seen
//! them, so the gate examines them as new.

use std::path::{Path, PathBuf};

use super::{Copies, base};
use crate::install::bases::Base;
use crate::install::changeset::{Changeset, Unhashed};
use crate::install::files::{File, FileSet};
use crate::install::{Installation, Order};
use crate::model::PackageId;
use crate::util::error::Result;
use crate::util::{disk, repo_path};

/// The paths in a copy that the lock's hash leaves out.
pub fn files_of(
    layout: &dyn Copies,
    installation: Installation<'_>,
    package: &PackageId,
    pin: &Base,
) -> Result<Vec<PathBuf>> {
    let store = installation.store;
    store.read(&pin.repo, &[&pin.commit], |objects| {
        layout.unhashed(objects, package, pin)
    })
}

/// Asks the gate to examine `files`.
pub fn note(changeset: &mut Changeset<'_>, package: &PackageId, pin: &Base, files: &[PathBuf]) {
    if files.is_empty() {
        return;
    }
    let in_repo = |path: &PathBuf| repo_path::join(&pin.folder, &disk::with_slashes(path));
    changeset.unhashed.push(Unhashed {
        package: package.clone(),
        commit: pin.commit.clone(),
        files: files.iter().filter_map(in_repo).collect(),
    });
}

/// `pin` installs nothing, but the commit that it records vouches for every file from then on. So
/// the gate examines those that are neither hashed nor installed.
pub fn prepare_pins<'a>(
    layout: &dyn Copies,
    installation: Installation<'_>,
    order: Order<'_>,
) -> Result<Changeset<'a>> {
    let mut changeset = Changeset::default();
    for (package, node) in order.plan.graph.packages() {
        if package.format != installation.format {
            continue;
        }
        let Some(pin) = super::pin_of(package, node) else {
            continue;
        };
        let mut files = files_of(layout, installation, package, &pin)?;
        if files.is_empty() {
            continue;
        }
        let pinned = base::read_files(layout, installation, &pin)?;
        for copy in super::find(layout, installation, package, node)?.copies {
            files.retain(|path| !is_installed(&copy, path, &pinned));
        }
        note(&mut changeset, package, &pin, &files);
    }
    Ok(changeset)
}

fn is_installed(copy: &Path, path: &Path, pinned: &FileSet) -> bool {
    match (File::read(&copy.join(path)), pinned.get(path)) {
        (Ok(Some(installed)), Some(pinned)) => installed.has_content_of(pinned),
        // A file that cannot be read is not known to be the pinned one.
        _ => false,
    }
}
