//! Runs recorded frames of a live loop again, with no actor: no status, subscriber or metric sees them.

use std::sync::Arc;
use std::time::Duration;

use crate::base::inside::Inside;
use crate::base::time::Origin;
use crate::link::Link;
use crate::model::Error;
use crate::sim::{self, Advance, Progress, Runner, SLICE_NS, SLICE_STEPS, Sim};

pub(super) struct Rerun {
    pub link: Arc<Link>,
    /// The loop's clock, which stands still for a paused loop.
    pub now: Duration,
    /// How many the loop had seen when the rewind was asked for.
    interrupts: u64,
    clock: Origin,
    /// The last reading of that clock, and the one at which other tasks last had a turn.
    now_ns: u64,
    slice_start_ns: u64,
    /// The frames and steps since then.
    turns: u32,
}

impl Rerun {
    pub fn new(link: Arc<Link>, interrupts: u64, now: Duration) -> Self {
        let clock = link.mailbox.home().origin();
        let now_ns = clock.now_ns();
        Self { link, now, interrupts, clock, now_ns, slice_start_ns: now_ns, turns: 0 }
    }

    /// Runs the next frame of the loop's source. After an error, the loop may be in the middle of it.
    pub async fn frame(&mut self, sim: &mut Sim) -> Result<(), Error> {
        let result = Inside::scope(self.link.about.id, self.run(sim)).await;
        self.link.activity.rest();
        result
    }

    async fn run(&mut self, sim: &mut Sim) -> Result<(), Error> {
        if self.wants_break() {
            self.take_break(sim).await?;
        }
        sim.begin_advance(&Advance::Recorded(1))?;
        loop {
            match sim::run_frame(&mut Running { rerun: self, sim }) {
                Progress::Done => break,
                Progress::Await(position) => {
                    self.link.activity.begin(position, self.now_ns);
                    // A fault that the loop survives came the first time too.
                    drop(sim.await_system(std::pin::pin!(self.link.cancellation(sim.timeout()))).await);
                }
                _ => self.take_break(sim).await?,
            }
        }
        sim.end_frame(self.now);
        sim.check_whole()
    }

    /// Comes before each frame and each step.
    fn wants_break(&mut self) -> bool {
        self.turns += 1;
        self.now_ns = self.clock.now_ns();
        self.turns >= SLICE_STEPS
            || self.now_ns.saturating_sub(self.slice_start_ns) >= SLICE_NS
            || self.link.life.cuts_advance(self.interrupts).is_some()
    }

    /// Lets other tasks run, and fails if the rewind has been interrupted.
    async fn take_break(&mut self, sim: &mut Sim) -> Result<(), Error> {
        self.link.activity.rest();
        tokio::task::yield_now().await;
        self.now_ns = self.clock.now_ns();
        self.slice_start_ns = self.now_ns;
        self.turns = 0;
        match self.link.life.cuts_advance(self.interrupts) {
            Some(by) => Err(Error::AdvanceCut { by, elapsed: sim.reached() }),
            None => Ok(()),
        }
    }
}

struct Running<'a> {
    rerun: &'a mut Rerun,
    sim: &'a mut Sim,
}

impl Runner for Running<'_> {
    fn sim(&mut self) -> &mut Sim {
        self.sim
    }

    fn before_turn(&mut self, position: u32) {
        self.rerun.link.activity.begin(position, self.rerun.now_ns);
    }

    fn before_step(&mut self) -> bool {
        self.rerun.wants_break()
    }
}
