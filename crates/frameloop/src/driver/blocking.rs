//! Finding a loop that blocks its thread, and deciding for how long its frames run apart from its neighbours'.
//!
//! Light loops share one reading of the clock, so a first block only shows which batch it was in. The loops that are still in
//! that batch are then timed, the second block names its system, and the third takes no worker thread.

use std::time::Duration;

use super::Driver;
use crate::base::log::log;
use crate::base::time::time_is_paused;

/// A system that keeps its thread for this long blocks: each neighbour at 60 Hz misses a frame.
pub(crate) const BLOCK_NS: u64 = 25_000_000;

/// How long a loop is timed after it was in a slow batch, and four times as long after it has come back. Times are the
/// loop's own, without its pauses.
const WATCH_FOR: Duration = Duration::from_secs(120);

/// How long a loop must go without a block to come back. It doubles with each relapse, up to some five minutes.
const BEHAVE_FOR: Duration = Duration::from_secs(5);
const MAX_DOUBLINGS: u8 = 6;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Conduct {
    #[default]
    Trusted,
    Watched,
    Blocks,
    /// Its builder has said that it may.
    MayBlock,
}

#[derive(Default)]
pub(super) struct Record {
    /// When it is no longer watched, or comes back.
    until: Duration,
    relapses: u8,
}

impl Driver {
    /// Whether the stage that begins must run on another thread.
    #[inline]
    pub(super) fn runs_apart(&self) -> bool {
        matches!(self.cost.conduct, Conduct::Blocks | Conduct::MayBlock) && !time_is_paused()
    }

    /// Something has blocked near this loop.
    #[cold]
    pub fn suspect(&mut self) {
        if matches!(self.cost.conduct, Conduct::Trusted | Conduct::Watched) && !time_is_paused() {
            self.judge(Conduct::Watched, WATCH_FOR);
        }
    }

    /// The system at this position has kept its thread for this long.
    #[cold]
    pub(super) fn note_block(&mut self, position: u32, took_ns: u64) {
        if self.cost.conduct == Conduct::MayBlock || time_is_paused() {
            return;
        }
        if self.cost.conduct != Conduct::Blocks {
            let (system, took) = (self.link.about.system(position as usize), Duration::from_nanos(took_ns));
            let message = "a system has blocked its thread, so the loop's frames run on other threads until it behaves";
            log!(warn, "loop" = self.link.name(), system = system.name(), ?took, "{message}");
        }
        self.link.activity.set_blocker(Some(position));
        // The block itself does not count as good behaviour.
        self.judge(Conduct::Blocks, BEHAVE_FOR * (1 << self.cold.record.relapses) + Duration::from_nanos(took_ns));
    }

    /// After each frame of a loop that is not trusted.
    #[cold]
    pub(super) fn review_conduct(&mut self) {
        match self.cost.conduct {
            _ if self.sim.timer().real_elapsed() < self.cold.record.until => {}
            Conduct::Blocks => {
                log!(info, "loop" = self.link.name(), "the loop blocks no more, and its frames are back on its actors");
                self.link.activity.set_blocker(None);
                self.cold.record.relapses = MAX_DOUBLINGS.min(self.cold.record.relapses + 1);
                self.judge(Conduct::Watched, WATCH_FOR * 4);
            }
            Conduct::Watched => (self.cost.conduct, self.cold.record) = Default::default(),
            Conduct::Trusted | Conduct::MayBlock => {}
        }
    }

    fn judge(&mut self, conduct: Conduct, span: Duration) {
        (self.cost.conduct, self.cold.record.until) = (conduct, self.sim.timer().real_elapsed().saturating_add(span));
    }
}
