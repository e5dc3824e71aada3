//! The graph's outline by number, made once for each graph, so that no key press has to walk the edges.

use std::collections::BTreeSet;

use tui_tree_widget::TreeItem;

use crate::model::{Branch, Graph, PackageId};

/// Past this many rows a package is listed once only, so that a key press costs the same in any graph.
const MOST_ROWS: usize = 2_000;

/// What a row of the tree stands for: an index into `Rows::packages`, and whether it is `(*)`.
pub type Key = (usize, bool);

struct Row {
    key: Key,
    children: Vec<Row>,
}

#[derive(Default)]
pub struct Rows {
    pub packages: Vec<PackageId>,
    upright: Vec<Row>,
    inverted: Vec<Row>,
}

impl Rows {
    pub fn of(graph: &Graph) -> Self {
        let packages: Vec<_> = graph.nodes.keys().cloned().collect();
        let [upright, inverted] = [false, true].map(|inverted| {
            let outline = graph.outline(inverted);
            number(&outline, &packages, &mut (count(&outline) > MOST_ROWS).then(BTreeSet::new))
        });
        Self { packages, upright, inverted }
    }

    /// The rows that are `wanted` and those on the way to one; then the path of each, from the top down.
    pub fn keep(
        &self,
        inverted: bool,
        wanted: impl Fn(&PackageId) -> bool,
    ) -> (Vec<TreeItem<'static, Key>>, Vec<Vec<Key>>) {
        let wanted: Vec<_> = self.packages.iter().map(wanted).collect();
        let mut paths = Vec::new();
        (items(if inverted { &self.inverted } else { &self.upright }, &wanted, &[], &mut paths), paths)
    }
}

fn count(branches: &[Branch]) -> usize {
    branches.iter().map(|branch| 1 + count(&branch.children)).sum()
}

/// In a crowded tree, `listed` holds the packages that have their one row.
fn number(branches: &[Branch], packages: &[PackageId], listed: &mut Option<BTreeSet<usize>>) -> Vec<Row> {
    let row = |branch: &Branch| {
        let at = packages.binary_search(&branch.package).ok()?;
        let shown = listed.as_mut().is_none_or(|listed| !branch.repeated && listed.insert(at));
        shown.then(|| Row { key: (at, branch.repeated), children: number(&branch.children, packages, listed) })
    };
    branches.iter().filter_map(row).collect()
}

fn items(rows: &[Row], wanted: &[bool], above: &[Key], paths: &mut Vec<Vec<Key>>) -> Vec<TreeItem<'static, Key>> {
    let mut kept = Vec::new();
    for row in rows {
        let (rows_before, path) = (paths.len(), [above, &[row.key]].concat());
        paths.push(path.clone());
        let children = items(&row.children, wanted, &path, paths);
        if children.is_empty() && !wanted[row.key.0] {
            paths.truncate(rows_before);
        } else {
            kept.extend(TreeItem::new(row.key, " ", children));
        }
    }
    kept
}
