use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use crate::link::shared::Shared;
use crate::ports::input::Queue;

/// Someone is present for as long as this lives. Get one for each connection from
/// [`Handle::enter`](crate::Handle::enter).
///
/// It does not keep the loop alive, and does not undo a pause. Send a player's last input before dropping it.
#[must_use = "presence ends when the guard is dropped"]
pub struct Presence(Arc<Shared>);

impl Presence {
    pub(crate) fn new(shared: Arc<Shared>) -> Self {
        let first = shared.headcount.present.fetch_add(1, Ordering::SeqCst) == 0;
        shared.headcount.visits.fetch_add(1, Ordering::SeqCst);
        if first {
            shared.signal();
        }
        Self(shared)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if self.0.headcount.present.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.0.signal();
        }
    }
}

impl fmt::Debug for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Presence").field(&self.0.about.name).finish()
    }
}

/// The guards' side of presence.
#[derive(Default)]
pub(crate) struct Headcount {
    present: AtomicUsize,
    /// Counts every guard ever made, so that one that came and went between two looks is still noticed.
    visits: AtomicU64,
}

impl Headcount {
    pub fn present(&self) -> usize {
        self.present.load(Ordering::SeqCst)
    }
}

/// The loop's side of presence.
#[derive(Default)]
pub(crate) struct Attendance {
    /// The count of visits when the loop last found itself empty.
    empty_since: Option<u64>,
    /// How many values each input had accepted by then.
    owed: Vec<u64>,
}

impl Attendance {
    /// Each queue comes with whether frames would get its handler to run.
    pub fn is_idle<'a>(
        &mut self,
        headcount: &Headcount,
        queues: impl Iterator<Item = (&'a dyn Queue, bool)> + Clone,
    ) -> bool {
        let visits = headcount.visits.load(Ordering::SeqCst);
        if headcount.present() > 0 {
            return false;
        }
        if self.empty_since.replace(visits) != Some(visits) {
            self.owed = queues.clone().map(|(queue, _)| queue.counts().accepted).collect();
        }
        queues.zip(&self.owed).all(|((queue, can_run), owed)| !can_run || queue.counts().gone >= *owed)
    }
}
