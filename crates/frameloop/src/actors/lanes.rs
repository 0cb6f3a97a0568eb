//! The clock's loops that are due, and how many of them share a tick.

use std::collections::VecDeque;

use crate::base::prefetch;
use crate::body::{Body, HEAVY_NS};

/// The most loops in one tick: enough to spread the cost of five sends thin, and few enough to stay in the cache.
const BATCH_LOOPS: usize = 128;

/// The most that the loops of one tick are expected to cost together, unless one alone costs more. With one tick in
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
    /// Each with what its frame is thought to cost, so that a tick can be made up without touching a loop.
    due: VecDeque<(u32, Box<Body>)>,
    /// The room for the lane's one tick, while that is not in flight.
    tick: Vec<Box<Body>>,
    tick_is_out: bool,
}

impl Lanes {
    #[inline]
    pub fn push(&mut self, estimate_ns: u32, body: Box<Body>) {
        let lane = if estimate_ns >= HEAVY_NS { Lane::Heavy } else { Lane::Light };
        self.0[lane as usize].due.push_back((estimate_ns, body));
    }

    /// The loops for the lane's tick, if it is here and any is due.
    #[inline]
    pub fn fill(&mut self, lane: Lane) -> Option<Vec<Box<Body>>> {
        let line = &mut self.0[lane as usize];
        if line.tick_is_out || line.due.is_empty() {
            return None;
        }
        line.tick_is_out = true;
        let (mut loops, mut expected_ns) = (std::mem::take(&mut line.tick), 0);
        // Only these are fetched. Heavy frames would push the rest out of the cache again before their turn.
        while loops.len() < BATCH_LOOPS
            && expected_ns < BATCH_NS
            && let Some((estimate_ns, body)) = line.due.pop_front()
        {
            prefetch::value(&*body);
            expected_ns += u64::from(estimate_ns);
            loops.push(body);
        }
        loops.iter().for_each(|body| body.prefetch_parts());
        Some(loops)
    }

    /// Takes the emptied tick back.
    #[inline]
    pub fn take_back(&mut self, lane: Lane, tick: Vec<Box<Body>>) {
        let line = &mut self.0[lane as usize];
        (line.tick, line.tick_is_out) = (tick, false);
    }

    #[inline]
    pub fn tick_is_out(&self) -> bool {
        self.0.iter().any(|line| line.tick_is_out)
    }
}
