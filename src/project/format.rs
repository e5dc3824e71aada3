//! What a lock format implements for all of its projects.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Project;
use crate::audit::Auditor;
use crate::examine::{Contract, Delivery, InterfaceChange, Usage};
use crate::git::{Objects, Store};
use crate::install::transaction::Reversal;
use crate::model::{CommitId, Flag, FormatId, Location, PackageId, RepoId, Site};
use crate::util::error::{Result, Warning};

/// A format of lock: what holds for all of its projects.
pub trait Format: Auditor {
    fn id(&self) -> FormatId;

    /// The install root that `location` belongs to, if there is one.
    fn find_root(&self, location: &Location) -> Option<PathBuf>;

    fn open(&self, root: &Path) -> Result<Box<dyn Project>>;

    /// The names that its lock may have.
    fn locks(&self) -> &'static [&'static str];

    /// Whether opening a root reads this file of it, beside the lock.
    fn reads(&self, path: &str) -> bool;

    /// The name and text of the one file of a project that requires what is at `address`. `None` where the format finds
    /// nothing of its own there.
    fn project_requiring(
        &self,
        _objects: &Objects,
        _address: &Address,
    ) -> Result<Option<(&'static str, String)>> {
        Ok(None)
    }

    /// Whether installing could have made `file` of a package's files, other than by copying one.
    fn is_converted_from(&self, _file: &DeployedFile<'_>, _sources: &[SourceFile]) -> bool {
        false
    }

    /// Where the package lies in `commit`. Only a named one can have left the folder in which it was last known.
    /// [`Self::delivery`] is then asked about that folder, as a package with that path.
    fn locate(
        &self,
        _objects: &Objects,
        _package: &PackageId,
        _commit: &CommitId,
        last_known: &str,
    ) -> Result<String> {
        Ok(last_known.to_owned())
    }

    /// The one question that the review and the audit both ask: which files does this package, at this commit,
    /// deliver to the agent?
    fn delivery(
        &self,
        objects: &Objects,
        package: &PackageId,
        commit: &CommitId,
        usage: &Usage,
    ) -> Result<Delivery>;

    /// What the format's own tool would refuse to install, among the files that are new or changed.
    fn objections(
        &self,
        _objects: &Objects,
        _old: Option<&Delivery>,
        _new: &Delivery,
    ) -> Result<Vec<Flag>> {
        Ok(Vec::new())
    }

    /// How much of a package the one reference at `site` takes.
    fn usage_at(&self, _site: &Site) -> Usage {
        Usage::Whole
    }

    /// Takes back a hand-over that failed or was cut short. `run_lock` is for a child process to hold.
    fn take_back(
        &self,
        _reversal: &Reversal<'_>,
        _store: &Store,
        _run_lock: &File,
    ) -> Result<Vec<Warning>> {
        Ok(Vec::new())
    }

    /// The name that a shorthand on the command line stands for.
    fn full_name(&self, _shorthand: &str) -> Option<&'static str> {
        None
    }

    /// Whether the file is listed among a package's contents.
    fn is_content(&self, path: &str) -> bool;

    /// The name and description of a file that is a contract.
    fn contract(&self, _path: &str, _text: &str) -> Option<Contract> {
        None
    }

    /// What to type in order to use one of those files.
    fn reference_to(&self, package: &PackageId, _file: &str) -> String {
        package.to_string()
    }

    /// A package that a project with none can look through.
    fn library(&self) -> Option<PackageId> {
        None
    }

    /// What came or went in the interface of a file that the project uses.
    fn interface_changes(&self, _path: &str, _old: &str, _new: &str) -> InterfaceChange {
        InterfaceChange::default()
    }

    /// A project for the tests that every format must pass.
    #[cfg(test)]
    fn sample(&self) -> Sample;
}

/// A project whose requirers disagree, and its repos on the host `sample.test`.
#[cfg(test)]
pub struct Sample {
    /// Each commit's repo, tag and files, oldest first.
    pub commits: Vec<(&'static str, &'static str, SampleFiles)>,
    pub files: SampleFiles,
}

#[cfg(test)]
type SampleFiles = Vec<(&'static str, String)>;

/// A folder or file of a repo, at a commit.
pub struct Address {
    pub repo: RepoId,
    pub path: String,
    pub commit: CommitId,
}

/// A copy of a package's file in the project.
pub struct DeployedFile<'a> {
    /// From the install root.
    pub path: &'a str,
    pub content: &'a [u8],
    /// What it held before the change.
    pub earlier: Option<&'a [u8]>,
}

impl DeployedFile<'_> {
    /// Deploying may change a file's ending, and nothing before it.
    pub fn is_named_after(&self, source: &SourceFile) -> bool {
        let stem = |path| {
            crate::util::repo_path::file_name(path)
                .trim_start_matches('.')
                .split('.')
                .next()
        };
        stem(self.path)
            .zip(stem(&source.path))
            .is_some_and(|(own, other)| own.eq_ignore_ascii_case(other))
    }
}

/// A file that a package delivers.
pub struct SourceFile {
    pub path: String,
    pub content: Vec<u8>,
}
