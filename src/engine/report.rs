//! The report on one change of a package: its format says what is delivered, and `examine` does the rest.

use crate::{
    error::{Kind, Result},
    examine::{Comparison, Delivery, Detail, Report, Side, Usage},
    formats,
    git::{Objects, Rev, Store},
    model::{CommitId, Flag, FlagKind, PackageId},
};

/// A package at a commit, and how much of it is taken.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version {
    pub commit: CommitId,
    pub usage: Usage,
}

/// All that a report depends on.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Transition {
    pub package: PackageId,
    pub from: Option<Version>,
    pub to: Option<Version>,
}

impl Transition {
    pub fn report(&self, store: &Store, detail: Detail) -> Result<Report> {
        let Some(repo) = self.package.repo() else { return Ok(self.empty_report()) };
        let locate = |version: &Version| store.locate(repo, &Rev::Commit(version.commit.clone()));
        let to = self.to.as_ref().map(locate).transpose()?;
        let mut from = match self.from.as_ref().map(locate).transpose() {
            // Dropping a package risks nothing, even where it can no longer be read.
            Err(_) if to.is_none() => return Ok(self.empty_report()),
            Err(error) if error.kind == Kind::Absent => None,
            from => from?,
        };

        let format = formats::get(self.package.format);
        let compare = |objects: &Objects, from: Option<&CommitId>| {
            let old = self.side(objects, from, self.from.as_ref())?;
            let new = self.side(objects, to.as_ref(), self.to.as_ref())?;
            let comparison = Comparison {
                objects,
                folder: self.package.path(),
                old: old.as_ref(),
                new: new.as_ref(),
                is_bump: self.from.is_some(),
                detail,
                interface_changes: &|path, old, new| format.interface_changes(path, old, new),
            };
            let mut report = comparison.report()?;
            if let Some(new) = &new {
                report.flags.extend(format.objections(
                    objects,
                    old.as_ref().map(|old| &old.delivery),
                    &new.delivery,
                )?);
            }
            Ok(report)
        };
        let commits: Vec<_> = from.iter().chain(&to).collect();
        let mut report = match store.read(repo, &commits, |objects| compare(objects, from.as_ref())) {
            // The cache may have the old pin without its files, which the remote has lost since.
            Err(error) if error.kind == Kind::Absent && from.is_some() => {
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
        let Some(repo) = self.package.repo() else { return };
        for version in self.from.iter().chain(&self.to) {
            store.expect(repo, &version.commit, self.package.path());
        }
    }

    /// What stands in for a report that could not be made.
    pub fn unreadable(&self, why: &str) -> Report {
        let flag = Flag::new(FlagKind::Unreadable, format!("Could not be examined: {why}"));
        Report { flags: Vec::from_iter(self.to.is_some().then_some(flag)), ..self.empty_report() }
    }

    fn empty_report(&self) -> Report {
        let [from, to] = [&self.from, &self.to].map(|version| version.as_ref().map(|version| version.commit.clone()));
        Report { from, to, ..Report::default() }
    }

    fn side(&self, objects: &Objects, commit: Option<&CommitId>, version: Option<&Version>) -> Result<Option<Side>> {
        let Some((commit, version)) = commit.zip(version) else { return Ok(None) };
        let delivery = delivery(objects, &self.package, commit, &version.usage)?;
        Ok(Some(Side { commit: commit.clone(), delivery }))
    }
}

pub fn delivery(objects: &Objects, package: &PackageId, commit: &CommitId, usage: &Usage) -> Result<Delivery> {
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
    let Some(repo) = package.repo().filter(|_| has_files) else { return Ok(T::default()) };
    // The remote may have lost the old pin.
    let commits: Vec<_> = report.from.iter().chain(&report.to).filter(|commit| store.has(repo, commit)).collect();
    store.read(repo, &commits, work)
}
