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

/// Whether the current runtime's time is paused. tokio has no call for this, but its clock then stands still
/// while the system's moves.
pub(crate) fn time_is_paused() -> bool {
    let before = Instant::now();
    let real = std::time::Instant::now();
    while std::time::Instant::now() == real {
        std::hint::spin_loop();
    }
    Instant::now() == before
}
