use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};

use super::Link;

/// Someone is present for as long as this lives. Get one for each connection from
/// [`Handle::enter`](crate::Handle::enter).
///
/// It does not keep the loop alive, and does not undo a pause. Send a player's last input before dropping it.
#[must_use = "presence ends when the guard is dropped"]
pub struct Presence(Arc<Link>);

impl Presence {
    pub(crate) fn new(link: Arc<Link>) -> Self {
        let first = link.headcount.present.fetch_add(1, Ordering::SeqCst) == 0;
        link.headcount.visits.fetch_add(1, Ordering::SeqCst);
        if first {
            link.mailbox.signal();
        }
        link.bulletin.announce(None);
        Self(link)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        if self.0.headcount.present.fetch_sub(1, Ordering::SeqCst) == 1 {
            self.0.mailbox.signal();
        }
        self.0.bulletin.announce(None);
    }
}

impl fmt::Debug for Presence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Presence").field(&self.0.about.name).finish()
    }
}

/// Counts a loop's guards.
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

    pub fn visits(&self) -> u64 {
        self.visits.load(Ordering::SeqCst)
    }
}
