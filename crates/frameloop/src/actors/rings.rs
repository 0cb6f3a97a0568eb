//! The clock's rings: which are free, which have a batch, and which are stuck in a system.

use std::collections::VecDeque;

use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use super::batch::{Batch, Slot, Slots};
use super::meter::Meter;
use super::stage::{Onward, Shared, StageActor};
use super::supervisor::PanicGuard;
use crate::model::Stage;

/// Long enough for a worker with nothing else to do to take all the tasks that wait for another.
const REST_NS: u64 = 1_000_000;

/// A worker that is stuck may have tasks in its queue: other rings, control, or the application's. tokio lets another worker take
/// them only when that has nothing else to do. So if loops then keep every ring busy, the rings rest once.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Rest {
    NotNeeded,
    Owed,
    /// No batch goes out until all are back.
    Draining,
    Until(u64),
}

pub(super) struct Rings {
    shared: Shared,
    pub meter: Meter,
    /// They are started as they are needed: as many as may be out, and one more for each that has been stuck meanwhile.
    rings: Vec<Ring>,
    /// The batches of the free ones. The last to come back goes out first, since its memory is still in the cache.
    free: Vec<Batch>,
    /// Those that have a batch, until the clock has taken back all that it can. Oldest first.
    out: VecDeque<Out>,
    /// With a spare batch for every two threads, a thread that finishes one mostly finds the next without waiting for the clock.
    /// More would wait in one thread's queue while later ones pass them on another.
    max_out: usize,
    rest: Rest,
    tasks: Vec<JoinHandle<Option<()>>>,
}

struct Out {
    ring: usize,
    /// When it was sent or last looked at.
    since_ns: u64,
    /// Another has taken its place. It is looked at once more, in case it was only slow, and has since moved on to a loop that blocks.
    is_stuck: bool,
}

struct Ring {
    early: Onward,
    slots: Slots,
}

impl Rings {
    /// Starts the first.
    pub fn new(shared: Shared, meter: Meter, workers: usize) -> Self {
        let (rings, free, out, tasks) = Default::default();
        let max_out = workers + workers / 2;
        let mut rings = Self { shared, meter, rings, free, out, max_out, rest: Rest::NotNeeded, tasks };
        let first = rings.start();
        rings.free.push(first);
        rings
    }

    fn start(&mut self) -> Batch {
        let shared = &self.shared;
        let mut onward = Onward::Clock(shared.clock.clone());
        for stage in Stage::ALL.into_iter().rev() {
            let (sender, mailbox) = mpsc::unbounded_channel();
            let actor = StageActor {
                _panic_guard: PanicGuard(shared.supervisor.clone()),
                stage,
                mailbox,
                onward: std::mem::replace(&mut onward, Onward::Stage(sender)),
                meter: (stage == Stage::After).then(|| self.meter.another()),
                shared: shared.clone(),
            };
            self.tasks.push(shared.supervisor.spawn(actor.run()));
        }
        let slots = Slots::new();
        self.rings.push(Ring { early: onward, slots: slots.clone() });
        Batch { ring: self.rings.len() - 1, due: Vec::new(), slots, len: 0, through: Vec::new(), began_ns: 0 }
    }

    /// An empty batch, unless enough are out.
    #[inline]
    pub fn free_batch(&mut self, now_ns: u64) -> Option<Batch> {
        let is_full = self.out.iter().filter(|out| !out.is_stuck).count() >= self.max_out;
        self.rest = match self.rest {
            Rest::Owed if is_full => Rest::Draining,
            Rest::Draining if self.out.is_empty() => Rest::Until(now_ns + REST_NS),
            Rest::Until(end_ns) if end_ns <= now_ns => Rest::NotNeeded,
            rest => rest,
        };
        let is_free = !is_full && matches!(self.rest, Rest::NotNeeded | Rest::Owed);
        is_free.then(|| self.free.pop().unwrap_or_else(|| self.start()))
    }

    /// No loop is due. If no batch is out either, the workers have had their rest.
    #[inline]
    pub fn note_empty_line(&mut self) {
        if self.out.is_empty() {
            self.rest = Rest::NotNeeded;
        }
    }

    #[inline]
    pub fn resting_until_ns(&self) -> Option<u64> {
        if let Rest::Until(end_ns) = self.rest { Some(end_ns) } else { None }
    }

    #[inline]
    pub fn send(&mut self, batch: Batch, now_ns: u64) {
        self.out.push_back(Out { ring: batch.ring, since_ns: now_ns, is_stuck: false });
        self.rings[batch.ring].early.send(batch);
    }

    /// Takes an emptied batch back.
    #[inline]
    pub fn put_back(&mut self, batch: Batch) {
        self.out.retain(|out| out.ring != batch.ring);
        self.free.push(batch);
    }

    /// When the oldest batch was sent, or last looked at.
    #[inline]
    pub fn out_since_ns(&self) -> Option<u64> {
        self.out.front().map(|out| out.since_ns)
    }

    /// Takes the loops out of each batch that has been out since `overdue_ns`, and that a system is holding up.
    pub fn take_back(&mut self, overdue_ns: u64, now_ns: u64) -> Vec<Slot> {
        let mut taken = Vec::new();
        for _ in 0..self.out.iter().take_while(|out| out.since_ns <= overdue_ns).count() {
            let Some(out) = self.out.pop_front() else { break };
            if self.rest == Rest::NotNeeded {
                self.rest = Rest::Owed;
            }
            let slots = self.rings[out.ring].slots.take_back();
            if !(out.is_stuck && slots.as_ref().is_some_and(Vec::is_empty)) {
                self.out.push_back(Out { since_ns: now_ns, is_stuck: out.is_stuck || slots.is_some(), ..out });
            }
            taken.extend(slots.into_iter().flatten());
        }
        taken
    }

    /// Ends the stage actors, and waits for them.
    pub async fn close(mut self) {
        self.rings.clear();
        for task in self.tasks {
            drop(task.await);
        }
    }
}
