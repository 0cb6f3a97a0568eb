//! The last line of defence: if one actor panics, all those of its line stop.
//!
//! Its loops would otherwise wait for ever. Stopping them drops every loop, which
//! ends it with an error and hands its state back.

use std::cell::Cell;
use std::future::poll_fn;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::Poll;

use tokio::sync::Notify;
use tokio::task::{AbortHandle, JoinHandle};

use super::watchdog::watch_poll;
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
    /// Whether the runtime has several workers, and so the line a place with the watchdog.
    pub is_watched: bool,
    /// Has all of the line's tasks polled. tokio leaves a task that yields with its worker, and if that is stuck by then, only a
    /// wake from outside gets the task going.
    pub wake_all: Arc<Notify>,
}

impl Supervisor {
    pub fn new(is_watched: bool) -> Arc<Self> {
        let actors = Mutex::new(Some(Vec::with_capacity(6)));
        Arc::new(Self { actors, has_failed: AtomicBool::new(false), is_watched, wake_all: Arc::default() })
    }

    pub fn spawn(self: &Arc<Self>, actor: impl Future<Output = ()> + Send + 'static) -> JoinHandle<Option<()>> {
        let actor = self.guard(Box::pin(actor));
        let task = if self.is_watched { tokio::spawn(self.track(actor)) } else { tokio::spawn(actor) };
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
        let is_watched = self.is_watched;
        let wake_all = self.wake_all.clone();
        async move {
            let mut woken = pin!(wake_all.notified());
            poll_fn(|cx| {
                while woken.as_mut().poll(cx).is_ready() {
                    woken.set(wake_all.notified());
                }
                let mut poll = || Pin::new(&mut work).poll(cx);
                if is_watched { watch_poll(poll) } else { poll() }
            })
            .await
        }
    }

    fn stop_all(&self) {
        self.has_failed.store(true, Ordering::SeqCst);
        let actors = lock(&self.actors).take();
        for actor in actors.unwrap_or_default() {
            actor.abort();
        }
        self.wake_all.notify_waiters();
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
pub(super) struct PanicGuard(pub Arc<Supervisor>);

impl Drop for PanicGuard {
    fn drop(&mut self) {
        if is_actor_panicking() {
            self.0.stop_all();
        }
    }
}
