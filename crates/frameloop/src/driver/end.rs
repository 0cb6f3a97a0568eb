//! The end of a loop: close it, wait for its tasks, run its hooks, and hand the state back.

use std::mem;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Driver, DriverOf};
use crate::base::fence::{self, lock};
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::base::wait::{BoxFuture, expiry, race};
use crate::model::{AnyValue, BoxError, Cause, EndReason, Ending, Error};
use crate::sim::{Life, Sim, StateCell};

pub(crate) type EndHook = Box<dyn FnOnce(&mut AnyValue, &Ending) -> BoxFuture<'static, Result<(), BoxError>> + Send>;

/// Takes a snapshot of a loop that has just closed, at this time, and returns the future that saves it within this limit.
pub(crate) type EndSave = Box<dyn FnOnce(&mut Sim, Duration, Duration) -> BoxFuture<'static, Result<(), Error>> + Send>;

/// What is to be done when the loop ends.
pub(crate) struct EndPlan {
    pub save: Option<EndSave>,
    pub hooks: Vec<EndHook>,
    pub joiner: Option<oneshot::Sender<Outcome>>,
}

/// What `join` gets.
pub(crate) struct Outcome {
    pub state: Option<Box<AnyValue>>,
    pub error: Option<Error>,
}

/// Nobody may join, and then the state is dropped wherever this is.
impl Drop for Outcome {
    fn drop(&mut self) {
        fence::discard(self.state.take());
        fence::discard(self.error.take());
    }
}

impl Driver {
    pub fn is_halted(&self) -> bool {
        self.sim.is_halted()
    }

    /// For a loop that has been asked to end: makes one last frame due at once if it owes one, and says so.
    pub fn grant_last_frame(&mut self, now_ns: u64) -> bool {
        let granted = self.sim.grant_last_frame(Duration::from_nanos(now_ns));
        if granted {
            self.post(false, false);
        }
        granted
    }

    /// From here on, commands fail at once and ports hand their values back.
    pub fn close(&mut self, now_ns: u64) -> Ending {
        let fault = if let Life::Faulted(fault) = self.sim.life() { Some(fault.clone()) } else { None };
        let reason = self.link.life.end_reason().unwrap_or(EndReason::Shutdown);
        let ending = Ending { reason, fault, half_updated: self.sim.is_half_updated() };
        self.link.close(ending.clone());
        self.sim.ports().iter().for_each(|entry| entry.port.seal());
        self.sleepers = None;
        self.answer_advance(now_ns);
        ending
    }

    pub async fn end(mut self: Box<Self>, ending: Ending, now_ns: u64) {
        let listeners = self.sim.tell_end(&ending);
        let save = self.cold.end.save.take().filter(|_| ending.fault.is_none());
        let save = save.map(|save| save(&mut self.sim, Duration::from_nanos(now_ns), self.link.about.grace));
        // Values that nobody will handle are dropped, so that a reply channel in one tells its asker.
        self.sim.ports().iter().for_each(|entry| entry.port.close());
        let saved = match save {
            Some(save) => save.await.inspect_err(|error| log!(error, "loop" = self.link.name(), "{error}")),
            None => Ok(()),
        };
        let mut tasks = mem::take(&mut *lock(&self.link.tasks));
        tasks.finish(self.link.name(), self.link.grace_over()).await;
        for listener in listeners {
            listener.await;
        }
        let hooked = self.run_hooks(&ending).await;
        log!(debug, "loop" = self.link.name(), reason = %ending.reason, frame = self.sim.timer().frame(), "ended");

        let mut errors = [ending.fault.map(Error::Fault), saved.err(), hooked.err()].into_iter().flatten();
        let (outcome, joiner) =
            (Outcome { state: self.sim.take_state(), error: errors.next() }, self.cold.end.joiner.take());
        errors.for_each(fence::discard);
        // What the systems captured is dropped before anyone hears of the end.
        drop(self);
        drop(joiner.map(|joiner| joiner.send(outcome)));
    }

    /// Runs them all, and returns the first failure.
    async fn run_hooks(&mut self, ending: &Ending) -> Result<(), Error> {
        let mut result = Ok(());
        while !self.cold.end.hooks.is_empty() {
            let (hook, state, grace) = (self.cold.end.hooks.remove(0), self.sim.state(), self.link.about.grace);
            let hook = async { Cause::of(fence::catch_future(async move { hook(state, ending).await }).await) };
            let cancelled = tokio::task::unconstrained(async { Err(Cause::Cancelled(expiry(Some(grace)).await)) });
            if let Err(cause) = Inside::scope(self.id, race(hook, cancelled)).await {
                log!(error, "loop" = self.link.name(), "the end hook {cause}");
                if result.is_ok() { result = Err(Error::EndHook(cause)) } else { fence::discard(cause) }
            }
        }
        result
    }

    /// Undoes a spawn whose actors turned out to be gone, and returns the state.
    pub fn into_state(mut self: Box<Self>) -> Option<Box<AnyValue>> {
        self.sim.take_state()
    }
}

/// However a loop goes (at its end, with its runtime, or with an actor that panicked), nobody is left waiting for it.
impl<T: StateCell + ?Sized> Drop for DriverOf<T> {
    fn drop(&mut self) {
        let (link, plan) = (&self.link, &mut self.cold.end);
        self.sim.drop_systems();
        plan.hooks.drain(..).for_each(fence::discard);
        self.sim.ports().iter().for_each(|entry| entry.port.close());
        let tasks = mem::take(&mut *lock(&link.tasks));
        drop(tasks);
        link.activity.rest();
        link.finish(self.sim.is_half_updated() || self.sim.is_in_frame());
        if let Some(joiner) = plan.joiner.take()
            && link.mailbox.home().why_gone() == EndReason::ActorPanicked
        {
            let error = Some(Error::Ended { reason: EndReason::ActorPanicked });
            drop(joiner.send(Outcome { state: self.sim.take_state(), error }));
        }
    }
}
