//! The clock's loops that are due, and how many of them share a batch.

use std::collections::VecDeque;

use crate::base::prefetch;
use crate::driver::{Driver, HEAVY_NS};

/// The most loops in one batch: enough to spread the cost of five sends thin, and few enough to stay in the cache.
pub(super) const BATCH_LOOPS: usize = 128;

/// The most that the loops of one batch are expected to cost together, unless one alone costs more. With one batch in
/// flight for each lane, this is about how long heavy loops can hold up a light one.
const BATCH_NS: u64 = 250_000;

/// Heavy loops travel apart from light ones, so that a run of them holds up no light one for long.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lane {
    Light,
    Heavy,
}

#[derive(Default)]
pub(super) struct Lanes([Line; 2]);

#[derive(Default)]
struct Line {
    /// Each with what its frame is thought to cost, so that a batch can be made up without touching a loop.
    due: VecDeque<(u32, Box<Driver>)>,
    /// The room for the lane's one batch, while that is not in flight.
    batch: Vec<Box<Driver>>,
    batch_is_out: bool,
}

impl Lanes {
    #[inline]
    pub fn push(&mut self, estimate_ns: u32, driver: Box<Driver>) {
        let lane = if estimate_ns >= HEAVY_NS { Lane::Heavy } else { Lane::Light };
        self.0[lane as usize].due.push_back((estimate_ns, driver));
    }

    /// The loops for the lane's batch, if it is here and any is due.
    #[inline]
    pub fn fill(&mut self, lane: Lane) -> Option<Vec<Box<Driver>>> {
        let line = &mut self.0[lane as usize];
        if line.batch_is_out || line.due.is_empty() {
            return None;
        }
        line.batch_is_out = true;
        let (mut loops, mut expected_ns) = (std::mem::take(&mut line.batch), 0);
        // Only these are fetched. Heavy frames would push the rest out of the cache again before their turn.
        while loops.len() < BATCH_LOOPS
            && expected_ns < BATCH_NS
            && let Some((estimate_ns, driver)) = line.due.pop_front()
        {
            prefetch::value(&*driver);
            expected_ns += u64::from(estimate_ns);
            loops.push(driver);
        }
        // Each round follows pointers that the one before has fetched. For one loop, nothing would arrive any sooner.
        if loops.len() > 1 {
            loops.iter().for_each(|driver| driver.prefetch_parts());
            loops.iter().for_each(|driver| driver.prefetch_systems());
            loops.iter().for_each(|driver| driver.prefetch_values());
        }
        Some(loops)
    }

    /// Takes the emptied batch back.
    #[inline]
    pub fn take_back(&mut self, lane: Lane, batch: Vec<Box<Driver>>) {
        let line = &mut self.0[lane as usize];
        (line.batch, line.batch_is_out) = (batch, false);
    }

    #[inline]
    pub fn batch_is_out(&self) -> bool {
        self.0.iter().any(|line| line.batch_is_out)
    }
}
