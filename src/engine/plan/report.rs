//! The report on one change of a package. Its format says which files are delivered, and `examine`
//! compares them.

use sha2::{Digest, Sha256};

use super::short_diff::short_diff;
use super::usages::Usages;
use crate::engine::Engine;
use crate::examine::{Basis, Comparison, Delivery, Detail, InterfaceChange, Report, Side, Usage};
use crate::git::{EntryKind, Objects, Rev, Store};
use crate::install::files::FileSet;
use crate::model::{CommitId, Flag, FlagKind, Graph, PackageId, RepoId};
use crate::util::error::{ErrorKind, Result};
use crate::util::{disk, repo_path};
use crate::{formats, text};

impl Engine {
    /// The report on moving one package of `graph`, with the others unchanged.
    pub fn report(
        &self,
        graph: &Graph,
        package: &PackageId,
        from: Option<&CommitId>,
        to: Option<&CommitId>,
    ) -> Result<Report> {
        let input = Usages::of(self, graph).report_input(package, from, to);
        input.report(&self.store, Detail::Full)
    }
}

/// A package at a commit, and which of its files are used.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PackageAtCommit {
    pub commit: CommitId,
    pub usage: Usage,
    /// Its directory in that commit, if the lockfile says. Otherwise its format searches for it.
    pub folder: Option<String>,
}

impl PackageAtCommit {
    /// The same with the commit's full id. Fetches the commit if necessary.
    fn fetched(&self, store: &Store, repo: &RepoId) -> Result<Self> {
        Ok(Self {
            commit: store.locate(repo, &Rev::Commit(self.commit.clone()))?,
            ..self.clone()
        })
    }
}

/// Everything that a report depends on, so that it can be a cache key.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ReportInput {
    pub package: PackageId,
    /// The package's last known directory in its repo.
    pub folder: String,
    pub from: Option<PackageAtCommit>,
    /// The installed files, which replace `from` if the pin is unknown.
    pub installed: Option<Result<FileSet>>,
    pub to: Option<PackageAtCommit>,
}

/// One side of a comparison, and the package's directory on that side.
struct LocatedSide {
    folder: String,
    usage: Usage,
    side: Side,
}

impl LocatedSide {
    /// Changes with any delivered file, and with the parts that the project takes. Acceptances
    /// store it, so what goes into it must stay the same from release to release.
    fn digest(&self) -> String {
        let mut hash = Sha256::new();
        for part in self.usage.parts().into_iter().flatten() {
            hash.update(format!("part\0{part}\0"));
        }
        for (name, file) in self.side.delivery.files() {
            let kind = match file.kind {
                EntryKind::Executable => "executable",
                _ => "file",
            };
            hash.update(format!("{kind}\0{name}\0{}\0", file.object_id()));
        }
        for (link, target) in self.side.delivery.links() {
            hash.update(format!("link\0{link}\0{target}\0"));
        }
        disk::hex(&hash.finalize())
    }
}

impl ReportInput {
    pub fn report(&self, store: &Store, detail: Detail) -> Result<Report> {
        let Some(repo) = self.package.repo() else {
            return Ok(self.empty_report());
        };
        if self.from.is_none() && self.to.is_none() {
            return Ok(self.empty_report());
        }
        let fetch = |package: &PackageAtCommit| package.fetched(store, repo);
        let to = self.to.as_ref().map(fetch).transpose()?;
        let mut from = match self.from.as_ref().map(fetch).transpose() {
            Ok(from) => from,
            // Removing a package is safe, even if it can no longer be read.
            Err(_) if to.is_none() => return Ok(self.empty_report()),
            Err(error) if error.kind == ErrorKind::Absent => None,
            Err(error) => return Err(error),
        };

        let compare_from = |from: Option<&PackageAtCommit>| {
            let sides = [from, to.as_ref()].into_iter().flatten();
            let commits: Vec<_> = sides.map(|side| &side.commit).collect();
            store.read(repo, &commits, |objects| {
                let locate = |package| self.locate_side(objects, repo, package);
                let old = from.map(locate).transpose()?;
                let new = to.as_ref().map(locate).transpose()?;
                self.compare_sides(objects, old, new, detail)
            })
        };
        let mut report = match compare_from(from.as_ref()) {
            Ok(report) => report,
            // The cache may have the old commit without its files, which the remote no longer has.
            Err(error) if error.kind == ErrorKind::Absent && from.is_some() => {
                from = None;
                compare_from(None)?
            }
            Err(error) => return Err(error),
        };
        if self.from.is_some() && from.is_none() {
            let message = "History was rewritten: the remote no longer has the pinned commit";
            report.flags.push(Flag::new(FlagKind::Rewritten, message));
        }
        // The report names the commits as they were given, whether or not they were found.
        let Report { from, to, .. } = self.empty_report();
        Ok(Report { from, to, ..report })
    }

    /// Announces the files that the report will read, so that one request for each repo can fetch
    /// the files of many reports.
    pub fn expect_files(&self, store: &Store) {
        let Some(repo) = self.package.repo() else {
            return;
        };
        for side in [&self.from, &self.to].into_iter().flatten() {
            store.expect(repo, &side.commit, &self.folder);
        }
    }

    /// The substitute for a report that failed. It is flagged, unless the package is being removed.
    pub fn unreadable(&self, reason: &str) -> Report {
        let mut report = self.empty_report();
        if self.to.is_some() {
            let message = format!("Could not be examined: {reason}");
            report.flags.push(Flag::new(FlagKind::Unreadable, message));
        }
        report
    }

    fn empty_report(&self) -> Report {
        Report {
            from: self.from.as_ref().map(|from| from.commit.clone()),
            to: self.to.as_ref().map(|to| to.commit.clone()),
            ..Report::default()
        }
    }

    fn locate_side(
        &self,
        objects: &Objects,
        repo: &RepoId,
        package: &PackageAtCommit,
    ) -> Result<LocatedSide> {
        let format = formats::get(self.package.format);
        let commit = package.commit.clone();
        let folder = match &package.folder {
            Some(locked) => locked.clone(),
            None => format.locate(objects, &self.package, &commit, &self.folder)?,
        };
        let id_in_folder = PackageId::git(self.package.format, repo.clone(), &folder);
        let delivery = delivery(objects, &id_in_folder, &commit, &package.usage)?;
        Ok(LocatedSide {
            folder,
            usage: package.usage.clone(),
            side: Side { commit, delivery },
        })
    }

    fn compare_sides(
        &self,
        objects: &Objects,
        old: Option<LocatedSide>,
        new: Option<LocatedSide>,
        detail: Detail,
    ) -> Result<Report> {
        match (old, new) {
            (Some(old), Some(new)) if old.folder != new.folder => {
                self.compare_moved(objects, old, &new, detail)
            }
            (None, Some(new)) if self.installed.is_some() => {
                self.compare_with_installed(objects, &new, detail)
            }
            (old, new) => self.compare(objects, old.as_ref(), new.as_ref(), Basis::Commits, detail),
        }
    }

    fn compare(
        &self,
        objects: &Objects,
        old: Option<&LocatedSide>,
        new: Option<&LocatedSide>,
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
        report.delivered = new.map(LocatedSide::digest);
        if detail == Detail::Full && new.is_some() {
            report.short_diff = short_diff(objects, &report)?;
        }
        if let Some(new) = new
            && let Some(rules) = extensions.deploy_rules
        {
            let before = old.map(|old| &old.side.delivery);
            let refusals = rules.refusals(objects, before, &new.side.delivery)?;
            report.flags.extend(refusals);
        }
        Ok(report)
    }

    fn compare_with_installed(
        &self,
        objects: &Objects,
        new: &LocatedSide,
        detail: Detail,
    ) -> Result<Report> {
        // With the new commit on both sides, the report lists no commits.
        let mut old = Side {
            commit: new.side.commit.clone(),
            delivery: Delivery::default(),
        };
        for (name, file) in self.installed.clone().transpose()?.unwrap_or_default() {
            let name = disk::with_slashes(&name);
            let path = repo_path::join(&new.folder, &name).unwrap_or(name);
            let entry = objects.entry_of(path, file.kind, text::with_lf(&file.bytes).into())?;
            old.delivery.add(objects, &old.commit, &entry)?;
        }
        let old = LocatedSide {
            folder: new.folder.clone(),
            usage: new.usage.clone(),
            side: old,
        };
        self.compare(objects, Some(&old), Some(new), Basis::Deliveries, detail)
    }

    /// For a package that moved to another directory. The old files are compared as if they had
    /// been in the new one, so that the move alone changes no file.
    fn compare_moved(
        &self,
        objects: &Objects,
        mut old: LocatedSide,
        new: &LocatedSide,
        detail: Detail,
    ) -> Result<Report> {
        // A package that was one file of a directory, or becomes one, has not moved.
        let is_a_file = |located: &LocatedSide| -> Result<bool> {
            Ok(objects
                .entry(&located.side.commit, &located.folder)?
                .is_some())
        };
        if !is_a_file(&old)? && !is_a_file(new)? {
            old.side.delivery = old.side.delivery.moved(&old.folder, &new.folder);
        }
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

pub fn delivery(
    objects: &Objects,
    package: &PackageId,
    commit: &CommitId,
    usage: &Usage,
) -> Result<Delivery> {
    formats::get(package.format).delivery(objects, package, commit, usage)
}

/// Calls `read` with the git objects of a report on `package`. Returns the default if the report
/// lists no files.
pub fn read_files<T: Default>(
    store: &Store,
    package: &PackageId,
    report: &Report,
    read: impl Fn(&Objects) -> Result<T>,
) -> Result<T> {
    if report.files.is_empty() && report.newly_used.is_empty() {
        return Ok(T::default());
    }
    let Some(repo) = package.repo() else {
        return Ok(T::default());
    };
    // The remote may no longer have the old commit.
    let commits: Vec<_> = report
        .from
        .iter()
        .chain(&report.to)
        .filter(|commit| store.has(repo, commit))
        .collect();
    store.read(repo, &commits, read)
}
