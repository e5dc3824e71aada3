//! What a format implements, [`Format`] and [`Project`], and what every format is given.

pub mod chains;
pub mod cooldown;
pub mod facts;
pub mod holds;
pub mod pins;
pub mod record;
pub mod tags;
pub mod transaction;
pub mod workspace;
mod write;

use std::{
    collections::BTreeMap,
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use facts::{Answer, Facts, IsAncestor, Locate, Query, Unknown};
use serde::Serialize;
use transaction::Reversal;
pub use write::{
    Applied, Carry, EditedFile, Fate, Kept, Prepared, Standing, Work, WriteContext, refuse_to_lose,
};

use crate::{
    audit::Auditor,
    error::{Result, Warning},
    examine::{Contract, Delivery, InterfaceChange, Usage},
    git::{EntryKind, Objects, Store},
    model::{
        CommitId, FileEdit, Flag, FormatId, Graph, Location, Node, PackageId, Plan, RepoId,
        Request, Site,
    },
};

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

    /// How to overrule the outcome of a conflict without a review.
    fn override_advice(&self) -> &'static str;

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

/// One install root, as its files were when it was opened.
pub trait Project: Send + Sync {
    fn format(&self) -> FormatId;

    /// False where the root only shows where a project of this format would be.
    fn exists(&self) -> bool {
        true
    }

    /// Tells the store what the project knows of its repos, such as clones that hold their commits.
    fn introduce(&self, _store: &Store) {}

    fn root(&self) -> &Path;

    /// A pure function of the project, the request and the facts known so far. It passes over what is
    /// still pending; the engine calls it again until nothing is.
    fn resolve(&self, request: &Request, facts: &Facts) -> Plan;

    /// Whether its lock may lack the commits. Only such a project is asked to resolve `Goal::Pin`.
    fn may_lack_commits(&self) -> bool {
        false
    }

    /// Fails if this machine lacks what applying needs. Asked before a review starts.
    fn can_apply(&self) -> Result<()> {
        Ok(())
    }

    /// Works out what brings the project to this format's part of `plan`, and changes nothing. The engine writes the
    /// plan's edits, unless the format hands over.
    fn prepare<'a>(&'a self, plan: &'a Plan, context: WriteContext<'a>) -> Result<Prepared<'a>>;

    /// Tells the store of the commits in what an undo brings back.
    fn introduce_kept(&self, _kept: &[Kept], _store: &Store) {}

    /// What the first release kept in `state` of the write that replaced `lock`.
    fn kept_in_format_1(&self, _lock: &[u8], _state: &Path) -> Vec<Kept> {
        Vec::new()
    }

    /// The edit that holds or releases `packages`, all of which are pinned.
    fn hold(&self, packages: &[PackageId], held: bool) -> Result<FileEdit>;

    /// What the remote has for a pinned git package.
    fn upstream(&self, package: &PackageId, node: &Node, store: &Store) -> Result<Upstream>;

    /// What the lock says of each package for which it has no commit, such as a server. It is only compared.
    fn entries_without_a_commit(&self) -> BTreeMap<PackageId, String> {
        BTreeMap::new()
    }

    /// The package that a file of the project, named from the root, is a deployed copy from.
    fn owner_of(&self, _path: &str) -> Option<PackageId> {
        None
    }

    /// Where the package's files are installed.
    fn directory(&self, package: &PackageId) -> PathBuf;

    /// How the installed files compare with the pin. Never uses the network.
    fn presence(&self, package: &PackageId, node: &Node, store: &Store) -> Presence;

    /// The files of a package whose pin is unknown. They stand in for its old version.
    fn installed_files(&self, _package: &PackageId) -> Result<Vec<InstalledFile>> {
        Ok(Vec::new())
    }

    /// Why a package is [missing](Presence::Missing).
    fn absence(&self, _package: &PackageId, node: &Node) -> Absence {
        if node.pinned.is_none() {
            Absence::NotPinned
        } else {
            Absence::NotInstalled
        }
    }

    /// The user's work that moving the package would replace.
    fn work_in(&self, _package: &PackageId, _store: &Store) -> Option<Work> {
        None
    }

    /// What becomes of [that work](Self::work_in) if the package moves to `commit`.
    fn carry(&self, _package: &PackageId, _commit: &CommitId, _store: &Store) -> Result<Carry> {
        Ok(Carry::Never)
    }

    /// How much the project takes of each git package, with all of them at their commits in `graph`. What cannot be
    /// told is left out, and counts as whole.
    fn usages(&self, graph: &Graph, store: &Store) -> BTreeMap<PackageId, Usage>;
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct InstalledFile {
    /// From the top of the package.
    pub path: String,
    pub kind: EntryKind,
    pub bytes: Arc<[u8]>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Upstream {
    /// The tip of what the package follows, or the newest tag on offer.
    pub commit: CommitId,
    /// The tag at `commit`, where the package follows tags.
    pub tag: Option<String>,
    /// The project's own version keeps `update` from moving there.
    pub tied: bool,
    /// What the project takes and upstream no longer has, and its new name. The package keeps its pin.
    pub gone: Option<String>,
    /// The files elsewhere in the repo that the package's links lead to. They count as its own.
    pub linked: Vec<String>,
}

impl Upstream {
    /// With no tag, and nothing in the way of an update.
    pub fn at(commit: CommitId) -> Self {
        Self {
            commit,
            tag: None,
            tied: false,
            gone: None,
            linked: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Presence {
    Installed,
    /// Not there, or at another commit.
    Missing,
    Edited,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Absence {
    NotPinned,
    NotInstalled,
    OtherCommit(CommitId),
}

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
            crate::repo_path::file_name(path)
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
