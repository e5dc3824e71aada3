//! The whole graph: rounds of walking and choosing, until every choice fits the requirers that were
//! chosen.

pub mod choose;
mod cycles;
mod git_facts;
mod next_lock;
pub mod plan;
mod propose;
mod round;
pub mod snapshot;
mod unreferenced;
mod wanted;
mod warnings;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use self::choose::{Need, RepoChoice, RepoChooser};
use self::round::{Round, Selection};
use self::snapshot::ScannedCommit;
use super::contents::scan::Use;
use super::names::{package, project};
use crate::model::{CommitId, Decision, MAX_DEPTH, PackageId, RepoId, Requirement};
use crate::project::Answer;
use crate::util::error::Error;

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Resolution {
    pub repos: BTreeMap<RepoId, ResolvedRepo>,
    /// Pins that no source names, and that stay.
    pub kept: BTreeSet<RepoId>,
    pub error: Option<Error>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ResolvedRepo {
    pub needs: Vec<Need>,
    pub choice: Answer<RepoChoice>,
    /// `None` where there is no commit to read.
    pub snapshot: Option<Answer<Arc<ScannedCommit>>>,
}

impl Resolution {
    /// Whether every repo has been chosen and read.
    pub fn is_complete(&self) -> bool {
        let is_complete =
            |repo: &ResolvedRepo| repo.choice.is_ok() && !matches!(repo.snapshot, Some(Err(_)));
        self.repos.values().all(is_complete)
    }
}

impl ResolvedRepo {
    pub fn error(&self) -> Option<&Error> {
        match (&self.choice, &self.snapshot) {
            (Err(unknown), _) | (_, Some(Err(unknown))) => unknown.error(),
            _ => None,
        }
    }

    /// What the chosen commit holds, if it has been read.
    pub fn contents(&self) -> Option<&ScannedCommit> {
        match &self.snapshot {
            Some(Ok(snapshot)) => Some(snapshot),
            Some(Err(_)) | None => None,
        }
    }

    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.needs.iter().map(|need| &need.requirement)
    }
}

/// The repos that each repo requires.
type Edges = BTreeMap<RepoId, BTreeSet<RepoId>>;

/// `added` is the repo that `add` was given.
pub fn resolve(
    uses: &[Use],
    added: Option<(RepoId, Need)>,
    chooser: &RepoChooser<'_>,
) -> Resolution {
    for repo in chooser.lock.pins.keys() {
        if chooser.rules(repo).wants_update() {
            chooser.facts.expect_head(repo);
        }
    }
    let mut direct = needs_of(&project(), uses, &BTreeMap::new(), false);
    let kept = unreferenced::pins_to_keep(&direct, chooser);
    if let Some(added) = added {
        direct.push(added);
    }
    // A skipped pin stays, even if nothing requires it any more.
    let decisions = &chooser.request.decisions;
    let is_skipped = |repo: &&RepoId| decisions.get(&package(repo)) == Some(&Decision::Skip);
    let skipped = chooser.lock.pins.keys().filter(is_skipped);
    let unrequired: Vec<_> = kept.iter().chain(skipped).cloned().collect();

    let resolution = settle(&direct, &unrequired, chooser);
    Resolution { kept, ..resolution }
}

/// Plays rounds until one chooses the commits that it walked.
fn settle(
    direct: &[(RepoId, Need)],
    unrequired: &[RepoId],
    chooser: &RepoChooser<'_>,
) -> Resolution {
    let tops: Vec<_> = direct
        .iter()
        .map(|(repo, _)| repo)
        .chain(unrequired)
        .collect();
    let mut selection = Selection::new();
    let mut tried = Vec::new();
    let mut every_edge = Edges::new();
    loop {
        let mut round = match Round::walk(direct, unrequired, &mut selection, chooser) {
            Ok(round) => round,
            Err(error) => {
                return Resolution {
                    error: Some(error),
                    ..Resolution::default()
                };
            }
        };
        let next = round.choose(chooser);
        let Round { repos, edges, .. } = round;
        if next
            .iter()
            .all(|(repo, commit)| selection.get(repo) == Some(commit))
        {
            return Resolution {
                repos,
                error: cycles::find(&tops, &edges),
                ..Resolution::default()
            };
        }
        for (repo, children) in edges {
            every_edge.entry(repo).or_default().extend(children);
        }
        // Choices can only keep undoing each other if the commits that were tried form a cycle.
        if tried.contains(&next) || tried.len() > 2 * MAX_DEPTH {
            return Resolution {
                repos,
                error: Some(cycles::find(&tops, &every_edge).unwrap_or_else(round::too_deep)),
                ..Resolution::default()
            };
        }
        tried.push(next.clone());
        selection = next;
    }
}

/// One need for each repo and version among `uses`. `pins` is the requirer's own lock.
fn needs_of(
    by: &PackageId,
    uses: &[Use],
    pins: &BTreeMap<RepoId, CommitId>,
    moved: bool,
) -> Vec<(RepoId, Need)> {
    let mut sites: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut versioned = BTreeSet::new();
    for found in uses {
        let reference = &found.reference;
        sites
            .entry((&reference.repo, &reference.version))
            .or_default()
            .push(found.site());
        if reference.version.is_some() {
            versioned.insert(&reference.repo);
        }
    }
    let mut needs = Vec::new();
    for ((repo, version), sites) in sites {
        // A version in any of the requirer's references overrides its lock.
        let commit = if versioned.contains(repo) {
            None
        } else {
            pins.get(repo).cloned()
        };
        let requirement = Requirement {
            by: by.clone(),
            version: version.clone(),
            commit,
            sites,
        };
        needs.push((repo.clone(), Need { requirement, moved }));
    }
    needs
}

#[cfg(test)]
mod tests;
