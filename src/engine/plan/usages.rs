//! What a project takes of each package, before a change and after it.

use std::collections::BTreeMap;

use super::report::{Transition, Version};
use crate::engine::Engine;
use crate::examine::Usage;
use crate::install::files::FileSet;
use crate::model::{CommitId, Graph, Node, PackageId};
use crate::util::error::Result;

/// At one point.
#[derive(Clone, Default)]
pub struct Taken {
    usages: BTreeMap<PackageId, Usage>,
    /// The commit at which a lock has a named package, and its folder there.
    folders: BTreeMap<PackageId, (CommitId, String)>,
}

impl Taken {
    /// For a graph whose commits are those of a lock.
    pub fn as_locked(engine: &Engine, graph: &Graph) -> Self {
        Self {
            usages: engine.usages(graph),
            folders: folders(graph, |node| &node.commit),
        }
    }

    fn version(&self, package: &PackageId, commit: &CommitId) -> Version {
        let locked = self
            .folders
            .get(package)
            .filter(|(locked, _)| locked.same(commit));
        Version {
            commit: commit.clone(),
            usage: self.usages.get(package).cloned().unwrap_or(Usage::Whole),
            folder: locked.map(|(_, folder)| folder.clone()),
        }
    }
}

fn folders(
    graph: &Graph,
    commit: fn(&Node) -> &Option<CommitId>,
) -> BTreeMap<PackageId, (CommitId, String)> {
    let place = |node: &Node| commit(node).clone().zip(node.folder.clone());
    graph
        .packages()
        .filter_map(|(id, node)| Some((id.clone(), place(node)?)))
        .collect()
}

pub struct Usages {
    before: Taken,
    after: Taken,
    /// Where each named package was last known to lie.
    last_known: BTreeMap<PackageId, String>,
    /// The files of each package whose pin is unknown.
    installed: BTreeMap<PackageId, Result<FileSet>>,
}

impl Usages {
    /// At the pins of `graph`, and at its commits.
    pub fn of(engine: &Engine, graph: &Graph) -> Self {
        let after = Taken {
            usages: engine.usages(graph),
            folders: folders(graph, |node| &node.pinned),
        };
        let mut before = after.clone();
        if graph.nodes.values().any(|node| node.pinned != node.commit) {
            let mut pinned = graph.clone();
            pinned
                .nodes
                .values_mut()
                .for_each(|node| node.commit.clone_from(&node.pinned));
            before.usages = engine.usages(&pinned);
        }
        let unknown = graph.packages().filter(|(_, node)| node.pin_is_unknown);
        let installed = unknown
            .map(|(id, _)| (id.clone(), engine.installed_files(id)))
            .collect();
        Self {
            installed,
            ..Self::between(before, after, graph)
        }
    }

    pub fn between(before: Taken, after: Taken, graph: &Graph) -> Self {
        let last_known = graph
            .packages()
            .filter_map(|(id, node)| Some((id.clone(), node.folder.clone()?)))
            .collect();
        Self {
            before,
            after,
            last_known,
            installed: BTreeMap::new(),
        }
    }

    /// Whether other files of the package are taken, though it stays at `pin`.
    pub fn differ(&self, package: &PackageId, pin: &CommitId) -> bool {
        self.before.version(package, pin) != self.after.version(package, pin)
    }

    pub fn transition(
        &self,
        package: &PackageId,
        from: Option<&CommitId>,
        to: Option<&CommitId>,
    ) -> Transition {
        Transition {
            package: package.clone(),
            folder: self
                .last_known
                .get(package)
                .map_or(package.path(), String::as_str)
                .to_owned(),
            from: from.map(|commit| self.before.version(package, commit)),
            installed: self.installed.get(package).cloned(),
            to: to.map(|commit| self.after.version(package, commit)),
        }
    }
}
