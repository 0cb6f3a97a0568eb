//! tokio's clock, read as nanoseconds.

use std::time::Duration;

use tokio::time::Instant;

/// The zero of a clock that counts nanoseconds. Each set of actors has its own.
#[derive(Clone, Copy)]
pub(crate) struct Origin(Instant);

impl Origin {
    pub fn now() -> Self {
        Self(Instant::now())
    }

    #[inline]
    pub fn now_ns(self) -> u64 {
        self.ns_at(Instant::now())
    }

    #[inline]
    pub fn ns_at(self, instant: Instant) -> u64 {
        nanos(instant.saturating_duration_since(self.0))
    }

    pub fn instant(self, time_ns: u64) -> Option<Instant> {
        self.0.checked_add(Duration::from_nanos(time_ns))
    }
}

/// A duration in nanoseconds, saturating at 584 years.
#[inline]
pub(crate) fn nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
