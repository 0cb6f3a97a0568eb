//! How a clock that has far more than its share hands loops to the quietest set of its group. It looks only as frames end,
//! so it needs no timer.

use std::sync::{Arc, Weak};

use super::agenda::Agenda;
use super::{Group, OpenSet};
use crate::base::time::time_is_paused;
use crate::driver::Driver;

const LOOK_EVERY_NS: u64 = 100_000_000;

/// Loads are nanoseconds of each second. A set that is less busy keeps its frames on time, whatever the others do.
const BUSY: u64 = 500_000_000;
/// Loads are estimates, and a smaller gap would have loops go to and fro.
const MIN_GAP: u64 = 200_000_000;

/// After one look. Each move has the control actor go through its mailbox.
const MAX_MOVES: u32 = 512;

pub(super) struct Balancer {
    group: Weak<Group>,
    /// Its set's place in the group.
    index: usize,
    next_look_ns: u64,
    /// One slow frame can make a set look busy once.
    was_lopsided: bool,
    shedding: Option<Shedding>,
}

/// It holds the sets weakly, since it may never be finished, and they must close.
struct Shedding {
    from: Weak<OpenSet>,
    to: Weak<OpenSet>,
    gap: u64,
    /// Moving those far lighter than the mean would use the moves up for nothing.
    min_weight: u64,
    moves_left: u32,
}

impl Balancer {
    pub fn new(group: Weak<Group>, index: usize) -> Self {
        Self { group, index, next_look_ns: 0, was_lopsided: false, shedding: None }
    }

    /// Is shown the loops of each batch that has come back.
    #[inline]
    pub fn see(&mut self, batch: &[Box<Driver>], agenda: &mut Agenda, now_ns: u64) {
        if now_ns >= self.next_look_ns {
            self.next_look_ns = now_ns + LOOK_EVERY_NS;
            let shedding = self.look(agenda.slots());
            self.was_lopsided = shedding.is_some() && !self.was_lopsided;
            self.shedding = shedding.filter(|_| !self.was_lopsided);
        }
        if self.shedding.is_some() {
            self.shedding.take_if(|shedding| shedding.shed(batch, agenda).is_none());
        }
    }

    #[cold]
    fn look(&self, slots: usize) -> Option<Shedding> {
        let (own, quietest) = self.group.upgrade()?.own_and_quietest(self.index)?;
        let (load, gap) = (own.load(), own.load().saturating_sub(quietest.load()));
        // Under paused time nothing is late, and a test's loops stay where they are.
        (load >= BUSY && gap >= MIN_GAP.max(load / 8) && !time_is_paused()).then(|| Shedding {
            from: Arc::downgrade(&own),
            to: Arc::downgrade(&quietest),
            gap,
            min_weight: load / slots.max(1) as u64 / 2,
            moves_left: MAX_MOVES,
        })
    }
}

impl Shedding {
    /// Returns `None` when it is done.
    #[cold]
    fn shed(&mut self, batch: &[Box<Driver>], agenda: &mut Agenda) -> Option<()> {
        let (from, to) = (self.from.upgrade()?, self.to.upgrade()?);
        for driver in batch {
            let weight = driver.link().mailbox.weight();
            // A move narrows the gap by twice the weight. This one leaves at most half of it, the other way round.
            if (self.min_weight..=self.gap / 4 * 3).contains(&weight) {
                drop(from.move_loop(driver.id(), to.clone()));
                // Control's own recall would find it in line for another frame, and later looks would move too many.
                agenda.recall(driver.slot);
                (self.gap, self.moves_left) = (self.gap.checked_sub(2 * weight)?, self.moves_left.checked_sub(1)?);
            }
        }
        Some(())
    }
}
