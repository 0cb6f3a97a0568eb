//! Runs recorded frames of a live loop again, with no actor: no status, subscriber or metric sees them.

use std::sync::Arc;
use std::time::Duration;

use crate::base::inside::Inside;
use crate::base::time::Origin;
use crate::link::Link;
use crate::model::{Error, Stage};
use crate::sim::{Advance, Life, Sim, Turn};

/// How long it runs before it lets other tasks run; and the same in frames and steps, for when tokio's clock is paused.
const SLICE_NS: u64 = 1_000_000;
const SLICE_TURNS: u32 = 1_024;

pub(super) struct Rerun {
    pub link: Arc<Link>,
    /// The loop's clock, which stands still for a paused loop.
    pub now: Duration,
    /// How many the loop had seen when the rewind was asked for.
    interrupts: u64,
    clock: Origin,
    slice_start_ns: u64,
    turns: u32,
}

impl Rerun {
    pub fn new(link: Arc<Link>, interrupts: u64, now: Duration) -> Self {
        let clock = link.mailbox.home().origin();
        Self { link, now, interrupts, clock, slice_start_ns: clock.now_ns(), turns: 0 }
    }

    /// Runs the next frame of the loop's source. After an error, the loop may be in the middle of it.
    pub async fn frame(&mut self, sim: &mut Sim) -> Result<(), Error> {
        let result = Inside::scope(self.link.about.id, self.stages(sim)).await;
        self.link.activity.rest();
        result
    }

    async fn stages(&mut self, sim: &mut Sim) -> Result<(), Error> {
        let mut now_ns = self.take_turns_with_others(sim).await?;
        sim.begin_advance(&Advance::Recorded(1))?;
        for stage in [Stage::Early, Stage::Fixed, Stage::Late, Stage::After] {
            sim.begin_stage(stage);
            loop {
                let turn = sim.next_turn(stage);
                if let Turn::Ask(position) | Turn::Call(position) | Turn::Await(position) = turn {
                    self.link.activity.begin(position, now_ns);
                }
                // A fault that the loop survives came the first time too.
                match turn {
                    Turn::Ask(_) => drop(sim.ask_guards()),
                    Turn::Call(_) => drop(sim.call_system()),
                    Turn::Await(_) => {
                        drop(sim.await_system(std::pin::pin!(self.link.cancellation(sim.timeout()))).await)
                    }
                    Turn::Review(_) => sim.review(),
                    Turn::Step if sim.take_step() => now_ns = self.take_turns_with_others(sim).await?,
                    Turn::Step | Turn::Done => break,
                }
            }
        }
        sim.end_frame(self.now);
        if let Life::Faulted(fault) = sim.life() { Err(fault.clone().into()) } else { Ok(()) }
    }

    /// Returns the time.
    async fn take_turns_with_others(&mut self, sim: &mut Sim) -> Result<u64, Error> {
        self.turns += 1;
        let mut now_ns = self.clock.now_ns();
        if self.turns >= SLICE_TURNS || now_ns.saturating_sub(self.slice_start_ns) >= SLICE_NS {
            self.link.activity.rest();
            tokio::task::yield_now().await;
            now_ns = self.clock.now_ns();
            (self.turns, self.slice_start_ns) = (0, now_ns);
        }
        let cut = self.link.life.cuts_advance(self.interrupts);
        cut.map_or(Ok(now_ns), |by| Err(Error::AdvanceCut { by, elapsed: sim.reached() }))
    }
}
