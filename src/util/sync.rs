//! The shared runtime, parallel work, and cancellation.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use super::error::{Error, Result};

/// One worker drives all sockets and timers.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread()
        .worker_threads(1)
        .enable_all()
        .build()
        .expect("failed to start the runtime's thread")
});

/// Threads for blocking jobs, started as they are needed and never more than a set number.
///
/// A semaphore in front of the shared pool is not enough. On a busy machine a finished thread is
/// slow to count as idle, so that pool grows to hundreds of threads, and each write to one of gix's
/// `ArcSwap`s visits all of them.
pub struct Pool(Option<Runtime>);

impl Pool {
    pub fn new(threads: usize) -> Self {
        let runtime = Builder::new_current_thread()
            .max_blocking_threads(threads.max(1))
            .build()
            .expect("a runtime without drivers needs nothing from the system");
        Self(Some(runtime))
    }

    pub fn spawn(&self, job: impl FnOnce() + Send + 'static) {
        if let Some(runtime) = &self.0 {
            runtime.spawn_blocking(job);
        }
    }
}

impl Drop for Pool {
    /// Does not wait, since one of the jobs may be what drops it.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}

/// Calls `work` for each item on up to `threads` threads. The results are in the order of `items`.
pub fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    work: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let queue = Mutex::new(items.iter().enumerate());
    let results = Mutex::new(Vec::new());
    let worker = || {
        loop {
            let Some((index, item)) = queue.locked().next() else {
                break;
            };
            let result = work(item);
            results.locked().push((index, result));
        }
    };
    std::thread::scope(|scope| {
        for _ in 1..threads.min(items.len()) {
            let spawned = std::thread::Builder::new().spawn_scoped(scope, worker);
            // If no more threads can be started, the existing ones do all the work.
            if spawned.is_err() {
                break;
            }
        }
        worker();
    });
    let mut results = std::mem::take(&mut *results.locked());
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs `there` on another thread while `here` runs on this one.
pub fn meanwhile<A: Send, B>(there: impl Fn() -> A + Sync, here: impl FnOnce() -> B) -> (A, B) {
    std::thread::scope(|scope| {
        let spawned = std::thread::Builder::new().spawn_scoped(scope, &there);
        let second = here();
        let first = match spawned.map(|thread| thread.join()) {
            Ok(Ok(first)) => first,
            Ok(Err(panic)) => std::panic::resume_unwind(panic),
            // No more threads can be started.
            Err(_) => there(),
        };
        (first, second)
    })
}

/// How many threads to use for work that does not wait for the network.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// A cancellation signal in two forms: a flag for gix, a future for sockets.
#[derive(Debug, Clone, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    token: CancellationToken,
}

impl Cancel {
    pub fn cancel(&self) {
        self.flag.store(true, Ordering::SeqCst);
        self.token.cancel();
    }

    pub fn is_cancelled(&self) -> bool {
        self.flag.load(Ordering::SeqCst)
    }

    /// Fails once the run is cancelled.
    pub fn check(&self) -> Result<()> {
        if self.is_cancelled() {
            Err(Error::cancelled())
        } else {
            Ok(())
        }
    }

    pub fn flag(&self) -> &AtomicBool {
        &self.flag
    }

    /// Blocks on `work`; `None` if it was cancelled first.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        RUNTIME.block_on(self.token.run_until_cancelled(work))
    }
}

pub trait Unpoisoned<T> {
    /// Locks the mutex, ignoring poisoning. The data in these mutexes is consistent after every
    /// statement, so a panic cannot corrupt it.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Unpoisoned<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
