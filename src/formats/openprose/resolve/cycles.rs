//! Repos that require each other.

use std::collections::BTreeSet;

use super::Edges;
use crate::model::RepoId;
use crate::util::error::{Error, ErrorKind};

/// The error for the first cycle that a depth-first search from `tops` meets.
pub fn find(tops: &[&RepoId], edges: &Edges) -> Option<Error> {
    let children = |repo: &RepoId| edges.get(repo).into_iter().flatten();
    let mut entered = BTreeSet::new();
    for &top in tops {
        if !entered.insert(top) {
            continue;
        }
        // Each repo on the way down, with the children that are still to be visited.
        let mut path = vec![(top, children(top))];
        while let Some((_, unvisited)) = path.last_mut() {
            let Some(child) = unvisited.next() else {
                path.pop();
                continue;
            };
            if entered.insert(child) {
                path.push((child, children(child)));
            } else if let Some(start) = path.iter().position(|(repo, _)| *repo == child) {
                let mut cycle: Vec<_> = path[start..]
                    .iter()
                    .map(|(repo, _)| repo.as_str())
                    .collect();
                cycle.push(child.as_str());
                return Some(cycle_error(&cycle));
            }
        }
    }
    None
}

fn cycle_error(cycle: &[&str]) -> Error {
    Error::new(format!(
        "Circular dependency detected: {}",
        cycle.join(" → ")
    ))
    .kind(ErrorKind::Cycle)
    .hint("One of these must stop referring to the next, or be pinned at a commit that does not.")
}
