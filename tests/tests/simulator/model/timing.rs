//! What a seat tells its client about the time.
//!
//! The pace of a loop that does not keep up is measured, and no rule gives its figure. The test `network` has that.

use std::ops::RangeInclusive;

use super::time::{MS, Time, period};
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::Told;

/// A timing tells of the values for this many steps, and of each for this long.
const STEPS_TOLD: u64 = 12;
const TOLD_FOR_MS: u64 = 1_000;

/// It holds microseconds in 32 bits.
const MAX_EARLY_SECS: f64 = i32::MAX as f64 / 1e6;

#[derive(Clone)]
pub(super) struct Arrival {
    step: u64,
    at_ms: u64,
    early: Early,
}

#[derive(Clone)]
enum Early {
    /// The seconds until its step's frame.
    Within(RangeInclusive<f64>),
    /// The schedule stood still.
    Never,
    /// The loop was behind.
    Open,
}

/// Whether a loop keeps up.
#[derive(Default)]
pub(super) struct Punctuality {
    /// A frame has been late or slow, and none with a step for the seats has been on time since.
    is_behind: bool,
    /// When a join last woke it. It hears of that a little later in the same instant.
    pub woken_ms: Option<u64>,
    /// Of the frame under way: when it began, where the one before had ended, and the schedule's count then.
    began_ms: u64,
    last: Time,
    steps: u64,
    has_step: bool,
}

impl Punctuality {
    pub fn note_step(&mut self) {
        self.has_step = true;
    }
}

impl Model<'_> {
    pub(super) fn begin_timed_frame(&mut self) {
        let (began_ms, last, steps) = (self.now_ms, self.pace.last, self.steps_taken());
        self.seats.punctuality = Punctuality { began_ms, last, steps, has_step: false, ..self.seats.punctuality };
    }

    pub(super) fn end_timed_frame(&mut self) {
        if self.plan.seats.is_some() && self.advance.is_none() {
            let (frame, period) = (&mut self.seats.punctuality, period(self.pace.hz));
            let is_one_period = self.plan.on_demand || self.pace.last - frame.last <= period;
            let is_on_time = is_one_period && frame.began_ms == self.now_ms && self.pace.now - self.pace.last < period;
            frame.is_behind = !is_on_time || (frame.is_behind && !frame.has_step);
        }
    }

    /// `None` if the loop may be behind.
    fn steps_per_second(&self) -> Option<f64> {
        let schedule = &self.schedules[self.seats_plan().schedule];
        if self.closed || self.paused || self.idle || self.pace.speed == 0 || !schedule.enabled {
            return Some(0.0);
        }
        let Punctuality { is_behind, woken_ms, .. } = self.seats.punctuality;
        let keeps_up = !self.in_frame && !is_behind && woken_ms != Some(self.now_ms);
        keeps_up.then(|| (Time::from(self.pace.speed) * MS) as f64 / schedule.period as f64)
    }

    /// A value for this step arrives now.
    pub(super) fn arrival(&self, step: u64) -> Arrival {
        let early = match self.steps_per_second() {
            None => Early::Open,
            Some(0.0) => Early::Never,
            Some(_) => {
                let schedule = &self.schedules[self.seats_plan().schedule];
                let due = schedule.next + (Time::from(step) - Time::from(schedule.steps + 1)) * schedule.period;
                // A step that is due a hair after a frame may be counted to that frame.
                let [least, most] = [due - schedule.period / 500_000, due].map(|due| self.secs_until_frame_of(due));
                let rounding = 2e-6 + most.abs() * 1e-6;
                Early::Within(least - rounding..=most + rounding)
            }
        };
        Arrival { step, at_ms: self.now_ms, early }
    }

    /// Until the frame that reaches this simulated time, if the loop has gone and goes on as it does now.
    fn secs_until_frame_of(&self, due: Time) -> f64 {
        let wait = if self.plan.on_demand {
            (due - self.elapsed - self.pace.gap()) * 1_000 / Time::from(self.pace.speed)
        } else {
            let frames = -(self.elapsed - due).div_euclid(self.pace.stride());
            self.pace.last + frames * period(self.pace.hz) - self.pace.now
        };
        (wait as f64 / (1_000 * MS) as f64).clamp(-MAX_EARLY_SECS, MAX_EARLY_SECS)
    }

    pub(super) fn told(&mut self, player: u64, told: &Told) -> Check {
        if !self.in_frame {
            self.refusal_by_end()?;
        }
        // In a frame it may still tell where the loop stood before that, and an advance can have started a branch since.
        let is_from_before = self.in_frame && self.advance.is_some() && told.branch + 1 == self.branch;
        ensure!(told.branch == self.branch || is_from_before, "a timing has the loop's branch: {}", self.branch);
        let last = self.steps_taken();
        let steps = if self.in_frame { self.seats.punctuality.steps } else { last }..=last;
        ensure!(steps.contains(&told.step), "a timing has the schedule's count: expected {steps:?}");
        self.seen.count_if(self.branch > 0, Seen::TimingInBranch);

        if let Some(rate) = self.steps_per_second() {
            let is_right = (told.steps_per_second - rate).abs() <= rate * 1e-9;
            ensure!(is_right, "a timing has the schedule's pace: expected {rate}");
            self.seen.count(if rate > 0.0 { Seen::TimingOfPace } else { Seen::TimingOfStandstill });
            self.seen.count_if(rate > 0.0 && self.plan.on_demand, Seen::TimingOnDemand);
        }
        if self.closed { Ok(()) } else { self.check_early(player, told.early_secs) }
    }

    /// It must be that of a recent value, and no more than that of any which is sure to count.
    fn check_early(&mut self, player: u64, told: Option<f64>) -> Check {
        let arrivals = &self.seats.taken[&player].arrivals;
        let highest = arrivals.iter().map(|arrival| arrival.step).max().unwrap_or(0);
        let mut is_explained = told.is_none();
        for (index, Arrival { step, at_ms, early }) in arrivals.iter().enumerate() {
            let age_ms = self.now_ms - at_ms;
            match early {
                _ if age_ms > TOLD_FOR_MS => self.seen.count_if(told.is_none(), Seen::TimingForgot),
                Early::Never => {}
                Early::Open => is_explained = true,
                Early::Within(secs) => {
                    is_explained |= told.is_some_and(|told| secs.contains(&told));
                    let is_first = arrivals[..index].iter().all(|earlier| earlier.step != *step);
                    let counts = is_first && age_ms < TOLD_FOR_MS && step + STEPS_TOLD > highest;
                    let is_covered = told.is_some_and(|told| told <= *secs.end());
                    ensure!(!counts || is_covered, "a timing has the tightest arrival: step {step}'s is {secs:?}");
                    self.seen.count_if(counts, if *secs.end() < 0.0 { Seen::TimingLate } else { Seen::TimingEarly });
                }
            }
        }
        ensure!(is_explained, "a timing says how early a value of the last second came: none came {told:?} s early");
        Ok(())
    }
}
