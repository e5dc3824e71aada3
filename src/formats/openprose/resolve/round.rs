//! One round of resolving: walk the graph at the selected commits, then choose each repo again.

use std::collections::{BTreeMap, VecDeque};

use super::choose::{Need, RepoChooser};
use super::{Edges, ResolvedRepo, needs_of};
use crate::formats::openprose::names::package;
use crate::model::{CommitId, MAX_DEPTH, MAX_PACKAGES, RepoId};
use crate::project::Unknown;
use crate::util::error::{Error, Result};

/// The commit at which each repo is read. `None` where none could be chosen.
pub type Selection = BTreeMap<RepoId, Option<CommitId>>;

#[derive(Default)]
pub struct Round {
    pub repos: BTreeMap<RepoId, ResolvedRepo>,
    pub edges: Edges,
    /// The repos that are still to be read, each with its depth.
    queue: VecDeque<(RepoId, usize)>,
}

impl Round {
    /// Gathers the needs of every repo that can be reached. One that `selection` lacks is chosen by
    /// the needs seen so far, and added to it.
    pub fn walk(
        direct: &[(RepoId, Need)],
        unrequired: &[RepoId],
        selection: &mut Selection,
        chooser: &RepoChooser<'_>,
    ) -> Result<Self> {
        let mut round = Self::default();
        for (repo, need) in direct {
            round.reach(repo, 1).needs.push(need.clone());
        }
        for repo in unrequired {
            round.reach(repo, 1);
        }
        while let Some((repo, depth)) = round.queue.pop_front() {
            if depth > MAX_DEPTH {
                return Err(too_deep().detail(format!("The chain reaches {repo}")));
            }
            if round.repos.len() > MAX_PACKAGES {
                return Err(Error::new(format!(
                    "The dependencies are past the limit of {MAX_PACKAGES} repos"
                )));
            }
            round.read(&repo, depth, selection, chooser);
        }
        Ok(round)
    }

    /// The repo's entry. The first time, the repo is also queued.
    fn reach(&mut self, repo: &RepoId, depth: usize) -> &mut ResolvedRepo {
        self.repos.entry(repo.clone()).or_insert_with(|| {
            self.queue.push_back((repo.clone(), depth));
            ResolvedRepo {
                needs: Vec::new(),
                choice: Err(Unknown::Pending),
                snapshot: None,
            }
        })
    }

    fn read(
        &mut self,
        repo: &RepoId,
        depth: usize,
        selection: &mut Selection,
        chooser: &RepoChooser<'_>,
    ) {
        let resolved = self.reach(repo, depth);
        // An error is met again, and kept, when the round chooses.
        let first_choice = || chooser.choose(repo, &resolved.needs).ok()?.commit;
        let Some(commit) = selection.entry(repo.clone()).or_insert_with(first_choice) else {
            return;
        };
        let snapshot = chooser.snapshot(repo, commit);
        resolved.snapshot = Some(snapshot.clone());
        let Ok(snapshot) = snapshot else {
            return;
        };
        let moved = !chooser.lock.has_pinned(repo, &snapshot.commit);
        for (child, need) in needs_of(&package(repo), &snapshot.uses, &snapshot.pins, moved) {
            self.reach(&child, depth + 1).needs.push(need);
            self.edges.entry(repo.clone()).or_default().insert(child);
        }
    }

    /// Chooses every repo by all of its needs.
    pub fn choose(&mut self, chooser: &RepoChooser<'_>) -> Selection {
        let mut selection = Selection::new();
        for (repo, resolved) in &mut self.repos {
            resolved
                .needs
                .sort_by(|a, b| a.requirement.by.cmp(&b.requirement.by));
            resolved.choice = chooser.choose(repo, &resolved.needs);
            let commit = match &resolved.choice {
                Ok(choice) => choice.commit.clone(),
                Err(_) => None,
            };
            selection.insert(repo.clone(), commit);
        }
        selection
    }
}

pub fn too_deep() -> Error {
    Error::new(format!(
        "The dependencies are nested past the limit of {MAX_DEPTH} levels"
    ))
}
