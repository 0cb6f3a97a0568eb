//! Small things that both sides use.

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

/// The most characters of a reason that are passed on.
const MAX_REASON_CHARS: usize = 1_000;

/// A number that is never 0, and that no other call gives, in this process or another.
pub(crate) fn random_id() -> u64 {
    RandomState::new().hash_one(0).max(1)
}

pub(crate) fn micros(time: Duration) -> u64 {
    time.as_micros().try_into().unwrap_or(u64::MAX)
}

/// A stranger's text, fit for a log: short, and with its control characters escaped.
pub(crate) fn one_line(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars().take(MAX_REASON_CHARS) {
        if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
    }
    line
}

/// Nothing that is kept under a lock is left half changed by a panic.
#[cfg(any(feature = "client", feature = "server"))]
pub(crate) fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

/// Allows so much a second, and saves up to a limit of what is not used.
#[derive(Debug)]
pub(crate) struct Budget {
    per_second: f64,
    limit: f64,
    left: f64,
    counted_until: Duration,
}

impl Budget {
    pub fn new(per_second: usize, limit: usize) -> Self {
        Self { per_second: per_second as f64, limit: limit as f64, left: limit as f64, counted_until: Duration::ZERO }
    }

    pub fn spend(&mut self, now: Duration, amount: usize) {
        let earned = now.saturating_sub(self.counted_until).as_secs_f64() * self.per_second;
        self.left = (self.left + earned).min(self.limit) - amount as f64;
        self.counted_until = now;
    }

    /// If more has been spent than there was: when that will be made up for.
    pub fn overdrawn_until(&self) -> Option<Duration> {
        (self.left < 0.0).then(|| self.counted_until + Duration::from_secs_f64(-self.left / self.per_second))
    }
}
