//! The rules of time, in whole numbers of a unit so fine that nothing is ever rounded.

use crate::plan::{Hz, LoopPlan};

pub type Time = i128;

/// A multiple of every denominator that a plan's rates and speeds can make.
pub const NS: Time = 2_i128.pow(16) * 3_i128.pow(12) * 5_i128.pow(6) * 7 * 11 * 13;
pub const MS: Time = 1_000_000 * NS;
pub const END_OF_TIME: Time = 500 * 31_557_600 * 1_000 * MS;

pub fn floor_ns(time: Time) -> u64 {
    (time / NS) as u64
}

fn exactly(dividend: Time, divisor: Time) -> Time {
    assert_eq!(dividend % divisor, 0, "the model's unit of time is too coarse for this seed");
    dividend / divisor
}

pub fn period(Hz(count, secs): Hz) -> Time {
    exactly(Time::from(secs) * 1_000 * MS, count.into())
}

#[derive(Clone)]
pub struct Schedule {
    pub hz: Hz,
    pub period: Time,
    pub last: Time,
    pub next: Time,
    pub steps: u64,
    pub enabled: bool,
}

impl Schedule {
    pub fn new(hz: Hz) -> Self {
        Self { hz, period: period(hz), last: 0, next: period(hz), steps: 0, enabled: true }
    }

    pub fn move_on(&mut self) {
        (self.last, self.next) = (self.next, self.next + self.period);
    }

    pub fn set_rate(&mut self, hz: Hz, elapsed: Time) {
        (self.hz, self.period) = (hz, period(hz));
        self.next = elapsed.max(self.last + self.period);
    }

    /// When its first step after `time` is due.
    pub fn first_after(&self, time: Time) -> Time {
        if time < self.next { self.next } else { time + self.period - (time - self.next) % self.period }
    }

    /// The fraction of a step that is left over at `time`.
    pub fn alpha(&self, time: Time) -> f64 {
        (1.0 - (self.first_after(time) - time) as f64 / self.period as f64).max(0.0)
    }
}

/// Real time as one loop has it: it stands still while the loop is paused or idle.
#[derive(Clone)]
pub struct Pace {
    pub hz: Hz,
    pub speed: i64,
    catch_up_ms: Option<u64>,
    on_demand: bool,
    pub now: Time,
    /// Where the last frame ended, and when the next may run.
    pub last: Time,
    pub next: Time,
    /// How much real time has been turned into simulated time.
    converted: Time,
    /// Simulated time that an on-demand loop gained at an earlier speed, and that no frame has covered yet.
    banked: Time,
}

/// What a frame makes of the real time that has passed.
pub struct Taken {
    pub delta: Time,
    pub dropped: Time,
    pub missed: Time,
}

impl Pace {
    pub fn new(plan: &LoopPlan) -> Self {
        let (hz, speed, catch_up_ms, on_demand) = (plan.rate, plan.speed, plan.catch_up_ms, plan.on_demand);
        Self { hz, speed, catch_up_ms, on_demand, now: 0, last: 0, next: period(hz), converted: 0, banked: 0 }
    }

    /// Starts again from zero, with the next frame one period away.
    pub fn restart(&mut self, hz: Hz, speed: i64) {
        *self = Self { hz, speed, now: 0, last: 0, next: period(hz), converted: 0, banked: 0, ..*self };
    }

    fn simulated(&self, real: Time) -> Time {
        exactly(real * Time::from(self.speed), 1_000)
    }

    /// The simulated time that has passed since the last on-demand frame.
    pub fn gap(&self) -> Time {
        if self.on_demand { self.banked + self.simulated(self.now - self.converted) } else { 0 }
    }

    /// When this much simulated time will have passed since the last on-demand frame.
    pub fn when_gap_is(&self, gap: Time) -> Option<Time> {
        match gap - self.banked {
            ..=0 => Some(self.converted),
            _ if self.speed == 0 => None,
            rest => Some(self.converted + exactly(rest * 1_000, self.speed.into())),
        }
    }

    pub fn set_rate(&mut self, hz: Hz) {
        self.hz = hz;
        let at_once = self.now.min(self.next);
        self.next = (self.last + period(hz)).max(at_once);
    }

    pub fn set_speed(&mut self, speed: i64) {
        if self.on_demand {
            (self.banked, self.converted) = (self.gap(), self.now);
            self.next = self.next.max(self.now);
        }
        self.speed = speed;
    }

    /// One frame period, in simulated time.
    pub fn stride(&self) -> Time {
        self.simulated(period(self.hz))
    }

    /// Lets an on-demand frame of this delta run now.
    pub fn hurry(&mut self, delta: Time) {
        (self.banked, self.converted, self.next) = (delta, self.now, self.now);
    }

    /// Takes the frame that was due at `due`, with the whole periods that have passed since.
    pub fn take(&mut self, due: Time) -> Taken {
        let period = period(self.hz);
        let missed = (self.now - due) / period;
        let limit = Time::from(self.catch_up_ms.unwrap_or(250)) * MS;
        let fits = |periods: Time| self.simulated(periods * period) <= limit || periods * period <= 10 * MS;
        let mut covered = 0;
        while covered < missed && (self.on_demand || fits(covered + 2)) {
            covered += 1;
        }
        let end = due + period * if self.catch_up_ms.is_some() { missed } else { covered };

        let passed = self.banked + self.simulated(end - self.converted);
        let dropped = self.simulated(end - due - covered * period);
        (self.last, self.next, self.converted, self.banked) = (end, end + period, end, 0);
        Taken { delta: passed - dropped, dropped, missed }
    }
}
