use std::time::Duration;

use crate::exact::Exact;

/// The longest late frame by default: it rides out an ordinary hiccup, and its steps are still quick to run.
const DEFAULT_LIMIT: Duration = Duration::from_millis(250);

/// The real time that a frame may always cover, so that timer jitter drops nothing at any rate or speed.
const JITTER_ALLOWANCE: Duration = Duration::from_millis(10);

/// What a late frame does about the periods that have passed.
///
/// A late frame covers whole periods only. Whatever the limit, it may cover one period, or as many as fit in 10 ms of
/// real time, so jitter drops nothing at any rate or speed. There is no cap on steps. The default is `UpTo(250 ms)`.
///
/// ```text
/// 20 Hz, a stall of 2 s   frames, back to back   dropped
/// UpTo(250 ms)            1 of 250 ms            1.75 s
/// All                     8 of 250 ms            nothing
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CatchUp {
    /// Cover up to this much simulated time, and drop the rest for all schedules alike.
    UpTo(Duration),
    /// Drop nothing: repay the debt in back-to-back frames of up to 250 ms.
    All,
}

impl Default for CatchUp {
    fn default() -> Self {
        Self::UpTo(DEFAULT_LIMIT)
    }
}

impl CatchUp {
    /// The most periods that one frame may cover, when each is `period` of real and `stride` of simulated time.
    pub(crate) fn max_periods(self, period: Exact, stride: Exact) -> u64 {
        let limit = match self {
            Self::UpTo(limit) => limit,
            Self::All => DEFAULT_LIMIT,
        };
        Exact::from(limit).periods(stride).max(Exact::from(JITTER_ALLOWANCE).periods(period)).max(1)
    }
}
