//! Pins that nothing required before this run, such as those from `add`. Only `prune` drops them.

use std::collections::BTreeSet;

use super::Edges;
use super::choose::{Need, RepoChooser};
use crate::formats::openprose::names::package;
use crate::model::{Goal, RepoId};
use crate::project::Unknown;

pub fn pins_to_keep(direct: &[(RepoId, Need)], chooser: &RepoChooser<'_>) -> BTreeSet<RepoId> {
    if chooser.request.goal == Goal::Prune {
        return BTreeSet::new();
    }
    let pins = &chooser.lock.pins;
    let Some(edges) = edges_at_the_pins(chooser) else {
        return pins.keys().cloned().collect();
    };
    let mut reached = BTreeSet::new();
    for (repo, _) in direct {
        mark_reachable(repo, &edges, &mut reached);
    }
    // Start with the pins that no other pin requires, so that what they require is not kept for
    // its own sake. The others are left over only if they form a cycle.
    let required: BTreeSet<_> = edges.values().flatten().collect();
    let (others, tops): (Vec<_>, Vec<_>) = pins.keys().partition(|repo| required.contains(repo));
    let mut kept = BTreeSet::new();
    for repo in tops.into_iter().chain(others) {
        if !reached.contains(repo) {
            kept.insert(repo.clone());
            mark_reachable(repo, &edges, &mut reached);
        }
    }
    kept
}

/// `None` if `--keep-going` skips a repo that cannot be read, since that may require any other.
/// Asking for every pin here also starts all their fetches at once.
fn edges_at_the_pins(chooser: &RepoChooser<'_>) -> Option<Edges> {
    let mut edges = Edges::new();
    for (repo, pin) in &chooser.lock.pins {
        match chooser.facts.snapshot(repo, pin) {
            Ok(snapshot) => {
                let required = snapshot
                    .uses
                    .iter()
                    .map(|found| found.reference.repo.clone());
                edges.insert(repo.clone(), required.collect());
            }
            Err(Unknown::Failed(_)) if chooser.request.skips_unreachable(&package(repo)) => {
                return None;
            }
            // A pin that cannot be read must not keep an update from replacing it.
            Err(_) => {}
        }
    }
    Some(edges)
}

fn mark_reachable<'a>(start: &'a RepoId, edges: &'a Edges, reached: &mut BTreeSet<&'a RepoId>) {
    let mut unvisited = vec![start];
    while let Some(repo) = unvisited.pop() {
        if reached.insert(repo)
            && let Some(children) = edges.get(repo)
        {
            unvisited.extend(children);
        }
    }
}
