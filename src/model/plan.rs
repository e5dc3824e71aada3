//! What a run asks for, and what it would do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Serialize;

use super::{CommitId, Flag, FlagKind, FormatId, Graph, LeftOut, PackageId, Reason, RootName};
use crate::util::disk;
use crate::util::error::{Error, ErrorScope, Warning};

/// Where the user says the project is.
#[derive(Debug, Clone)]
pub struct Location {
    /// The working directory, canonical.
    pub dir: PathBuf,
    /// `--root`, canonical. If it is given, there is no search for a root.
    pub root: Option<PathBuf>,
    pub scope: Scope,
    /// A format whose project the command creates, if there is none.
    pub starts: Option<FormatId>,
}

/// Which install roots a command covers.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Scope {
    /// For each format, the nearest one at or above the working directory.
    #[default]
    Nearest,
    /// The same; but at a top that has no project, every root of the repository.
    NearestOrAll,
    /// `--all`.
    All,
    /// `--global`: the user's own projects. The location's root need not exist.
    User,
}

impl Location {
    pub fn at(dir: PathBuf) -> Self {
        Self {
            dir,
            root: None,
            scope: Scope::Nearest,
            starts: None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Goal {
    /// The graph as it is pinned. No ref is looked up, and there is nothing to apply.
    Inspect,
    /// Follow the sources, and keep every pin that still satisfies them.
    Install,
    /// Move the named packages forward; with `None`, all.
    Update(Option<BTreeSet<PackageId>>),
    /// Pin a reference that no source names.
    Add(String),
    /// Add packages that a source offers by name.
    AddNamed(Box<Selection>),
    /// Give entries to packages that are installed already.
    Adopt(Box<Selection>),
    /// Take packages out of a lockfile that is the only list of them.
    Remove(BTreeSet<PackageId>),
    /// Drop the pins that no source names.
    Prune,
    /// Record the current commits in the lockfiles that lack them, without updating anything.
    Pin,
    /// Take the commits out of those lockfiles: of the named packages, or with `None` of all.
    Unpin(Option<BTreeSet<PackageId>>),
    /// Keep these packages out of updates.
    Hold(BTreeSet<PackageId>),
    Unhold(BTreeSet<PackageId>),
    /// Reverse the last writes.
    Undo(Box<UndoGoal>),
}

/// Packages of one source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Selection {
    /// The project that gets them.
    pub project: PackageId,
    /// As the user typed it.
    pub source: String,
    /// With none, the user chooses among all of them.
    pub names: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UndoGoal {
    /// The ids of the writes, newest first.
    pub writes: Vec<i64>,
    /// The one write was itself an undo.
    pub is_a_redo: bool,
    /// The projects that they wrote in.
    pub projects: BTreeSet<PackageId>,
    /// The edits that restore the lockfiles.
    pub edits: Vec<FileEdit>,
    /// The lockfiles that were edited by hand, with the content that the undo overwrites.
    pub overwritten: Vec<(PathBuf, Vec<u8>)>,
}

impl UndoGoal {
    /// How the history names an undo.
    pub const COMMAND: &str = "undo";
}

impl Goal {
    pub fn command(&self) -> &'static str {
        match self {
            Self::Inspect => "tree",
            Self::Install => "install",
            Self::Update(_) => "update",
            Self::Add(_) | Self::AddNamed(_) => "add",
            Self::Adopt(_) => "adopt",
            Self::Remove(_) => "remove",
            Self::Prune => "prune",
            Self::Pin => "pin",
            Self::Unpin(_) => "unpin",
            Self::Hold(_) => "hold",
            Self::Unhold(_) => "unhold",
            Self::Undo(_) => UndoGoal::COMMAND,
        }
    }

    /// Whether a person who is there always gets a review, even if nothing is flagged.
    pub fn is_for_review(&self) -> bool {
        matches!(self, Self::Update(_) | Self::AddNamed(_))
    }

    pub fn updates(&self, package: &PackageId) -> bool {
        match self {
            Self::Update(None) => true,
            Self::Update(Some(named)) => named.contains(package),
            _ => false,
        }
    }

    pub fn unpins(&self, package: &PackageId) -> bool {
        match self {
            Self::Unpin(None) => true,
            Self::Unpin(Some(named)) => named.contains(package),
            _ => false,
        }
    }
}

/// What an update writes into a lockfile in which commits are optional.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pinning {
    #[default]
    Commit,
    /// `--no-pin`.
    HashOnly,
}

/// A decision on one package. Without one, the package moves to the commit that the plan proposes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decision {
    /// Keep the current pin, even if the plan would remove it.
    Skip,
    Take {
        commit: CommitId,
        /// The tag by which the commit was chosen.
        tag: Option<String>,
    },
}

/// The user's leave to replace the local changes that collide with one move of a package. A copy of
/// them is kept.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EditResolution {
    /// Where the package moves; `None` if it is removed. The leave covers no other move.
    pub commit: Option<CommitId>,
    /// What the user merged by hand, by the installed file's path. Any other file that collides
    /// becomes upstream's.
    pub merged: BTreeMap<PathBuf, Vec<u8>>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Request {
    pub goal: Goal,
    pub decisions: BTreeMap<PackageId, Decision>,
    /// Packages to hold in the same write.
    pub holds: BTreeSet<PackageId>,
    /// The user will decide every conflict before the plan is written. So a pin that both sides of
    /// a merge moved is not an error, and the conflicts are recorded as resolved.
    pub reviewed: bool,
    /// `--locked`: no pin may change, and the lockfile is not written.
    pub locked: bool,
    /// `--keep-going`: an install restores what it can.
    pub keeps_going: bool,
    pub pinning: Pinning,
    /// An update takes nothing that was committed after this time, in seconds since the epoch.
    pub cutoff: Option<i64>,
    /// Why some of the skips in `decisions` are there.
    pub left_out: Vec<LeftOut>,
    /// The skips in `decisions` that the user did not make.
    pub skipped_automatically: BTreeSet<PackageId>,
    pub resolved_edits: BTreeMap<PackageId, EditResolution>,
}

impl Request {
    pub fn new(goal: Goal) -> Self {
        Self {
            goal,
            decisions: BTreeMap::new(),
            holds: BTreeSet::new(),
            reviewed: false,
            locked: false,
            keeps_going: false,
            pinning: Pinning::default(),
            cutoff: None,
            left_out: Vec::new(),
            skipped_automatically: BTreeSet::new(),
            resolved_edits: BTreeMap::new(),
        }
    }

    pub fn skips(&self, package: &PackageId) -> bool {
        self.decisions.get(package) == Some(&Decision::Skip)
    }

    /// What the user decided about the local changes in `package`, for a move to `commit`.
    pub fn edit_resolution(
        &self,
        package: &PackageId,
        commit: Option<&CommitId>,
    ) -> Option<&EditResolution> {
        let resolution = self.resolved_edits.get(package);
        resolution.filter(|resolution| resolution.commit.as_ref() == commit)
    }

    pub fn skip_automatically(&mut self, package: PackageId) {
        self.decisions.insert(package.clone(), Decision::Skip);
        self.skipped_automatically.insert(package);
    }

    /// Whether `--keep-going` skipped the package because it could not be fetched.
    pub fn skips_unreachable(&self, package: &PackageId) -> bool {
        let is_unreachable =
            |one: &LeftOut| one.package == *package && one.reason == Reason::Unreachable;
        self.skips(package) && self.left_out.iter().any(is_unreachable)
    }
}

/// A pin that the plan proposes to add, move or drop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub package: PackageId,
    /// `None` for a new package, and for one whose pin is unknown.
    pub from: Option<CommitId>,
    /// Where the package goes without a decision; `None` for a dropped one.
    pub proposed: Option<CommitId>,
    /// Where it goes with the decisions made; equal to `from` when skipped.
    pub to: Option<CommitId>,
    /// Risks found while resolving, such as a moved tag. The review adds the rest.
    pub flags: Vec<Flag>,
}

impl Change {
    /// A placeholder, so that a package whose pin does not change can have a row.
    pub fn unmoved(package: PackageId, pin: Option<CommitId>) -> Self {
        Self {
            package,
            from: pin.clone(),
            proposed: pin.clone(),
            to: pin,
            flags: Vec::new(),
        }
    }

    pub fn is_from_unknown_pin(&self) -> bool {
        self.flags
            .iter()
            .any(|flag| flag.kind == FlagKind::UnknownVersion)
    }

    /// Whether the package is not in the lockfile yet.
    pub fn is_new(&self) -> bool {
        self.from.is_none() && !self.is_from_unknown_pin()
    }

    pub fn is_skipped(&self) -> bool {
        self.from == self.to
    }

    /// The commit to show: the chosen one, or for a skipped change the proposed one.
    pub fn target(&self) -> Option<&CommitId> {
        if self.is_skipped() {
            self.proposed.as_ref()
        } else {
            self.to.as_ref()
        }
    }
}

/// The commit that one requirer asks for in a conflict.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Candidate {
    pub by: PackageId,
    /// Where the requirement comes from: `@v1.2`, `lock`, `HEAD`.
    pub via: String,
    pub commit: CommitId,
    /// Committer time, in seconds since the epoch.
    pub time: i64,
    /// False for the pin of a repo that the project never names.
    #[serde(skip)]
    pub is_required: bool,
}

impl Candidate {
    /// The `via` of each side of a git merge.
    pub const OURS: &str = "merge: ours";
    pub const THEIRS: &str = "merge: theirs";

    pub fn is_a_merge_side(&self) -> bool {
        [Self::OURS, Self::THEIRS].contains(&self.via.as_str())
    }
}

/// Requirements that differ, of which one is new in this run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Conflict {
    #[serde(flatten, serialize_with = "super::roots::serialize_with_root")]
    pub package: PackageId,
    pub candidates: Vec<Candidate>,
    /// What the format's own rule picks.
    pub preferred: CommitId,
    /// That rule in a word or two: `newer`, `held`, `declared first`.
    pub reason: &'static str,
}

impl Conflict {
    /// Our commit and theirs, if the conflict comes from a git merge.
    pub fn merge_sides(&self) -> Option<[&CommitId; 2]> {
        let side = |via| self.candidates.iter().find(|one| one.via == via);
        Some([
            &side(Candidate::OURS)?.commit,
            &side(Candidate::THEIRS)?.commit,
        ])
    }

    /// The commits to choose from, each once, in the order of the candidates.
    pub fn commits(&self) -> Vec<&CommitId> {
        let mut commits = Vec::new();
        for candidate in &self.candidates {
            if !commits.contains(&&candidate.commit) {
                commits.push(&candidate.commit);
            }
        }
        commits
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct MergedPins {
    pub ours: CommitId,
    pub theirs: CommitId,
}

/// The full content of a project file, before and after. `None` means that it does not exist.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FileEdit {
    pub root: RootName,
    pub format: FormatId,
    /// Relative to the root of that format's project.
    pub path: PathBuf,
    pub before: Option<Vec<u8>>,
    pub after: Option<Vec<u8>>,
}

impl FileEdit {
    /// An edit that leaves the file as it is.
    pub fn unchanged(format: FormatId, path: impl Into<PathBuf>, bytes: Option<Vec<u8>>) -> Self {
        Self {
            root: RootName::HERE,
            format,
            path: path.into(),
            before: bytes.clone(),
            after: bytes,
        }
    }

    pub fn its_project(&self) -> PackageId {
        PackageId::project(self.format).in_root(&self.root)
    }

    /// The path to show.
    pub fn name(&self) -> String {
        self.root.join(&disk::with_slashes(&self.path))
    }

    pub fn changes(&self) -> bool {
        self.before != self.after
    }
}

/// A plan with errors still has its graph, so that it can be shown. It cannot be applied.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Plan {
    pub graph: Graph,
    pub changes: Vec<Change>,
    pub conflicts: Vec<Conflict>,
    /// The lockfile and the other files that the plan depends on, changed or not. Applying the plan
    /// first checks that none was modified in the meantime.
    pub edits: Vec<FileEdit>,
    pub warnings: Vec<Warning>,
    pub errors: Vec<Error>,
    /// Those of `errors` that another decision about the package may remove.
    pub refusals: BTreeMap<PackageId, Error>,
    /// Whether it resolves a git merge conflict in a lockfile.
    pub is_merge: bool,
    /// The packages that both sides of that merge changed, to different commits. Git may have mixed
    /// the installed files of the two.
    pub merged: BTreeMap<PackageId, MergedPins>,
    pub left_out: Vec<LeftOut>,
    /// The packages whose new requirements cause a conflict that only they can avoid, each with the
    /// conflict in words.
    pub conflicting_requirers: BTreeMap<PackageId, String>,
}

impl Plan {
    pub fn absorb(&mut self, other: Self) {
        self.graph.nodes.extend(other.graph.nodes);
        self.changes.extend(other.changes);
        self.conflicts.extend(other.conflicts);
        self.edits.extend(other.edits);
        self.warnings.extend(other.warnings);
        self.errors.extend(other.errors);
        self.refusals.extend(other.refusals);
        self.is_merge |= other.is_merge;
        self.merged.extend(other.merged);
        self.left_out.extend(other.left_out);
        self.conflicting_requirers
            .extend(other.conflicting_requirers);
    }

    /// Records that the format cannot write `package` as it is decided.
    pub fn refuse(&mut self, package: &PackageId, error: Error) {
        self.refusals.insert(package.clone(), error.clone());
        self.errors.push(error);
    }

    pub fn change(&self, package: &PackageId) -> Option<&Change> {
        self.changes
            .iter()
            .find(|change| change.package == *package)
    }

    pub fn conflict(&self, package: &PackageId) -> Option<&Conflict> {
        self.conflicts
            .iter()
            .find(|conflict| conflict.package == *package)
    }

    /// The errors in the project's own files or in the graph as a whole, not in a single package.
    pub fn project_errors(&self) -> Vec<Error> {
        self.errors
            .iter()
            .filter(|error| error.scope == ErrorScope::Project)
            .cloned()
            .collect()
    }
}
