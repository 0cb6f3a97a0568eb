//! A stage actor: Early, Fixed, Late or After. Four of them make a ring, which has one batch at a time.
//!
//! - **Owns** the loop that it is working on. Early begins each frame, and After finishes it and tells the subscribers.
//! - **Receives** the batch from the clock or from the stage before.
//! - **Sends** it on to the next stage, or back to the clock, when every loop in it has run this stage or left it.
//!
//! A loop that has to wait for longer than a yield, has a long frame or is known to block leaves for a task of its own. That finishes the stage, and
//! gives the loop back to the clock, whose next batch takes it through the rest.
//!
//! An actor wakes and spawns only once it has run its systems, for the reason given in [`woken`](crate::base::woken).

use std::mem;
use std::sync::Arc;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::coop;

use super::batch::{Batch, RestOfStage, Slot, Through};
use super::clock;
use super::meter::Meter;
use super::supervisor::{PanicGuard, Supervisor};
use super::threads::Threads;
use crate::base::time::Origin;
use crate::base::wait::poll_once;
use crate::driver::{BLOCK_NS, Driver};
use crate::model::Stage;
use crate::sim::Progress;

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
pub(super) struct Shared {
    pub supervisor: Arc<Supervisor>,
    pub origin: Origin,
    pub clock: UnboundedSender<clock::Message>,
    pub threads: Threads,
}

impl Shared {
    /// Gives a loop that has left its batch a task.
    pub fn spawn(&self, rest: RestOfStage) {
        let clock = self.clock.clone();
        let rest = self.supervisor.track(self.supervisor.guard(rest));
        tokio::spawn(async move {
            if let Some(Some(driver)) = rest.await {
                drop(clock.send(clock::Message::GoOn(driver)));
            }
        });
    }
}

pub(super) struct StageActor {
    pub _panic_guard: PanicGuard,
    pub stage: Stage,
    pub mailbox: UnboundedReceiver<Batch>,
    pub onward: Onward,
    /// The metrics of frames. Only the After actor records them.
    pub meter: Option<Meter>,
    pub shared: Shared,
}

impl StageActor {
    pub async fn run(mut self) {
        while let Some(mut batch) = self.mailbox.recv().await {
            if self.stage == Stage::Early {
                self.begin_frames(&mut batch);
            }
            let mut has_unfinished = self.run_batch(&mut batch).await;
            // A system that waits only for other tasks to have a turn then needs no task of its own.
            if has_unfinished && (0..batch.len).any(|at| matches!(*batch.slots.lock(at), Slot::Waiting(_))) {
                tokio::task::yield_now().await;
                has_unfinished = self.run_batch(&mut batch).await;
            }
            let took_ns = self.finish_frames(&mut batch);
            for position in (0..batch.len).take_while(|_| has_unfinished) {
                let slot = &mut *batch.slots.lock(position);
                match mem::take(slot) {
                    Slot::Waiting(rest) | Slot::Leaving(rest) => self.shared.spawn(rest),
                    other => *slot = other,
                }
            }
            self.onward.send(batch);
            if took_ns >= YIELD_AFTER_NS {
                tokio::task::yield_now().await;
            }
        }
    }

    fn begin_frames(&self, batch: &mut Batch) {
        Driver::prefetch_all(&batch.due);
        batch.len = batch.due.len();
        batch.began_ns = self.shared.origin.now_ns();
        for (position, mut driver) in batch.due.drain(..).enumerate() {
            *batch.slots.lock(position) = if driver.begin_frame(batch.began_ns) {
                Slot::InFrame(driver)
            } else {
                Slot::Through(Through { next_frame_ns: None, ..Through::new(driver) })
            };
        }
    }

    /// Runs as much of the stage as needs no waiting, and says whether any loop has some left.
    async fn run_batch(&self, batch: &mut Batch) -> bool {
        let mut has_unfinished = false;
        for position in 0..batch.len {
            has_unfinished |= self.run_slot(&mut batch.slots.lock(position), batch.began_ns);
            // With the task's budget spent, even an async system that is ready would seem to wait.
            if !coop::has_budget_remaining() {
                coop::consume_budget().await;
            }
        }
        has_unfinished
    }

    #[inline]
    fn run_slot(&self, slot: &mut Slot, began_ns: u64) -> bool {
        if let Slot::InFrame(driver) = slot {
            match driver.begin_stage(self.stage, self.shared.origin, began_ns) {
                Progress::Done => return false,
                progress => *slot = self.rest_of_stage(mem::take(slot), progress, began_ns),
            }
        }
        if let Slot::Waiting(rest) = slot
            && let Some(driver) = poll_once(rest)
        {
            *slot = driver.map_or(Slot::Empty, Slot::InFrame);
        }
        matches!(slot, Slot::Waiting(_) | Slot::Leaving(_))
    }

    fn rest_of_stage(&self, slot: Slot, progress: Progress, began_ns: u64) -> Slot {
        let Slot::InFrame(mut driver) = slot else { return slot };
        let Self { stage, shared: Shared { origin, .. }, .. } = *self;
        if let Progress::Await(_) = progress {
            let rest = async move { Some(driver.finish_stage(stage, origin, progress, began_ns).await) };
            return Slot::Waiting(Box::pin(rest));
        }
        // The loop leaves its batch before After looks for a slow one, so look here.
        if origin.now_ns().saturating_sub(began_ns) >= BLOCK_NS {
            driver.suspect();
        }
        let rest =
            Box::pin(self.shared.supervisor.guard(Box::pin(driver.finish_stage(stage, origin, progress, began_ns))));
        let Progress::NotStarted = progress else { return Slot::Leaving(rest) };
        let threads = self.shared.threads.clone();
        Slot::Leaving(Box::pin(async move { threads.run(rest).await }))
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
