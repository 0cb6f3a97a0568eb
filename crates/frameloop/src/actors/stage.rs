//! A stage actor: Early, Fixed, Late or After.
//!
//! - **Owns** the loops of the batch that it is working on, and those whose async systems are waiting.
//! - **Receives** each batch from the clock or from the stage before.
//! - **Sends** it on to the next stage, or back to the clock, when every loop in it has run this stage or left it.
//!
//! A loop that has to wait leaves the batch, and goes on with those whose waits end when its own does. One that has a long
//! frame, or blocks, leaves for a task of its own, which sends it on. So none delays a neighbour.

use std::collections::VecDeque;
use std::future::poll_fn;
use std::task::Poll;

use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::task::coop;

use super::lanes::BATCH_LOOPS;
use super::relay::Relay;
use super::supervisor::Tripwire;
use super::threads::Threads;
use super::waiting::Waiting;
use super::{Batch, Lane, clock};
use crate::base::time::Origin;
use crate::driver::{BLOCK_NS, Driver, HEAVY_NS, Progress};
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
    pub threads: Threads,
}

impl StageActor {
    pub async fn run(mut self) {
        let (mut unfinished, mut waiting, mut relay) = (VecDeque::new(), Waiting::new(), Relay::new());
        loop {
            let next = poll_fn(|cx| match (self.mailbox.poll_recv(cx), waiting.has_woken(cx)) {
                (Poll::Ready(batch), has_woken) => Poll::Ready(batch.map(|batch| (Some(batch), has_woken))),
                (Poll::Pending, true) => Poll::Ready(Some((None, true))),
                (Poll::Pending, false) => relay.after(Poll::Pending, cx),
            });
            let Some((batch, has_woken)) = next.await else { return };

            if let Some(mut batch) = batch {
                self.run_plain(&mut batch, &mut unfinished);
                while let Some((driver, progress)) = unfinished.pop_front() {
                    let Progress::Await(position) = progress else {
                        self.detach(driver, progress, batch.sent_ns);
                        continue;
                    };
                    // With the task's budget spent, even a system that is ready would seem to wait.
                    coop::consume_budget().await;
                    let awaited =
                        waiting.start(|| driver.await_systems(position, self.stage, self.origin, batch.sent_ns));
                    self.keep_or_detach(awaited, &mut batch);
                }
                if self.stage == Stage::After && has_been_slow(&batch) {
                    tokio::task::yield_now().await;
                }
                // Fixed is half way round the ring.
                relay.hand_on(self.stage == Stage::Fixed && batch.lane == Some(Lane::Light));
                self.send_on(batch);
            }
            if has_woken {
                self.resume(&mut waiting).await;
            }
        }
    }

    /// Goes on with loops whose waits have ended, and sends on those that are then through.
    async fn resume(&self, waiting: &mut Waiting<impl Future<Output = (Box<Driver>, Progress)>>) {
        let mut batch = Batch::of_latecomers(Vec::new(), self.origin);
        for _ in 0..BATCH_LOOPS {
            coop::consume_budget().await;
            let Some(awaited) = waiting.resume() else { break };
            self.keep_or_detach(awaited, &mut batch);
            // Those that are through do not wait for a run of heavy ones.
            if batch.loops.last().is_some_and(|driver| driver.estimate_ns() >= HEAVY_NS) {
                break;
            }
        }
        self.send_on(batch);
    }

    #[inline]
    fn send_on(&self, batch: Batch) {
        if batch.lane.is_some() || !batch.loops.is_empty() {
            self.onward.send(batch);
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

    #[inline]
    fn keep_or_detach(&self, awaited: Option<(Box<Driver>, Progress)>, batch: &mut Batch) {
        match awaited {
            Some((driver, Progress::Done)) => batch.loops.push(driver),
            Some((driver, progress)) => self.detach(driver, progress, batch.sent_ns),
            None => {}
        }
    }

    fn detach(&self, mut driver: Box<Driver>, progress: Progress, sent_ns: u64) {
        // The clock will not find it in its batch, if that has been slow.
        if self.origin.now_ns().saturating_sub(sent_ns) >= BLOCK_NS {
            driver.suspect();
        }
        let (onward, origin) = (self.onward.clone(), self.origin);
        let threads = matches!(progress, Progress::Apart).then(|| self.threads.clone());
        let rest = self.supervisor.watch(Box::pin(driver.finish_stage(self.stage, origin, progress)));
        tokio::spawn(async move {
            let driver = match threads {
                Some(threads) => threads.run(Box::pin(rest)).await,
                None => rest.await,
            };
            driver.map(|driver| onward.send(Batch::of_latecomers(vec![driver], origin)))
        });
    }
}

fn has_been_slow(batch: &Batch) -> bool {
    batch.lane == Some(Lane::Heavy) && batch.loops.iter().any(|driver| driver.estimate_ns() >= YIELD_AFTER_NS)
}
