//! tokio's clock, read as nanoseconds.

use std::time::Duration;

pub(crate) use frameloop_core::nanos;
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
