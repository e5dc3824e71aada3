//! The shared runtime, and the means to stop its work.

use std::sync::{
    Arc, LazyLock, Mutex, MutexGuard, PoisonError,
    atomic::{AtomicBool, Ordering},
};

use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

/// One worker drives all sockets and timers.
pub static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    Builder::new_multi_thread().worker_threads(1).enable_all().build().expect("the system gives a thread")
});

/// Threads for blocking jobs, started as they are needed and never more than a set number.
///
/// A semaphore in front of the shared pool would not do: on a busy machine a finished thread is slow to count as
/// idle, so that pool grows to hundreds, and each write to one of gix's `ArcSwap`s visits every thread.
pub struct Pool(Option<Runtime>);

impl Pool {
    pub fn new(threads: usize) -> Self {
        let runtime = Builder::new_current_thread().max_blocking_threads(threads.max(1)).build();
        Self(Some(runtime.expect("a runtime without drivers needs nothing from the system")))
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

/// One signal in the two shapes that are needed: a flag for gix, a future for sockets.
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

    pub fn flag(&self) -> &AtomicBool {
        &self.flag
    }

    /// Blocks on `work`; `None` if it was cancelled first.
    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        RUNTIME.block_on(self.token.run_until_cancelled(work))
    }
}

pub trait Unpoisoned<T> {
    /// The guard, also after a panic elsewhere: what these mutexes hold is whole between any two statements.
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Unpoisoned<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        self.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
