//! What goes round a ring: the loops that are due, each in a slot of its own.
//!
//! A stage locks one slot at a time. So while one loop's system blocks, the clock can take all the others back.

use std::sync::{Arc, Mutex, MutexGuard, TryLockError};

use crate::base::fence::lock;
use crate::base::wait::BoxFuture;
use crate::driver::Driver;

/// The most loops in one batch: enough to spread the cost of five sends thin, and few enough to stay in the cache.
pub(super) const BATCH_LOOPS: usize = 128;

pub(super) struct Batch {
    /// Its ring's number.
    pub ring: usize,
    /// From the clock to Early, the loops that are due. From there to After they are in the first `len` slots.
    pub due: Vec<Box<Driver>>,
    pub slots: Slots,
    pub len: usize,
    /// From After to the clock.
    pub through: Vec<Through>,
    /// When Early took it up. Light loops make do with this reading of the clock.
    pub began_ns: u64,
}

/// A loop between two frames, with all that the clock needs of it, so that its memory stays in the ring's cache.
pub(super) struct Through {
    pub driver: Box<Driver>,
    pub index: u32,
    pub estimate_ns: u32,
    pub next_frame_ns: Option<u64>,
}

impl Through {
    #[inline]
    pub fn new(driver: Box<Driver>) -> Self {
        Self { index: driver.index, estimate_ns: driver.estimate_ns(), next_frame_ns: driver.next_frame_ns(), driver }
    }
}

#[derive(Default)]
pub(super) enum Slot {
    #[default]
    Empty,
    InFrame(Box<Driver>),
    /// An async system of its has had to wait.
    Waiting(RestOfStage),
    /// A task of its own is to finish this stage.
    Leaving(RestOfStage),
    Through(Through),
}

/// Gives the loop back; or `None`, if the actors have failed.
pub(super) type RestOfStage = BoxFuture<'static, Option<Box<Driver>>>;

/// A ring's slots, which it shares with the clock.
#[derive(Clone)]
pub(super) struct Slots(Arc<[Mutex<Slot>]>);

impl Slots {
    pub fn new() -> Self {
        Self((0..BATCH_LOOPS).map(|_| Mutex::default()).collect())
    }

    #[inline]
    pub fn lock(&self, position: usize) -> MutexGuard<'_, Slot> {
        lock(&self.0[position])
    }

    /// If a stage is at work on one slot, empties all the others. Otherwise the batch only waits for a thread, and would
    /// fare no better on another ring.
    pub fn take_back(&self) -> Option<Vec<Slot>> {
        let try_lock = |position: usize| match self.0[position].try_lock() {
            Ok(slot) => Some(slot),
            Err(TryLockError::Poisoned(slot)) => Some(slot.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        };
        (0..BATCH_LOOPS).find(|position| try_lock(*position).is_none())?;
        let slots = (0..BATCH_LOOPS).filter_map(try_lock).map(|mut slot| std::mem::take(&mut *slot));
        Some(slots.filter(|slot| !matches!(slot, Slot::Empty)).collect())
    }
}
