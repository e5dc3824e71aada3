//! Answers from git and from the disk, found in the background and remembered.
//!
//! A resolver asks, and never waits. The first time it asks, the work starts, so a repo's fetch
//! begins as soon as the repo is discovered. The resolver is then run again as answers come. Its
//! last run meets nothing pending, so the result cannot depend on the order of the answers.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::hash::Hash;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::time::{Duration, Instant};

use crate::git::{Commit, Rev, Store};
use crate::model::{CommitId, RepoId};
use crate::util::error::{Error, Result};
use crate::util::sync::{Pool, Unpoisoned};

/// A question that may take a fetch to answer.
pub trait Query: Clone + Eq + Hash + Send + 'static {
    type Output: Send + Sync + 'static;

    fn run(&self, store: &Store) -> Result<Self::Output>;
}

/// Why there is no answer.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unknown {
    Pending,
    Failed(Error),
}

impl Unknown {
    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Pending => None,
            Self::Failed(error) => Some(error),
        }
    }

    /// Adds a line to the error, if it is one.
    pub fn detail(self, line: String) -> Self {
        match self {
            Self::Pending => Self::Pending,
            Self::Failed(error) => Self::Failed(error.detail(line)),
        }
    }
}

impl From<Error> for Unknown {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub type Answer<T> = Result<T, Unknown>;

type AnswerTable<Q> = HashMap<Q, Answer<Arc<<Q as Query>::Output>>>;
type QueryJob = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct Memo {
    /// A [`AnswerTable`] for each type of query.
    tables: HashMap<TypeId, Box<dyn Any + Send>>,
    /// How many queries have been asked and not answered.
    running: usize,
    /// How many have been answered.
    answered: u64,
}

impl Memo {
    fn table<Q: Query>(&mut self) -> &mut AnswerTable<Q> {
        let table = self
            .tables
            .entry(TypeId::of::<Q>())
            .or_insert_with(|| Box::new(AnswerTable::<Q>::new()));
        table
            .downcast_mut()
            .expect("a table is filed under its own type")
    }
}

#[derive(Default)]
struct SharedMemo {
    memo: Mutex<Memo>,
    has_answered: Condvar,
}

/// All that a resolver can learn of the world.
pub struct Facts {
    store: Arc<Store>,
    shared: Arc<SharedMemo>,
    /// The work for questions that were first asked in this attempt.
    unstarted: RefCell<Vec<QueryJob>>,
    met_pending: Cell<bool>,
}

impl Facts {
    pub fn ask<Q: Query>(&self, query: Q) -> Answer<Arc<Q::Output>> {
        let answer = self.look_up(query);
        if matches!(answer, Err(Unknown::Pending)) {
            self.met_pending.set(true);
        }
        answer
    }

    /// Starts on a question that will probably be asked. Nobody waits for it until then.
    pub fn prefetch<Q: Query>(&self, query: Q) {
        // The answer, or its error, is kept for whoever asks.
        self.look_up(query).ok();
    }

    /// Says where `repo` is, if that is not at its https URL. The first URL given for a repo is
    /// kept.
    pub fn tell_url(&self, repo: &RepoId, url: &str) {
        self.store.use_url(repo, url);
    }

    /// Says that a package is the folder or file at `path` of `repo`, so that the rest need not be
    /// fetched.
    pub fn tell_path(&self, repo: &RepoId, path: &str) {
        self.store.use_path(repo, path);
    }

    /// Says that a query will read `path`, so that one request can bring the files of many.
    pub fn expect_to_read(&self, repo: &RepoId, commit: &CommitId, path: &str) {
        self.store.expect(repo, commit, path);
    }

    fn look_up<Q: Query>(&self, query: Q) -> Answer<Arc<Q::Output>> {
        let mut memo = self.shared.memo.locked();
        if let Some(answer) = memo.table::<Q>().get(&query) {
            return answer.clone();
        }
        memo.table().insert(query.clone(), Err(Unknown::Pending));
        memo.running += 1;

        let (shared, store) = (self.shared.clone(), self.store.clone());
        self.unstarted.borrow_mut().push(Box::new(move || {
            let answer = match catch_unwind(AssertUnwindSafe(|| query.run(&store))) {
                Ok(outcome) => outcome.map(Arc::new).map_err(Unknown::Failed),
                Err(_) => Err(Error::new("An internal error stopped a fetch")
                    .hint("This is a bug in prosedeps. Please report it.")
                    .into()),
            };
            let mut memo = shared.memo.locked();
            memo.table().insert(query, answer);
            memo.running -= 1;
            memo.answered += 1;
            shared.has_answered.notify_all();
        }));
        Err(Unknown::Pending)
    }

    fn new(store: &Arc<Store>) -> Self {
        Self {
            store: store.clone(),
            shared: Arc::default(),
            unstarted: RefCell::default(),
            met_pending: false.into(),
        }
    }

    /// Lets answers gather for up to `rest`, then waits until more than `seen` have come.
    fn wait(&self, seen: u64, rest: Duration) -> Result<()> {
        let SharedMemo { memo, has_answered } = &*self.shared;
        drop(has_answered.wait_timeout_while(memo.locked(), rest, |memo| memo.running > 0));
        while memo.locked().answered == seen {
            self.store.cancel().check()?;
            drop(has_answered.wait_timeout_while(
                memo.locked(),
                Duration::from_millis(50),
                |memo| memo.answered == seen,
            ));
        }
        Ok(())
    }
}

/// Runs `attempt` until it meets nothing pending. `partial` sees each earlier result.
pub fn settle<T>(
    store: &Arc<Store>,
    mut attempt: impl FnMut(&Facts) -> T,
    mut partial: impl FnMut(T),
) -> Result<T> {
    let facts = Facts::new(store);
    let pool = Pool::new(store.settings().jobs);
    loop {
        let began = Instant::now();
        let seen = facts.shared.memo.locked().answered;
        let result = attempt(&facts);
        // Resting ten times as long as an attempt took keeps retries to a tenth of one core.
        let rest =
            (began.elapsed() * 10).clamp(Duration::from_millis(2), Duration::from_millis(250));
        store.cancel().check()?;
        if !facts.met_pending.take() {
            return Ok(result);
        }
        for job in facts.unstarted.take() {
            pool.spawn(job);
        }
        partial(result);
        facts.wait(seen, rest)?;
    }
}

/// [`settle`], with one question answered at a time. `pick` is given the number that wait, and
/// chooses the next.
#[cfg(test)]
pub fn settle_in_order<T>(
    store: &Arc<Store>,
    mut attempt: impl FnMut(&Facts) -> T,
    mut pick: impl FnMut(usize) -> usize,
) -> T {
    let facts = Facts::new(store);
    loop {
        let result = attempt(&facts);
        if !facts.met_pending.take() {
            return result;
        }
        let mut waiting = facts.unstarted.borrow_mut();
        let next = pick(waiting.len());
        waiting.remove(next)();
    }
}

/// The commit that a rev names, which is then in the cache.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Locate(pub RepoId, pub Rev);

impl Query for Locate {
    type Output = Commit;

    fn run(&self, store: &Store) -> Result<Commit> {
        let id = store.locate(&self.0, &self.1)?;
        store.read(&self.0, &[&id], |objects| objects.commit(&id))
    }
}

/// Whether the first commit is the second or one of its ancestors.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct IsAncestor(pub RepoId, pub CommitId, pub CommitId);

impl Query for IsAncestor {
    type Output = bool;

    fn run(&self, store: &Store) -> Result<bool> {
        store.read(&self.0, &[&self.1, &self.2], |objects| {
            objects.is_ancestor(&self.1, &self.2)
        })
    }
}
