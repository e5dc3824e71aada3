//! Walks over a repo's history that share their work. Hundreds of packages may be folders of one repo, and each asks
//! about much the same commits. All that is kept is keyed by object id, so it never goes stale.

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
    commits: HashMap<ObjectId, Arc<Node>>,
    /// By tip.
    walks: HashMap<ObjectId, Vec<Arc<Walk>>>,
}

struct Node {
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
    steps: Vec<Step>,
}

struct Step {
    commit: Arc<Node>,
    /// Where each parent stands in the walk, if it does.
    parents: Vec<Option<usize>>,
}

/// Some of a walk's commits: those that its tip has and another commit lacks.
pub(in crate::git) struct Range {
    walk: Arc<Walk>,
    /// For each step of the walk.
    includes: Vec<bool>,
}

impl History {
    /// The commits of `tip` that `known` lacks. An earlier walk that went at least as far back is used again.
    pub fn range(
        &mut self,
        repository: &gix::Repository,
        tip: ObjectId,
        known: Option<ObjectId>,
        cancel: &Cancel,
    ) -> Result<Range> {
        let earlier = self.walks.get(&tip).map(Vec::as_slice).unwrap_or_default();
        if let Some(range) = earlier.iter().find_map(|walk| Range::within(walk, known)) {
            return Ok(range);
        }
        let walk = Arc::new(self.walk(repository, tip, known, cancel)?);
        self.walks.entry(tip).or_default().push(walk.clone());
        Ok(Range::all_of(walk))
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
                let mut commit = Node::read(repository, id).map_err(damaged)?;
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
        let step = |commit: Arc<Node>| {
            let parents = commit
                .parents
                .iter()
                .map(|parent| positions.get(&parent.id).copied())
                .collect();
            Step { commit, parents }
        };
        Ok(Walk {
            known,
            steps: commits.into_iter().map(step).collect(),
        })
    }
}

impl Node {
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

    /// The number of the first parent that has the same at `path`.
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

impl Range {
    fn all_of(walk: Arc<Walk>) -> Self {
        Self {
            includes: vec![true; walk.steps.len()],
            walk,
        }
    }

    /// The commits of `walk` that `known` lacks. `None` unless `known` has all that the walk left out.
    fn within(walk: &Arc<Walk>, known: Option<ObjectId>) -> Option<Self> {
        let mut range = Self::all_of(walk.clone());
        if known == walk.known {
            return Some(range);
        }
        let mut has_all_left_out = walk.known.is_none();
        let mut open = vec![
            walk.steps
                .iter()
                .position(|step| Some(step.commit.id) == known)?,
        ];
        while let Some(at) = open.pop() {
            if std::mem::take(&mut range.includes[at]) {
                let step = &walk.steps[at];
                has_all_left_out |= walk
                    .known
                    .is_some_and(|left_out| step.commit.has_parent(left_out));
                open.extend(step.parents.iter().flatten());
            }
        }
        has_all_left_out.then_some(range)
    }

    fn commits(&self) -> impl Iterator<Item = &Node> {
        let included = self
            .walk
            .steps
            .iter()
            .zip(&self.includes)
            .filter(|(_, is_included)| **is_included);
        included.map(|(step, _)| &*step.commit)
    }

    /// Newest first.
    pub fn ids(&self) -> Vec<ObjectId> {
        self.commits().map(|commit| commit.id).collect()
    }

    pub fn has_child_of(&self, id: ObjectId) -> bool {
        self.commits().any(|commit| commit.has_parent(id))
    }

    /// Those that `git log -- path` lists: the commits that change `path` against every parent. Behind a merge that
    /// took it from one parent, only that parent is followed.
    pub fn touching(
        &self,
        repository: &gix::Repository,
        path: &str,
        cancel: &Cancel,
    ) -> Result<Vec<ObjectId>> {
        let path: Vec<_> = path.split('/').collect();
        let steps = &self.walk.steps;
        let mut is_unvisited = self.includes.clone();
        let mut touching = Vec::new();
        // A walk begins with its tip.
        let mut open = Vec::from_iter((!steps.is_empty()).then_some(0));
        while let Some(at) = open.pop() {
            if !std::mem::take(&mut is_unvisited[at]) {
                continue;
            }
            cancel.check()?;
            let Step { commit, parents } = &steps[at];
            if let Some(number) = commit
                .parent_with_same(repository, &path)
                .map_err(damaged)?
            {
                open.extend(parents[number]);
                continue;
            }
            let from_nothing = TreeChange::between(None, Some(commit.tree));
            if !parents.is_empty() || from_nothing.touches(repository, &path).map_err(damaged)? {
                touching.push(at);
                open.extend(parents.iter().flatten());
            }
        }
        touching.sort_unstable();
        Ok(touching.into_iter().map(|at| steps[at].commit.id).collect())
    }
}
