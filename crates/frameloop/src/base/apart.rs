//! Threads for work that must keep off the runtime's workers.
//!
//! They are not the blocking pool of the loop's runtime, which the application's own blocking work can use up.

use std::sync::{Arc, LazyLock, Mutex};

use tokio::runtime::{self, Runtime};
use tokio::task::JoinError;

use super::fence::{self, Discarded, lock};
use super::time::hold_paused_time;

/// Each loop has one piece of work in a pool at a time, so it takes this many slow loops at once to hold up another.
const MAX_THREADS: usize = 512;

/// For encoding a state, reading it back, and dropping it.
pub(crate) static FOR_STATES: Pool = Pool(LazyLock::new(|| new_pool("frameloop-state")));

/// For the stages of loops that block, and the naps of a precise clock that has no timerfd.
pub(crate) static FOR_SYSTEMS: Pool = Pool(LazyLock::new(|| new_pool("frameloop-system")));

/// Of the runtime, only the blocking pool is used. That starts threads as they are needed, and ends those that idle.
pub(crate) struct Pool(LazyLock<Runtime>);

fn new_pool(name: &str) -> Runtime {
    let mut pool = runtime::Builder::new_current_thread();
    pool.thread_name(name).max_blocking_threads(MAX_THREADS);
    pool.build().expect("a runtime without drivers asks the system for nothing")
}

impl Pool {
    /// Starts the work, inside the caller's runtime. Paused time stands still until the future is ready or dropped.
    pub fn run<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = T> + Send {
        let hold = hold_paused_time();
        let runtime = runtime::Handle::try_current();
        let done = self.0.spawn_blocking(move || {
            let _runtime = runtime.as_ref().map(runtime::Handle::enter);
            work()
        });
        async move {
            let done = done.await;
            drop(hold);
            // The pool never shuts down, so only a panic keeps work from its result.
            done.map_err(JoinError::into_panic).unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        }
    }

    /// Like [`run`](Self::run), for work that owns a loop or its state. A runtime that shuts down drops the future, and that waits for
    /// the work and drops what it owns, so that the process does not exit first.
    pub fn run_to_end<T: Send + 'static>(
        &'static self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> impl Future<Output = T> + Send {
        struct Slot<F, T> {
            work: Option<F>,
            output: Option<T>,
        }
        struct Owner<F, T>(Arc<Mutex<Slot<F, T>>>);
        impl<F, T> Drop for Owner<F, T> {
            fn drop(&mut self) {
                let slot = &mut *lock(&self.0);
                drop((slot.work.take(), slot.output.take()));
            }
        }
        let slot = Arc::new(Mutex::new(Slot { work: Some(work), output: None }));
        let owner = Owner(slot.clone());
        let done = self.run(move || {
            let slot = &mut *lock(&slot);
            slot.output = slot.work.take().map(|work| work());
        });
        async move {
            done.await;
            let output = lock(&owner.0).output.take();
            output.expect("only dropping this future takes the work away")
        }
    }
}

/// Drops a state, which can take as long as saving it. Nobody waits for that but a runtime that shuts down.
pub(crate) fn discard(state: impl Send + 'static) {
    let state = Discarded(Some(state));
    if let Ok(runtime) = runtime::Handle::try_current() {
        fence::quietly(|| drop(runtime.spawn(FOR_STATES.run_to_end(|| drop(state)))));
    }
}
