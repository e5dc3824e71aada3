//! What a format implements, [`Format`] and [`Project`], and what every format is given.

mod extensions;
mod format;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::Serialize;

pub use self::extensions::{
    Address, Contracts, DeployedFile, Extensions, ExternalInstaller, MovingPackages,
    ParsedReference, References, SourceFile, TrialFile, Trials,
};
pub use self::format::Format;
#[cfg(test)]
pub use self::format::Sample;
use crate::examine::Usage;
use crate::git::{EntryKind, Store};
pub use crate::install::write::{
    Applied, Carry, EditedFile, Fate, Kept, Prepared, Standing, Work, WriteContext, refuse_to_lose,
};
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
