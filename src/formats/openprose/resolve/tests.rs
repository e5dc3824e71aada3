//! Resolution over random worlds, with the answers of git arriving in random orders.

use std::cell::RefCell;

use proptest::prelude::*;

use super::*;
use crate::formats::openprose::files::lock::Lock;
use crate::formats::openprose::resolve::git_facts::GitFacts;
use crate::formats::openprose::source::reference::Reference;
use crate::git::{Commit, Rev};
use crate::model::{Goal, Request};
use crate::project::Unknown;
use crate::resolve::cooldown::{CooldownFacts, OldEnough, TaggedCommit};
use crate::util::error::ErrorKind;

const REPOS: usize = 6;
const VERSIONS: usize = 3;

/// A reference to the repo with this number.
#[derive(Debug, Clone)]
struct Link {
    to: usize,
    tie: Tie,
}

#[derive(Debug, Clone, Copy)]
enum Tie {
    NameAlone,
    RequirersLock(usize),
    Version(usize),
}

#[derive(Debug)]
struct World {
    /// For each repo and version: the day of the commit, and what it refers to.
    commits: Vec<Vec<(i64, Vec<Link>)>>,
    arrived: RefCell<BTreeSet<String>>,
    waiting: RefCell<BTreeSet<String>>,
}

fn repo(number: usize) -> RepoId {
    RepoId::new(&format!("a.b/c/{number}")).unwrap()
}

fn id(version: usize) -> CommitId {
    CommitId::parse(&version.to_string().repeat(40)).unwrap()
}

fn number(text: &str) -> usize {
    text[text.len() - 1..].parse().unwrap()
}

fn uses(edges: &[Link]) -> Vec<Use> {
    let written = |Link { to, tie }: &Link| match tie {
        Tie::Version(version) => format!("{}@v{version}", repo(*to)),
        Tie::NameAlone | Tie::RequirersLock(_) => repo(*to).to_string(),
    };
    edges
        .iter()
        .map(|edge| Use {
            file: "f".into(),
            line: 1,
            reference: Reference::from_argument(&written(edge)).unwrap(),
        })
        .collect()
}

impl World {
    fn gate(&self, question: String) -> Answer<()> {
        if self.arrived.borrow().contains(&question) {
            return Ok(());
        }
        self.waiting.borrow_mut().insert(question);
        Err(Unknown::Pending)
    }

    fn settle(&self, direct: &[Link], lock: &Lock, goal: Goal, order: &[usize]) -> Resolution {
        self.arrived.take();
        for pick in order.iter().cycle().take(1000) {
            let resolution = resolve(
                &uses(direct),
                None,
                &RepoChooser {
                    lock,
                    request: &Request::new(goal.clone()),
                    facts: self,
                },
            );
            let waiting = Vec::from_iter(self.waiting.take());
            if waiting.is_empty() {
                return resolution;
            }
            self.arrived
                .borrow_mut()
                .insert(waiting[pick % waiting.len()].clone());
        }
        panic!("resolution did not end");
    }
}

impl CooldownFacts for World {
    fn old_enough(&self, _query: OldEnough) -> Answer<Arc<Option<TaggedCommit>>> {
        unreachable!("no request here has a cooldown")
    }
}

impl GitFacts for World {
    fn locate(&self, repo: &RepoId, rev: Rev) -> Answer<Arc<Commit>> {
        self.gate(format!("{repo} {rev:?}"))?;
        let version = match rev {
            Rev::Head => VERSIONS - 1,
            Rev::Name(name) => number(&name),
            Rev::Commit(id) => number(id.as_str()),
        };
        let time = self.commits[number(repo.as_str())][version].0;
        Ok(Arc::new(Commit {
            id: id(version),
            time,
            author: String::new(),
            subject: String::new(),
            breaking: false,
        }))
    }

    fn snapshot(&self, of: &RepoId, commit: &CommitId) -> Answer<Arc<ScannedCommit>> {
        self.gate(format!("{of} {commit}"))?;
        let mut edges = self.commits[number(of.as_str())][number(commit.as_str())]
            .1
            .clone();
        edges.retain(|link| repo(link.to) != *of);
        let pins = edges
            .iter()
            .filter_map(|link| match link.tie {
                Tie::RequirersLock(version) | Tie::Version(version) => {
                    Some((repo(link.to), id(version)))
                }
                Tie::NameAlone => None,
            })
            .collect();
        Ok(Arc::new(ScannedCommit {
            commit: commit.clone(),
            uses: uses(&edges),
            pins,
            files: BTreeSet::new(),
            warnings: Vec::new(),
        }))
    }

    fn is_a_tag(&self, _repo: &RepoId, _name: &str) -> Answer<bool> {
        Ok(true)
    }

    fn is_ancestor(&self, repo: &RepoId, ancestor: &CommitId, of: &CommitId) -> Answer<bool> {
        self.gate(format!("{repo} {ancestor} {of}"))
            .map(|()| ancestor <= of)
    }
}

fn edges() -> impl Strategy<Value = Vec<Link>> {
    let tie = prop_oneof![
        2 => Just(Tie::NameAlone),
        1 => (0..VERSIONS).prop_map(Tie::RequirersLock),
        1 => (0..VERSIONS).prop_map(Tie::Version),
    ];
    let link = (0..REPOS, tie).prop_map(|(to, tie)| Link { to, tie });
    prop::collection::vec(link, 0..3)
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn resolution_ends_the_same_in_any_order_and_then_stands(
        commits in prop::collection::vec(prop::collection::vec((0..3i64, edges()), VERSIONS), REPOS),
        direct in edges(),
        pins in prop::collection::btree_map(0..REPOS, 0..VERSIONS, 0..4),
        update: bool,
        orders in prop::array::uniform2(prop::collection::vec(0..64usize, 8)),
    ) {
        let world = World { commits, arrived: RefCell::default(), waiting: RefCell::default() };
        let mut lock = Lock::default();
        lock.pins = pins.iter().map(|(number, version)| (repo(*number), id(*version))).collect();
        let goal = if update { Goal::Update(None) } else { Goal::Install };
        let first = world.settle(&direct, &lock, goal.clone(), &orders[0]);
        prop_assert_eq!(&first, &world.settle(&direct, &lock, goal, &orders[1]));

        if let Some(error) = &first.error {
            prop_assert_eq!(error.kind, ErrorKind::Cycle, "{}", error);
            return Ok(());
        }
        let install = Request::new(Goal::Install);
        let written = next_lock::next_lock(&lock, &first, &install);
        let again = world.settle(&direct, &written, Goal::Install, &orders[0]);
        prop_assert_eq!(&next_lock::next_lock(&written, &again, &install), &written);
        prop_assert!(again.repos.values().all(|resolved| resolved.choice.as_ref().unwrap().conflict.is_none()));
    }
}
