//! The clock's loops, by deadline.
//!
//! Deadlines are grouped in cells of a fixed grid. Adding and removing a loop then take constant time, and the clock
//! wakes once for a cell, however many loops are in it.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;
use std::collections::{BinaryHeap, HashMap};
use std::hash::{BuildHasherDefault, Hasher};

use crate::body::Body;

/// The width of a cell, which is the most that precise pacing delays a loop for the sake of its neighbours.
const CELL_NS: u64 = 250_000;

/// How many emptied cells are kept for reuse, and how many may linger in the heap: all those of a 60 Hz period.
const SPARE_CELLS: usize = 80;

#[derive(Default)]
pub(super) struct Agenda {
    seats: Vec<Seat>,
    cells: HashMap<u64, Cell, BuildHasherDefault<CellHasher>>,
    /// The cells' numbers, with some whose cells are gone.
    order: BinaryHeap<Reverse<u64>>,
    spare: Vec<Vec<u32>>,
}

#[derive(Default)]
struct Seat {
    /// `None` while the loop is due, in flight or with control.
    body: Option<Box<Body>>,
    /// `u64::MAX` for a loop that has none, and is in no cell.
    deadline_ns: u64,
    /// Its position in its cell.
    position: u32,
    /// A copy of the loop's own, which is not in the cache when it falls due.
    estimate_ns: u32,
    recalled: bool,
}

struct Cell {
    seats: Vec<u32>,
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
    pub fn is_recalled(&self, seat: u32) -> bool {
        self.seats[seat as usize].recalled
    }

    /// Makes the seat if it is new. A recall that was sent before control gave the loop back has been served.
    pub fn clear_recall(&mut self, seat: u32) {
        if self.seats.len() <= seat as usize {
            self.seats.resize_with(seat as usize + 1, Seat::default);
        }
        self.seats[seat as usize].recalled = false;
    }

    /// Marks the seat, and takes its loop and deadline if it is there.
    pub fn recall(&mut self, seat: u32) -> Option<(Box<Body>, Option<u64>)> {
        let Seat { body, deadline_ns, position, recalled, .. } = &mut self.seats[seat as usize];
        *recalled = true;
        let (body, deadline_ns, position) = (body.take()?, *deadline_ns, *position);
        if let Entry::Occupied(mut cell) = self.cells.entry(deadline_ns.div_ceil(CELL_NS))
            && deadline_ns != u64::MAX
        {
            let seats = &mut cell.get_mut().seats;
            seats.swap_remove(position as usize);
            if let Some(moved) = seats.get(position as usize) {
                self.seats[*moved as usize].position = position;
            } else if seats.is_empty() {
                keep_spare(&mut self.spare, cell.remove().seats);
            }
        }
        Some((body, (deadline_ns != u64::MAX).then_some(deadline_ns)))
    }

    #[inline]
    pub fn insert(&mut self, body: Box<Body>, deadline_ns: Option<u64>) {
        let index = body.seat;
        let seat = &mut self.seats[index as usize];
        (seat.estimate_ns, seat.deadline_ns) = (body.estimate_ns(), deadline_ns.unwrap_or(u64::MAX));
        seat.body = Some(body);
        let deadline_ns = seat.deadline_ns;
        if deadline_ns == u64::MAX {
            return;
        }
        let number = deadline_ns.div_ceil(CELL_NS);
        let cell = self.cells.entry(number).or_insert_with(|| {
            self.order.push(Reverse(number));
            let wake = Wake { first_ns: deadline_ns, last_ns: deadline_ns };
            Cell { seats: self.spare.pop().unwrap_or_default(), wake }
        });
        cell.wake = Wake { first_ns: cell.wake.first_ns.min(deadline_ns), last_ns: cell.wake.last_ns.max(deadline_ns) };
        seat.position = cell.seats.len() as u32;
        cell.seats.push(index);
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
    pub fn take_due(&mut self, now_ns: u64, split: bool, mut take: impl FnMut(u32, Box<Body>)) {
        while let Some(wake) = self.next_wake()
            && now_ns >= if split { wake.first_ns } else { wake.last_ns }
            && let Some(Reverse(number)) = self.order.pop()
            && let Some(Cell { mut seats, .. }) = self.cells.remove(&number)
        {
            for index in seats.drain(..) {
                let seat = &mut self.seats[index as usize];
                let deadline_ns = seat.deadline_ns;
                match seat.body.take() {
                    Some(body) if deadline_ns <= now_ns => take(seat.estimate_ns, body),
                    Some(body) => self.insert(body, Some(deadline_ns)),
                    None => {}
                }
            }
            keep_spare(&mut self.spare, seats);
        }
    }
}

fn keep_spare(spare: &mut Vec<Vec<u32>>, seats: Vec<u32>) {
    if spare.len() < SPARE_CELLS {
        spare.push(seats);
    }
}

/// Cell numbers come from the clock, not from an adversary, so one multiplication spreads them well enough.
#[derive(Default)]
struct CellHasher(u64);

impl Hasher for CellHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u64((*byte).into()));
    }

    #[inline]
    fn write_u64(&mut self, number: u64) {
        self.0 = (self.0 ^ number).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(26);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0
    }
}
