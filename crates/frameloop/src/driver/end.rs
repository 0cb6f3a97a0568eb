//! The end of a loop: close it, wait for its tasks, run its hooks, and hand the state back.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Driver, DriverOf, exit};
use crate::base::apart;
use crate::base::fence::{self, Discarded, lock};
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::base::wait::{BoxFuture, expiry, race};
use crate::link::{Activity, metrics};
use crate::model::{AnyValue, BoxError, Cause, EndReason, Ending, Error};
use crate::sim::{Erase, Life, Look, Sim};

pub(crate) type EndHook = Box<dyn FnOnce(&mut AnyValue, &Ending) -> BoxFuture<'static, Result<(), BoxError>> + Send>;

/// Takes a snapshot of a loop that has just closed, at this time, and returns the future that saves it.
pub(crate) type EndSave = Box<dyn FnOnce(&mut Sim, Duration, &Ending) -> Result<Saving, Error> + Send>;

/// If it is dropped before it is through, as by a runtime that shuts down, it blocks and saves as far as it can.
pub(crate) type Saving = BoxFuture<'static, Result<(), Error>>;

/// What is to be done when the loop ends.
pub(crate) struct EndPlan {
    pub save: Option<EndSave>,
    pub hooks: Vec<EndHook>,
    /// Whether the state's type has anything to drop.
    pub state_needs_drop: bool,
    pub joiner: Option<oneshot::Sender<Outcome>>,
    /// Keeps shared actors going, and is let go before the joiner hears of the end.
    pub _actors: Option<Arc<dyn Send + Sync>>,
}

/// What `join` gets.
pub(crate) struct Outcome {
    pub state: Option<Box<AnyValue>>,
    pub error: Option<Box<Error>>,
    needs_drop: bool,
}

impl Outcome {
    /// A state that nobody takes back, if it has anything to drop. That can take as long as a large save.
    fn take_slow_state(&mut self) -> Option<Discarded<Box<AnyValue>>> {
        self.state.take_if(|_| self.needs_drop).map(|state| Discarded(Some(state)))
    }
}

impl Drop for Outcome {
    fn drop(&mut self) {
        if let Some(state) = self.take_slow_state() {
            apart::discard(state);
        }
        fence::discard(self.error.take());
    }
}

impl Driver {
    pub fn is_halted(&self) -> bool {
        self.sim.is_halted()
    }

    /// For a loop that has been asked to end: makes one last frame due at once if it owes one, and says so.
    pub fn grant_last_frame(&mut self, now_ns: u64) -> bool {
        let granted = !self.link.life.is_abandoned() && self.sim.grant_last_frame(Duration::from_nanos(now_ns));
        if granted {
            self.post(false, false);
        }
        granted
    }

    /// From here on, commands fail at once and ports hand their values back.
    pub fn close(&mut self, now_ns: u64) -> Ending {
        if self.sim.go_to_present().is_some() {
            self.post(true, false);
        }
        let fault = if let Life::Faulted(fault) = self.sim.life() { Some(fault.clone()) } else { None };
        let reason = self.link.life.end_reason().unwrap_or(EndReason::Shutdown);
        let ending = Ending { reason, fault, half_updated: self.sim.is_half_updated() };
        self.link.close(ending.clone());
        self.sim.ports().iter().for_each(|entry| entry.port.seal(reason));
        self.sleepers = None;
        self.answer_advance(now_ns);
        self.cold.last_answer.take().into_iter().for_each(super::serve::send);
        ending
    }

    /// What few loops need is boxed, since each copy of this future costs its whole size.
    pub async fn end(mut self: Box<Self>, ending: Ending, now_ns: u64) {
        let (listeners, save);
        if self.cold.end.save.is_some() || self.sim.has_slow_listener(Look::Review) {
            let ending = ending.clone();
            (self, (listeners, save)) = self.off_thread(move |driver| driver.last_look(&ending, now_ns)).await;
        } else {
            (listeners, save) = self.last_look(&ending, now_ns);
        }
        let was_saved = save.is_some();
        let saved = match save {
            Some(save) => async { save?.await }.await.inspect_err(|error| self.report_unsaved(error)),
            None => Ok(()),
        };
        // The requests of a match that goes on from a snapshot are started again there.
        let is_elsewhere = self.link.life.is_handed_over() || ending.reason == EndReason::Abandoned;
        let goes_on = !self.sim.is_finished() && (is_elsewhere || was_saved && saved.is_ok());
        for entry in self.link.about.ports.iter() {
            let mut work = entry.port.take_work();
            if goes_on {
                work.cancel().await;
            } else if work.running() > 0 {
                Box::pin(work.finish(self.link.name(), self.link.grace_over())).await;
            }
        }
        let tasks = lock(&self.link.tasks).take();
        if let Some(mut tasks) = tasks {
            Box::pin(tasks.finish(self.link.name(), self.link.grace_over())).await;
        }
        for listener in listeners {
            listener.await;
        }
        let hooked = if self.cold.end.hooks.is_empty() { Ok(()) } else { Box::pin(self.run_hooks(&ending)).await };
        log!(debug, "loop" = self.link.name(), reason = %ending.reason, frame = self.sim.timer().frame(), "ended");

        let mut errors = [ending.fault.map(Error::Fault), saved.err(), hooked.err()].into_iter().flatten();
        let (outcome, joiner) = (
            Outcome {
                state: self.sim.take_state(),
                error: errors.next().map(Box::new),
                needs_drop: self.cold.end.state_needs_drop,
            },
            self.cold.end.joiner.take(),
        );
        errors.for_each(fence::discard);
        // What the systems captured is dropped before anyone hears of the end.
        drop(self);
        let unwanted = joiner.and_then(|joiner| joiner.send(outcome).err());
        if let Some(state) = unwanted.and_then(|mut outcome| outcome.take_slow_state()) {
            apart::FOR_STATES.run_to_end(|| drop(state)).await;
        }
    }

    /// Shows the final state to the listeners and to the save, and returns what each has yet to wait for.
    fn last_look(
        &mut self,
        ending: &Ending,
        now_ns: u64,
    ) -> (Vec<BoxFuture<'static, ()>>, Option<Result<Saving, Error>>) {
        let about = &self.link.about;
        self.link.activity.begin(if about.reviewed { about.systems.len() as u32 } else { Activity::CLOSURE }, now_ns);
        let listeners = self.sim.tell_end(ending);
        self.link.activity.begin(Activity::CLOSURE, now_ns);
        let save = match (self.cold.end.save.take().filter(|_| ending.reason != EndReason::Abandoned), &ending.fault) {
            (Some(save), None) => Some(save(&mut self.sim, Duration::from_nanos(now_ns), ending)),
            (Some(_), Some(fault)) => {
                // An earlier fault is no news to whoever shuts the host down.
                let closing = self.link.about.registry.as_ref().filter(|registry| registry.is_closed());
                closing.inspect(|registry| registry.note_unsaved(self.link.name(), &fault.clone().into()));
                None
            }
            (None, _) => None,
        };
        self.link.activity.rest();
        // Values that nobody will handle are dropped, so that a reply channel in one tells its asker.
        self.sim.ports().iter().for_each(|entry| entry.port.close());
        (listeners, save)
    }

    fn report_unsaved(&self, error: &Error) {
        log!(error, "loop" = self.link.name(), "{error}");
        self.link.about.registry.as_ref().inspect(|registry| registry.note_unsaved(self.link.name(), error));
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
        self.cold.end.save = None;
        self.sim.take_state()
    }
}

/// However a loop goes (at its end, with its runtime, or with an actor that panicked), nobody is left waiting for it.
impl<T: Erase + ?Sized> Drop for DriverOf<T> {
    fn drop(&mut self) {
        let (link, plan) = (&self.link, &mut self.cold.end);
        if let Some(save) = plan.save.take() {
            exit::save_at_once(T::erase(&mut self.sim), link, save);
        }
        self.sim.drop_systems();
        plan.hooks.drain(..).for_each(fence::discard);
        for entry in self.sim.ports().iter() {
            entry.port.close();
            drop(entry.port.take_work());
        }
        metrics::measure_ports(&link.about, true);
        let tasks = mem::take(&mut *lock(&link.tasks));
        drop(tasks);
        link.activity.rest();
        link.finish(self.sim.is_half_updated() || self.sim.is_in_frame());
        if let Some(joiner) = plan.joiner.take()
            && link.mailbox.home().why_gone() == EndReason::ActorPanicked
        {
            let error = Some(Box::new(Error::Ended { reason: EndReason::ActorPanicked }));
            drop(joiner.send(Outcome { state: self.sim.take_state(), error, needs_drop: plan.state_needs_drop }));
        }
    }
}
