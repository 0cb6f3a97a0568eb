//! Which threads are polling a task of frameloop's, so that the watchdog can tell when one is stuck, in a batch or outside.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use crate::base::fence::lock;

/// Counts both the start and the end of each poll, so it is odd during one.
type Count = AtomicU64;

static THREADS: Mutex<Vec<Seen>> = Mutex::new(Vec::new());

thread_local! {
    static COUNT: Arc<Count> = {
        let count = Arc::default();
        lock(&THREADS).push(Seen { thread: Arc::downgrade(&count), count: 0, since_ns: None });
        count
    };
}

struct Seen {
    thread: Weak<Count>,
    count: u64,
    /// When the poll under way was first seen, unless it has been found stuck.
    since_ns: Option<u64>,
}

/// A poll on this thread, until it is dropped.
pub(super) struct Polling(());

impl Polling {
    #[inline]
    pub fn begin() -> Self {
        COUNT.try_with(|count| count.store((count.load(Ordering::Relaxed) + 1) | 1, Ordering::SeqCst)).ok();
        Self(())
    }
}

impl Drop for Polling {
    #[inline]
    fn drop(&mut self) {
        COUNT.try_with(|count| count.store((count.load(Ordering::Relaxed) | 1) + 1, Ordering::Relaxed)).ok();
    }
}

#[derive(Default)]
pub(super) struct Survey {
    /// A thread has polled since the last survey, or is in a poll that may yet turn out stuck.
    pub is_busy: bool,
    /// Each stuck poll is found once.
    pub found_stuck: bool,
}

pub(super) fn survey(now_ns: u64, stuck_after_ns: u64) -> Survey {
    let mut survey = Survey::default();
    lock(&THREADS).retain_mut(|seen| {
        let Some(count) = seen.thread.upgrade().map(|count| count.load(Ordering::SeqCst)) else { return false };
        if std::mem::replace(&mut seen.count, count) != count {
            seen.since_ns = (count % 2 == 1).then_some(now_ns);
            survey.is_busy = true;
        }
        survey.found_stuck |= seen.since_ns.take_if(|since_ns| now_ns - *since_ns >= stuck_after_ns).is_some();
        survey.is_busy |= seen.since_ns.is_some();
        true
    });
    survey
}
