//! A timer's exact values, for frameloop's recordings and snapshots.
//!
//! The order and the types of these fields are part of those file formats: a change needs a new format version.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::frame::END_OF_TIME;
use super::{Phase, Timer};
use crate::exact::{Exact, nanos};
use crate::pace::{Demand, Pace};
use crate::speed::Speed;
use crate::{Rate, Schedule};

/// Whole nanoseconds, then the numerator and denominator of a fraction of one.
type Time = [u64; 3];

/// No real timer counts this far, and one that starts below it cannot overflow.
const MAX_COUNT: u64 = 1 << 62;

/// A timer between frames.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedTimer {
    frame: u64,
    elapsed: Time,
    dropped: Time,
    advanced: Time,
    rate: Rate,
    speed: f64,
    paused: bool,
    running_ns: u64,
    last: Time,
    next: Time,
    banked: Time,
    banked_until: Time,
    requested: bool,
    schedules: Vec<SavedSchedule>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct SavedSchedule {
    name: String,
    rate: Rate,
    enabled: bool,
    steps: u64,
    last: Time,
    next: Time,
}

/// A frame as it began, before any cut.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct SavedFrame {
    end: Time,
    real_end: Time,
    dropped: Time,
    advanced: bool,
}

impl SavedFrame {
    /// The simulated time that it was to end at, rounded down.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.end[0])
    }
}

impl SavedTimer {
    /// The number of the last frame.
    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// The simulated time, rounded down.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(self.elapsed[0])
    }

    /// The simulated time of a timer that ran on demand, once it has run for this much longer.
    pub fn elapsed_on_demand(&self, passed: Duration) -> Duration {
        let mut on_demand = Timer::new(self.rate);
        on_demand.run_on_demand();
        let restored = on_demand.restore(self, Duration::ZERO);
        restored.map_or(self.elapsed(), |timer| timer.elapsed_at(passed.min(Timer::MAX_ELAPSED)))
    }

    /// Lets this much real time pass, as if the timer had gone on running.
    pub fn pass(&mut self, real: Duration) {
        self.running_ns =
            self.running_ns.saturating_add(nanos(real)).min(nanos(Timer::MAX_ELAPSED).max(self.running_ns));
    }

    /// The frame rate.
    pub fn rate(&self) -> Rate {
        self.rate
    }

    /// Whether the timer was paused.
    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// The schedules' names, in the order declared.
    pub fn schedule_names(&self) -> impl Iterator<Item = &str> {
        self.schedules.iter().map(|schedule| schedule.name.as_str())
    }
}

#[doc(hidden)]
impl Timer {
    /// Everything that [`restore`](Self::restore) needs. Call it between frames.
    pub fn save(&self, now: Duration) -> SavedTimer {
        let demand = self.pace.demand.as_deref().unwrap_or(&Demand::NONE);
        let schedule = |schedule: &Schedule| SavedSchedule {
            name: schedule.name().into(),
            rate: schedule.rate(),
            enabled: schedule.enabled,
            steps: schedule.steps,
            last: schedule.last.to_parts(),
            next: schedule.next.to_parts(),
        };
        SavedTimer {
            frame: self.frame,
            elapsed: self.elapsed.to_parts(),
            dropped: self.dropped.to_parts(),
            advanced: self.advanced.to_parts(),
            rate: self.rate(),
            speed: self.speed(),
            paused: self.pace.paused,
            running_ns: self.pace.running_ns(nanos(now)),
            last: self.pace.last.to_parts(),
            next: self.pace.next.to_parts(),
            banked: demand.banked.to_parts(),
            banked_until: demand.banked_until.to_parts(),
            requested: demand.requested_at.is_some(),
            schedules: self.schedules.iter().map(schedule).collect(),
        }
    }

    /// A timer that goes on from `saved` at `now`, with this one's catch-up policy and on-demand setting; or `None`
    /// if no timer can have saved those values.
    pub fn restore(&self, saved: &SavedTimer, now: Duration) -> Option<Self> {
        let elapsed = Exact::from_parts(saved.elapsed).filter(|elapsed| *elapsed <= END_OF_TIME)?;
        let schedule = |saved: &SavedSchedule| {
            let mut schedule = Schedule::new(&saved.name, saved.rate, Exact::ZERO);
            schedule.last = Exact::from_parts(saved.last)?;
            schedule.next = Exact::from_parts(saved.next)?;
            schedule.steps = saved.steps;
            schedule.enabled = saved.enabled;
            (schedule.last <= elapsed && elapsed <= schedule.next && saved.steps < MAX_COUNT).then_some(schedule)
        };

        let mut pace = Pace::new(saved.rate);
        pace.set_speed(0, Speed::new(saved.speed).ok()?);
        pace.last = Exact::from_parts(saved.last)?;
        pace.next = Exact::from_parts(saved.next)?;
        // Whatever a damaged file says, no later frame may fall before the last: real time would go back.
        pace.next = pace.next.max(pace.last);
        let running_ns = saved.running_ns.max(pace.last.ceil_ns());
        pace.regular = pace.last + pace.period() == pace.next;
        pace.paused = saved.paused;
        pace.catch_up = self.pace.catch_up;
        pace.set_anchor(nanos(now), running_ns);
        if self.is_on_demand() {
            let requested_at = saved.requested.then_some(Exact::from_ns(running_ns));
            let banked = Exact::from_parts(saved.banked)?;
            let banked_until = Exact::from_parts(saved.banked_until)?;
            pace.demand = Some(Box::new(Demand { requested_at, wake_at: None, banked, banked_until }));
        }

        Some(Self {
            elapsed,
            reached: elapsed,
            start_ns: elapsed.floor_ns(),
            frame: Some(saved.frame).filter(|frame| *frame < MAX_COUNT)?,
            phase: Phase::Between,
            schedules: saved.schedules.iter().map(schedule).collect::<Option<_>>()?,
            pace,
            dropped: Exact::from_parts(saved.dropped)?,
            advanced: Exact::from_parts(saved.advanced)?,
        })
    }

    /// Gives a restored timer the schedules of another version of its game, which declared them as `before`.
    ///
    /// One that stays keeps its count, and its rate unless it is declared with another. A new one starts at `now`.
    pub fn redeclare(&mut self, before: &[(String, Rate)], declared: &[(String, Rate)], now: Duration) {
        let start = self.elapsed + self.pace.gap(nanos(now));
        let schedule = |declaration @ (name, rate): &(String, Rate)| {
            let Some(mut kept) = self.schedules.iter().find(|schedule| schedule.name() == name).cloned() else {
                let mut new = Schedule::new(name, *rate, start);
                new.last = self.elapsed;
                return new;
            };
            if !before.contains(declaration) {
                kept.set_rate(*rate, self.elapsed);
            }
            kept
        };
        self.schedules = declared.iter().map(schedule).collect();
    }

    /// The frame that has just begun.
    pub fn save_frame(&self) -> SavedFrame {
        SavedFrame {
            end: self.elapsed.to_parts(),
            real_end: (self.pace.last + self.advanced).to_parts(),
            dropped: self.dropped.to_parts(),
            advanced: self.phase == Phase::Advanced,
        }
    }

    /// Begins a saved frame again; or returns `None` if it cannot follow the current one.
    pub fn repeat_frame(&mut self, saved: &SavedFrame) -> Option<()> {
        let end = Exact::from_parts(saved.end).filter(|end| (self.elapsed..=END_OF_TIME).contains(end))?;
        self.advanced = Exact::from_parts(saved.real_end)? - self.pace.last;
        self.dropped = Exact::from_parts(saved.dropped)?;
        if let Some(demand) = self.pace.demand.as_mut().filter(|_| !saved.advanced) {
            demand.requested_at = None;
        }
        let paced = if end == self.elapsed { Phase::Still } else { Phase::Paced };
        self.begin(end, if saved.advanced { Phase::Advanced } else { paced });
        Some(())
    }
}
