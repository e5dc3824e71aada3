//! What a format implements, [`Format`] and [`Project`], and what every format is given.

mod extensions;
mod format;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use self::extensions::{
    Address, Contracts, DeployedFile, Extensions, ExternalInstaller, MovingPackages,
    ParsedReference, References, SourceFile, TrialFile, Trials,
};
pub use self::format::Format;
#[cfg(test)]
pub use self::format::Sample;
use crate::examine::Usage;
use crate::git::Store;
use crate::install::Installer;
use crate::model::{CommitId, FileEdit, FormatId, Graph, Node, PackageId, Plan, Request};
pub use crate::resolve::facts::{Answer, Facts, IsAncestor, Locate, Query, Unknown};
use crate::resolve::holds::HoldAction;
use crate::util::error::Result;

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

    /// How its packages get onto the disk.
    fn installer(&self) -> Installer<'_>;

    /// The edit that holds or releases `packages`, all of which are pinned.
    fn hold(&self, packages: &[PackageId], action: HoldAction) -> Result<FileEdit>;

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

    /// How much the project takes of each git package, with all of them at their commits in `graph`. What cannot be
    /// told is left out, and counts as whole.
    fn usages(&self, graph: &Graph, store: &Store) -> BTreeMap<PackageId, Usage>;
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
    /// Though the package is outdated, `outdated --exit-code` does not fail for it.
    pub ignored_by_exit_code: bool,
}

impl Upstream {
    /// With no tag, and nothing in the way of an update.
    pub fn at(commit: CommitId) -> Self {
        Self {
            commit,
            tag: None,
            tied: false,
            gone: None,
            ignored_by_exit_code: false,
        }
    }
}
