pub(crate) mod beat;
mod frame;
#[cfg(feature = "serde")]
pub(crate) mod saved;

use std::time::Duration;

use crate::exact::{Exact, nanos};
use crate::pace::{Demand, Pace};
use crate::speed::Speed;
use crate::{CatchUp, Moment, Rate, Schedule, TimeError};

/// All the time of one loop: frame deadlines, simulated time, and the schedules that step through it.
///
/// Every `now` is a reading of the caller's own monotonic clock, on which the timer starts at zero unless
/// [`restart_clock`](Self::restart_clock) says otherwise. A frame has three parts:
///
/// 1. Begin it with [`begin_frame`](Self::begin_frame), or with [`advance`](Self::advance) and its kin.
/// 2. Take its steps from [`next_step`](Self::next_step).
/// 3. Close it with [`end_frame`](Self::end_frame).
///
/// Change settings between frames. Reading never changes anything.
///
/// Sums of time are exact, unless a long run of changes between unrelated rates needs a denominator over 2⁶³. Such a
/// change rounds by less than 10⁻²⁷ s.
#[derive(Clone, Debug)]
pub struct Timer {
    /// The end of the current frame.
    elapsed: Exact,
    /// The due time of the frame's latest step; before the first, the frame's start.
    reached: Exact,
    start_ns: u64,
    frame: u64,
    phase: Phase,
    schedules: Vec<Schedule>,
    pace: Pace,
    dropped: Exact,
    /// The sum of all advances.
    advanced: Exact,
}

/// Where the frame under way came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Between,
    Paced,
    /// A paced frame in which no simulated time passes, and which therefore takes no step.
    Still,
    Advanced,
}

impl Timer {
    /// Where simulated time ends: 500 years. A timer that runs into it counts all further time as dropped.
    pub const MAX_ELAPSED: Duration = Duration::from_secs(500 * 31_557_600);

    /// A running timer with this frame rate, at speed 1, with no schedules.
    pub fn new(rate: Rate) -> Self {
        Self {
            elapsed: Exact::ZERO,
            reached: Exact::ZERO,
            start_ns: 0,
            frame: 0,
            phase: Phase::Between,
            schedules: Vec::new(),
            pace: Pace::new(rate),
            dropped: Exact::ZERO,
            advanced: Exact::ZERO,
        }
    }

    /// Moves the timer to another clock: the moment that the old one calls `old_now` is `new_now` on the new one.
    pub fn restart_clock(&mut self, old_now: Duration, new_now: Duration) {
        self.pace.set_anchor(nanos(new_now), self.pace.running_ns(nanos(old_now)));
    }

    /// Makes the next frame of a timer that has gone back due one period after it goes on, and keeps its unscaled time
    /// from being less than that of the timer `before`.
    #[doc(hidden)]
    pub fn restart_pace(&mut self, before: &Self, now: Duration) {
        // Hours can have passed since the last on-demand frame.
        let passed =
            if before.is_on_demand() { Exact::from_ns(before.pace.running_ns(nanos(now))) } else { Exact::ZERO };
        let real = (before.pace.last.max(passed) + before.advanced).max(self.pace.last + self.advanced);
        self.pace.idle = before.pace.idle;
        self.pace.restart(nanos(now));
        self.advanced = real - self.pace.last;
    }

    /// The number of the current frame: 1, 2, 3, without gaps, and 0 before the first.
    #[inline]
    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// The simulated time at the end of the current frame, rounded down to a nanosecond.
    #[inline]
    pub fn elapsed(&self) -> Duration {
        self.elapsed.floor()
    }

    /// The simulated time that the current frame covers. The deltas of all frames add up to `elapsed` exactly.
    #[inline]
    pub fn delta(&self) -> Duration {
        Duration::from_nanos(self.elapsed.floor_ns() - self.start_ns)
    }

    /// The unscaled time at the end of the current frame: real time spent running, stalls included, plus advances.
    #[inline]
    pub fn real_elapsed(&self) -> Duration {
        (self.pace.last + self.advanced).floor()
    }

    /// The simulated time that frames have left out, because they came too late or were cut short.
    #[inline]
    pub fn dropped(&self) -> Duration {
        self.dropped.floor()
    }

    /// The simulated time as of `now`. It is `elapsed`, plus whatever has passed since the last on-demand frame.
    pub fn elapsed_at(&self, now: Duration) -> Duration {
        (self.elapsed + self.pace.gap(nanos(now))).floor()
    }

    /// When the next frame is due, or `None` if the timer is paused, idle, or on demand with nothing asked of it.
    #[inline]
    pub fn next_deadline(&self) -> Option<Duration> {
        self.pace.deadline_ns(self.elapsed).map(Duration::from_nanos)
    }

    /// Frames per second of real time.
    pub fn rate(&self) -> Rate {
        self.pace.rate
    }

    /// Changes the frame rate alone.
    ///
    /// The next frame is due one new period after the last. If that has passed it is due at once, and covers the whole
    /// time since the last, so that there is no burst and no time is lost.
    pub fn set_rate(&mut self, now: Duration, rate: Rate) {
        self.pace.set_rate(nanos(now), rate);
    }

    /// Simulated seconds per real second.
    pub fn speed(&self) -> f64 {
        self.pace.speed.as_f64()
    }

    /// Whether [`set_speed`](Self::set_speed) would make the present speed of this value.
    #[doc(hidden)]
    pub fn has_speed(&self, speed: f64) -> bool {
        Speed::new(speed).is_ok_and(|speed| speed == self.pace.speed)
    }

    /// Changes the speed, rounded to millionths, from the next frame on.
    ///
    /// # Errors
    ///
    /// If `speed` is not from 0 to 10,000.
    pub fn set_speed(&mut self, now: Duration, speed: f64) -> Result<(), TimeError> {
        self.pace.set_speed(nanos(now), Speed::new(speed)?);
        Ok(())
    }

    /// Says whether [`set_speed`](Self::set_speed) would take this value.
    ///
    /// # Errors
    ///
    /// If `speed` is not from 0 to 10,000.
    pub fn check_speed(speed: f64) -> Result<(), TimeError> {
        Speed::new(speed).map(drop)
    }

    /// What a late frame does.
    pub fn catch_up(&self) -> CatchUp {
        self.pace.catch_up
    }

    /// Chooses what a late frame does.
    pub fn set_catch_up(&mut self, catch_up: CatchUp) {
        self.pace.catch_up = catch_up;
    }

    /// Whether the timer is paused.
    #[inline]
    pub fn is_paused(&self) -> bool {
        self.pace.paused
    }

    /// Stops time, or lets it go on with the rest of the interrupted period.
    pub fn set_paused(&mut self, now: Duration, paused: bool) {
        self.pace.hold(nanos(now), paused, self.pace.idle);
    }

    /// Whether the timer is idle.
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.pace.idle
    }

    /// A second pause, independent of the first: time passes only while neither holds.
    pub fn set_idle(&mut self, now: Duration, idle: bool) {
        self.pace.hold(nanos(now), self.pace.paused, idle);
    }

    /// Whether frames run on demand only.
    pub fn is_on_demand(&self) -> bool {
        self.pace.demand.is_some()
    }

    /// From now on, a frame is due only after [`request_frame`](Self::request_frame) or at the time given to
    /// [`set_wake_time`](Self::set_wake_time), and never faster than the rate. It covers the whole gap since the last.
    pub fn run_on_demand(&mut self) {
        self.pace.demand.get_or_insert_with(|| Box::new(Demand::NONE));
    }

    /// Asks an on-demand timer for one frame, as soon as the rate allows.
    pub fn request_frame(&mut self, now: Duration) {
        let running = Exact::from_ns(self.pace.running_ns(nanos(now)));
        if let Some(demand) = &mut self.pace.demand {
            demand.requested_at.get_or_insert(running);
        }
    }

    /// Makes an on-demand timer's next frame due at `now`, even if the rate would not allow one yet.
    ///
    /// It is for work that waits in a stage (`None`) or on a schedule, and goes on to each such schedule's next step
    /// if that is at most one frame period away. Returns `false`, and changes nothing, if it would reach none of the
    /// work, or if the timer is not running on demand.
    pub fn hurry_frame(&mut self, now: Duration, work: impl IntoIterator<Item = Option<usize>>) -> bool {
        let step = |index: usize| self.schedules.get(index).map(|schedule| schedule.next - self.elapsed);
        self.pace.hurry(nanos(now), work.into_iter().filter_map(|place| place.map_or(Some(Exact::ZERO), step)))
    }

    /// Asks an on-demand timer for frames from this simulated time on, until it is set anew.
    pub fn set_wake_time(&mut self, elapsed: Option<Duration>) {
        if let Some(demand) = &mut self.pace.demand {
            demand.wake_at = elapsed.map(Exact::from);
        }
    }

    /// The schedules, in the order declared.
    #[inline]
    pub fn schedules(&self) -> &[Schedule] {
        &self.schedules
    }

    /// Declares a schedule whose first step is one period away, and returns its place in
    /// [`schedules`](Self::schedules).
    ///
    /// # Errors
    ///
    /// If the name is taken.
    pub fn add_schedule(&mut self, name: &str, rate: Rate) -> Result<usize, TimeError> {
        if self.schedules.iter().any(|schedule| schedule.name() == name) {
            return Err(TimeError::RepeatedSchedule { name: name.into() });
        }
        self.schedules.reserve_exact(1);
        self.schedules.push(Schedule::new(name, rate, self.elapsed));
        Ok(self.schedules.len() - 1)
    }

    /// The place of the named schedule in [`schedules`](Self::schedules).
    ///
    /// # Errors
    ///
    /// If there is no such schedule.
    pub fn find_schedule(&self, name: &str) -> Result<usize, TimeError> {
        self.schedules.iter().position(|schedule| schedule.name() == name).ok_or_else(|| TimeError::UnknownSchedule {
            name: name.into(),
            known: self.schedules.iter().map(|schedule| schedule.name().into()).collect(),
        })
    }

    /// Changes one schedule's rate. Its next step is due one new period after its last, or at once if that has passed.
    ///
    /// # Errors
    ///
    /// If there is no such schedule.
    pub fn set_schedule_rate(&mut self, name: &str, rate: Rate) -> Result<(), TimeError> {
        let index = self.find_schedule(name)?;
        self.schedules[index].set_rate(rate, self.elapsed);
        Ok(())
    }

    /// Switches a schedule on or off. The steps that fall due while it is off are neither run nor counted.
    ///
    /// # Errors
    ///
    /// If there is no such schedule.
    pub fn set_schedule_enabled(&mut self, name: &str, enabled: bool) -> Result<(), TimeError> {
        let index = self.find_schedule(name)?;
        self.schedules[index].enabled = enabled;
        Ok(())
    }

    /// The fraction of the schedule's step that is left over at the end of the current frame, in `[0, 1)`.
    pub fn alpha(&self, schedule: &str) -> Option<f64> {
        self.alpha_at(schedule, self.moment(false))
    }

    /// Like [`alpha`](Self::alpha), at the due time of the frame's latest step.
    pub fn step_alpha(&self, schedule: &str) -> Option<f64> {
        self.alpha_at(schedule, self.moment(true))
    }

    /// The due time of the frame's latest step, or else the frame's end.
    #[doc(hidden)]
    #[inline]
    pub fn moment(&self, in_step: bool) -> Moment {
        Moment(if in_step { self.reached } else { self.elapsed })
    }

    fn alpha_at(&self, name: &str, time: Moment) -> Option<f64> {
        self.schedules.iter().find(|schedule| schedule.name() == name).map(|schedule| schedule.alpha(time))
    }
}
