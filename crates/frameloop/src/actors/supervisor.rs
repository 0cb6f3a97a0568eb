//! The last line of defence: if one actor of a set panics, the whole set stops.
//!
//! Five actors of a ring are of no use, and their loops would wait for ever. Stopping them drops every loop, which
//! ends it with an error and hands its state back.

use std::cell::Cell;
use std::future::poll_fn;
use std::ops::Deref;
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
                supervisor.stop_all();
                log!(error, "an actor {panic}; this is a bug in frameloop, and the loops on those actors have ended");
                Poll::Ready(None)
            })
        })
    }

    pub fn tripwire(self: &Arc<Self>) -> Tripwire {
        Tripwire(self.clone())
    }

    fn stop_all(&self) {
        let actors = lock(&self.actors).take();
        actors.iter().flatten().for_each(AbortHandle::abort);
    }

    pub fn has_failed(&self) -> bool {
        lock(&self.actors).is_none()
    }
}

/// The loops in a panicking actor's own hands are dropped before anything else knows, and ask this.
pub(super) fn is_actor_panicking() -> bool {
    IN_ACTOR.get() && std::thread::panicking()
}

/// An actor's first field. A panic then marks the set as failed before the actor's mailbox closes, so that a loop which
/// another thread fails to send there knows why.
pub(super) struct Tripwire(Arc<Supervisor>);

impl Deref for Tripwire {
    type Target = Arc<Supervisor>;

    fn deref(&self) -> &Arc<Supervisor> {
        &self.0
    }
}

impl Drop for Tripwire {
    fn drop(&mut self) {
        if is_actor_panicking() {
            self.0.stop_all();
        }
    }
}
