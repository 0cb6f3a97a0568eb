use std::time::Duration;

use crate::model::Timer;

/// The tick of a finished frame, as [subscribers](crate::Handle::subscribe) get it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FrameTick {
    frame: u64,
    delta: Duration,
    elapsed: Duration,
    real_elapsed: Duration,
}

impl FrameTick {
    pub(crate) fn of(timer: &Timer) -> Self {
        Self {
            frame: timer.frame(),
            delta: timer.delta(),
            elapsed: timer.elapsed(),
            real_elapsed: timer.real_elapsed(),
        }
    }

    /// The frame's number.
    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// The simulated time that it covered.
    pub fn delta(&self) -> Duration {
        self.delta
    }

    /// The simulated time at its end.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    /// The unscaled time at its end; see [`Tick::real_elapsed`](crate::Tick::real_elapsed).
    pub fn real_elapsed(&self) -> Duration {
        self.real_elapsed
    }
}
