//! When one schedule's coming steps will run, as of a moment between frames.

use super::Timer;
use crate::CatchUp;

/// Keeps rounding from moving a step that is due exactly at a frame into the next one. In steps.
const ROUNDING: f64 = 1e-6;

/// The longest pattern of steps in frames that is looked for.
const MAX_PATTERN_FRAMES: u32 = 64;

/// One schedule's steps on the caller's clock, in seconds. It holds until the next frame or change.
#[doc(hidden)]
#[derive(Clone, Copy, Debug, Default)]
pub struct Beat {
    /// How many steps have been taken.
    pub steps: u64,
    /// The time that frames have covered, and how far the schedule then stood beyond its last step.
    anchor: f64,
    phase: f64,
    /// By how many steps clients keep further ahead, because the steps come unevenly.
    slack: f64,
    /// Steps per real second.
    rate: f64,
    /// Between frames; 0 on demand.
    period: f64,
    /// The same, but on demand the least time between frames.
    least_period: f64,
    /// How long after the anchor a late frame starts to drop time.
    patience: f64,
    runs: bool,
    /// The timer's `real_elapsed` and `elapsed`.
    real: f64,
    elapsed: f64,
    /// Real time that has passed by the anchor, and that no on-demand frame has covered.
    uncovered: f64,
    /// That of the next frame, which is 1 for an advance.
    speed: f64,
}

impl Timer {
    /// The beat of the schedule at this place in [`schedules`](Self::schedules).
    #[doc(hidden)]
    pub fn beat(&self, schedule: usize) -> Beat {
        let pace = &self.pace;
        let schedule = &self.schedules[schedule];
        let hz = schedule.rate().as_hz();
        let period = pace.period().as_secs_f64();
        let runs = !pace.is_held();
        let (since, banked) = pace.uncovered_since();
        let drops = pace.demand.is_none() && pace.catch_up != CatchUp::All;
        Beat {
            steps: schedule.steps,
            anchor: pace.outer_secs(since),
            phase: 1.0 + (banked.as_secs_f64() - (schedule.next - self.elapsed).as_secs_f64()) * hz,
            slack: 0.0,
            rate: if runs && schedule.enabled { hz * self.speed() } else { 0.0 },
            period: if self.is_on_demand() { 0.0 } else { period },
            least_period: period,
            patience: if drops { pace.max_periods() as f64 * period } else { f64::INFINITY },
            runs,
            real: self.real_elapsed().as_secs_f64(),
            elapsed: self.elapsed.as_secs_f64(),
            uncovered: (since - pace.last).as_secs_f64(),
            speed: if pace.paused { 1.0 } else { self.speed() },
        }
    }
}

impl Beat {
    /// The same beat on a clock that is this many seconds ahead.
    #[must_use]
    pub fn shifted(self, seconds: f64) -> Self {
        Self { anchor: self.anchor + seconds, ..self }
    }

    /// The same beat, with no step to come.
    #[must_use]
    pub fn stopped(self) -> Self {
        Self { rate: 0.0, ..self }
    }

    /// The beat within the next frame, which ends at this unscaled time; and whether that frame drops time.
    pub(crate) fn in_frame(self, real: f64) -> (Self, bool) {
        let passed = (real - self.real - self.uncovered).max(0.0);
        (self.covering(passed), passed > self.patience + self.period / 2.0)
    }

    /// The beat if a frame begins at `now`, should one be due.
    pub(crate) fn begun_by(self, now: f64) -> Self {
        if self.period > 0.0 {
            self.covering(((now - self.anchor) / self.period).floor().max(0.0) * self.period)
        } else {
            self
        }
    }

    fn covering(self, passed: f64) -> Self {
        Self { anchor: self.anchor + passed, phase: self.phase + passed.min(self.patience) * self.rate, ..self }
    }

    /// An even beat that stands at this step at this time, whatever the frames do.
    pub(crate) fn measured(self, position: f64, at: f64, rate: f64) -> Self {
        Self { anchor: at, phase: position - self.steps as f64, rate, period: 0.0, patience: f64::INFINITY, ..self }
    }

    pub(crate) fn with_slack(self, slack: f64) -> Self {
        Self { slack, ..self }
    }

    pub(crate) fn rate(&self) -> f64 {
        self.rate
    }

    pub(crate) fn is_on_demand(&self) -> bool {
        self.period == 0.0
    }

    /// Whether the time for another frame has come by `now`.
    pub(crate) fn is_overdue(&self, now: f64) -> bool {
        now - self.anchor >= self.least_period
    }

    /// Whether a frame that began at `now` would drop time.
    pub(crate) fn is_dropping(&self, now: f64) -> bool {
        now - self.anchor > self.patience + self.period
    }

    /// The step, with a fraction, that the schedule would have reached at `now` if nothing held it up.
    pub(crate) fn due_at(&self, now: f64) -> f64 {
        self.steps as f64 + self.phase + (now - self.anchor) * self.rate
    }

    /// The timer's unscaled time at `now`.
    pub fn real_elapsed_at(&self, now: f64) -> f64 {
        self.real + self.uncovered + if self.runs { (now - self.anchor).max(0.0) } else { 0.0 }
    }

    /// The timer's unscaled time when the next frame reaches this simulated time.
    pub fn real_elapsed_when(&self, elapsed: f64) -> f64 {
        self.real + (elapsed - self.elapsed) / self.speed
    }

    /// How many steps are due by `now` that an on-demand timer has not run yet.
    pub fn steps_owed(&self, now: f64) -> u64 {
        if self.period > 0.0 { 0 } else { self.position(now).0 as u64 }
    }

    /// When the frame runs, or ran, that has this step; unless the schedule stands still.
    pub(crate) fn frame_time(&self, step: u64) -> Option<f64> {
        let ahead = step.checked_sub(self.steps).map_or_else(|| -((self.steps - step) as f64), |ahead| ahead as f64);
        let wait = (ahead - self.phase - ROUNDING) / self.rate;
        let wait = if self.period > 0.0 { (wait / self.period).ceil() * self.period } else { wait };
        (self.rate > 0.0).then_some(self.anchor + wait)
    }

    /// How far beyond its last step the schedule stands at `now`, and its steps per second.
    ///
    /// The position moves evenly, and reaches each step as late as it can without doing so after that step's frame.
    pub(crate) fn position(&self, now: f64) -> (f64, f64) {
        let passed = now - self.anchor;
        let start = self.phase + self.slack - self.least_wait();
        if self.rate == 0.0 {
            (self.phase, 0.0)
        } else if self.is_dropping(now) {
            (start + self.patience * self.rate, 0.0)
        } else {
            (start + passed * self.rate, self.rate)
        }
    }

    /// The least that any step waits for its frame, in steps. It is 0 unless steps and frames repeat a pattern.
    fn least_wait(&self) -> f64 {
        let per_frame = self.rate * self.period;
        let repeats = |frames: &f64| {
            let steps = per_frame * frames;
            steps > 0.5 && (steps - steps.round()).abs() < 1e-9
        };
        let pattern = (1..=MAX_PATTERN_FRAMES).map(f64::from).find(repeats);
        pattern.map_or(0.0, |frames| ((self.phase + ROUNDING).rem_euclid(1.0 / frames) - ROUNDING).max(0.0))
    }
}
