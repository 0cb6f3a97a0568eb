//! Where the stages of a loop that blocks are run: on a thread that serves no actor meanwhile, and is inside no runtime's
//! `block_on`, so that tokio's blocking calls work there.

use std::future::pending;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use tokio::sync::{Notify, Semaphore, mpsc, oneshot};

use crate::base::apart;

/// Enough for 300 loops that each block a fifth of the time.
pub(crate) const DEFAULT_THREADS: usize = 64;

type ThreadWork = Box<dyn FnOnce() + Send>;

#[derive(Clone)]
pub(crate) enum Threads {
    /// So many at once, of those that the process keeps for systems that block.
    Pool(Arc<Semaphore>),
    /// The thread of a loop's own runtime, between two turns of that. It has one call at most.
    Own(mpsc::UnboundedSender<ThreadWork>),
}

struct Woken(Notify);

impl Wake for Woken {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

impl Threads {
    pub fn pool(size: usize) -> Self {
        Self::Pool(Arc::new(Semaphore::new(size)))
    }

    /// Each poll takes a thread, and the waits between them none.
    pub async fn run<F: Future<Output: Send> + Send + 'static>(&self, mut work: Pin<Box<F>>) -> F::Output {
        let woken = Arc::new(Woken(Notify::new()));
        loop {
            let waker = Waker::from(woken.clone());
            let polled = self.call(move || (work.as_mut().poll(&mut Context::from_waker(&waker)), work)).await;
            match polled {
                (Poll::Ready(output), _) => return output,
                (Poll::Pending, rest) => work = rest,
            }
            woken.0.notified().await;
        }
    }

    async fn call<T: Send + 'static>(&self, call: impl FnOnce() -> T + Send + 'static) -> T {
        let done = match self {
            Self::Pool(room) => {
                let _room = room.acquire().await;
                Some(apart::FOR_SYSTEMS.run_to_end(call).await)
            }
            Self::Own(work_queue) => {
                let (reply, done) = oneshot::channel();
                drop(work_queue.send(Box::new(move || drop(reply.send(call())))));
                done.await.ok()
            }
        };
        match done {
            Some(output) => output,
            // The runtime is shutting down, and has dropped the loop. This task is next.
            None => pending().await,
        }
    }
}
