//! A stage actor: Early, Fixed, Late or After.
//!
//! - **Owns** the loops of the batch that it is working on.
//! - **Receives** each batch from the clock or from the stage before.
//! - **Sends** it on to the next stage, or back to the clock, when every loop in it has run this stage or left it.
//!
//! A loop that has to wait, or has a long frame, leaves the batch for a task of its own, and so delays no neighbour.
//! That task sends it on to the next stage.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::coop;

use super::supervisor::Tripwire;
use super::{Batch, Lane, clock};
use crate::base::time::Origin;
use crate::driver::{Driver, Progress};
use crate::model::Stage;

/// After a batch that cost this much, tokio gets a turn. It would otherwise poll its timers and sockets only every
/// ten batches or so, while loops are behind.
const YIELD_AFTER_NS: u32 = 1_000_000;

/// The next actor in the ring.
#[derive(Clone)]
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

pub(super) struct StageActor {
    pub supervisor: Tripwire,
    pub stage: Stage,
    pub origin: Origin,
    pub mailbox: UnboundedReceiver<Batch>,
    pub onward: Onward,
}

impl StageActor {
    pub async fn run(mut self) {
        let mut unfinished = VecDeque::new();
        while let Some(mut batch) = self.mailbox.recv().await {
            self.run_plain(&mut batch, &mut unfinished);
            while let Some((driver, progress)) = unfinished.pop_front() {
                // With the task's budget spent, even a system that is ready would seem to wait.
                coop::consume_budget().await;
                batch.loops.extend(self.finish_or_detach(driver, progress).await);
            }
            if self.stage == Stage::After
                && batch.lane == Some(Lane::Heavy)
                && batch.loops.iter().any(|driver| driver.estimate_ns() >= YIELD_AFTER_NS)
            {
                tokio::task::yield_now().await;
            }
            if batch.lane.is_some() || !batch.loops.is_empty() {
                self.onward.send(batch);
            }
        }
    }

    /// Runs the stage for every loop, and moves those that cannot finish it at once to `unfinished`.
    fn run_plain(&self, Batch { loops, sent_ns, .. }: &mut Batch, unfinished: &mut VecDeque<(Box<Driver>, Progress)>) {
        let mut index = 0;
        while let Some(driver) = loops.get_mut(index) {
            if driver.visits(self.stage) {
                match driver.begin_stage(self.stage, self.origin, *sent_ns) {
                    Progress::Done => {}
                    progress => {
                        unfinished.push_back((loops.swap_remove(index), progress));
                        continue;
                    }
                }
            }
            index += 1;
        }
    }

    /// Gives the loop back if it can finish the stage without waiting.
    async fn finish_or_detach(&self, driver: Box<Driver>, progress: Progress) -> Option<Box<Driver>> {
        let mut rest = Box::pin(driver.finish_stage(self.stage, self.origin, progress));
        if let Poll::Ready(driver) = poll_fn(|cx| Poll::Ready(rest.as_mut().poll(cx))).await {
            return Some(driver);
        }
        let (onward, origin) = (self.onward.clone(), self.origin);
        let send_on = move |driver| onward.send(Batch { loops: vec![driver], lane: None, sent_ns: origin.now_ns() });
        let rest = self.supervisor.watch(rest);
        tokio::spawn(async move { rest.await.map(send_on) });
        None
    }
}
