//! A loop's way to its end, as others see it, and what cuts its advances short.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::Link;
use crate::base::fence::lock;
use crate::base::wait::{expiry, race};
use crate::model::{Cause, CutBy, EndReason, Ending, Error};

/// Set in the count of interrupts once the loop is ended from outside, which cuts every advance.
const ENDED_FROM_OUTSIDE: u64 = 1 << 63;

#[derive(Default)]
pub(crate) struct Lifecycle {
    interrupts: AtomicU64,
    /// Also if something else had asked it to end before.
    is_handed_over: AtomicBool,
    phase: Mutex<Phase>,
    changed: Notify,
}

/// The instants are when the grace period began.
#[derive(Default)]
enum Phase {
    #[default]
    Running,
    /// It has been asked to end, first for this reason, unless it has been abandoned since.
    Ending(EndReason, Instant),
    /// No frame or command will run again.
    Closed(Ending, Instant),
    /// Its background tasks and end hooks are through as well.
    Finished(Ending),
}

impl Lifecycle {
    /// What first asked the loop to end, if anything has.
    pub fn end_reason(&self) -> Option<EndReason> {
        match &*lock(&self.phase) {
            Phase::Running => None,
            Phase::Ending(reason, _) => Some(*reason),
            Phase::Closed(ending, _) | Phase::Finished(ending) => Some(ending.reason),
        }
    }

    pub fn is_ending(&self) -> bool {
        self.end_reason().is_some()
    }

    #[inline]
    pub fn is_abandoned(&self) -> bool {
        self.interrupts.load(Ordering::Acquire) >= ENDED_FROM_OUTSIDE && self.end_reason() == Some(EndReason::Abandoned)
    }

    pub fn is_handed_over(&self) -> bool {
        self.is_handed_over.load(Ordering::Acquire)
    }

    pub fn is_closed(&self) -> bool {
        matches!(*lock(&self.phase), Phase::Closed(..) | Phase::Finished(_))
    }

    pub fn is_finished(&self) -> bool {
        matches!(*lock(&self.phase), Phase::Finished(_))
    }

    fn ending(&self) -> Option<Ending> {
        if let Phase::Closed(ending, _) | Phase::Finished(ending) = &*lock(&self.phase) {
            Some(ending.clone())
        } else {
            None
        }
    }

    /// Changes how a loop that has closed is said to have ended.
    pub fn revise(&self, revised: &Ending) {
        if let Phase::Closed(ending, _) = &mut *lock(&self.phase) {
            *ending = revised.clone();
        }
    }

    fn grace_began(&self) -> Option<Instant> {
        if let Phase::Ending(_, since) | Phase::Closed(_, since) = *lock(&self.phase) { Some(since) } else { None }
    }

    pub fn interrupt(&self) {
        self.interrupts.fetch_add(1, Ordering::AcqRel);
    }

    pub fn interrupts(&self) -> u64 {
        self.interrupts.load(Ordering::Acquire) & !ENDED_FROM_OUTSIDE
    }

    /// What cuts short an advance that was asked for after this many interrupts, if anything does.
    #[inline]
    pub fn cuts_advance(&self, interrupts: u64) -> Option<CutBy> {
        match self.interrupts.load(Ordering::Acquire) {
            now if now == interrupts => None,
            ENDED_FROM_OUTSIDE.. => self.end_reason().map(CutBy::End),
            _ => Some(CutBy::Interrupt),
        }
    }

    pub async fn asked_to_end(&self) {
        self.wait_for(|phase| (!matches!(phase, Phase::Running)).then_some(())).await;
    }

    pub async fn finished(&self) -> Ending {
        self.wait_for(|phase| if let Phase::Finished(ending) = phase { Some(ending.clone()) } else { None }).await
    }

    async fn wait_for<T>(&self, reached: impl Fn(&Phase) -> Option<T>) -> T {
        loop {
            let changed = pin!(self.changed.notified());
            if let Some(value) = reached(&lock(&self.phase)) {
                return value;
            }
            changed.await;
        }
    }
}

impl Link {
    /// Asks the loop to end, and starts the grace period.
    pub fn end(&self, reason: EndReason) {
        if self.life.is_closed() {
            return;
        }
        let now = self.mailbox.home().now();
        match &mut *lock(&self.life.phase) {
            phase @ Phase::Running => *phase = Phase::Ending(reason, now),
            // These would save a state that is no longer the match's.
            Phase::Ending(
                first @ (EndReason::Shutdown | EndReason::Cancelled | EndReason::Dropped | EndReason::Finished),
                _,
            ) if reason == EndReason::Abandoned => {
                *first = reason;
            }
            _ => {}
        }
        if reason != EndReason::Finished {
            self.life.interrupts.fetch_or(ENDED_FROM_OUTSIDE, Ordering::AcqRel);
        }
        self.life.changed.notify_waiters();
        self.mailbox.signal();
    }

    /// Ends the loop when the token is cancelled. It is over once anything has asked the loop to end.
    pub async fn obey(self: Arc<Self>, token: CancellationToken) {
        let cancelled = async {
            token.cancelled().await;
            self.end(EndReason::Cancelled);
        };
        race(self.life.asked_to_end(), cancelled).await;
    }

    /// What is left of the grace period, once it has started. Call it on the loop's runtime.
    pub fn grace_left(&self) -> Option<Duration> {
        Some(self.about.grace.saturating_sub(self.life.grace_began()?.elapsed()))
    }

    pub async fn grace_over(&self) {
        self.life.asked_to_end().await;
        tokio::time::sleep(self.grace_left().unwrap_or_default()).await;
    }

    /// Ready when an async system that is waiting must be cancelled: at its timeout, or after the grace period.
    pub async fn cancellation(&self, timeout: Option<Duration>) -> Cause {
        let cancelled = async {
            self.grace_over().await;
            Cause::Cancelled(self.about.grace)
        };
        // A system that keeps spending the task's whole budget must not keep its own limits from being polled.
        tokio::task::unconstrained(race(cancelled, async { Cause::Timeout(expiry(timeout).await) })).await
    }

    /// Ends and closes a loop that stands between frames, and whose match goes on from a snapshot of it.
    pub fn hand_over(&self, half_updated: bool) {
        self.life.is_handed_over.store(true, Ordering::Release);
        self.end(EndReason::HandedOver);
        let reason = self.life.end_reason().unwrap_or(EndReason::HandedOver);
        self.close(Ending::new(reason, None, half_updated));
    }

    /// Makes commands fail at once, and tells subscribers.
    pub fn close(&self, ending: Ending) {
        let since = self.life.grace_began().unwrap_or_else(|| self.mailbox.home().now());
        match &mut *lock(&self.life.phase) {
            Phase::Finished(_) => {}
            phase => *phase = Phase::Closed(ending, since),
        }
        self.mailbox.close();
        self.bulletin.close();
    }

    /// Takes the loop off its host, and tells those who wait for its end. One that has not closed is gone with its
    /// actors.
    pub fn finish(&self, half_updated: bool) {
        let ending = self.life.ending().unwrap_or_else(|| {
            let ending = Ending::new(self.mailbox.home().why_gone(), None, half_updated);
            self.close(ending.clone());
            ending
        });
        if let Some(gate) = &self.about.gate {
            gate.forget(self);
        }
        if let Some(registry) = &self.about.registry {
            registry.remove(self, ending.fault.is_some().then(|| self.status()));
        }
        *lock(&self.life.phase) = Phase::Finished(ending);
        self.life.changed.notify_waiters();
    }

    /// Why a command got no answer.
    pub fn ended_error(&self) -> Error {
        self.life
            .ending()
            .map_or_else(|| Error::Ended { reason: self.mailbox.home().why_gone() }, |ending| ending.error())
    }
}
