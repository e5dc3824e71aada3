//! The whole graph: rounds of walking and choosing, until every choice fits the requirers that were chosen.

pub mod choose;
mod git_facts;
pub mod plan;
mod propose;
pub mod snapshot;
mod wanted;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use self::choose::{Chooser, Need, RepoChoice};
use self::snapshot::Snapshot;
use super::contents::scan::Use;
use super::names::{FORMAT, package, project};
use crate::model::{
    CommitId, Decision, Goal, MAX_DEPTH, MAX_PACKAGES, PackageId, RepoId, Requirement,
};
use crate::project::{Answer, Unknown};
use crate::util::error::{Error, ErrorKind, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Resolved {
    pub needs: Vec<Need>,
    pub choice: Answer<RepoChoice>,
    /// `None` where there is no commit to read.
    pub snapshot: Option<Answer<Arc<Snapshot>>>,
}

impl Resolved {
    pub fn error(&self) -> Option<&Error> {
        match (&self.choice, &self.snapshot) {
            (Err(unknown), _) | (_, Some(Err(unknown))) => unknown.error(),
            _ => None,
        }
    }
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Resolution {
    pub repos: BTreeMap<RepoId, Resolved>,
    /// Pins that no source names, and that stay.
    pub kept: BTreeSet<RepoId>,
    pub error: Option<Error>,
}

type Edges = BTreeMap<RepoId, BTreeSet<RepoId>>;
type Selection = BTreeMap<RepoId, Option<CommitId>>;

/// One need for each repo and version among `uses`. A requirer that gives a version anywhere is tied by it.
pub fn needs_of(
    by: &PackageId,
    uses: &[Use],
    pins: &BTreeMap<RepoId, CommitId>,
    moved: bool,
) -> Vec<(RepoId, Need)> {
    let mut sites: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for found in uses {
        sites
            .entry((&found.reference.repo, &found.reference.version))
            .or_default()
            .push(found.site());
    }
    let versioned: BTreeSet<_> = sites
        .keys()
        .filter(|(_, version)| version.is_some())
        .map(|(repo, _)| *repo)
        .collect();
    let need = |((repo, version), sites): ((&RepoId, &Option<String>), _)| {
        let commit = pins
            .get(repo)
            .filter(|_| !versioned.contains(repo))
            .cloned();
        (
            repo.clone(),
            Need {
                requirement: Requirement {
                    by: by.clone(),
                    version: version.clone(),
                    commit,
                    sites,
                },
                moved,
            },
        )
    };
    sites.into_iter().map(need).collect()
}

pub fn resolve(uses: &[Use], added: Option<(RepoId, Need)>, chooser: &Chooser<'_>) -> Resolution {
    chooser
        .lock
        .pins
        .keys()
        .filter(|repo| chooser.rules(repo).wants_update())
        .for_each(|repo| chooser.facts.expect_head(repo));
    let mut direct = needs_of(&project(), uses, &BTreeMap::new(), false);
    let kept = unnamed_pins(&direct, chooser);
    direct.extend(added);
    let skipped = chooser
        .request
        .decisions
        .iter()
        .filter(|(_, decision)| **decision == Decision::Skip);
    let spared = skipped
        .filter(|(id, _)| id.format == FORMAT)
        .filter_map(|(id, _)| id.repo())
        .filter(|repo| chooser.lock.pins.contains_key(repo));
    let roots: Vec<_> = kept.iter().chain(spared).cloned().collect();
    let starts = || direct.iter().map(|(repo, _)| repo).chain(&roots);

    let (mut selection, mut tried, mut every_edge) = (Selection::new(), Vec::new(), Edges::new());
    loop {
        let (mut repos, edges) = match walk(&direct, &roots, &mut selection, chooser) {
            Ok(walked) => walked,
            Err(error) => {
                return Resolution {
                    error: Some(error),
                    ..Resolution::default()
                };
            }
        };
        let mut next = Selection::new();
        for (repo, resolved) in &mut repos {
            resolved
                .needs
                .sort_by(|a, b| a.requirement.by.cmp(&b.requirement.by));
            resolved.choice = chooser.choose(repo, &resolved.needs);
            next.insert(
                repo.clone(),
                resolved
                    .choice
                    .as_ref()
                    .ok()
                    .and_then(|choice| choice.commit.clone()),
            );
        }
        if next
            .iter()
            .all(|(repo, commit)| selection.get(repo) == Some(commit))
        {
            return Resolution {
                repos,
                error: find_cycle(starts(), &edges),
                kept,
            };
        }
        for (repo, children) in edges {
            every_edge.entry(repo).or_default().extend(children);
        }
        // Choices can only undo each other round a circle of requirements, among the commits that were tried.
        if tried.contains(&next) || tried.len() > 2 * MAX_DEPTH {
            let error = find_cycle(starts(), &every_edge).unwrap_or_else(too_deep);
            return Resolution {
                repos,
                error: Some(error),
                kept,
            };
        }
        tried.push(next.clone());
        selection = next;
    }
}

fn too_deep() -> Error {
    Error::new(format!(
        "The dependencies are nested past the limit of {MAX_DEPTH} levels"
    ))
}

/// Gathers the needs of all that `selection` reaches. A repo that it lacks is chosen by the needs seen so far.
fn walk(
    direct: &[(RepoId, Need)],
    roots: &[RepoId],
    selection: &mut Selection,
    chooser: &Chooser<'_>,
) -> Result<(BTreeMap<RepoId, Resolved>, Edges)> {
    let (mut repos, mut edges, mut queue) = (BTreeMap::new(), Edges::new(), VecDeque::new());
    let meet = |repos: &mut BTreeMap<RepoId, Resolved>,
                queue: &mut VecDeque<_>,
                repo: RepoId,
                need: Option<Need>,
                depth: usize| {
        let resolved = repos.entry(repo).or_insert_with_key(|repo| {
            queue.push_back((repo.clone(), depth));
            Resolved {
                needs: Vec::new(),
                choice: Err(Unknown::Pending),
                snapshot: None,
            }
        });
        resolved.needs.extend(need);
    };
    direct
        .iter()
        .for_each(|(repo, need)| meet(&mut repos, &mut queue, repo.clone(), Some(need.clone()), 1));
    roots
        .iter()
        .for_each(|repo| meet(&mut repos, &mut queue, repo.clone(), None, 1));

    while let Some((repo, depth)) = queue.pop_front() {
        if depth > MAX_DEPTH {
            return Err(too_deep().detail(format!("The chain reaches {repo}")));
        }
        if repos.len() > MAX_PACKAGES {
            return Err(Error::new(format!(
                "The dependencies are past the limit of {MAX_PACKAGES} repos"
            )));
        }
        let Some(resolved) = repos.get_mut(&repo) else {
            continue;
        };
        let commit = selection
            .entry(repo.clone())
            .or_insert_with(|| chooser.choose(&repo, &resolved.needs).ok()?.commit);
        resolved.snapshot = commit
            .as_ref()
            .map(|commit| chooser.snapshot(&repo, commit));
        let Some(Ok(snapshot)) = resolved.snapshot.clone() else {
            continue;
        };
        let moved = !chooser.lock.has_pinned(&repo, &snapshot.commit);
        for (child, need) in needs_of(&package(&repo), &snapshot.uses, &snapshot.pins, moved) {
            edges.entry(repo.clone()).or_default().insert(child.clone());
            meet(&mut repos, &mut queue, child, Some(need), depth + 1);
        }
    }
    Ok((repos, edges))
}

/// The pins that had no requirer before this run. Asking for every pin here starts all their fetches at once.
fn unnamed_pins(direct: &[(RepoId, Need)], chooser: &Chooser<'_>) -> BTreeSet<RepoId> {
    let mut edges = Edges::new();
    if chooser.request.goal == Goal::Prune {
        return BTreeSet::new();
    }
    for (repo, pin) in &chooser.lock.pins {
        match chooser.facts.snapshot(repo, pin) {
            Ok(snapshot) => {
                edges.insert(
                    repo.clone(),
                    snapshot
                        .uses
                        .iter()
                        .map(|found| found.reference.repo.clone())
                        .collect(),
                );
            }
            // It stays, and may require any other pin.
            Err(Unknown::Failed(_)) if chooser.request.does_without(&package(repo)) => {
                return chooser.lock.pins.keys().cloned().collect();
            }
            // A pin that cannot be read must not keep an update from replacing it.
            Err(_) => {}
        }
    }
    let required: BTreeSet<_> = edges.values().flatten().collect();
    let (tops, others): (Vec<_>, Vec<_>) = chooser
        .lock
        .pins
        .keys()
        .partition(|repo| !required.contains(repo));
    let (mut reached, mut kept) = (BTreeSet::new(), BTreeSet::new());
    let named = direct.iter().map(|(repo, _)| (repo, true));
    for (start, is_named) in named.chain(tops.into_iter().chain(others).map(|repo| (repo, false))) {
        if !is_named && !reached.contains(start) {
            kept.insert(start.clone());
        }
        let mut open = vec![start];
        while let Some(repo) = open.pop() {
            if reached.insert(repo) {
                open.extend(edges.get(repo).into_iter().flatten());
            }
        }
    }
    kept
}

fn find_cycle<'a>(starts: impl Iterator<Item = &'a RepoId>, edges: &'a Edges) -> Option<Error> {
    let children = |repo: &RepoId| edges.get(repo).into_iter().flatten();
    let mut entered = BTreeSet::new();
    for start in starts {
        let mut path = Vec::from_iter(entered.insert(start).then(|| (start, children(start))));
        while let Some((_, unvisited)) = path.last_mut() {
            match unvisited.next() {
                None => _ = path.pop(),
                Some(child) if entered.insert(child) => path.push((child, children(child))),
                Some(child) => {
                    let circle: Vec<_> = path
                        .iter()
                        .map(|(repo, _)| repo.as_str())
                        .skip_while(|repo| *repo != child.as_str())
                        .collect();
                    if !circle.is_empty() {
                        let error = Error::new(format!(
                            "Circular dependency detected: {} → {child}",
                            circle.join(" → ")
                        ));
                        return Some(error.kind(ErrorKind::Cycle).hint(
                            "One of these must stop referring to the next, or be pinned at a commit that does not.",
                        ));
                    }
                }
            }
        }
    }
    None
}

#[cfg(test)]
mod tests;
