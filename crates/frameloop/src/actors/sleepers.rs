//! The tasks of a line that have gone to sleep, for the watchdog to wake.
//!
//! A task that yields, or spends tokio's budget, is woken again by the worker that it ran on. If that worker is stuck in a system
//! by then, only a wake from outside gets the task going.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::task::Waker;

use crate::base::fence::lock;

#[derive(Clone, Default)]
pub(super) struct Sleepers(Arc<Mutex<BTreeMap<u64, Waker>>>);

/// Keeps a task among them, from its first sleep on.
pub(super) struct Sleeper(Sleepers, Option<u64>);

impl Sleepers {
    pub fn newcomer(&self) -> Sleeper {
        Sleeper(self.clone(), None)
    }

    /// One that had a reason to sleep is polled once for nothing.
    pub fn wake_all(&self) {
        let wakers: Vec<Waker> = lock(&self.0).values().cloned().collect();
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl Sleeper {
    #[inline]
    pub fn sleep(&mut self, waker: &Waker) {
        self.1.get_or_insert_with(|| {
            let mut all = lock(&self.0.0);
            let key = all.last_key_value().map_or(0, |(last, _)| last + 1);
            all.insert(key, waker.clone());
            key
        });
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        drop(self.1.and_then(|key| lock(&self.0.0).remove(&key)));
    }
}
