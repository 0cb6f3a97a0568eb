//! The clock's line of loops that are due, and how many of them share a batch.

use std::collections::VecDeque;

use super::batch::BATCH_LOOPS;
use crate::driver::Driver;

/// The most that the loops of one batch are expected to cost together, unless one alone costs more. The first of them waits
/// about this long for the last.
const BATCH_NS: u32 = 125_000;

/// A loop whose frames cost this much would fill several batches.
const BULKY_NS: u32 = 500_000;

/// In the order in which they fell due or came back; but bulky loops take every other batch at most, so that a run of them holds up no other for long.
#[derive(Default)]
pub(super) struct Due {
    /// Each with what its frame is thought to cost, so that a batch can be made up without touching a loop.
    ordinary: VecDeque<(u32, Box<Driver>)>,
    bulky: VecDeque<Box<Driver>>,
    last_was_bulky: bool,
}

impl Due {
    #[inline]
    pub fn len(&self) -> usize {
        self.ordinary.len() + self.bulky.len()
    }

    #[inline]
    pub fn push(&mut self, estimate_ns: u32, driver: Box<Driver>) {
        if estimate_ns < BULKY_NS {
            self.ordinary.push_back((estimate_ns, driver))
        } else {
            self.bulky.push_back(driver)
        }
    }

    /// For a loop in the middle of a frame, whose deadline was before all of these.
    pub fn push_first(&mut self, driver: Box<Driver>) {
        match driver.estimate_ns() {
            BULKY_NS.. => self.bulky.push_front(driver),
            estimate_ns => self.ordinary.push_front((estimate_ns, driver)),
        }
    }

    #[inline]
    pub fn fill(&mut self, batch: &mut Vec<Box<Driver>>) {
        self.last_was_bulky = !self.bulky.is_empty() && (self.ordinary.is_empty() || !self.last_was_bulky);
        if self.last_was_bulky {
            return batch.extend(self.bulky.pop_front());
        }
        let mut expected_ns = 0;
        while batch.len() < BATCH_LOOPS
            && expected_ns < BATCH_NS
            && let Some((estimate_ns, driver)) = self.ordinary.pop_front()
        {
            expected_ns += estimate_ns;
            batch.push(driver);
        }
    }
}
