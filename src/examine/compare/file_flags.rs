//! The flags that concern single files: hidden characters, and files that are unreadable or gone.

use std::collections::{BTreeMap, HashSet};

use super::{Comparison, Side};
use crate::examine::content::{HiddenRun, HiddenRuns, MAX_SCANNED_BYTES};
use crate::examine::delivery::Delivery;
use crate::git::{Entry, FileChange};
use crate::model::{Flag, FlagKind};
use crate::text;
use crate::text::hidden;
use crate::util::error::Result;
use crate::util::repo_path;

/// How many runs of hidden characters are flagged in one file. The diff shows them all.
const RUNS_PER_FILE: usize = 3;

impl Comparison<'_> {
    pub(super) fn file_flags(&self, new: &Side, changes: &[FileChange]) -> Result<Vec<Flag>> {
        let mut flags = self.hidden_in_delivered_files(&new.delivery, changes)?;
        for (path, reason) in &new.delivery.unreadable {
            let message = format!("{path} could not be examined in full: {reason}");
            flags.push(Flag::new(FlagKind::Unreadable, message).in_file(path));
        }
        if !self.is_bump {
            return Ok(flags);
        }
        for change in changes {
            if let Some(old) = &change.old
                && self.was_delivered(old)
                && new.delivery.missing.contains(&old.path)
            {
                flags.push(file_gone(old, change));
            }
            // An agent can be led to any file of a package, so the others are searched too.
            if let Some(entry) = &change.new
                && !self.is_delivered(entry)
            {
                flags.extend(self.hidden_characters(change.old.as_ref(), entry, &entry.path)?);
            }
        }
        Ok(flags)
    }

    fn hidden_in_delivered_files(
        &self,
        new: &Delivery,
        changes: &[FileChange],
    ) -> Result<Vec<Flag>> {
        let nothing = Delivery::default();
        let old = self.old.map_or(&nothing, |old| &old.delivery);
        let changes: BTreeMap<_, _> = changes
            .iter()
            .map(|change| (change.path(), change))
            .collect();

        let mut flags = Vec::new();
        for (name, entry) in new.files() {
            let earlier = match changes.get(&*entry.path) {
                Some(change) => change.old.as_ref(),
                None => Some(entry),
            };
            // The old content counts as reviewed only if it was delivered, and read in the same
            // way. A new symlink with another extension can make an image be read as text.
            let is_behind_new_symlink = *name != entry.path && !old.files().contains_key(name);
            let is_read_differently = is_behind_new_symlink
                && repo_path::extension(name) != repo_path::extension(&entry.path);
            let reviewed = match earlier {
                Some(earlier) if self.was_delivered(earlier) && !is_read_differently => {
                    Some(earlier)
                }
                _ => None,
            };
            flags.extend(self.hidden_characters(reviewed, entry, name)?);
        }
        for link in new.links().keys() {
            if !old.includes(link) && has_hidden_characters(link) {
                flags.push(hidden_in_name(link));
            }
        }
        Ok(flags)
    }

    /// Flags what is hidden in the name and content of `entry`, unless `reviewed` had it too. The
    /// content is decoded as that of a file called `read_as`.
    fn hidden_characters(
        &self,
        reviewed: Option<&Entry>,
        entry: &Entry,
        read_as: &str,
    ) -> Result<Vec<Flag>> {
        let mut flags = Vec::new();
        if reviewed == Some(entry) {
            return Ok(flags);
        }
        let path = &entry.path;
        let is_new_name = reviewed.is_none_or(|old| old.path != *path);
        if is_new_name && has_hidden_characters(path) {
            flags.push(hidden_in_name(path));
        }
        if self.objects.size(entry)? > MAX_SCANNED_BYTES {
            let limit = text::size(MAX_SCANNED_BYTES);
            let message = format!("{path} was not examined: it is larger than {limit}");
            let mut flag = Flag::new(FlagKind::Unreadable, message).in_file(path);
            if !self.is_delivered(entry) {
                flag = flag.only_warning();
            }
            flags.push(flag);
            return Ok(flags);
        }

        let mut runs = self.new_hidden_runs(reviewed, entry, read_as)?;
        runs.sort_by_key(|run| !run.is_dangerous);
        for run in runs.iter().take(RUNS_PER_FILE) {
            let kind = if run.is_dangerous {
                FlagKind::HiddenCharacters
            } else {
                FlagKind::ZeroWidth
            };
            let message = format!(
                "Hidden characters in {path}:{}: {}",
                run.line, run.description
            );
            flags.push(Flag::new(kind, message).at(path, run.line));
        }
        Ok(flags)
    }

    fn new_hidden_runs(
        &self,
        reviewed: Option<&Entry>,
        entry: &Entry,
        read_as: &str,
    ) -> Result<Vec<HiddenRun>> {
        let found = HiddenRuns::in_file(read_as, &self.objects.bytes(entry)?);
        // A new run may be among those that were only counted, so then none counts as reviewed.
        let is_complete = found.omitted() == 0;
        let mut runs = found.runs;
        if !self.is_delivered(entry) {
            runs.retain(|run| run.is_dangerous);
        }
        if let Some(old) = reviewed
            && is_complete
            && !runs.is_empty()
            && self.objects.size(old)? <= MAX_SCANNED_BYTES
        {
            let old_runs = HiddenRuns::in_file(&old.path, &self.objects.bytes(old)?).runs;
            let seen: HashSet<_> = old_runs.iter().map(|run| run.fingerprint).collect();
            runs.retain(|run| !seen.contains(&run.fingerprint));
        }
        Ok(runs)
    }
}

fn file_gone(old: &Entry, change: &FileChange) -> Flag {
    let what_happened = match &change.new {
        Some(renamed) => format!("it was renamed to {}", renamed.path),
        None => "it was removed".to_owned(),
    };
    let message = format!("{} is still referred to, but {what_happened}", old.path);
    Flag::new(FlagKind::FileGone, message).in_file(change.path())
}

fn has_hidden_characters(path: &str) -> bool {
    hidden::find(path).any(|run| run.is_dangerous())
}

fn hidden_in_name(path: &str) -> Flag {
    let message = format!("Hidden characters in the name of {path}");
    Flag::new(FlagKind::HiddenCharacters, message).in_file(path)
}
