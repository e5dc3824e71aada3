//! The graph's outline by number, made once for each graph, so that no key press has to walk the edges.

use std::collections::BTreeSet;

use tui_tree_widget::TreeItem;

use crate::model::{Branch, Graph, PackageId};

/// Past this many rows a package is listed once only, so that a key press costs the same in any graph.
const MOST_ROWS: usize = 2_000;

/// An index into the rows. Those of the upright tree come first, then those of the inverted one.
pub type RowId = u32;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Orientation {
    #[default]
    Upright,
    Inverted,
}

pub struct Row {
    /// An index into the packages.
    package: usize,
    parent: Option<RowId>,
    children: Vec<RowId>,
    /// It has children, and they are shown elsewhere.
    pub repeated: bool,
    /// No sibling is shown below it.
    is_last: bool,
}

#[derive(Default)]
pub struct Rows {
    packages: Vec<PackageId>,
    /// In lower case, for the filter.
    names: Vec<String>,
    /// From the top down.
    rows: Vec<Row>,
    upright: Vec<RowId>,
    inverted: Vec<RowId>,
}

impl Rows {
    pub fn of(graph: &Graph) -> Self {
        let packages: Vec<_> = graph.nodes.keys().cloned().collect();
        let name = |id: &PackageId| {
            if id.is_project() {
                String::new()
            } else {
                id.to_string().to_lowercase()
            }
        };
        let mut rows = Self {
            names: packages.iter().map(name).collect(),
            packages,
            ..Self::default()
        };
        rows.upright = rows.add_outline(&graph.outline(false));
        rows.inverted = rows.add_outline(&graph.outline(true));
        rows
    }

    fn add_outline(&mut self, outline: &[Branch]) -> Vec<RowId> {
        let mut listed = (count(outline) > MOST_ROWS).then(BTreeSet::new);
        self.add(outline, None, &mut listed)
    }

    /// In a crowded tree, `listed` holds the packages that have their one row.
    fn add(
        &mut self,
        branches: &[Branch],
        parent: Option<RowId>,
        listed: &mut Option<BTreeSet<usize>>,
    ) -> Vec<RowId> {
        let mut ids = Vec::new();
        for branch in branches {
            let Ok(package) = self.packages.binary_search(&branch.package) else {
                continue;
            };
            if listed
                .as_mut()
                .is_some_and(|listed| branch.repeated || !listed.insert(package))
            {
                continue;
            }
            let id = self.rows.len() as RowId;
            self.rows.push(Row {
                package,
                parent,
                children: Vec::new(),
                repeated: branch.repeated,
                is_last: false,
            });
            self.rows[id as usize].children = self.add(&branch.children, Some(id), listed);
            ids.push(id);
        }
        ids
    }

    pub fn get(&self, id: RowId) -> Option<&Row> {
        self.rows.get(id as usize)
    }

    pub fn package(&self, id: RowId) -> Option<&PackageId> {
        self.packages.get(self.get(id)?.package)
    }

    /// The rows from the top of its tree down to `id`.
    pub fn path(&self, id: RowId) -> Vec<RowId> {
        let mut path: Vec<_> =
            std::iter::successors(Some(id), |id| self.get(*id)?.parent).collect();
        path.reverse();
        path
    }

    /// The rows that can be unfolded.
    pub fn parents(&self) -> impl Iterator<Item = RowId> {
        (0..)
            .zip(&self.rows)
            .filter(|(_, row)| !row.children.is_empty())
            .map(|(id, _)| id)
    }

    /// The lines that lead to the last row of `path`.
    pub fn guide(&self, path: &[RowId]) -> String {
        let is_last = |id: &RowId| self.get(*id).is_none_or(|row| row.is_last);
        let [_, between @ .., own] = path else {
            return String::new();
        };
        let trunks = between
            .iter()
            .map(|id| if is_last(id) { "  " } else { "│ " });
        trunks
            .chain([if is_last(own) { "└─" } else { "├─" }])
            .collect()
    }

    pub fn matches(&self, id: RowId, query: &str) -> bool {
        self.get(id)
            .is_some_and(|row| self.names[row.package].contains(query))
    }

    /// The rows whose name holds `query`, and those on the way to one: as a tree, and from the top down.
    pub fn filter(
        &mut self,
        orientation: Orientation,
        query: &str,
    ) -> (Vec<TreeItem<'static, RowId>>, Vec<RowId>) {
        let tops = match orientation {
            Orientation::Upright => self.upright.clone(),
            Orientation::Inverted => self.inverted.clone(),
        };
        let mut shown = Vec::new();
        (self.items(&tops, query, &mut shown), shown)
    }

    fn items(
        &mut self,
        ids: &[RowId],
        query: &str,
        shown: &mut Vec<RowId>,
    ) -> Vec<TreeItem<'static, RowId>> {
        let mut items = Vec::new();
        for &id in ids {
            shown.push(id);
            let below = std::mem::take(&mut self.rows[id as usize].children);
            let children = self.items(&below, query, shown);
            self.rows[id as usize].children = below;
            self.rows[id as usize].is_last = false;
            match children.is_empty() && !self.matches(id, query) {
                true => _ = shown.pop(),
                // The widget refuses only twins, and every row has its own id.
                false => items.extend(TreeItem::new(id, " ", children)),
            }
        }
        if let Some(last) = items.last() {
            self.rows[*last.identifier() as usize].is_last = true;
        }
        items
    }
}

fn count(branches: &[Branch]) -> usize {
    branches
        .iter()
        .map(|branch| 1 + count(&branch.children))
        .sum()
}
