//! Moving the copies of a package, and the links to them, to its new name.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::{Copies, Link, Placement, remove};
use crate::install::Installation;
use crate::install::changeset::{self, Changeset, Contains, New, Swap};
use crate::install::compare::{Disk, OnDisk};
use crate::model::PackageId;
use crate::util::disk;
use crate::util::error::{Error, Result};

pub struct Rename<'a> {
    layout: &'a dyn Copies,
    old: &'a PackageId,
    new: PackageId,
    copies: &'a [PathBuf],
}

impl<'a> Rename<'a> {
    pub fn new(
        layout: &'a dyn Copies,
        package: &'a PackageId,
        new_name: &str,
        copies: &'a [PathBuf],
    ) -> Self {
        Self {
            layout,
            old: package,
            new: package.renamed(new_name),
            copies,
        }
    }

    pub fn folder_name(&self) -> String {
        self.layout.folder_name(&self.new)
    }

    fn keeps_its_folders(&self) -> bool {
        self.folder_name() == self.layout.folder_name(self.old)
    }

    /// What the package lacks under its new name. Fails if that name is taken on disk.
    pub fn placement(&self, installation: Installation<'_>, old: Placement) -> Result<Placement> {
        if self.keeps_its_folders() {
            return Ok(old);
        }
        let taken = self.layout.copies(&self.new)?;
        for path in taken.iter().chain(self.copies) {
            self.free_place_beside(installation, path)?;
        }
        let mut placement = Placement::default();
        if self.copies.is_empty() {
            placement = self.layout.placement(&self.new, &[])?;
        }
        placement.obstacle = old.obstacle;
        Ok(placement)
    }

    pub fn move_links(
        &self,
        installation: Installation<'_>,
        changeset: &mut Changeset<'_>,
    ) -> Result<()> {
        if self.keeps_its_folders() {
            return Ok(());
        }
        for old_link in self.layout.links(self.old, self.copies)? {
            let target = disk::real_path(&old_link);
            let linked_copy = self.copies.iter().find(|copy| **copy == target);
            if let Some(copy) = linked_copy.or(self.copies.first()) {
                let link = Link {
                    path: self.free_place_beside(installation, &old_link)?,
                    copy: copy.with_file_name(self.folder_name()),
                };
                changeset.swaps.push(link.into_swap()?);
            }
            changeset.swaps.push(remove::link_removal(old_link)?);
        }
        Ok(())
    }

    fn free_place_beside(&self, installation: Installation<'_>, path: &Path) -> Result<PathBuf> {
        let place = path.with_file_name(self.folder_name());
        if !disk::exists(&place)? {
            return Ok(place);
        }
        let name = disk::relative(&place, installation.root);
        let message = format!("Cannot rename {}: {name} already exists", self.old);
        Err(Error::new(message).hint("Nothing was written. Move it away, or skip that row."))
    }
}

/// Makes `destination` what the copy would have become in its own place: `after`. Of `before`, what
/// is at one of the paths in `work` is kept.
pub fn move_copy(
    changeset: &mut Changeset<'_>,
    copy: &Path,
    destination: &Path,
    [before, after]: [&Disk; 2],
    work: &BTreeSet<PathBuf>,
) -> Result<()> {
    let mut work = work.clone();
    let mut files = Disk::default();
    for (path, on_disk) in &after.0 {
        match on_disk {
            OnDisk::File(_) => {
                files.0.insert(path.clone(), on_disk.clone());
            }
            OnDisk::Added => {
                work.insert(path.clone());
                changeset.swaps.push(Swap {
                    path: destination.join(path),
                    area: destination.parent().unwrap_or(destination).to_owned(),
                    old: None,
                    new: Some(New::CopyOf {
                        source: copy.join(path),
                        holds: Contains::MaybeWork,
                    }),
                });
            }
            OnDisk::Ignored => {}
        }
    }
    let swaps = changeset::swaps_between(destination, &Disk::default(), &files, &work)?;
    changeset.swaps.extend(swaps);
    remove::empty_copy(changeset, copy, before, &work)
}
