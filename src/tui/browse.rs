//! The tree's state: what is pinned, what is installed, and what the remotes have said.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use ratatui::layout::Rect;
use tui_tree_widget::{TreeItem, TreeState};

use super::rows::{Orientation, RowId, Rows};
use super::scene::{Names, Scene};
use crate::engine::{Engine, Remote, State};
use crate::model::{Graph, Node, PackageId, Plan};
use crate::project::{Absence, Presence};
use crate::util::error::{Error, ErrorKind, Result, Warning};

/// The project as it is on disk.
pub struct Loaded {
    pub engine: Arc<Engine>,
    pub plan: Plan,
    pub installed: BTreeMap<PackageId, Installed>,
}

pub struct Installed {
    /// For a project, its root.
    pub directory: PathBuf,
    pub presence: Presence,
    /// Why it is missing, if it is.
    pub absence: Option<Absence>,
}

/// What the audit has against a package or a project.
pub struct Finding {
    pub failed: bool,
    pub problem: Error,
}

/// For the header.
#[derive(Default, Clone, Copy)]
pub struct Counts {
    pub packages: usize,
    pub conflicts: usize,
    pub outdated: usize,
    pub missing: usize,
    pub failed: usize,
}

#[derive(Default)]
pub struct Browse {
    engine: Option<Arc<Engine>>,
    pub graph: Arc<Graph>,
    pub names: Names,
    pub installed: BTreeMap<PackageId, Installed>,
    remotes: BTreeMap<PackageId, Result<Remote>>,
    pub findings: BTreeMap<PackageId, Vec<Finding>>,
    /// What the last install or update could not get.
    failures: BTreeMap<PackageId, Error>,
    /// What the install that is under way has in the cache.
    pub fetched: BTreeSet<PackageId>,
    /// The project's own faults.
    pub errors: Vec<Error>,
    pub warnings: Vec<Warning>,
    /// The warnings of the last write.
    pub write_warnings: Vec<Warning>,

    pub rows: Rows,
    /// The rows' structure. Their text is drawn for the visible ones alone.
    pub items: Vec<TreeItem<'static, RowId>>,
    /// Those that the filter leaves, folded or not.
    pub shown: Vec<RowId>,
    pub tree: TreeState<RowId>,
    folded: Vec<RowId>,
    pub orientation: Orientation,
    pub query: String,
    pub area: Rect,
    /// The graph has changed since the rows were laid out.
    rows_are_stale: bool,
    counts: Option<Counts>,
}

impl Browse {
    pub fn load(
        &mut self,
        Loaded {
            engine,
            plan,
            installed,
        }: Loaded,
    ) {
        self.errors = plan.own_errors();
        self.warnings = plan.warnings;
        self.graph = Arc::new(plan.graph);
        self.installed = installed;
        self.engine = Some(engine);
        self.rows_are_stale = true;
        self.counts = None;
    }

    pub fn scene(&self) -> Option<Scene> {
        Some(Scene {
            engine: self.engine.clone()?,
            graph: self.graph.clone(),
        })
    }

    /// Takes in what has been found so far: new packages, who requires whom, and failures.
    pub fn grow(&mut self, found: &Graph) {
        for (id, node) in &found.nodes {
            self.failures
                .extend(node.error.clone().map(|error| (id.clone(), error)));
            if node.commit.is_some() && node.error.is_none() {
                self.fetched.insert(id.clone());
            }
            let known = self.graph.nodes.get(id);
            if known.is_some_and(|known| known.requirements.len() >= node.requirements.len()) {
                continue;
            }
            let pinned = known.and_then(|known| known.pinned.clone());
            let grown = Node {
                commit: pinned.clone(),
                pinned,
                error: None,
                ..node.clone()
            };
            Arc::make_mut(&mut self.graph)
                .nodes
                .insert(id.clone(), grown);
            self.rows_are_stale = true;
        }
        self.counts = None;
    }

    pub fn hear(&mut self, package: PackageId, remote: Result<Remote>) {
        self.remotes.insert(package, remote);
        self.counts = None;
    }

    pub fn forget_remotes(&mut self) {
        self.remotes.clear();
        self.counts = None;
    }

    pub fn forget_failures(&mut self) {
        self.failures.clear();
        self.fetched.clear();
        self.counts = None;
    }

    pub fn selected(&self) -> Option<(&PackageId, &Node)> {
        self.at(*self.tree.selected().last()?)
    }

    pub fn at(&self, row: RowId) -> Option<(&PackageId, &Node)> {
        self.graph.nodes.get_key_value(self.rows.package(row)?)
    }

    pub fn remote(&self, id: &PackageId) -> Option<&Remote> {
        self.remotes.get(id)?.as_ref().ok()
    }

    pub fn state(&self, id: &PackageId, node: &Node) -> State {
        let presence = self
            .installed
            .get(id)
            .map_or(Presence::Missing, |installed| installed.presence);
        State::of(node, presence, self.remote(id))
    }

    pub fn absence(&self, id: &PackageId) -> Option<&Absence> {
        self.installed
            .get(id)
            .map_or(Some(&Absence::NotPinned), |installed| {
                installed.absence.as_ref()
            })
    }

    pub fn failure<'a>(&'a self, id: &PackageId, node: &'a Node) -> Option<&'a Error> {
        let of_remote = self
            .remotes
            .get(id)
            .and_then(|remote| remote.as_ref().err());
        let of_remote = of_remote.filter(|error| error.kind != ErrorKind::Offline);
        self.failures.get(id).or(node.error.as_ref()).or(of_remote)
    }

    pub fn counts(&mut self) -> Counts {
        if let Some(counts) = self.counts {
            return counts;
        }
        let mut counts = Counts::default();
        for (id, node) in self.graph.packages().filter(|(id, _)| id.repo().is_some()) {
            counts.packages += 1;
            counts.conflicts += usize::from(node.conflict);
            counts.outdated +=
                usize::from(self.remote(id).is_some_and(|remote| remote.is_outdated));
            counts.missing += usize::from(self.absence(id).is_some());
            counts.failed += usize::from(self.failure(id, node).is_some());
        }
        *self.counts.insert(counts)
    }

    pub fn step(&mut self, by: isize) {
        self.tree
            .select_relative(|at| at.map_or(0, |at| at.saturating_add_signed(by)));
    }

    /// Folds the row; where there is nothing to fold, goes to its parent.
    pub fn fold(&mut self) {
        let path = self.tree.selected().to_vec();
        let Some((&row, above)) = path.split_last() else {
            return;
        };
        if self.has_children(row) && self.tree.close(&path) {
            self.folded.push(row);
        } else if !above.is_empty() {
            self.tree.select(above.to_vec());
        }
    }

    /// Whether any are shown below it when it is unfolded.
    pub fn has_children(&self, row: RowId) -> bool {
        let next = self
            .shown
            .get(self.shown.partition_point(|other| *other <= row));
        next.is_some_and(|next| self.rows.path(*next).contains(&row))
    }

    /// A click on the selected row folds or unfolds it.
    pub fn click(&mut self, at: ratatui::layout::Position) {
        self.tree.click_at(at);
        self.folded.extend(self.tree.selected().last());
    }

    pub fn invert(&mut self) {
        self.orientation = match self.orientation {
            Orientation::Upright => Orientation::Inverted,
            Orientation::Inverted => Orientation::Upright,
        };
        self.lay_out(self.selected().map(|(id, _)| id.clone()));
    }

    /// Puts the cursor on the first match; with no query, leaves it on its package.
    pub fn filter(&mut self, query: String) {
        let stays_on = self
            .selected()
            .map(|(id, _)| id.clone())
            .filter(|_| query.is_empty());
        self.query = query;
        self.lay_out(stays_on);
    }

    pub fn select(&mut self, package: &PackageId) {
        self.lay_out(Some(package.clone()));
    }

    pub fn select_project(&mut self) {
        let project = self.graph.projects().next().cloned();
        if let Some(project) = project {
            self.select(&project);
        }
    }

    /// Lays the rows out again if the graph has changed, with the cursor on the same package.
    pub fn refresh(&mut self) {
        if self.rows_are_stale {
            self.lay_out(self.selected().map(|(id, _)| id.clone()));
        }
    }

    /// Unfolds everything, and puts the cursor on `package`, or else on the first package that the filter matches.
    fn lay_out(&mut self, package: Option<PackageId>) {
        if std::mem::take(&mut self.rows_are_stale) {
            self.rows = Rows::of(&self.graph);
            self.names = Names::of(self.graph.nodes.keys());
            self.tree.close_all();
            self.folded = self.rows.parents().collect();
        }
        for row in self.folded.drain(..) {
            self.tree.open(self.rows.path(row));
        }
        let query = self.query.to_lowercase();
        (self.items, self.shown) = self.rows.filter(self.orientation, &query);

        let is_wanted = |row: &&RowId| self.rows.package(**row) == package.as_ref();
        let is_a_match = |row: &&RowId| {
            self.rows.matches(**row, &query)
                && self.rows.package(**row).is_some_and(|id| !id.is_project())
        };
        let row = self
            .shown
            .iter()
            .find(is_wanted)
            .or_else(|| self.shown.iter().find(is_a_match))
            .or(self.shown.first());
        self.tree
            .select(row.map(|row| self.rows.path(*row)).unwrap_or_default());
    }
}
