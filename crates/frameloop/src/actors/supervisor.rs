//! The last line of defence: if one actor panics, all those of its line stop.
//!
//! Its loops would otherwise wait for ever. Stopping them drops every loop, which
//! ends it with an error and hands its state back.

use std::cell::Cell;
use std::future::poll_fn;
use std::ops::Deref;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use tokio::runtime;
use tokio::task::{AbortHandle, JoinHandle};

use super::sleepers::Sleepers;
use super::watchdog;
use crate::base::fence::{self, lock};
use crate::base::log::log;

thread_local! {
    /// Whether this thread is polling an actor.
    static IN_ACTOR: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Supervisor {
    /// `None` once an actor has panicked.
    actors: Mutex<Option<Vec<AbortHandle>>>,
    has_failed: AtomicBool,
    /// Whether the line has a place with the watchdog.
    is_watched: bool,
    pub sleepers: Sleepers,
}

impl Supervisor {
    pub fn new(is_watched: bool) -> Arc<Self> {
        let actors = Mutex::new(Some(Vec::with_capacity(6)));
        Arc::new(Self { actors, has_failed: AtomicBool::new(false), is_watched, sleepers: Sleepers::default() })
    }

    pub fn spawn(
        self: &Arc<Self>,
        runtime: &runtime::Handle,
        actor: impl Future<Output = ()> + Send + 'static,
    ) -> JoinHandle<Option<()>> {
        let task = runtime.spawn(self.track(self.guard(Box::pin(actor))));
        match &mut *lock(&self.actors) {
            Some(actors) => actors.push(task.abort_handle()),
            None => task.abort(),
        }
        task
    }

    /// The output of work that has a loop in its hands; or `None` once it or an actor has panicked, and the actors have been stopped.
    pub fn guard<F: Future + ?Sized>(
        self: &Arc<Self>,
        mut work: Pin<Box<F>>,
    ) -> impl Future<Output = Option<F::Output>> + Unpin + use<F> {
        let supervisor = self.clone();
        poll_fn(move |cx| {
            if supervisor.has_failed() {
                return Poll::Ready(None);
            }
            let was_in_actor = IN_ACTOR.replace(true);
            let polled = fence::catch(|| work.as_mut().poll(cx));
            IN_ACTOR.set(was_in_actor);
            polled.map(|poll| poll.map(Some)).unwrap_or_else(|panic| {
                supervisor.stop_all();
                log!(error, "an actor {panic}; this is a bug in frameloop, and the loops on those actors have ended");
                Poll::Ready(None)
            })
        })
    }

    /// For the work of a task. The watchdog notices if that blocks, and wakes it if another does.
    pub fn track<F: Future + Unpin>(&self, mut work: F) -> impl Future<Output = F::Output> + use<F> {
        let (is_watched, mut sleeper) = (self.is_watched, self.sleepers.newcomer());
        poll_fn(move |cx| {
            let _polling = is_watched.then(watchdog::watch_poll);
            let polled = Pin::new(&mut work).poll(cx);
            if polled.is_pending() {
                sleeper.sleep(cx.waker());
            }
            polled
        })
    }

    pub fn tripwire(self: &Arc<Self>) -> Tripwire {
        Tripwire(self.clone())
    }

    fn stop_all(&self) {
        self.has_failed.store(true, Ordering::SeqCst);
        let actors = lock(&self.actors).take();
        actors.iter().flatten().for_each(AbortHandle::abort);
        self.sleepers.wake_all();
    }

    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Ordering::SeqCst)
    }
}

/// The loops in a panicking actor's own hands are dropped before anything else knows, and ask this.
pub(super) fn is_actor_panicking() -> bool {
    IN_ACTOR.get() && std::thread::panicking()
}

/// An actor's first field. A panic then marks the line as failed before the actor's mailbox closes, so that a loop which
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
