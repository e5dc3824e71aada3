//! The tree's state: what is pinned, what is installed, and what the remotes have said.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use ratatui::layout::Rect;
use tui_tree_widget::{TreeItem, TreeState};

use super::message::{Finding, Loaded};
use crate::{
    engine::{Remote, State},
    error::{Error, Result, Warning},
    model::{Branch, Graph, Node, PackageId},
    project::Presence,
};

/// Past this many rows a package is listed once only, so that a key press costs the same in any graph.
const MOST_ROWS: usize = 2_000;

/// What a row of the tree stands for: an index into `Browse::packages`, and whether it is `(*)`.
pub type Key = (usize, bool);

#[derive(Default)]
pub struct Browse {
    pub graph: Arc<Graph>,
    pub packages: Vec<PackageId>,
    pub presence: BTreeMap<PackageId, Presence>,
    pub roots: BTreeMap<PackageId, PathBuf>,
    pub remotes: BTreeMap<PackageId, Result<Remote>>,
    pub findings: BTreeMap<PackageId, Vec<Finding>>,
    /// What the last install or update could not get.
    pub failures: BTreeMap<PackageId, Error>,
    /// The project's own faults.
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
    /// The rows' structure. Their text is drawn for the visible ones alone.
    pub items: Vec<TreeItem<'static, Key>>,
    pub tree: TreeState<Key>,
    pub inverted: bool,
    pub query: String,
    pub area: Rect,
    /// The graph has changed since the rows were laid out.
    stale: bool,
}

impl Browse {
    pub fn load(&mut self, loaded: Loaded) {
        self.errors = loaded.plan.own_errors();
        (self.graph, self.warnings) = (Arc::new(loaded.plan.graph), loaded.plan.warnings);
        (self.presence, self.roots) = (loaded.presence, loaded.roots);
        self.stale = true;
    }

    /// Takes in what a plan has found so far: new packages, and failures.
    pub fn grow(&mut self, found: &Graph) {
        for (id, node) in &found.nodes {
            self.failures.extend(node.error.clone().map(|error| (id.clone(), error)));
            if !self.graph.nodes.contains_key(id) {
                Arc::make_mut(&mut self.graph).nodes.insert(id.clone(), Node { error: None, ..node.clone() });
                self.stale = true;
            }
        }
    }

    pub fn selected(&self) -> Option<(&PackageId, &Node)> {
        self.graph.nodes.get_key_value(self.packages.get(self.tree.selected().last()?.0)?)
    }

    pub fn remote(&self, id: &PackageId) -> Option<&Remote> {
        self.remotes.get(id)?.as_ref().ok()
    }

    pub fn state(&self, id: &PackageId, node: &Node) -> State {
        State::of(node, self.presence.get(id).copied().unwrap_or(Presence::Missing), self.remote(id))
    }

    pub fn failure<'a>(&'a self, id: &PackageId, node: &'a Node) -> Option<&'a Error> {
        let asking = self
            .remotes
            .get(id)
            .and_then(|remote| remote.as_ref().err())
            .filter(|error| error.kind != crate::error::Kind::Offline);
        self.failures.get(id).or(node.error.as_ref()).or(asking)
    }

    pub fn is_on_a_leaf(&self) -> bool {
        let below =
            |items: &'_ [TreeItem<'static, Key>], key: &Key| items.iter().position(|item| item.identifier() == key);
        let children = self
            .tree
            .selected()
            .iter()
            .try_fold(&self.items[..], |items, key| Some(items[below(items, key)?].children()));
        children.is_none_or(<[_]>::is_empty)
    }

    /// How many rows there are from the top of the pane on, as it was last drawn.
    pub fn visible_rows(&self) -> usize {
        self.tree.flatten(&self.items).len().saturating_sub(self.tree.get_offset())
    }

    pub fn invert(&mut self) {
        self.inverted ^= true;
        self.stale = true;
    }

    pub fn filter(&mut self, query: String) {
        self.query = query;
        let wanted = self.query.to_lowercase();
        let before = self.selected().map(|(id, _)| id.clone());
        self.lay_out(|id| if wanted.is_empty() { Some(id) == before.as_ref() } else { matches(id, &wanted) });
    }

    pub fn select(&mut self, package: &PackageId) {
        self.lay_out(|id| id == package);
    }

    /// Lays the rows out again if need be, with the cursor on the same package.
    pub fn refresh(&mut self) {
        if self.stale {
            let before = self.selected().map(|(id, _)| id.clone());
            self.lay_out(|id| before.as_ref().map_or(!id.is_project(), |before| id == before));
        }
    }

    /// Unfolds everything, and puts the cursor on the first row that `cursor` likes.
    fn lay_out(&mut self, cursor: impl Fn(&PackageId) -> bool) {
        self.stale = false;
        self.packages = self.graph.nodes.keys().cloned().collect();
        let outline = self.graph.outline(self.inverted);
        let crowded = Branch::rows(&outline).len() > MOST_ROWS;
        let mut layout = Layout {
            packages: &self.packages,
            wanted: self.query.to_lowercase(),
            listed: crowded.then(BTreeSet::new),
            paths: Vec::new(),
        };
        self.items = layout.items(&outline, &mut Vec::new());
        let liked = layout.paths.iter().find(|path| path.last().is_some_and(|(at, _)| cursor(&self.packages[*at])));
        self.tree.select(liked.or(layout.paths.first()).cloned().unwrap_or_default());
        self.tree.close_all();
        layout.paths.into_iter().for_each(|path| _ = self.tree.open(path));
    }
}

fn matches(id: &PackageId, wanted: &str) -> bool {
    wanted.is_empty() || (!id.is_project() && id.to_string().to_lowercase().contains(wanted))
}

struct Layout<'a> {
    packages: &'a [PackageId],
    wanted: String,
    /// In a crowded tree, the packages that have their one row.
    listed: Option<BTreeSet<usize>>,
    /// Of every row, from the top down.
    paths: Vec<Vec<Key>>,
}

impl Layout<'_> {
    /// Keeps the branches that match, and those on the way to one.
    fn items(&mut self, branches: &[Branch], path: &mut Vec<Key>) -> Vec<TreeItem<'static, Key>> {
        let mut items = Vec::new();
        for branch in branches {
            let Ok(at) = self.packages.binary_search(&branch.package) else { continue };
            if self.listed.as_mut().is_some_and(|listed| branch.repeated || !listed.insert(at)) {
                continue;
            }
            let rows_before = self.paths.len();
            path.push((at, branch.repeated));
            self.paths.push(path.clone());
            let children = self.items(&branch.children, path);
            path.pop();
            if children.is_empty() && !matches(&branch.package, &self.wanted) {
                self.paths.truncate(rows_before);
            } else {
                items.extend(TreeItem::new((at, branch.repeated), " ", children));
            }
        }
        items
    }
}
