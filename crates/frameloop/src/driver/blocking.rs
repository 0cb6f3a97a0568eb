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

/// How long a loop is timed after it was in a slow batch, or has come back. Times are the loop's own, without its pauses.
const SUSPECT_FOR: Duration = Duration::from_secs(120);

/// How long a loop must go without a block to come back, so that one stall of the machine does not slow it for good.
const BEHAVE_FOR: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Blocking {
    #[default]
    No,
    Suspected,
    Found,
    /// Its builder has said that it may.
    Declared,
}

impl Driver {
    /// Whether the stage that begins must run on another thread.
    #[inline]
    pub(super) fn runs_apart(&self) -> bool {
        matches!(self.cost.blocking, Blocking::Found | Blocking::Declared) && !time_is_paused()
    }

    /// Something has blocked near this loop.
    #[cold]
    pub fn suspect(&mut self) {
        if matches!(self.cost.blocking, Blocking::No | Blocking::Suspected) && !time_is_paused() {
            self.put_on_probation(Blocking::Suspected, SUSPECT_FOR);
        }
    }

    /// The system at this position has kept its thread for this long.
    #[cold]
    pub(super) fn note_block(&mut self, position: u32, took_ns: u64) {
        if self.cost.blocking == Blocking::Declared || time_is_paused() {
            return;
        }
        if self.cost.blocking != Blocking::Found {
            let system = self.link.about.system(position as usize);
            let took = Duration::from_nanos(took_ns);
            let message = "a system has blocked its thread, so the loop's frames run on other threads until it behaves";
            log!(warn, "loop" = self.link.name(), system = system.name(), ?took, "{message}");
        }
        self.link.activity.set_blocker(Some(position));
        // The block itself does not count as good behaviour.
        self.put_on_probation(Blocking::Found, BEHAVE_FOR + Duration::from_nanos(took_ns));
    }

    /// After each frame of a loop that may block.
    #[cold]
    pub(super) fn review_blocking(&mut self) {
        match self.cost.blocking {
            _ if self.sim.timer().real_elapsed() < self.cold.probation_until => {}
            Blocking::Found => {
                log!(info, "loop" = self.link.name(), "the loop blocks no more, and its frames are back on its actors");
                self.link.activity.set_blocker(None);
                self.put_on_probation(Blocking::Suspected, SUSPECT_FOR);
            }
            Blocking::Suspected => self.cost.blocking = Blocking::No,
            Blocking::No | Blocking::Declared => {}
        }
    }

    fn put_on_probation(&mut self, blocking: Blocking, span: Duration) {
        self.cost.blocking = blocking;
        self.cold.probation_until = self.sim.timer().real_elapsed().saturating_add(span);
    }
}
