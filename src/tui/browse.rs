//! The tree's state: what is pinned, what is installed, and what the remotes have said.

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use ratatui::layout::Rect;
use tui_tree_widget::{TreeItem, TreeState};

use super::{
    message::{Finding, Loaded},
    rows::{Key, Rows},
};
use crate::{
    engine::{Remote, State},
    error::{Error, Result, Warning},
    model::{Graph, Node, PackageId},
    project::Presence,
};

#[derive(Default)]
pub struct Browse {
    pub graph: Arc<Graph>,
    rows: Rows,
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
        self.at(self.tree.selected())
    }

    /// The package on the row with this path.
    pub fn at(&self, path: &[Key]) -> Option<(&PackageId, &Node)> {
        self.graph.nodes.get_key_value(self.rows.packages.get(path.last()?.0)?)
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
        self.lay_out_in_place();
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

    /// Lays the rows out again if the graph has changed, with the cursor on the same package.
    pub fn refresh(&mut self) {
        if self.stale {
            self.lay_out_in_place();
        }
    }

    fn lay_out_in_place(&mut self) {
        let before = self.selected().map(|(id, _)| id.clone());
        self.lay_out(|id| before.as_ref().map_or(!id.is_project(), |before| id == before));
    }

    /// Unfolds everything, and puts the cursor on the first row that `cursor` likes.
    fn lay_out(&mut self, cursor: impl Fn(&PackageId) -> bool) {
        if std::mem::take(&mut self.stale) {
            self.rows = Rows::of(&self.graph);
        }
        let wanted = self.query.to_lowercase();
        let (items, paths) = self.rows.keep(self.inverted, |id| matches(id, &wanted));
        self.items = items;
        let liked = paths.iter().find(|path| path.last().is_some_and(|(at, _)| cursor(&self.rows.packages[*at])));
        self.tree.select(liked.or(paths.first()).cloned().unwrap_or_default());
        self.tree.close_all();
        paths.into_iter().for_each(|path| _ = self.tree.open(path));
    }
}

fn matches(id: &PackageId, wanted: &str) -> bool {
    wanted.is_empty() || (!id.is_project() && id.to_string().to_lowercase().contains(wanted))
}
