//! What a lock says, apart from how it is written; and how two sides of that are merged.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{CommitId, RepoId};

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Entries {
    pub pins: BTreeMap<RepoId, CommitId>,
    /// The commit that each `@version` resolved to when it was first seen, or last updated.
    pub versions: BTreeMap<(RepoId, String), CommitId>,
    pub holds: BTreeSet<RepoId>,
    pub settled: BTreeMap<RepoId, Settlement>,
}

/// The user's choice in a version conflict.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settlement {
    pub commit: CommitId,
    /// The other commits that were asked for.
    pub against: BTreeSet<CommitId>,
}

impl Settlement {
    /// Whether the choice still applies to a pin at `commit`, when these commits are asked for.
    pub fn covers<'a>(
        &self,
        commit: &CommitId,
        mut asked: impl Iterator<Item = &'a CommitId>,
    ) -> bool {
        self.commit.same(commit)
            && asked.all(|one| one.same(commit) || self.against.iter().any(|known| known.same(one)))
    }
}

impl Entries {
    /// An abbreviated id says the same as the full one.
    pub fn say_the_same(&self, other: &Self) -> bool {
        fn same<K: PartialEq>(a: &BTreeMap<K, CommitId>, b: &BTreeMap<K, CommitId>) -> bool {
            a.keys().eq(b.keys()) && a.values().zip(b.values()).all(|(a, b)| a.same(b))
        }
        same(&self.pins, &other.pins)
            && same(&self.versions, &other.versions)
            && self.holds == other.holds
            && self.settled == other.settled
    }

    /// A three-way merge. If both sides changed an entry, ours is used. Also returns their commit
    /// for each pin that both sides changed.
    pub fn merge(base: &Self, ours: &Self, theirs: &Self) -> (Self, BTreeMap<RepoId, CommitId>) {
        let (pins, conflicts) = merge_maps(&base.pins, &ours.pins, &theirs.pins, CommitId::same);
        let (versions, _) = merge_maps(
            &base.versions,
            &ours.versions,
            &theirs.versions,
            CommitId::same,
        );
        let (settled, _) = merge_maps(
            &base.settled,
            &ours.settled,
            &theirs.settled,
            Settlement::eq,
        );
        let is_released = |repo: &&RepoId| {
            base.holds.contains(repo) && ours.holds.contains(repo) != theirs.holds.contains(repo)
        };
        let holds = ours
            .holds
            .union(&theirs.holds)
            .filter(|repo| !is_released(repo))
            .cloned()
            .collect();
        let merged = Self {
            pins,
            versions,
            holds,
            settled,
        };
        (merged, conflicts)
    }
}

/// The merged map, and their value wherever both sides have a new one. An entry that one side
/// changed and the other removed stays, since it can be removed again and the change could not be
/// guessed.
fn merge_maps<K: Ord + Clone, V: Clone>(
    base: &BTreeMap<K, V>,
    ours: &BTreeMap<K, V>,
    theirs: &BTreeMap<K, V>,
    same: fn(&V, &V) -> bool,
) -> (BTreeMap<K, V>, BTreeMap<K, V>) {
    let agree = |a: Option<&V>, b: Option<&V>| match (a, b) {
        (Some(a), Some(b)) => same(a, b),
        (a, b) => a.is_none() && b.is_none(),
    };
    let mut merged = BTreeMap::new();
    let mut conflicts = BTreeMap::new();
    for key in ours.keys().chain(theirs.keys()) {
        let (was, ours, theirs) = (base.get(key), ours.get(key), theirs.get(key));
        let value = if agree(ours, theirs) || agree(was, theirs) {
            ours
        } else if agree(was, ours) {
            theirs
        } else {
            if let (Some(_), Some(theirs)) = (ours, theirs) {
                conflicts.insert(key.clone(), theirs.clone());
            }
            ours.or(theirs)
        };
        if let Some(value) = value {
            merged.insert(key.clone(), value.clone());
        }
    }
    (merged, conflicts)
}
