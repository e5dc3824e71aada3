//! Answers from git, fetched in the background and remembered.
//!
//! A resolver asks and never waits. The first asking starts the work, so a repo's fetch begins the moment it
//! is discovered; and a resolver that got no `Pending` has computed a pure function of true answers, so its
//! result cannot depend on the order in which they came.

use std::{
    any::{Any, TypeId},
    collections::HashMap,
    hash::Hash,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::{Arc, Condvar, Mutex},
    time::{Duration, Instant},
};

use crate::{
    error::{Error, Result},
    git::{Commit, Rev, Store},
    model::{CommitId, RepoId},
    sync::{Pool, Unpoisoned},
};

/// A question that may take a fetch to answer.
pub trait Query: Clone + Eq + Hash + Send + 'static {
    type Output: Send + Sync + 'static;

    fn run(&self, store: &Store) -> Result<Self::Output>;
}

#[derive(Debug)]
pub enum Answer<T> {
    Pending,
    Ready(Arc<T>),
    Failed(Error),
}

impl<T> Clone for Answer<T> {
    fn clone(&self) -> Self {
        match self {
            Self::Pending => Self::Pending,
            Self::Ready(value) => Self::Ready(value.clone()),
            Self::Failed(error) => Self::Failed(error.clone()),
        }
    }
}

impl<T> Answer<T> {
    /// For use with `?`: the error is `None` while the answer is pending.
    pub fn get(self) -> Result<Arc<T>, Option<Error>> {
        match self {
            Self::Pending => Err(None),
            Self::Ready(value) => Ok(value),
            Self::Failed(error) => Err(Some(error)),
        }
    }
}

#[derive(Default)]
struct Memo {
    /// For each type of query, a `HashMap<Q, Answer<Q::Output>>`.
    tables: HashMap<TypeId, Box<dyn Any + Send>>,
    running: usize,
    answered: u64,
}

impl Memo {
    fn table<Q: Query>(&mut self) -> &mut HashMap<Q, Answer<Q::Output>> {
        let table =
            self.tables.entry(TypeId::of::<Q>()).or_insert_with(|| Box::new(HashMap::<Q, Answer<Q::Output>>::new()));
        table.downcast_mut().expect("a table is filed under its own type")
    }
}

pub struct Facts {
    store: Arc<Store>,
    pool: Pool,
    memo: Arc<(Mutex<Memo>, Condvar)>,
    met_pending: std::cell::Cell<bool>,
}

impl Facts {
    pub fn new(store: Arc<Store>) -> Self {
        Self { pool: Pool::new(store.settings().jobs), store, memo: Arc::default(), met_pending: false.into() }
    }

    /// For calls that never block, such as [`Store::use_url`].
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn ask<Q: Query>(&self, query: Q) -> Answer<Q::Output> {
        let answer = self.start(query);
        self.met_pending.set(self.met_pending.get() || matches!(answer, Answer::Pending));
        answer
    }

    /// Starts on a question that will probably be asked. Nobody waits for it until then.
    pub fn start<Q: Query>(&self, query: Q) -> Answer<Q::Output> {
        let mut memo = self.memo.0.locked();
        if let Some(answer) = memo.table::<Q>().get(&query) {
            return answer.clone();
        }
        memo.table().insert(query.clone(), Answer::Pending);
        memo.running += 1;
        let shared = self.memo.clone();
        let store = self.store.clone();
        self.pool.spawn(move || {
            let answer = match catch_unwind(AssertUnwindSafe(|| query.run(&store))) {
                Ok(Ok(value)) => Answer::Ready(Arc::new(value)),
                Ok(Err(error)) => Answer::Failed(error),
                Err(_) => Answer::Failed(Error::new("An internal error stopped a fetch")),
            };
            let mut memo = shared.0.locked();
            memo.table().insert(query, answer);
            memo.running -= 1;
            memo.answered += 1;
            shared.1.notify_all();
        });
        Answer::Pending
    }

    /// Runs `attempt` until it meets nothing pending. `partial` sees each earlier result.
    pub fn settle<T>(&self, mut attempt: impl FnMut(&Self) -> T, mut partial: impl FnMut(T)) -> Result<T> {
        let (memo, changed) = &*self.memo;
        loop {
            let (began, seen) = (Instant::now(), memo.locked().answered);
            self.met_pending.set(false);
            let result = attempt(self);
            self.store.cancel().check()?;
            if !self.met_pending.get() {
                return Ok(result);
            }
            partial(result);
            // Let answers gather, so that trying again takes at most about a tenth of one core.
            let rest = (began.elapsed() * 10).clamp(Duration::from_millis(2), Duration::from_millis(250));
            drop(changed.wait_timeout_while(memo.locked(), rest, |memo| memo.running > 0));
            while memo.locked().answered == seen {
                self.store.cancel().check()?;
                drop(
                    changed.wait_timeout_while(memo.locked(), Duration::from_millis(50), |memo| memo.answered == seen),
                );
            }
        }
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
        store.read(&self.0, &[&self.1, &self.2], |objects| objects.is_ancestor(&self.1, &self.2))
    }
}
