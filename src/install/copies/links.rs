//! The links by which further agents reach a copy.

use std::path::{Path, PathBuf};

use super::{Copies, remove};
use crate::git::EntryKind;
use crate::install::Installation;
use crate::install::changeset::{Changeset, Contains, New, Swap};
use crate::install::files::File;
use crate::model::{Node, PackageId};
use crate::util::error::{IoContext, Result};
use crate::util::{disk, platform};

pub struct Link {
    pub path: PathBuf,
    /// The copy that it leads to.
    pub copy: PathBuf,
}

impl Link {
    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// False on a disk that has no links.
    pub(super) fn can_be_made(&self) -> Result<bool> {
        let place = disk::nearest_existing(self.folder())?;
        platform::can_link_in(place).doing("write in", place)
    }

    /// Puts a copy of the folder as it is now in the link's place.
    fn into_copy(self) -> Swap {
        Swap {
            area: self.folder().to_owned(),
            path: self.path,
            old: None,
            new: Some(New::CopyOf {
                source: self.copy,
                holds: Contains::MaybeWork,
            }),
        }
    }

    /// Replaces a link that is there already.
    pub(super) fn into_swap(self) -> Result<Swap> {
        let target = platform::link_target(&disk::real_path(self.folder()), &self.copy);
        let file = File::new(EntryKind::Symlink, target.as_os_str().as_encoded_bytes());
        let mut old = None;
        if self.path.is_symlink() {
            old = remove::link_removal(self.path.clone())?.old;
        }
        Ok(Swap {
            area: self.folder().to_owned(),
            path: self.path,
            old,
            new: Some(New::File(file)),
        })
    }
}

/// A copy whose version is unknown stays as it is. The other agents still get their links to it.
pub(super) fn to_unknown_version<'a>(
    layout: &dyn Copies,
    installation: Installation<'_>,
    package: &PackageId,
    node: &Node,
) -> Result<Changeset<'a>> {
    let mut changeset = Changeset::default();
    let copies = super::find(layout, installation, package, node)?.copies;
    if copies.is_empty() {
        return Ok(changeset);
    }
    for link in layout.placement(package, &copies)?.missing_links {
        if !copies.contains(&link.copy) {
            continue;
        }
        let name = disk::relative(&link.path, installation.root);
        changeset.outcome.also_written.push(name);
        if link.can_be_made()? {
            changeset.swaps.push(link.into_swap()?);
        } else {
            changeset.swaps.push(link.into_copy());
        }
    }
    Ok(changeset)
}
