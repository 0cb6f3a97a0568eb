//! The clock's loops, by deadline.
//!
//! Deadlines are grouped in cells of a fixed grid. Adding and removing a loop then take constant time, and the clock
//! wakes once for a cell, however many loops are in it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::hash_map;

use crate::base::numbers::ByNumber;
use crate::driver::Driver;

/// The width of a cell, which is the most that precise pacing delays a loop for the sake of its neighbours.
const CELL_NS: u64 = 250_000;

/// How many emptied cells are kept for reuse, and how many may linger in the heap: all those of a 60 Hz period.
const SPARE_CELLS: usize = 80;

#[derive(Default)]
pub(super) struct Agenda {
    entries: Vec<Entry>,
    cells: ByNumber<Cell>,
    /// The cells' numbers, with some whose cells are gone.
    order: BinaryHeap<Reverse<u64>>,
    spare: Vec<Vec<u32>>,
}

#[derive(Default)]
struct Entry {
    /// `None` while the loop is due, in flight or with control.
    driver: Option<Box<Driver>>,
    deadline_ns: u64,
    /// Its position in its cell.
    position: u32,
    /// A copy of the loop's own, which is not in the cache when it falls due.
    estimate_ns: u32,
    recalled: bool,
}

struct Cell {
    loops: Vec<u32>,
    wake: Wake,
}

/// The range of the deadlines in one cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Wake {
    pub first_ns: u64,
    pub last_ns: u64,
}

impl Agenda {
    #[inline]
    pub fn is_recalled(&self, index: u32) -> bool {
        self.entries[index as usize].recalled
    }

    /// Makes the entry if it is new. A recall that was sent before control gave the loop back has been served.
    pub fn clear_recall(&mut self, index: u32) {
        if self.entries.len() <= index as usize {
            self.entries.resize_with(index as usize + 1, Entry::default);
        }
        self.entries[index as usize].recalled = false;
    }

    /// Marks the entry, and takes its loop and deadline if it is there.
    pub fn recall(&mut self, index: u32) -> Option<(Box<Driver>, u64)> {
        let entry = self.entries.get_mut(index as usize)?;
        entry.recalled = true;
        let driver = entry.driver.take()?;
        let Entry { deadline_ns, position, .. } = *entry;
        if let hash_map::Entry::Occupied(mut cell) = self.cells.entry(deadline_ns.div_ceil(CELL_NS)) {
            let loops = &mut cell.get_mut().loops;
            loops.swap_remove(position as usize);
            if let Some(moved) = loops.get(position as usize) {
                self.entries[*moved as usize].position = position;
            } else if loops.is_empty() {
                keep_spare(&mut self.spare, cell.remove().loops);
            }
        }
        Some((driver, deadline_ns))
    }

    #[inline]
    pub fn insert(&mut self, index: u32, driver: Box<Driver>, estimate_ns: u32, deadline_ns: u64) {
        let entry = &mut self.entries[index as usize];
        entry.estimate_ns = estimate_ns;
        entry.deadline_ns = deadline_ns;
        entry.driver = Some(driver);
        let number = deadline_ns.div_ceil(CELL_NS);
        let cell = self.cells.entry(number).or_insert_with(|| {
            self.order.push(Reverse(number));
            let wake = Wake { first_ns: deadline_ns, last_ns: deadline_ns };
            Cell { loops: self.spare.pop().unwrap_or_default(), wake }
        });
        cell.wake = Wake { first_ns: cell.wake.first_ns.min(deadline_ns), last_ns: cell.wake.last_ns.max(deadline_ns) };
        entry.position = cell.loops.len() as u32;
        cell.loops.push(index);
    }

    /// The deadlines of the first cell.
    #[inline]
    pub fn next_wake(&mut self) -> Option<Wake> {
        if self.order.len() > 2 * self.cells.len() + SPARE_CELLS {
            self.order.clear();
            self.order.extend(self.cells.keys().copied().map(Reverse));
        }
        loop {
            match self.cells.get(&self.order.peek()?.0) {
                Some(cell) => return Some(cell.wake),
                None => self.order.pop(),
            };
        }
    }

    /// Takes the loops of every cell that is wholly due, each with what its frame is thought to cost.
    ///
    /// Only if `split` does it also take those of a cell that is partly due. Among thousands of loops one is always
    /// due, and a clock that took it at every chance would never sleep.
    #[inline]
    pub fn take_due(&mut self, now_ns: u64, split: bool, mut take: impl FnMut(u32, Box<Driver>)) {
        while let Some(wake) = self.next_wake()
            && now_ns >= if split { wake.first_ns } else { wake.last_ns }
            && let Some(Reverse(number)) = self.order.pop()
            && let Some(Cell { mut loops, .. }) = self.cells.remove(&number)
        {
            for index in loops.drain(..) {
                let entry = &mut self.entries[index as usize];
                let Entry { deadline_ns, estimate_ns, .. } = *entry;
                match entry.driver.take() {
                    Some(driver) if deadline_ns <= now_ns => take(estimate_ns, driver),
                    Some(driver) => self.insert(index, driver, estimate_ns, deadline_ns),
                    None => {}
                }
            }
            keep_spare(&mut self.spare, loops);
        }
    }
}

fn keep_spare(spare: &mut Vec<Vec<u32>>, loops: Vec<u32>) {
    if spare.len() < SPARE_CELLS {
        spare.push(loops);
    }
}
