use std::collections::VecDeque;
use std::time::Duration;

use crate::model::Tick;

/// How many values one history can hold, whatever its span.
const MAX_VALUES: usize = 1 << 20;

/// The recent values of something, by simulated time, to judge a shot against what its player saw.
///
/// It is a plain value to keep in the state, so it follows pause, speed, snapshots and rewinds. Its span bounds how far
/// back a client can reach, whatever time it claims to have seen.
///
/// ```
/// use std::time::Duration;
/// use frameloop::{History, Rate, Tick};
///
/// let mut ball = History::new(Duration::from_secs(2));
/// for step in 1..=10 {
///     ball.push(&Tick::step(step, Rate::hz(1)), step * 10);
/// }
/// assert_eq!(ball.around(Duration::from_millis(9_250)), Some((&90, &100, 0.25)));
/// assert_eq!(ball.around(Duration::ZERO), Some((&80, &90, 0.0)));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct History<T> {
    // The names, the order and the types of these fields are part of users' snapshots.
    span: Duration,
    /// Oldest first.
    values: VecDeque<(Duration, T)>,
}

impl<T> History<T> {
    /// An empty history that keeps this much simulated time, in at most 1,048,576 values.
    pub const fn new(span: Duration) -> Self {
        Self { span, values: VecDeque::new() }
    }

    /// Adds the value of this step or frame.
    pub fn push(&mut self, tick: &Tick, value: T) {
        self.push_at(tick.elapsed(), value);
    }

    /// Adds the value at this simulated time. It replaces any at that time or later.
    pub fn push_at(&mut self, elapsed: Duration, value: T) {
        while self.values.back().is_some_and(|(time, _)| *time >= elapsed) {
            self.values.pop_back();
        }
        // The last value before the span stays, so that the span's start lies between two.
        let start = elapsed.saturating_sub(self.span);
        while self.values.len() >= MAX_VALUES || self.values.get(1).is_some_and(|(time, _)| *time <= start) {
            self.values.pop_front();
        }
        self.values.push_back((elapsed, value));
    }

    /// The values before and after this simulated time, and how far it is from the one to the other, in `[0, 1)`; or
    /// `None` if it is empty.
    ///
    /// The time is clamped to the span, which ends with the newest value. There, both values are the newest.
    pub fn around(&self, elapsed: Duration) -> Option<(&T, &T, f64)> {
        let ((oldest, _), (newest, _)) = self.values.front().zip(self.values.back())?;
        let time = elapsed.max(newest.saturating_sub(self.span)).max(*oldest).min(*newest);
        let index = self.values.partition_point(|(known, _)| *known <= time).saturating_sub(1);
        let (from, before) = self.values.get(index)?;
        Some(match self.values.get(index + 1).filter(|(to, _)| to > from) {
            Some((to, after)) => (before, after, time.saturating_sub(*from).div_duration_f64(*to - *from)),
            None => (before, before, 0.0),
        })
    }

    /// How much simulated time it keeps.
    pub fn span(&self) -> Duration {
        self.span
    }

    /// How many values it holds.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Forgets all values, as after a respawn, across which nothing should be interpolated.
    pub fn clear(&mut self) {
        self.values.clear();
    }
}
