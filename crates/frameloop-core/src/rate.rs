pub(crate) mod text;

use std::cmp::Ordering;
use std::time::Duration;

use crate::TimeError;
use crate::exact::{Exact, gcd};

const NS_PER_SEC: u128 = 1_000_000_000;
const MAX_HZ: u128 = 1_000_000;
const SECS_PER_DAY: u128 = 86_400;

/// The largest numerator in lowest terms. Up to here, a period stays exact at every speed.
const MAX_COUNT: u128 = 1_000_000_000_000;

/// Frames or steps per second, as an exact fraction: from one a day to 1,000,000 Hz.
///
/// No period is ever rounded, so 60 Hz gives 216,000 steps in an hour. A rate parses what people type, with up to 12
/// digits: `"60"`, `"60 Hz"`, `"60 fps"`, `"59.94"`, `"60000/1001"`, `"20ms"` or `"0.5 s"`. Its
/// [`Display`](std::fmt::Display) form parses back to the same rate.
///
/// ```
/// use std::time::Duration;
/// use frameloop_core::Rate;
///
/// assert_eq!(" 60 Hz ".parse(), Ok(Rate::hz(60)));
/// assert_eq!("20ms".parse(), Ok(Rate::every(Duration::from_millis(20))));
/// assert_eq!("60000/1001".parse(), Rate::try_ratio(60_000, 1_001));
/// assert!("0".parse::<Rate>().is_err());
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Rate {
    // `count` times in `secs` seconds, in lowest terms.
    count: u64,
    secs: u64,
}

#[derive(Clone, Copy)]
enum Flaw {
    OutOfRange,
    TooPrecise,
}

impl Flaw {
    fn error(self, given: String) -> TimeError {
        match self {
            Self::OutOfRange => TimeError::RateOutOfRange { given },
            Self::TooPrecise => TimeError::RateTooPrecise { given },
        }
    }
}

impl Rate {
    /// This many times a second. For literals; see [`try_hz`](Self::try_hz).
    ///
    /// # Panics
    ///
    /// If `hz` is 0 or above 1,000,000.
    #[track_caller]
    pub const fn hz(hz: u32) -> Self {
        match Self::checked(hz as u128, 1) {
            Ok(rate) => rate,
            Err(_) => panic!("Rate::hz takes 1 to 1,000,000"),
        }
    }

    /// Once in each `period`. For literals; see [`try_every`](Self::try_every).
    ///
    /// # Panics
    ///
    /// If `period` is under a microsecond or over a day.
    #[track_caller]
    pub const fn every(period: Duration) -> Self {
        match Self::checked(NS_PER_SEC, period.as_nanos()) {
            Ok(rate) => rate,
            Err(_) => panic!("Rate::every takes a microsecond to a day"),
        }
    }

    /// This many times a second.
    ///
    /// # Errors
    ///
    /// If `hz` is 0 or above 1,000,000.
    pub fn try_hz(hz: u32) -> Result<Self, TimeError> {
        Self::checked(hz.into(), 1).map_err(|flaw| flaw.error(format!("{hz} Hz")))
    }

    /// Once in each `period`.
    ///
    /// # Errors
    ///
    /// If `period` is under a microsecond or over a day.
    pub fn try_every(period: Duration) -> Result<Self, TimeError> {
        Self::checked(NS_PER_SEC, period.as_nanos()).map_err(|flaw| flaw.error(format!("of one every {period:?}")))
    }

    /// `count` times in `secs` seconds.
    ///
    /// # Errors
    ///
    /// If the rate is out of range, or `count` is above 10¹² in lowest terms.
    pub fn try_ratio(count: u64, secs: u64) -> Result<Self, TimeError> {
        Self::checked(count.into(), secs.into()).map_err(|flaw| flaw.error(format!("{count}/{secs} Hz")))
    }

    const fn checked(count: u128, secs: u128) -> Result<Self, Flaw> {
        if count == 0 || count > secs.saturating_mul(MAX_HZ) || secs > count.saturating_mul(SECS_PER_DAY) {
            return Err(Flaw::OutOfRange);
        }
        let common = gcd(count, secs);
        if count / common > MAX_COUNT {
            return Err(Flaw::TooPrecise);
        }
        Ok(Self { count: (count / common) as u64, secs: (secs / common) as u64 })
    }

    /// The rate as `(count, seconds)`, in lowest terms.
    pub const fn as_ratio(self) -> (u64, u64) {
        (self.count, self.secs)
    }

    /// The rate in hertz, as near as a float can say.
    pub fn as_hz(self) -> f64 {
        self.count as f64 / self.secs as f64
    }

    /// One period, rounded down to a nanosecond. To add up periods, use [`periods`](Self::periods).
    pub fn period(self) -> Duration {
        self.periods(1)
    }

    /// `count` periods, rounded down to a nanosecond once. It saturates at 584 years.
    pub fn periods(self, count: u64) -> Duration {
        self.exact_period().times(count).floor()
    }

    /// One period in seconds, as near as a float can say.
    pub fn period_secs(self) -> f64 {
        self.secs as f64 / self.count as f64
    }

    pub(crate) fn exact_period(self) -> Exact {
        Exact::from_ratio(u128::from(self.secs) * NS_PER_SEC, self.count.into())
    }
}

/// A faster rate is greater.
impl Ord for Rate {
    fn cmp(&self, other: &Self) -> Ordering {
        other.exact_period().cmp(&self.exact_period())
    }
}

impl PartialOrd for Rate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
