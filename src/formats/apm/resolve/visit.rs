//! One package of a walk: who requires it, where it stands, and its node in the graph.

use crate::formats::apm::files::edit::PinTarget;
use crate::formats::apm::source::version;
use crate::formats::apm::{ApmRoot, Dependency, GitOrigin, LockEntry, MANIFEST, Origin, Spec};
use crate::model::{CommitId, Node, PackageId, Requirement, Site};
use crate::util::error::Error;

#[derive(Debug, Clone)]
pub struct Edge {
    pub by: PackageId,
    /// With `git: parent` and relative paths spelled out.
    pub dependency: Dependency,
    /// The manifest, or the lock for an edge that only the lock tells of.
    pub file: &'static str,
}

impl Edge {
    pub fn version(&self) -> Option<&str> {
        self.dependency.version.as_deref()
    }

    pub fn is_in_own_manifest(&self) -> bool {
        self.by.is_project() && self.file == MANIFEST
    }

    pub fn from_lock(by: PackageId, entry: &LockEntry, file: &'static str) -> Self {
        let dependency = Dependency {
            version: entry.asked().map(Into::into),
            skills: entry.skills.clone(),
            dev: entry.dev,
            line: entry.line,
            ..Dependency::on(entry.origin.clone())
        };
        Self {
            by,
            dependency,
            file,
        }
    }
}

#[derive(Debug, Clone)]
pub struct Visit<'a> {
    pub id: PackageId,
    pub locked: Option<&'a LockEntry>,
    /// Never empty. The first is the one that apm uses.
    pub edges: Vec<Edge>,
    pub depth: usize,
    pub target: Option<PinTarget>,
    /// What it requires is known from its own manifest.
    pub is_read: bool,
    pub error: Option<Error>,
}

impl Visit<'_> {
    pub fn winner(&self) -> &Edge {
        &self.edges[0]
    }

    /// Where to fetch it. `None` for what is not git, and for what apm takes from elsewhere.
    pub fn git(&self) -> Option<&GitOrigin> {
        let is_left_alone = |entry: &LockEntry| entry.is_replaced() || entry.origin.git().is_none();
        self.winner()
            .dependency
            .origin
            .git()
            .filter(|_| !self.locked.is_some_and(is_left_alone))
    }

    pub fn pinned(&self) -> Option<&CommitId> {
        self.locked?.commit.as_ref()
    }

    /// The pin under the ref that the lock has for it.
    pub fn pin(&self) -> Option<PinTarget> {
        let entry = self.locked?;
        Some(PinTarget {
            commit: entry.commit.clone()?,
            version: entry.asked().map(Into::into),
            tag: entry.resolved_ref.clone(),
        })
    }

    /// Whether apm may know of requirements that no manifest at hand shows. A plugin has a second manifest.
    pub fn may_require_more(&self) -> bool {
        let may_be_plugin = |entry: &LockEntry| {
            matches!(
                entry.package_type.as_deref(),
                Some("marketplace_plugin" | "skill_bundle")
            )
        };
        self.locked
            .is_some_and(|entry| !self.is_read || may_be_plugin(entry))
    }

    /// The ref that apm will use.
    pub fn version(&self) -> Option<&str> {
        match &self.target {
            Some(target) if self.git().is_some() && Some(target) != self.pin().as_ref() => {
                target.version.as_deref()
            }
            _ => self.winner().version(),
        }
    }

    /// The requirements that the ref in use does not meet, as far as names can tell.
    pub fn overruled(&self) -> impl Iterator<Item = &Edge> {
        let is_default =
            |version: Option<&str>| matches!(version, None | Some("main" | "master" | "HEAD"));
        let is_met = move |edge: &Edge| {
            let (commit, tag) = self.target.as_ref().map_or((None, None), |target| {
                (Some(&target.commit), target.tag.as_deref())
            });
            // An update changes both of a manifest's entries for one package.
            let is_twin = edge.by == self.winner().by && edge.version() == self.winner().version();
            is_twin
                || edge.version() == self.version()
                || (is_default(edge.version()) && is_default(self.version()))
                || match Spec::of(edge.version()) {
                    Spec::Range(range) => tag
                        .and_then(version::split_tag)
                        .is_some_and(|(_, number)| range.matches(&number)),
                    Spec::Commit(id) => commit.is_some_and(|commit| commit.same(&id)),
                    Spec::Name(name) => tag == Some(name),
                    Spec::DefaultBranch => false,
                }
        };
        self.edges[1..]
            .iter()
            .filter(move |edge| self.git().is_some() && !is_met(edge))
    }

    /// Whether a requirer asks for another ref than the one in use.
    pub fn is_disputed(&self) -> bool {
        self.overruled().next().is_some()
    }

    pub fn node(&self, root: &ApmRoot) -> Node {
        let requirement = |edge: &Edge| Requirement {
            by: edge.by.clone(),
            version: edge.dependency.version.clone(),
            commit: edge.version().and_then(CommitId::parse),
            sites: vec![Site {
                file: edge.file.into(),
                line: edge.dependency.line,
                reference: edge.dependency.label(),
            }],
        };
        let (winner, locked) = (self.winner(), self.locked);
        let from_lock_alone = locked.filter(|_| winner.by.is_project() && winner.file != MANIFEST);
        let mut notes = Vec::new();
        notes.extend(
            match locked.map_or(&winner.dependency.origin, |entry| &entry.origin) {
                _ if locked.is_some_and(|entry| entry.is_replaced()) => Some("replaced".to_owned()),
                Origin::Git(_) => locked
                    .and_then(|entry| entry.plugin.as_ref())
                    .map(|plugin| format!("marketplace: {plugin}")),
                Origin::Local(_) => Some("local".into()),
                Origin::Parent(_) => None,
                Origin::Registry(_) => Some("registry".into()),
                Origin::Marketplace(_) => Some("marketplace".into()),
                Origin::Mcp(_) => Some("mcp".into()),
                Origin::Lsp(_) => Some("lsp".into()),
            },
        );
        notes.extend(
            self.edges
                .iter()
                .all(|edge| edge.dependency.dev)
                .then(|| "dev".to_owned()),
        );
        notes.extend(
            (!winner.dependency.skills.is_empty())
                .then(|| format!("skills: {}", winner.dependency.skills.join(", "))),
        );
        if let Some(entry) = from_lock_alone.filter(|entry| !entry.is_direct()) {
            notes.push(match &entry.resolved_by {
                Some(repo) => format!("through a package of {repo}"),
                None => "through another package".to_owned(),
            });
        }
        Node {
            folder: None,
            pin_is_unknown: false,
            pinned: self.pinned().cloned(),
            commit: self.target.as_ref().map(|target| target.commit.clone()),
            version: self.version().map(Into::into),
            requirements: self.edges.iter().map(requirement).collect(),
            held: root.holds.contains(&self.id),
            unreferenced: from_lock_alone.is_some_and(|entry| entry.is_direct()),
            conflict: self.is_disputed(),
            notes,
            error: self.error.clone(),
        }
    }
}
