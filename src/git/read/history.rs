//! Walks over a repo's history that share their work. Hundreds of packages may be folders of one
//! repo, and each asks about much the same commits. All that is kept is keyed by object id, so it
//! never goes stale.

use std::sync::{Arc, OnceLock};

use gix::ObjectId;
use gix::hashtable::HashMap;
use gix::revision::walk::Sorting;

use super::tree_change::TreeChange;
use crate::git::damaged;
use crate::util::error::Result;
use crate::util::sync::Cancel;

#[derive(Default)]
pub(in crate::git) struct History {
    commits: HashMap<ObjectId, Arc<CommitNode>>,
    /// By tip.
    walks: HashMap<ObjectId, Vec<Arc<Walk>>>,
}

struct CommitNode {
    id: ObjectId,
    tree: ObjectId,
    parents: Vec<Parent>,
}

struct Parent {
    id: ObjectId,
    /// From its tree to the child's.
    change: OnceLock<TreeChange>,
}

/// The commits of a tip that `known` lacks, newest first.
struct Walk {
    known: Option<ObjectId>,
    commits: Vec<WalkedCommit>,
}

struct WalkedCommit {
    commit: Arc<CommitNode>,
    /// The index of each parent in the walk, if it is part of the walk.
    parents: Vec<Option<usize>>,
}

/// Some of a walk's commits: those that its tip has and another commit lacks.
pub(in crate::git) struct CommitRange {
    walk: Arc<Walk>,
    /// Whether each commit of the walk is in the range.
    includes: Vec<bool>,
}

impl History {
    /// The commits of `tip` that `known` lacks. An earlier walk that went at least as far back is
    /// used again.
    pub fn range(
        &mut self,
        repository: &gix::Repository,
        tip: ObjectId,
        known: Option<ObjectId>,
        cancel: &Cancel,
    ) -> Result<CommitRange> {
        let earlier = self.walks.get(&tip).map(Vec::as_slice).unwrap_or_default();
        if let Some(range) = earlier
            .iter()
            .find_map(|walk| CommitRange::within(walk, known))
        {
            return Ok(range);
        }
        let walk = Arc::new(self.walk(repository, tip, known, cancel)?);
        self.walks.entry(tip).or_default().push(walk.clone());
        Ok(CommitRange::all_of(walk))
    }

    fn walk(
        &mut self,
        repository: &gix::Repository,
        tip: ObjectId,
        known: Option<ObjectId>,
        cancel: &Cancel,
    ) -> Result<Walk> {
        let shallow_commits = repository.shallow_commits().map_err(damaged)?;
        let walk = repository
            .rev_walk([tip])
            .with_hidden(known)
            .sorting(Sorting::ByCommitTime(Default::default()));
        let mut commits = Vec::new();
        for info in walk.all().map_err(damaged)? {
            cancel.check()?;
            let id = info.map_err(damaged)?.id;
            if !self.commits.contains_key(&id) {
                let mut commit = CommitNode::read(repository, id).map_err(damaged)?;
                // The remote itself lacks the parents of these.
                if shallow_commits
                    .as_ref()
                    .is_some_and(|oldest| oldest.contains(&id))
                {
                    commit.parents.clear();
                }
                self.commits.insert(id, Arc::new(commit));
            }
            commits.push(self.commits[&id].clone());
        }

        let positions: HashMap<_, _> = commits
            .iter()
            .enumerate()
            .map(|(at, commit)| (commit.id, at))
            .collect();
        let walked = |commit: Arc<CommitNode>| {
            let parents = commit
                .parents
                .iter()
                .map(|parent| positions.get(&parent.id).copied())
                .collect();
            WalkedCommit { commit, parents }
        };
        Ok(Walk {
            known,
            commits: commits.into_iter().map(walked).collect(),
        })
    }
}

impl CommitNode {
    fn read(repository: &gix::Repository, id: ObjectId) -> gix::Result<Self> {
        let commit = repository.find_commit(id)?;
        let parents = commit
            .parent_ids()
            .map(|id| Parent {
                id: id.detach(),
                change: OnceLock::new(),
            })
            .collect();
        Ok(Self {
            id,
            tree: commit.tree_id()?.detach(),
            parents,
        })
    }

    fn has_parent(&self, id: ObjectId) -> bool {
        self.parents.iter().any(|parent| parent.id == id)
    }

    /// The index of the first parent whose content at `path` is the same.
    fn parent_with_same(
        &self,
        repository: &gix::Repository,
        path: &[&str],
    ) -> gix::Result<Option<usize>> {
        for (number, parent) in self.parents.iter().enumerate() {
            let change = match parent.change.get() {
                Some(change) => change,
                None => {
                    let old_tree = repository.find_commit(parent.id)?.tree_id()?.detach();
                    parent
                        .change
                        .get_or_init(|| TreeChange::between(Some(old_tree), Some(self.tree)))
                }
            };
            if !change.touches(repository, path)? {
                return Ok(Some(number));
            }
        }
        Ok(None)
    }
}

impl CommitRange {
    fn all_of(walk: Arc<Walk>) -> Self {
        Self {
            includes: vec![true; walk.commits.len()],
            walk,
        }
    }

    /// The commits of `walk` that `known` lacks. `None` unless `known` has all that the walk left
    /// out.
    fn within(walk: &Arc<Walk>, known: Option<ObjectId>) -> Option<Self> {
        let mut range = Self::all_of(walk.clone());
        if known == walk.known {
            return Some(range);
        }
        let mut has_all_left_out = walk.known.is_none();
        let start = walk
            .commits
            .iter()
            .position(|walked| Some(walked.commit.id) == known)?;
        let mut pending = vec![start];
        while let Some(at) = pending.pop() {
            if !range.includes[at] {
                continue;
            }
            range.includes[at] = false;
            let walked = &walk.commits[at];
            if walk
                .known
                .is_some_and(|left_out| walked.commit.has_parent(left_out))
            {
                has_all_left_out = true;
            }
            pending.extend(walked.parents.iter().flatten());
        }
        has_all_left_out.then_some(range)
    }

    fn commits(&self) -> impl Iterator<Item = &CommitNode> {
        let included = self
            .walk
            .commits
            .iter()
            .zip(&self.includes)
            .filter(|(_, is_included)| **is_included);
        included.map(|(walked, _)| &*walked.commit)
    }

    /// Newest first.
    pub fn ids(&self) -> Vec<ObjectId> {
        self.commits().map(|commit| commit.id).collect()
    }

    pub fn has_child_of(&self, id: ObjectId) -> bool {
        self.commits().any(|commit| commit.has_parent(id))
    }

    /// Those that `git log -- path` lists: the commits that change `path` against every parent.
    /// Behind a merge that took it from one parent, only that parent is followed.
    pub fn touching(
        &self,
        repository: &gix::Repository,
        path: &str,
        cancel: &Cancel,
    ) -> Result<Vec<ObjectId>> {
        let path: Vec<_> = path.split('/').collect();
        let commits = &self.walk.commits;
        if commits.is_empty() {
            return Ok(Vec::new());
        }
        let mut is_unvisited = self.includes.clone();
        let mut touching = Vec::new();
        // A walk begins with its tip.
        let mut pending = vec![0];
        while let Some(at) = pending.pop() {
            if !is_unvisited[at] {
                continue;
            }
            is_unvisited[at] = false;
            cancel.check()?;
            let WalkedCommit { commit, parents } = &commits[at];
            if let Some(number) = commit
                .parent_with_same(repository, &path)
                .map_err(damaged)?
            {
                if let Some(parent) = parents[number] {
                    pending.push(parent);
                }
                continue;
            }
            let from_nothing = TreeChange::between(None, Some(commit.tree));
            if !parents.is_empty() || from_nothing.touches(repository, &path).map_err(damaged)? {
                touching.push(at);
                pending.extend(parents.iter().flatten());
            }
        }
        touching.sort_unstable();
        Ok(touching
            .into_iter()
            .map(|at| commits[at].commit.id)
            .collect())
    }
}
