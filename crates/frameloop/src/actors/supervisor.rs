//! The last line of defence: if one actor of a set panics, the whole set stops.
//!
//! Five actors of a ring are of no use, and their loops would wait for ever. Stopping them drops every loop, which
//! ends it with an error and hands its state back.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use tokio::runtime;
use tokio::task::{AbortHandle, JoinHandle};

use crate::base::fence::{self, lock};
use crate::base::log::log;

thread_local! {
    /// Whether this thread is polling an actor.
    static IN_ACTOR: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Supervisor {
    /// `None` once an actor has panicked.
    actors: Mutex<Option<Vec<AbortHandle>>>,
}

impl Supervisor {
    pub fn new() -> Arc<Self> {
        Arc::new(Self { actors: Mutex::new(Some(Vec::with_capacity(6))) })
    }

    pub fn spawn(
        self: &Arc<Self>,
        runtime: &runtime::Handle,
        actor: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<Option<()>> {
        let task = runtime.spawn(self.watch(Box::pin(actor)));
        match &mut *lock(&self.actors) {
            Some(actors) => actors.push(task.abort_handle()),
            None => task.abort(),
        }
        task
    }

    /// The output of work that has a loop in its hands; or `None` if it panicked, and the set has been stopped.
    pub fn watch<F: Future>(
        self: &Arc<Self>,
        mut work: Pin<Box<F>>,
    ) -> impl Future<Output = Option<F::Output>> + use<F> {
        let supervisor = self.clone();
        poll_fn(move |cx| {
            IN_ACTOR.set(true);
            let polled = fence::catch(|| work.as_mut().poll(cx));
            IN_ACTOR.set(false);
            polled.map(|poll| poll.map(Some)).unwrap_or_else(|panic| {
                log!(error, "an actor {panic}; this is a bug in frameloop, and the loops on those actors have ended");
                let actors = lock(&supervisor.actors).take();
                actors.iter().flatten().for_each(AbortHandle::abort);
                Poll::Ready(None)
            })
        })
    }

    /// Whether an actor has panicked. The loops in its own hands are dropped before it is caught, and ask from there.
    pub fn has_failed(&self) -> bool {
        (IN_ACTOR.get() && std::thread::panicking()) || lock(&self.actors).is_none()
    }
}
