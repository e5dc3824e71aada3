//! The commits between the two sides of a comparison.

use std::collections::{BTreeSet, HashSet};

use super::Comparison;
use super::report::{FileReport, Report};
use crate::model::{CommitId, Flag, FlagKind};
use crate::text;
use crate::util::error::Result;
use crate::util::repo_path;

impl Comparison<'_> {
    /// Lists the commits that are gained and lost, and flags any loss.
    pub(super) fn read_history(&self, report: &mut Report) -> Result<()> {
        let (Some(old), Some(new)) = (self.old, self.new) else {
            return Ok(());
        };
        let (from, to) = (&old.commit, &new.commit);
        let mut paths = self.paths_outside();
        paths.insert(self.folder);
        let paths: Vec<_> = paths.into_iter().collect();
        report.commits = self.objects.log_of_paths(to, from, &paths)?;
        if self.objects.is_ancestor(from, to)? {
            return Ok(());
        }

        report.lost = self.objects.log(from, Some(to), self.folder, usize::MAX)?;
        let lost = text::count(report.lost.len(), "commit");
        let flag = if self.objects.is_ancestor(to, from)? {
            Flag::new(
                FlagKind::Downgrade,
                format!("This is a downgrade: {lost} lost"),
            )
        } else {
            let message = format!("History was rewritten, or this is another branch: {lost} lost");
            Flag::new(FlagKind::Rewritten, message)
        };
        report.flags.push(flag);
        Ok(())
    }

    pub(super) fn commits_touching_delivered_files(
        &self,
        report: &Report,
    ) -> Result<BTreeSet<CommitId>> {
        let (Some(old), Some(new)) = (self.old, self.new) else {
            return Ok(BTreeSet::new());
        };
        let paths = paths_of_used_changes(&report.files, self.folder);
        if paths.contains(self.folder) {
            return Ok(report
                .commits
                .iter()
                .map(|commit| commit.id.clone())
                .collect());
        }
        let mut touching = BTreeSet::new();
        for path in paths {
            let log = self
                .objects
                .log(&new.commit, Some(&old.commit), path, usize::MAX)?;
            touching.extend(log.into_iter().map(|commit| commit.id));
        }
        Ok(touching)
    }
}

/// The fewest files and directories that contain every change to a delivered file, and no other
/// change. Each one costs a walk through the history.
fn paths_of_used_changes<'a>(files: &'a [FileReport], package: &str) -> BTreeSet<&'a str> {
    let mut used = Vec::new();
    let mut has_unused_change = HashSet::new();
    for file in files {
        for entry in file.change.old.iter().chain(&file.change.new) {
            if file.used {
                used.push(entry.path.as_str());
            } else {
                has_unused_change.extend(with_parents(&entry.path));
            }
        }
    }
    let has_only_used_changes = |path: &&str| {
        !has_unused_change.contains(path) && repo_path::below(path, package).is_some()
    };
    used.into_iter()
        .map(|path| {
            with_parents(path)
                .take_while(has_only_used_changes)
                .last()
                .unwrap_or(path)
        })
        .collect()
}

/// `a/b`, then `a`, then the empty path.
fn with_parents(path: &str) -> impl Iterator<Item = &str> {
    let parents = path.rmatch_indices('/').map(|(end, _)| &path[..end]);
    [path].into_iter().chain(parents).chain([""])
}
