//! How a clock hands loops to another set of its group: to the quietest if it has far more than its share, and to the
//! first if there is too little work to wake a second thread for. It looks only as frames end, so it needs no timer.

use std::sync::{Arc, Weak};

use super::agenda::Agenda;
use super::{Group, GroupRules, OpenSet, Pacing};
use crate::base::time::time_is_paused;
use crate::driver::Driver;

const LOOK_EVERY_NS: u64 = 100_000_000;

/// Loads are nanoseconds of each second. They are estimates, and a smaller gap would have loops go to and fro.
const MIN_GAP: u64 = 200_000_000;
/// A group with no more load than this spends more on waking its threads than on its frames.
const QUIET: u64 = MIN_GAP / 2;
/// Fewer loops than this seldom fall due together, so they would share no wake-up, and are safer apart.
const CROWD: usize = 16;

/// After one look. Each move has the control actor go through its mailbox.
const MAX_MOVES: u32 = 512;

pub(super) struct Balancer {
    group: Weak<Group>,
    /// Its set's place in the group.
    index: usize,
    next_look_ns: u64,
    /// What the last look called for. One slow frame can make a set look busy once, and new loops make it look quiet, so
    /// it takes two looks in a row.
    last_aim: Option<Aim>,
    shedding: Option<Shedding>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Aim {
    Spread,
    Gather,
}

/// It holds the sets weakly, since it may never be finished, and they must close.
struct Shedding {
    from: Weak<OpenSet>,
    to: Weak<OpenSet>,
    gap: u64,
    /// Moving those far lighter than the mean would use the moves up for nothing.
    min_weight: u64,
    aim: Aim,
    moves_left: u32,
}

impl Balancer {
    pub fn new(group: Weak<Group>, index: usize) -> Self {
        Self { group, index, next_look_ns: 0, last_aim: None, shedding: None }
    }

    /// Is shown the loops of each batch that has come back.
    #[inline]
    pub fn see(&mut self, batch: &[Box<Driver>], agenda: &mut Agenda, now_ns: u64) {
        if now_ns >= self.next_look_ns {
            self.next_look_ns = now_ns + LOOK_EVERY_NS;
            let group = self.group.upgrade();
            let shedding =
                group.and_then(|group| group.with_sets(|sets| self.look(&group.rules, sets, agenda.slots())));
            let aim = shedding.as_ref().map(|shedding| shedding.aim);
            let is_confirmed = aim == self.last_aim;
            (self.shedding, self.last_aim) = (shedding.filter(|_| is_confirmed), aim.filter(|_| !is_confirmed));
        }
        if self.shedding.is_some() {
            self.shedding.take_if(|shedding| shedding.shed(batch, agenda).is_none());
        }
    }

    #[cold]
    fn look(&self, rules: &GroupRules, sets: &[Arc<OpenSet>], slots: usize) -> Option<Shedding> {
        let (own, working) = (sets.get(self.index)?, || sets.iter().filter(|set| !set.has_failed()));
        let (first, quietest) = (working().next()?, working().min_by_key(|set| set.load())?);
        let (load, gap) = (own.load(), own.load().saturating_sub(quietest.load()));
        // Precise loops would share more wake-ups, and a number of sets that was chosen is meant to be used.
        let gathers = rules.pacing == Pacing::Standard && rules.sets.is_none() && slots >= CROWD;
        let (to, gap, min_weight, aim) = if gap >= MIN_GAP.max(load / 8) {
            (quietest, gap, load / slots.max(1) as u64 / 2, Aim::Spread)
        } else if gathers && !Arc::ptr_eq(own, first) && working().map(|set| set.load()).sum::<u64>() <= QUIET {
            (first, 2 * QUIET, 0, Aim::Gather)
        } else {
            return None;
        };
        let (from, to) = (Arc::downgrade(own), Arc::downgrade(to));
        // Under paused time nothing is late, and a test's loops stay where they are.
        (!time_is_paused()).then_some(Shedding { from, to, gap, min_weight, aim, moves_left: MAX_MOVES })
    }
}

impl Shedding {
    /// Returns `None` when it is done.
    #[cold]
    fn shed(&mut self, batch: &[Box<Driver>], agenda: &mut Agenda) -> Option<()> {
        let (from, to) = (self.from.upgrade()?, self.to.upgrade()?);
        for driver in batch.iter().filter(|driver| self.aim == Aim::Spread || driver.is_known_light()) {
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
