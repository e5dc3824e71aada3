//! The graph laid out as a tree, in which each package is unfolded once.

use std::collections::{BTreeMap, VecDeque};

use super::{Graph, PackageId};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch {
    pub package: PackageId,
    pub children: Vec<Branch>,
    /// It has children, and they are shown elsewhere.
    pub repeated: bool,
}

impl Branch {
    /// Every branch from the top down, with the lines that lead to it and its depth.
    pub fn rows(tops: &[Self]) -> Vec<(String, usize, &Self)> {
        let mut open: Vec<_> = tops
            .iter()
            .rev()
            .map(|top| (top, String::new(), String::new(), 0))
            .collect();
        let mut rows = Vec::new();
        while let Some((branch, lead, indent, depth)) = open.pop() {
            for (from_last, child) in branch.children.iter().rev().enumerate() {
                let (lead, below) = if from_last == 0 {
                    ("└── ", "    ")
                } else {
                    ("├── ", "│   ")
                };
                open.push((
                    child,
                    format!("{indent}{lead}"),
                    format!("{indent}{below}"),
                    depth + 1,
                ));
            }
            rows.push((lead, depth, branch));
        }
        rows
    }
}

impl Graph {
    /// From the projects down; or, inverted, from each package that requires nothing up to the
    /// projects. A package is unfolded where it is nearest the top, so the tree grows with the
    /// edges, not the paths.
    pub fn outline(&self, inverted: bool) -> Vec<Branch> {
        let mut edges = if inverted {
            self.children()
        } else {
            self.children_in_groups()
        };
        let mut tops: Vec<_> = self.projects().collect();
        if inverted {
            tops = self
                .packages()
                .map(|(id, _)| id)
                .filter(|id| !edges.contains_key(id))
                .collect();
            edges = self.nodes.keys().map(|id| (id, self.parents(id))).collect();
        }
        let mut unfolded_under = BTreeMap::new();
        let reach = |tops: &[_], unfolded_under: &mut BTreeMap<_, _>| {
            let mut queue: VecDeque<(&PackageId, Option<&PackageId>)> =
                tops.iter().map(|top| (*top, None)).collect();
            while let Some((id, parent)) = queue.pop_front() {
                if !unfolded_under.contains_key(id) {
                    unfolded_under.insert(id, parent);
                    queue.extend(
                        edges
                            .get(id)
                            .into_iter()
                            .flatten()
                            .map(|child| (*child, Some(id))),
                    );
                }
            }
        };
        reach(&tops, &mut unfolded_under);
        // Only a cycle is out of reach of every top.
        for (id, _) in self.packages() {
            if !unfolded_under.contains_key(id) {
                reach(&[id], &mut unfolded_under);
                tops.push(id);
            }
        }
        tops.into_iter()
            .map(|top| branch(top, None, &edges, &unfolded_under))
            .collect()
    }

    /// [`Self::children`], with each group between its packages and their parents.
    fn children_in_groups(&self) -> BTreeMap<&PackageId, Vec<&PackageId>> {
        let mut edges: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (parent, children) in self.children() {
            for child in children {
                let group = child
                    .group()
                    .and_then(|group| self.nodes.get_key_value(&group));
                let Some((group, _)) = group else {
                    edges.entry(parent).or_default().push(child);
                    continue;
                };
                let siblings = edges.entry(parent).or_default();
                if !siblings.contains(&group) {
                    siblings.push(group);
                }
                edges.entry(group).or_default().push(child);
            }
        }
        edges
    }
}

fn branch(
    id: &PackageId,
    parent: Option<&PackageId>,
    edges: &BTreeMap<&PackageId, Vec<&PackageId>>,
    unfolded_under: &BTreeMap<&PackageId, Option<&PackageId>>,
) -> Branch {
    let next = edges.get(id).map_or(&[][..], Vec::as_slice);
    let repeated = !next.is_empty() && unfolded_under.get(id) != Some(&parent);
    let children = next
        .iter()
        .filter(|_| !repeated)
        .map(|child| branch(child, Some(id), edges, unfolded_under));
    Branch {
        package: id.clone(),
        children: children.collect(),
        repeated,
    }
}
