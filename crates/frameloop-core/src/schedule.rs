use std::sync::Arc;
use std::time::Duration;

use crate::Rate;
use crate::exact::Exact;

/// A named fixed rate on a [`Timer`](crate::Timer).
#[derive(Clone, Debug)]
pub struct Schedule {
    /// When the next step is due, in simulated time.
    pub(crate) next: Exact,
    /// When the last step was due, or would have been while disabled.
    pub(crate) last: Exact,
    period: Exact,
    period_secs: f64,
    pub(crate) steps: u64,
    pub(crate) enabled: bool,
    rate: Rate,
    name: Arc<str>,
}

impl Schedule {
    pub(crate) fn new(name: &str, rate: Rate, start: Exact) -> Self {
        let period = rate.exact_period();
        let period_secs = rate.period_secs();
        Self {
            next: start + period,
            last: start,
            period,
            period_secs,
            steps: 0,
            enabled: true,
            rate,
            name: name.into(),
        }
    }

    /// The name that it was declared with.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Steps per simulated second.
    pub fn rate(&self) -> Rate {
        self.rate
    }

    /// How many steps it has taken.
    #[inline]
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Whether it takes steps.
    pub fn is_enabled(&self) -> bool {
        self.enabled
    }

    pub(crate) fn set_rate(&mut self, rate: Rate, now: Exact) {
        self.rate = rate;
        self.period = rate.exact_period();
        self.period_secs = rate.period_secs();
        self.next = (self.last + self.period).max(now);
    }

    /// When the step that comes `later` steps after the next one is due.
    pub(crate) fn due_after(&self, later: u64) -> Exact {
        self.next + self.period.times(later)
    }

    /// How many of the coming steps are due by `time`.
    #[inline]
    pub(crate) fn due_by(&self, time: Exact) -> u64 {
        if time < self.next { 0 } else { (time - self.next).periods(self.period) + 1 }
    }

    #[inline]
    pub(crate) fn take(&mut self, index: usize) -> Step {
        let due = self.next;
        self.last = due;
        self.next = due + self.period;
        self.steps += 1;
        let delta_ns = due.floor_ns() - (due - self.period).floor_ns();
        Step { schedule: index, number: self.steps, elapsed_ns: due.floor_ns(), delta_ns, delta_secs: self.period_secs }
    }

    /// Moves past every step that is due by `time`, and counts them unless disabled.
    #[inline]
    pub(crate) fn pass(&mut self, time: Exact) {
        let due = self.due_by(time);
        if due > 0 {
            self.last = self.due_after(due - 1);
            self.next = self.last + self.period;
            self.steps += if self.enabled { due } else { 0 };
        }
    }

    /// The fraction of a step that is left over at this moment. A copy of the schedule gives the same answer for as
    /// long as the rate stays.
    #[doc(hidden)]
    pub fn alpha(&self, Moment(time): Moment) -> f64 {
        let left_over = self.period - (self.due_after(self.due_by(time)) - time);
        (left_over.as_ns_f64() / self.period.as_ns_f64()).min(1.0_f64.next_down())
    }
}

/// An exact simulated time, from [`Timer::moment`](crate::Timer::moment).
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Moment(pub(crate) Exact);

impl Moment {
    /// The start of simulated time.
    pub const ZERO: Self = Self(Exact::ZERO);
}

/// One run of one schedule, from [`Timer::next_step`](crate::Timer::next_step).
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Step {
    schedule: usize,
    number: u64,
    elapsed_ns: u64,
    delta_ns: u64,
    delta_secs: f64,
}

impl Step {
    /// The schedule's place in [`Timer::schedules`](crate::Timer::schedules).
    #[inline]
    pub fn schedule(&self) -> usize {
        self.schedule
    }

    /// The schedule's own count: 1, 2, 3, without gaps.
    #[inline]
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The simulated time at which the step is due.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.elapsed_ns)
    }

    /// One period. It may vary by a nanosecond from step to step, so that its sum is exact.
    #[inline]
    pub fn delta(&self) -> Duration {
        Duration::from_nanos(self.delta_ns)
    }

    /// One period in seconds: the same in every step.
    #[inline]
    pub fn delta_secs(&self) -> f64 {
        self.delta_secs
    }
}
