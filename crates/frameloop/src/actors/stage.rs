//! A stage actor: Early, Fixed, Late or After. Four of them make a ring, which has one batch at a time.
//!
//! - **Owns** the loop that it is working on. Early begins each frame, and After finishes it and tells the subscribers.
//! - **Receives** the batch from the clock or from the stage before.
//! - **Sends** it on to the next stage, or back to the clock, when every loop in it has run this stage or left it.
//!
//! A loop that has to wait, has a long frame or is known to block leaves for a task of its own. That finishes the stage, and
//! gives the loop back to the clock, whose next batch takes it through the rest.
//!
//! An actor wakes and spawns only once it has run its systems, for the reason given in [`woken`](crate::base::woken).

use std::mem;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::coop;

use super::batch::{Batch, Slot, Through};
use super::clock;
use super::meter::Meter;
use super::supervisor::{Supervisor, Tripwire};
use super::threads::Threads;
use crate::base::prefetch;
use crate::base::time::Origin;
use crate::base::wait::BoxFuture;
use crate::driver::{BLOCK_NS, Driver, Next, Progress};
use crate::model::Stage;

/// After a batch that took this long, tokio gets a turn. It would otherwise poll its timers and sockets only every ten
/// batches or so, while loops are behind.
const YIELD_AFTER_NS: u64 = 5_000_000;

/// The next actor in the ring.
pub(super) enum Onward {
    Stage(UnboundedSender<Batch>),
    Clock(UnboundedSender<clock::Message>),
}

impl Onward {
    /// A send fails only while the runtime shuts down, and the dropped loops then tell their callers.
    #[inline]
    pub fn send(&self, batch: Batch) {
        match self {
            Self::Stage(stage) => drop(stage.send(batch)),
            Self::Clock(clock) => drop(clock.send(clock::Message::Done(batch))),
        }
    }
}

/// What a clock shares with all its stage actors.
#[derive(Clone)]
pub(super) struct Surroundings {
    pub supervisor: Arc<Supervisor>,
    pub origin: Origin,
    pub clock: UnboundedSender<clock::Message>,
    pub threads: Threads,
}

impl Surroundings {
    /// Gives a loop that has left its batch a task.
    pub fn spawn(&self, rest: BoxFuture<'static, Option<Box<Driver>>>) {
        let (clock, rest) = (self.clock.clone(), self.supervisor.track(self.supervisor.guard(rest)));
        tokio::spawn(async move {
            if let Some(Some(driver)) = rest.await {
                drop(clock.send(clock::Message::GoOn(driver)));
            }
        });
    }
}

pub(super) struct StageActor {
    pub _tripwire: Tripwire,
    pub stage: Stage,
    pub mailbox: UnboundedReceiver<Batch>,
    pub onward: Onward,
    /// After has one.
    pub meter: Option<Meter>,
    pub shared: Surroundings,
}

impl StageActor {
    pub async fn run(mut self) {
        let mut leaving = Vec::new();
        while let Some(mut batch) = self.mailbox.recv().await {
            if self.stage == Stage::Early {
                self.begin_frames(&mut batch);
            }
            for position in 0..batch.len {
                if self.run_stage(&mut batch.slots.lock(position), batch.began_ns) {
                    leaving.push(position);
                }
                // With the task's budget spent, even an async system that is ready would seem to wait.
                if !coop::has_budget_remaining() {
                    coop::consume_budget().await;
                }
            }
            let took_ns = self.finish_frames(&mut batch);
            for position in leaving.drain(..) {
                if let Slot::Leaving(rest) = mem::take(&mut *batch.slots.lock(position)) {
                    self.shared.spawn(rest);
                }
            }
            self.onward.send(batch);
            if took_ns >= YIELD_AFTER_NS {
                tokio::task::yield_now().await;
            }
        }
    }

    fn begin_frames(&self, batch: &mut Batch) {
        // Each round follows pointers that the one before has fetched. For one loop, nothing would arrive any sooner.
        if batch.due.len() > 1 {
            batch.due.iter().for_each(|driver| prefetch::value(&**driver));
            batch.due.iter().for_each(|driver| driver.prefetch_parts());
            batch.due.iter().for_each(|driver| driver.prefetch_systems());
            batch.due.iter().for_each(|driver| driver.prefetch_values());
        }
        (batch.len, batch.began_ns) = (batch.due.len(), self.shared.origin.now_ns());
        for (position, mut driver) in batch.due.drain(..).enumerate() {
            *batch.slots.lock(position) = if driver.begin_frame(batch.began_ns) {
                Slot::InFrame(driver)
            } else {
                Slot::Through(Through { next: Next::Control, ..Through::new(driver) })
            };
        }
    }

    /// Says whether the loop leaves the batch.
    #[inline]
    fn run_stage(&self, slot: &mut Slot, began_ns: u64) -> bool {
        let Slot::InFrame(driver) = slot else { return false };
        if !driver.visits(self.stage) {
            return false;
        }
        match driver.begin_stage(self.stage, self.shared.origin, began_ns) {
            Progress::Done => false,
            progress => self.go_on(slot, progress, began_ns),
        }
    }

    /// Does as much more of the stage as needs no waiting, and says whether any is left.
    fn go_on(&self, slot: &mut Slot, progress: Progress, began_ns: u64) -> bool {
        let Slot::InFrame(mut driver) = mem::take(slot) else { return false };
        let (stage, origin) = (self.stage, self.shared.origin);
        if let Progress::Await(_) = progress {
            let mut rest = Box::pin(async move { Some(driver.finish_stage(stage, origin, progress, began_ns).await) });
            // If it has to wait, its task polls it again, with a waker that works.
            *slot = match rest.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                Poll::Ready(driver) => driver.map_or(Slot::Empty, Slot::InFrame),
                Poll::Pending => Slot::Leaving(rest),
            };
            return matches!(slot, Slot::Leaving(_));
        }
        // After will not find it in its batch, if that has been slow.
        if origin.now_ns().saturating_sub(began_ns) >= BLOCK_NS {
            driver.suspect();
        }
        let threads = matches!(progress, Progress::Apart).then(|| self.shared.threads.clone());
        let rest = self.shared.supervisor.guard(Box::pin(driver.finish_stage(stage, origin, progress, began_ns)));
        *slot = Slot::Leaving(match threads {
            Some(threads) => Box::pin(async move { threads.run(Box::pin(rest)).await }),
            None => Box::pin(rest),
        });
        true
    }

    /// After's last work on a batch. Returns how long that has been in the ring, or 0 in the other stages.
    fn finish_frames(&mut self, batch: &mut Batch) -> u64 {
        let Some(meter) = &mut self.meter else { return 0 };
        let now_ns = self.shared.origin.now_ns();
        let took_ns = now_ns.saturating_sub(batch.began_ns);
        // A frame's end asks conditions and wakes subscribers, so the loops stay where the clock can take them back.
        for position in 0..batch.len {
            let slot = &mut *batch.slots.lock(position);
            *slot = match mem::take(slot) {
                Slot::InFrame(mut driver) => {
                    if took_ns >= BLOCK_NS {
                        driver.suspect();
                    }
                    let report = driver.finish_frame(now_ns);
                    meter.count_frame(&mut driver, report, now_ns);
                    Slot::Through(Through::new(driver))
                }
                other => other,
            };
        }
        meter.flush();
        for position in 0..batch.len {
            let slot = &mut *batch.slots.lock(position);
            match mem::take(slot) {
                Slot::Through(through) => batch.through.push(through),
                other => *slot = other,
            }
        }
        took_ns
    }
}
