use std::time::Duration;

/// A value that the arithmetic of time refuses. Nothing changes when one is returned.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum TimeError {
    /// The text does not spell a rate.
    #[error(r#"{text:?} is not a rate: {problem} (write it like "60", "59.94 Hz", "60000/1001" or "20ms")"#)]
    #[non_exhaustive]
    NotARate {
        /// The start of the text that was given.
        text: String,
        /// What is wrong with it.
        problem: &'static str,
    },
    /// The rate is slower than one a day, or faster than 1,000,000 Hz.
    #[error("the rate {given} is out of range: rates run from one a day to 1,000,000 Hz")]
    #[non_exhaustive]
    RateOutOfRange {
        /// The rate as it was given.
        given: String,
    },
    /// The rate has more digits than can be kept exact.
    #[error("the rate {given} is too precise: use at most 12 digits, or a fraction such as 60000/1001")]
    #[non_exhaustive]
    RateTooPrecise {
        /// The rate as it was given.
        given: String,
    },
    /// The speed is negative, above 10,000 or not a number.
    #[error("the speed {given:?} is out of range: speeds run from 0 to 10,000")]
    #[non_exhaustive]
    SpeedOutOfRange {
        /// The speed as it was given.
        given: f64,
    },
    /// The advance would pass [`Timer::MAX_ELAPSED`](crate::Timer::MAX_ELAPSED).
    #[error("the advance is too long: simulated time ends at 500 years, which leaves {left:?}")]
    #[non_exhaustive]
    TooLong {
        /// The longest advance that is still possible.
        left: Duration,
    },
    /// No schedule has this name.
    #[error("no schedule named {name:?} (known: {})", known.join(", "))]
    #[non_exhaustive]
    UnknownSchedule {
        /// The name that was given.
        name: String,
        /// The schedules that exist, in the order declared.
        known: Vec<String>,
    },
    /// A schedule of this name exists already.
    #[error("the schedule {name:?} is declared twice: give each schedule a name of its own")]
    #[non_exhaustive]
    RepeatedSchedule {
        /// The repeated name.
        name: String,
    },
    /// The schedule has no next step to advance to.
    #[error("the schedule {name:?} is disabled, so it has no next step: enable it first")]
    #[non_exhaustive]
    DisabledSchedule {
        /// The schedule's name.
        name: String,
    },
}
