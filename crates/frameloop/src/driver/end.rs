//! The end of a loop: close it, wait for its tasks, run its hooks, and hand the state back.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Driver, DriverOf};
use crate::base::apart;
use crate::base::fence::{self, Discarded, lock};
use crate::base::inside::Inside;
use crate::base::log::log;
use crate::base::wait::{BoxFuture, expiry, race};
use crate::link::{Activity, metrics};
use crate::model::{AnyValue, BoxError, Cause, EndReason, Ending, Error};
use crate::sim::{Erase, Look, Sim};

pub(crate) type EndHook = Box<dyn FnOnce(&mut AnyValue, &Ending) -> BoxFuture<'static, Result<(), BoxError>> + Send>;

/// What saves a loop at its end.
pub(crate) trait EndSave: Send {
    /// Takes a snapshot of a loop that has just closed, at this time, unless it must not be saved.
    fn start(self: Box<Self>, sim: &mut Sim, now: Duration, ending: &Ending) -> Option<PendingSave>;

    /// Blocks to save a loop that is being dropped with its runtime.
    fn save_at_exit(self: Box<Self>, sim: &mut Sim);
}

/// If it is dropped before it is through, as by a runtime that shuts down, it blocks and saves as far as it can.
pub(crate) type PendingSave = BoxFuture<'static, Result<(), Error>>;

/// What is to be done when the loop ends.
pub(crate) struct EndPlan {
    pub save: Option<Box<dyn EndSave>>,
    pub hooks: Vec<EndHook>,
    /// Whether the state's type has anything to drop.
    pub state_needs_drop: bool,
    pub joiner: Option<oneshot::Sender<FinalState>>,
    /// Keeps shared actors going, and is let go before the joiner hears of the end.
    pub _actors: Option<Arc<dyn Send + Sync>>,
}

/// What `join` gets.
pub(crate) struct FinalState {
    pub state: Option<Box<AnyValue>>,
    pub error: Option<Box<Error>>,
    needs_drop: bool,
}

impl FinalState {
    /// A state that nobody takes back, if it has anything to drop. That can take as long as a large save.
    fn take_slow_state(&mut self) -> Option<Discarded<Box<AnyValue>>> {
        self.state.take_if(|_| self.needs_drop).map(|state| Discarded(Some(state)))
    }
}

impl Drop for FinalState {
    fn drop(&mut self) {
        if let Some(state) = self.take_slow_state() {
            apart::discard(state);
        }
        fence::discard(self.error.take());
    }
}

/// What the loop's end has yet to wait for.
struct LastLook {
    listeners: Vec<BoxFuture<'static, ()>>,
    save: Option<PendingSave>,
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
        let fault = self.sim.fatal_fault().cloned();
        let reason = self.link.life.end_reason().unwrap_or(EndReason::Shutdown);
        let ending = Ending::new(reason, fault, self.sim.is_half_updated());
        self.link.close(ending.clone());
        for entry in self.sim.ports().iter() {
            entry.port.seal(reason);
        }
        self.sleepers = None;
        self.answer_advance(now_ns);
        if let Some(answer) = self.cold.last_answer.take() {
            super::serve::send(answer);
        }
        ending
    }

    /// What few loops need is boxed, since each copy of this future costs its whole size.
    pub async fn end(mut self: Box<Self>, mut ending: Ending, now_ns: u64) {
        let (listeners, save);
        if self.cold.end.save.is_some() || self.sim.is_slow(Look::Review) {
            let ending = ending.clone();
            (self, LastLook { listeners, save }) =
                self.off_thread(move |driver| driver.last_look(&ending, now_ns)).await;
        } else {
            LastLook { listeners, save } = self.last_look(&ending, now_ns);
        }
        let was_saved = save.is_some();
        let saved = if let Some(save) = save { save.await } else { Ok(()) };
        self.link.confirm_end(&mut ending, saved.as_ref().err()).await;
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
        if let Err(error) = &hooked {
            self.link.life.revise(&Ending { hook_error: Some(Arc::new(error.clone())), ..ending.clone() });
        }
        log!(debug, "loop" = self.link.name(), reason = %ending.reason, frame = self.sim.timer().frame(), "ended");

        let mut errors = [ending.fault.map(Error::Fault), saved.err(), hooked.err()].into_iter().flatten();
        let needs_drop = self.cold.end.state_needs_drop;
        let outcome = FinalState { state: self.sim.take_state(), error: errors.next().map(Box::new), needs_drop };
        let joiner = self.cold.end.joiner.take();
        fence::discard_all(errors);
        // What the systems captured is dropped before anyone hears of the end.
        drop(self);
        let unwanted = joiner.and_then(|joiner| joiner.send(outcome).err());
        if let Some(state) = unwanted.and_then(|mut outcome| outcome.take_slow_state()) {
            apart::FOR_STATES.run_to_end(|| drop(state)).await;
        }
    }

    /// Shows the final state to the listeners and to the save.
    fn last_look(&mut self, ending: &Ending, now_ns: u64) -> LastLook {
        let about = &self.link.about;
        self.link.activity.begin(if about.reviewed { about.systems.len() as u32 } else { Activity::CLOSURE }, now_ns);
        let listeners = self.sim.tell_end(ending);
        self.link.activity.begin(Activity::CLOSURE, now_ns);
        let now = Duration::from_nanos(now_ns);
        let save = self.cold.end.save.take().and_then(|save| save.start(&mut self.sim, now, ending));
        self.link.activity.rest();
        // Values that nobody will handle are dropped, so that a reply channel in one tells its asker.
        for entry in self.sim.ports().iter() {
            entry.port.close();
        }
        LastLook { listeners, save }
    }

    /// Runs them all, and returns the first failure.
    async fn run_hooks(&mut self, ending: &Ending) -> Result<(), Error> {
        let mut result = Ok(());
        while !self.cold.end.hooks.is_empty() {
            let hook = self.cold.end.hooks.remove(0);
            let state = self.sim.state();
            let grace = self.link.about.grace;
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
        let link = &self.link;
        let plan = &mut self.cold.end;
        if let Some(save) = plan.save.take() {
            save.save_at_exit(T::erase(&mut self.sim));
        }
        self.sim.drop_systems();
        fence::discard_all(plan.hooks.drain(..));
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
            drop(joiner.send(FinalState { state: self.sim.take_state(), error, needs_drop: plan.state_needs_drop }));
        }
    }
}
