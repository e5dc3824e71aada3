//! Comparing two commits of a package, and finding what in the difference is risky.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::content::{HiddenRuns, MAX_SCANNED_BYTES};
use super::delivery::Delivery;
use super::diff;
use super::diff::Texts;
use super::news::{News, Package};
use super::parts::Contract;
use super::report::{FileReport, InterfaceChange, Report};
use crate::git::{Entry, FileChange, Objects};
use crate::model::{CommitId, Flag, FlagKind};
use crate::text;
use crate::text::hidden;
use crate::util::error::{ErrorKind, Result};
use crate::util::repo_path;

/// The hidden runs that are listed for one file; the diff draws them all.
const RUNS_PER_FILE: usize = 3;

/// How much is wanted. The flags are the same either way.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Detail {
    /// A new package's files are not listed.
    Verdict,
    #[default]
    Full,
}

/// A package at one commit.
pub struct Side {
    pub commit: CommitId,
    pub delivery: Delivery,
}

/// What is compared.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// The package's folder in the two commits.
    Commits,
    /// The delivered files alone, since the old ones do not lie in that folder of the old commit.
    Deliveries,
}

pub struct Comparison<'a> {
    pub objects: &'a Objects,
    /// The package's folder or file in its repo.
    pub folder: &'a str,
    /// `None` for a new package, and for a pin that the remote has lost.
    pub old: Option<&'a Side>,
    pub new: Option<&'a Side>,
    pub basis: Basis,
    /// The package was pinned before.
    pub is_bump: bool,
    pub detail: Detail,
    /// Given a file's path and its old and new text.
    pub interface_changes: &'a dyn Fn(&str, &str, &str) -> InterfaceChange,
    /// Given a file's path and text.
    pub contract: &'a dyn Fn(&str, &str) -> Option<Contract>,
}

impl Comparison<'_> {
    /// The report's `from` and `to` are left to the caller.
    pub fn report(&self) -> Result<Report> {
        let mut report = Report::default();
        let changes = if self.is_bump || self.detail == Detail::Full {
            self.changes()?
        } else {
            Vec::new()
        };
        let News {
            flags,
            notes,
            overview,
        } = self.news()?;
        report.flags = flags;
        report.notes = notes;
        report.overview = overview;
        if let Some(new) = self.new {
            report.tip = Some(self.objects.commit(&new.commit)?);
            self.read_history(&mut report)?;
            report.flags.extend(self.flags(new, &changes)?);
            report.flags.sort();
            report.flags.dedup();
        }

        let flagged: BTreeSet<_> = report
            .flags
            .iter()
            .filter_map(|flag| flag.file.as_deref())
            .collect();
        for change in self.newly_used(&changes) {
            report.newly_used.push(self.file_report(change, &flagged)?);
        }
        for change in changes {
            report.files.push(self.file_report(change, &flagged)?);
        }
        report
            .files
            .sort_by_key(|file| !(file.used || file.flagged));
        report.touching = self.touching(&report)?;
        Ok(report)
    }

    fn news(&self) -> Result<News> {
        let nothing = Delivery::default();
        let [old, new] =
            [self.old, self.new].map(|side| side.map_or(&nothing, |side| &side.delivery));
        let mut news = Package {
            objects: self.objects,
            folder: self.folder,
            old,
            new,
            contract: self.contract,
        }
        .news()?;
        if news.overview.is_empty() && self.old.is_some() && self.new.is_some() {
            let is_same = old.files() == new.files() && old.links() == new.links();
            let phrase = if is_same {
                "delivers nothing new"
            } else {
                "only links or layout changed"
            };
            news.overview.push(phrase.to_owned());
        }
        Ok(news)
    }

    fn was_delivered(&self, entry: &Entry) -> bool {
        self.old
            .is_some_and(|old| old.delivery.includes(&entry.path))
    }

    fn is_delivered(&self, entry: &Entry) -> bool {
        self.new
            .is_some_and(|new| new.delivery.includes(&entry.path))
    }

    /// What differs in the package's folder, and in the files elsewhere that its links lead to.
    fn changes(&self) -> Result<Vec<FileChange>> {
        if let (Basis::Deliveries, Some(old), Some(new)) = (self.basis, self.old, self.new) {
            return Ok(old.delivery.changes_to(&new.delivery));
        }
        let [from, to] = [self.old, self.new].map(|side| side.map(|side| &side.commit));
        let mut changes = self.objects.changes(from, to, self.folder)?;
        let delivered = self
            .old
            .iter()
            .chain(&self.new)
            .flat_map(|side| side.delivery.paths());
        let elsewhere: BTreeSet<_> = delivered
            .filter(|path| repo_path::below(path, self.folder).is_none())
            .collect();
        for path in elsewhere {
            let entry_in = |commit: Option<&CommitId>| {
                commit.map_or(Ok(None), |id| self.objects.entry(id, path))
            };
            let change = FileChange {
                old: entry_in(from)?,
                new: entry_in(to)?,
            };
            if change.old != change.new {
                changes.push(change);
            }
        }
        Ok(changes)
    }

    fn newly_used(&self, changes: &[FileChange]) -> Vec<FileChange> {
        let (Some(_), Some(new)) = (self.old, self.new) else {
            return Vec::new();
        };
        let changed: HashSet<_> = changes.iter().map(FileChange::path).collect();
        let by_path: BTreeMap<_, _> = new
            .delivery
            .files()
            .values()
            .map(|entry| (&entry.path, entry))
            .collect();
        let fresh = by_path
            .into_values()
            .filter(|entry| !self.was_delivered(entry) && !changed.contains(&*entry.path));
        fresh
            .map(|entry| FileChange {
                old: None,
                new: Some(entry.clone()),
            })
            .collect()
    }

    fn read_history(&self, report: &mut Report) -> Result<()> {
        let (Some(Side { commit: from, .. }), Some(Side { commit: to, .. })) = (self.old, self.new)
        else {
            return Ok(());
        };
        // What a link leads to is a part of the package, wherever it lies.
        let delivered = self
            .old
            .iter()
            .chain(&self.new)
            .flat_map(|side| side.delivery.paths());
        let mut paths: BTreeSet<_> = delivered.map(String::as_str).collect();
        paths.retain(|path| repo_path::below(path, self.folder).is_none());
        paths.insert(self.folder);
        report.commits = self
            .objects
            .log_of_paths(to, from, &Vec::from_iter(paths))?;
        if self.objects.is_ancestor(from, to)? {
            return Ok(());
        }
        report.lost = self.objects.log(from, Some(to), self.folder, usize::MAX)?;
        let lost = text::count(report.lost.len(), "commit");
        report
            .flags
            .push(match self.objects.is_ancestor(to, from)? {
                true => Flag::new(FlagKind::Downgrade, format!("A downgrade: {lost} lost")),
                false => Flag::new(
                    FlagKind::Rewritten,
                    format!("History was rewritten, or this is another branch: {lost} lost"),
                ),
            });
        Ok(())
    }

    /// The commits behind the changes to delivered files.
    fn touching(&self, report: &Report) -> Result<BTreeSet<CommitId>> {
        let (Some(old), Some(new)) = (self.old, self.new) else {
            return Ok(BTreeSet::new());
        };
        let mut touching = BTreeSet::new();
        for path in used_parts(&report.files, self.folder) {
            if path == self.folder {
                return Ok(report
                    .commits
                    .iter()
                    .map(|commit| commit.id.clone())
                    .collect());
            }
            let log = self
                .objects
                .log(&new.commit, Some(&old.commit), path, usize::MAX)?;
            touching.extend(log.into_iter().map(|commit| commit.id));
        }
        Ok(touching)
    }

    fn flags(&self, new: &Side, changes: &[FileChange]) -> Result<Vec<Flag>> {
        let nothing = Delivery::default();
        let before = self.old.map_or(&nothing, |old| &old.delivery);
        let mut flags = Vec::new();
        for (path, why) in &new.delivery.unreadable {
            let message = format!("{path} could not be examined in full: {why}");
            flags.push(Flag::new(FlagKind::Unreadable, message).in_file(path));
        }

        let earlier: BTreeMap<_, _> = changes
            .iter()
            .map(|change| (change.path(), change.old.as_ref()))
            .collect();
        for (name, entry) in new.delivery.files() {
            // What stood in a file that was not delivered is news to the agent.
            let known = earlier
                .get(&*entry.path)
                .copied()
                .unwrap_or(Some(entry))
                .filter(|old| self.was_delivered(old));
            let is_behind_a_new_link = *name != entry.path && !before.files().contains_key(name);
            let is_read_otherwise =
                is_behind_a_new_link && repo_path::ending(name) != repo_path::ending(&entry.path);
            flags.extend(self.hidden_characters(
                known.filter(|_| !is_read_otherwise),
                entry,
                name,
            )?);
        }
        for link in new
            .delivery
            .links()
            .keys()
            .filter(|link| !before.includes(link))
        {
            flags.extend(hidden_in_name(link));
        }
        for change in changes.iter().filter(|_| self.is_bump) {
            flags.extend(self.file_gone(change));
            // An agent can be led to any file of a package, so the dangerous kinds count in all of them.
            if let Some(entry) = change
                .new
                .as_ref()
                .filter(|entry| !self.is_delivered(entry))
            {
                flags.extend(self.hidden_characters(change.old.as_ref(), entry, &entry.path)?);
            }
        }
        Ok(flags)
    }

    fn file_gone(&self, change: &FileChange) -> Option<Flag> {
        let gone = change
            .old
            .as_ref()
            .filter(|entry| self.was_delivered(entry))?;
        if !self.new?.delivery.missing.contains(&gone.path) {
            return None;
        }
        let fate = match &change.new {
            Some(renamed) => format!("it was renamed to {}", renamed.path),
            None => "it was removed".to_owned(),
        };
        Some(
            Flag::new(
                FlagKind::FileGone,
                format!("{} is still referred to, but {fate}", gone.path),
            )
            .in_file(change.path()),
        )
    }

    /// For the name of `entry`, and for its lines that `known` did not have. It is read as a file called `read_as`.
    fn hidden_characters(
        &self,
        known: Option<&Entry>,
        entry: &Entry,
        read_as: &str,
    ) -> Result<Vec<Flag>> {
        if known == Some(entry) {
            return Ok(Vec::new());
        }
        let path = &entry.path;
        let is_new_name = known.is_none_or(|old| old.path != *path);
        let mut flags = Vec::from_iter(hidden_in_name(path).filter(|_| is_new_name));
        if self.objects.size(entry)? > MAX_SCANNED_BYTES {
            let message = format!(
                "{path} was not examined: it is larger than {}",
                text::size(MAX_SCANNED_BYTES)
            );
            let flag = Flag::new(FlagKind::Unreadable, message).in_file(path);
            flags.push(if self.is_delivered(entry) {
                flag
            } else {
                flag.only_warning()
            });
            return Ok(flags);
        }

        let found = HiddenRuns::in_file(read_as, &self.objects.bytes(entry)?);
        // A new run may be among those that were only counted, so then none is taken as known.
        let is_complete = found.omitted() == 0;
        let mut runs = found.runs;
        runs.retain(|run| run.is_dangerous || self.is_delivered(entry));
        if let Some(old) = known
            && is_complete
            && !runs.is_empty()
            && self.objects.size(old)? <= MAX_SCANNED_BYTES
        {
            let old_runs = HiddenRuns::in_file(&old.path, &self.objects.bytes(old)?).runs;
            let seen: HashSet<_> = old_runs.iter().map(|run| run.fingerprint).collect();
            runs.retain(|run| !seen.contains(&run.fingerprint));
        }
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

    fn file_report(&self, change: FileChange, flagged: &BTreeSet<&str>) -> Result<FileReport> {
        let was_used = change
            .old
            .as_ref()
            .is_some_and(|entry| self.was_delivered(entry));
        let is_used = change
            .new
            .as_ref()
            .is_some_and(|entry| self.is_delivered(entry));
        let used = was_used || is_used;
        let mut lines = None;
        let mut interface = InterfaceChange::default();
        let texts = match diff::texts(self.objects, &change) {
            // Of a new package such a file is read only to count its lines, and that must not change the verdict.
            Err(error) if !self.is_bump && !used && error.kind != ErrorKind::Damaged => {
                Texts::Withheld(error.message)
            }
            texts => texts?,
        };
        if let Texts::Both { old, new } = texts {
            lines = Some(diff::count(&old, &new));
            if used && change.old.is_some() && change.new.is_some() {
                interface = (self.interface_changes)(change.path(), &old, &new);
            }
        }
        let flagged = flagged.contains(change.path());
        Ok(FileReport {
            change,
            used,
            flagged,
            lines,
            interface: interface.items,
            contract: interface.contract,
        })
    }
}

/// The fewest files and folders that hold every change to a delivered file and no other change. Each costs a walk
/// through the history.
fn used_parts<'a>(files: &'a [FileReport], package: &str) -> BTreeSet<&'a str> {
    let paths = |used: bool| {
        let chosen = files.iter().filter(move |file| file.used == used);
        chosen
            .flat_map(|file| file.change.old.iter().chain(&file.change.new))
            .map(|entry| entry.path.as_str())
    };
    let upwards = |path: &'a str| {
        std::iter::successors(Some(path), |path| {
            (!path.is_empty()).then(|| repo_path::parent(path))
        })
    };
    let mixed: HashSet<_> = paths(false).flat_map(upwards).collect();
    let is_all_used =
        |folder: &&str| !mixed.contains(folder) && repo_path::below(folder, package).is_some();
    paths(true)
        .map(|path| upwards(path).take_while(is_all_used).last().unwrap_or(path))
        .collect()
}

fn hidden_in_name(path: &str) -> Option<Flag> {
    let has_hidden = hidden::find(path).any(|run| run.is_dangerous());
    has_hidden.then(|| {
        Flag::new(
            FlagKind::HiddenCharacters,
            format!("Hidden characters in the name of {path}"),
        )
        .in_file(path)
    })
}
