//! A runtime of the crate's own, for work that needs a blocking thread.
//!
//! The application's blocking work can use up the pool of its own runtime, and that must hold up no checkpoint or move.

use std::sync::Mutex;
use std::{future, io, thread};

use tokio::runtime::{Builder, Handle};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;

use crate::base::{lock, time};

/// How many threads the crate's own work can take. They are started as they are needed, and end when they idle.
static OWN_THREADS: Semaphore = Semaphore::const_new(512);

/// The pool's own limit is out of reach, so that users' code which never returns cannot use it up.
const MAX_THREADS: usize = 1 << 20;

const THREAD_NAME: &str = "frameloop-cluster";

/// Starts it on the first call. It lasts as long as the process.
fn runtime() -> io::Result<Handle> {
    static RUNTIME: Mutex<Option<Handle>> = Mutex::new(None);
    let mut started = lock(&RUNTIME);
    if let Some(handle) = &*started {
        return Ok(handle.clone());
    }
    let (built, handle) = std::sync::mpsc::channel();
    thread::Builder::new().name(THREAD_NAME.into()).spawn(move || {
        match Builder::new_current_thread()
            .enable_all()
            .thread_name(THREAD_NAME)
            .max_blocking_threads(MAX_THREADS)
            .build()
        {
            Ok(runtime) => {
                built.send(Ok(runtime.handle().clone())).ok();
                runtime.block_on(future::pending::<()>());
            }
            Err(error) => drop(built.send(Err(error))),
        }
    })?;
    let handle = handle.recv().map_err(io::Error::other)??;
    Ok(started.insert(handle).clone())
}

/// Runs blocking work, which sees the caller's runtime as its own. A panic is an error.
pub(crate) async fn run<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let _thread = OWN_THREADS.acquire().await.map_err(io::Error::other)?;
    run_uncounted(work).await
}

/// Like [`run`], for users' code. The caller must bound how many of these run at once.
pub(crate) async fn run_uncounted<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> io::Result<T> {
    let _hold = time::hold_if_paused();
    let callers = Handle::try_current().map_err(io::Error::other)?;
    let done = runtime()?.spawn_blocking(move || {
        let _entered = callers.enter();
        work()
    });
    done.await.map_err(io::Error::other)
}

/// Starts a future that uses a blocking pool, as connecting does to look up a name.
pub(crate) fn spawn<T: Send + 'static>(work: impl Future<Output = T> + Send + 'static) -> io::Result<Task<T>> {
    Ok(Task { handle: runtime()?.spawn(work), is_detached: false })
}

/// Dropping it cancels the work, unless it is detached.
pub(crate) struct Task<T> {
    pub handle: JoinHandle<T>,
    pub is_detached: bool,
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        if !self.is_detached {
            self.handle.abort();
        }
    }
}
