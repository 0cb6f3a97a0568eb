//! Small tools that know nothing of matches.

pub(crate) mod apart;
pub(crate) mod busy;
pub(crate) mod combiner;
pub(crate) mod queue;
pub(crate) mod time;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// Ignores poisoning, since a panic leaves nothing that this crate guards half changed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
