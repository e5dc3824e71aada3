//! Carrying the local changes in one copy over to another version.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::Comparison;
use crate::install::compare::{Disk, OnDisk};
use crate::install::files::{File, FileSet};
use crate::install::work::is_reformatted;
use crate::install::{Collision, MergeDraft, merge};
use crate::util::disk;

/// A copy after a move to another version.
pub struct Carried {
    pub disk: Disk,
    /// The files in which a local change conflicts. They are now upstream's.
    pub conflicts: BTreeSet<PathBuf>,
    /// The files that had only been reformatted. They are now upstream's too.
    pub reformatted: BTreeSet<PathBuf>,
}

impl Comparison {
    pub(super) fn carry_over_to(&self, wanted: &FileSet) -> Carried {
        let mut disk = self.disk.clone();
        let mut base = self.base.clone();
        let mut reformatted = BTreeSet::new();
        for change in &self.changes {
            let name = &change.path;
            if let Some(unformatted) = self.without_formatting(name) {
                disk.0.insert(name.clone(), OnDisk::File(unformatted));
                reformatted.insert(name.clone());
            } else if self.outdated.contains(name) {
                // With no base for it, it conflicts unless it is what is wanted.
                base.remove(name);
            }
        }
        let conflicts = merge::merge(&mut disk, &base, wanted);
        Carried {
            disk,
            conflicts,
            reformatted,
        }
    }

    /// The installed file with the base's content, if the two differ only in their formatting.
    fn without_formatting(&self, name: &Path) -> Option<File> {
        let (original, ours) = (self.base.get(name)?, self.disk.file(name)?);
        let is_plain = !original.is_link() && !ours.is_link();
        let has_new_content = !ours.has_content_of(original);
        if is_plain
            && has_new_content
            && is_reformatted(&name.to_string_lossy(), &original.bytes, &ours.bytes)
        {
            return Some(File {
                bytes: original.bytes.clone(),
                ..ours.clone()
            });
        }
        None
    }

    /// Adds the file `name` of `copy` to `collision`, with a draft if it can be merged by hand.
    pub(super) fn add_conflict(
        &self,
        collision: &mut Collision,
        copy: &Path,
        name: &Path,
        wanted: &FileSet,
    ) {
        let listed = disk::with_slashes(name);
        if !collision.files.contains(&listed) {
            collision.files.push(listed);
        }
        let Some(text) = self.draft_text(name, wanted) else {
            return;
        };
        let path = copy.join(name);
        let is_the_same = |draft: &&mut MergeDraft| draft.name == name && draft.text == text;
        match collision.drafts.iter_mut().find(is_the_same) {
            Some(draft) => draft.paths.push(path),
            None => collision.drafts.push(MergeDraft {
                name: name.to_owned(),
                paths: vec![path],
                text,
            }),
        }
    }

    fn draft_text(&self, name: &Path, wanted: &FileSet) -> Option<Vec<u8>> {
        let is_outdated = self.outdated.iter().any(|outdated| outdated == name);
        let base = if is_outdated {
            None
        } else {
            self.base.get(name)
        };
        merge::with_markers(base, self.disk.file(name)?, wanted.get(name)?)
    }

    /// The file `name` with the content that the user merged by hand.
    pub(super) fn merged_by_hand(
        &self,
        name: &Path,
        wanted: &FileSet,
        bytes: &[u8],
    ) -> Option<File> {
        let (ours, theirs) = (self.disk.file(name)?, wanted.get(name)?);
        Some(merge::by_hand(self.base.get(name), ours, theirs, bytes))
    }
}
