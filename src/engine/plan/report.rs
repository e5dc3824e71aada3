//! The report on one change of a package: its format says what is delivered, and `examine` does the rest.

use std::path::Path;

use crate::examine::{Basis, Comparison, Delivery, Detail, InterfaceChange, Report, Side, Usage};
use crate::git::{Objects, Rev, Store};
use crate::install::files::FileSet;
use crate::model::{CommitId, Flag, FlagKind, PackageId};
use crate::util::error::{ErrorKind, Result};
use crate::util::{disk, repo_path};
use crate::{formats, text};

/// A package at a commit, and how much of it is taken.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version {
    pub commit: CommitId,
    pub usage: Usage,
    /// Where a lock has it in that commit. Without one, its format looks for it.
    pub folder: Option<String>,
}

/// All that a report depends on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Transition {
    pub package: PackageId,
    /// Where the package was last known to lie in its repo.
    pub folder: String,
    pub from: Option<Version>,
    /// What is installed, in the place of `from`, where the pin is unknown.
    pub installed: Option<Result<FileSet>>,
    pub to: Option<Version>,
}

impl Transition {
    pub fn report(&self, store: &Store, detail: Detail) -> Result<Report> {
        let has_a_commit = self.from.is_some() || self.to.is_some();
        let Some(repo) = self.package.repo().filter(|_| has_a_commit) else {
            return Ok(self.empty_report());
        };
        let locate = |version: &Version| store.locate(repo, &Rev::Commit(version.commit.clone()));
        let to = self.to.as_ref().map(locate).transpose()?;
        let mut from = match self.from.as_ref().map(locate).transpose() {
            // Dropping a package risks nothing, even where it can no longer be read.
            Err(_) if to.is_none() => return Ok(self.empty_report()),
            Err(error) if error.kind == ErrorKind::Absent => None,
            from => from?,
        };

        let compare = |objects: &Objects, from: Option<&CommitId>| {
            let old = self.side(objects, from, self.from.as_ref())?;
            let new = self.side(objects, to.as_ref(), self.to.as_ref())?;
            match (old, new) {
                (Some(old), Some(new)) if old.folder != new.folder => {
                    self.compare_moved(objects, old, &new, detail)
                }
                (None, Some(new)) if self.installed.is_some() => {
                    self.compare_with_installed(objects, &new, detail)
                }
                (old, new) => {
                    self.compare(objects, old.as_ref(), new.as_ref(), Basis::Commits, detail)
                }
            }
        };
        let commits: Vec<_> = from.iter().chain(&to).collect();
        let mut report = match store.read(repo, &commits, |objects| compare(objects, from.as_ref()))
        {
            // The cache may have the old pin without its files, which the remote has lost since.
            Err(error) if error.kind == ErrorKind::Absent && from.is_some() => {
                from = None;
                store.read(repo, &Vec::from_iter(&to), |objects| compare(objects, None))?
            }
            report => report?,
        };
        if self.from.is_some() && from.is_none() {
            let message = "History was rewritten: the remote no longer has the pinned commit";
            report.flags.push(Flag::new(FlagKind::Rewritten, message));
        }
        let Report { from, to, .. } = self.empty_report();
        Ok(Report { from, to, ..report })
    }

    /// Lets the files of many reports come in one request for each repo.
    pub fn expect_files(&self, store: &Store) {
        let Some(repo) = self.package.repo() else {
            return;
        };
        for version in self.from.iter().chain(&self.to) {
            store.expect(repo, &version.commit, &self.folder);
        }
    }

    /// What stands in for a report that could not be made.
    pub fn unreadable(&self, why: &str) -> Report {
        let flag = Flag::new(
            FlagKind::Unreadable,
            format!("Could not be examined: {why}"),
        );
        Report {
            flags: Vec::from_iter(self.to.is_some().then_some(flag)),
            ..self.empty_report()
        }
    }

    fn empty_report(&self) -> Report {
        let [from, to] = [&self.from, &self.to]
            .map(|version| version.as_ref().map(|version| version.commit.clone()));
        Report {
            from,
            to,
            ..Report::default()
        }
    }

    fn side(
        &self,
        objects: &Objects,
        commit: Option<&CommitId>,
        version: Option<&Version>,
    ) -> Result<Option<Located>> {
        let (Some(repo), Some(commit), Some(version)) = (self.package.repo(), commit, version)
        else {
            return Ok(None);
        };
        let folder = match &version.folder {
            Some(locked) => locked.clone(),
            None => formats::get(self.package.format).locate(
                objects,
                &self.package,
                commit,
                &self.folder,
            )?,
        };
        let at_that_path = PackageId::git(self.package.format, repo.clone(), &folder);
        let delivery = delivery(objects, &at_that_path, commit, &version.usage)?;
        Ok(Some(Located {
            folder,
            side: Side {
                commit: commit.clone(),
                delivery,
            },
        }))
    }

    fn compare(
        &self,
        objects: &Objects,
        old: Option<&Located>,
        new: Option<&Located>,
        basis: Basis,
        detail: Detail,
    ) -> Result<Report> {
        let extensions = formats::get(self.package.format).extensions();
        let comparison = Comparison {
            objects,
            folder: new.or(old).map_or(&self.folder, |located| &located.folder),
            old: old.map(|old| &old.side),
            new: new.map(|new| &new.side),
            basis,
            is_bump: self.from.is_some() || self.installed.is_some(),
            detail,
            interface_changes: &|path, old, new| match extensions.contracts {
                Some(contracts) => contracts.interface_changes(path, old, new),
                None => InterfaceChange::default(),
            },
            contract: &|path, text| extensions.contracts?.describe(path, text),
        };
        let mut report = comparison.report()?;
        if let Some(new) = new
            && let Some(installer) = extensions.installer
        {
            let before = old.map(|old| &old.side.delivery);
            report
                .flags
                .extend(installer.objections(objects, before, &new.side.delivery)?);
        }
        Ok(report)
    }

    fn compare_with_installed(
        &self,
        objects: &Objects,
        new: &Located,
        detail: Detail,
    ) -> Result<Report> {
        // With the new commit on both sides, there is no history to tell of.
        let mut old = Side {
            commit: new.side.commit.clone(),
            delivery: Delivery::default(),
        };
        for (name, file) in self.installed.clone().transpose()?.unwrap_or_default() {
            let name = disk::relative(&name, Path::new(""));
            let path = repo_path::join(&new.folder, &name).unwrap_or(name);
            let entry = objects.entry_of(path, file.kind, text::with_lf(&file.bytes).into())?;
            old.delivery.add(objects, &old.commit, &entry)?;
        }
        let old = Located {
            folder: new.folder.clone(),
            side: old,
        };
        self.compare(objects, Some(&old), Some(new), Basis::Deliveries, detail)
    }

    /// The move itself is no news: the old files are compared as if they had lain in the new folder.
    fn compare_moved(
        &self,
        objects: &Objects,
        mut old: Located,
        new: &Located,
        detail: Detail,
    ) -> Result<Report> {
        old.side.delivery = old.side.delivery.moved(&old.folder, &new.folder);
        let mut report = self.compare(objects, Some(&old), Some(new), Basis::Deliveries, detail)?;
        report.commits = objects.log_of_paths(
            &new.side.commit,
            &old.side.commit,
            &[&new.folder, &old.folder],
        )?;
        report.touching = report
            .commits
            .iter()
            .map(|commit| commit.id.clone())
            .collect();
        Ok(report)
    }
}

/// A side, and the folder in which the package lies there.
struct Located {
    folder: String,
    side: Side,
}

pub fn delivery(
    objects: &Objects,
    package: &PackageId,
    commit: &CommitId,
    usage: &Usage,
) -> Result<Delivery> {
    formats::get(package.format).delivery(objects, package, commit, usage)
}

/// Runs `work` where the files of a report on `package` can be read.
pub fn read_files<T: Default>(
    store: &Store,
    package: &PackageId,
    report: &Report,
    work: impl Fn(&Objects) -> Result<T>,
) -> Result<T> {
    let has_files = !report.files.is_empty() || !report.newly_used.is_empty();
    let Some(repo) = package.repo().filter(|_| has_files) else {
        return Ok(T::default());
    };
    // The remote may have lost the old pin.
    let commits: Vec<_> = report
        .from
        .iter()
        .chain(&report.to)
        .filter(|commit| store.has(repo, commit))
        .collect();
    store.read(repo, &commits, work)
}
