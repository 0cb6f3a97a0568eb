//! When a schedule's steps really run.
//!
//! A [`Beat`] says when steps are due, and that is all a client needs while its server keeps up. An overloaded server
//! runs them later, and at a pace of its own. Its clients are told that pace, measured from its latest steps.

use std::collections::VecDeque;

use crate::Beat;

/// A step that runs this many seconds after its frame was due is late, also where no time is dropped.
const LATE_SECS: f64 = 0.25;

/// One stall makes steps late that then run at once. Late steps that are this far apart show an overload.
const LASTING_SECS: f64 = 0.1;

/// The pace is that of whole frames that took at least this long.
const PACE_SECS: f64 = 0.5;

/// Steps that run closer together than this share a mark.
const MARK_SECS: f64 = 0.004;

/// How many marks are kept, so they reach back a second or more.
const MAX_MARKS: usize = 256;

/// Clients keep ahead by as much as the steps of this long have run ahead of their pace, within these bounds in steps.
const UNEVEN_SECS: f64 = 3.0;
const MIN_SLACK: f64 = 1.0;
const MAX_SLACK: f64 = 5.0;

/// About how long after a timing is made the values arrive that a client has paced by it.
const SOONEST_USE_SECS: f64 = 0.15;
const LATEST_USE_SECS: f64 = 0.5;

/// Where one schedule stands, and how fast it really goes. Times are seconds on the server's clock.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Progress {
    /// As of the last frame's end, and with the time that the frame under way drops.
    between: Beat,
    due: Beat,
    has_dropped: bool,
    /// The last step that has run, and how many the last frame had that had any.
    step: u64,
    frame_steps: u64,
    /// Steps and when they ran, from the first late one on. It is empty while the loop keeps up.
    marks: VecDeque<(u64, f64)>,
    is_overloaded: bool,
    /// What follows from the marks, once it has been asked for.
    pace: Option<Pace>,
}

#[derive(Clone, Copy, Debug)]
struct Pace {
    beat: Beat,
    /// In steps.
    slack: f64,
    /// With no further step by then, the server hangs.
    until: f64,
}

impl Progress {
    /// Follows each frame and each change.
    pub fn keep_time(&mut self, beat: Beat, now: f64) {
        let keeps_up = !beat.is_overdue(now) && !self.has_dropped;
        if keeps_up || beat.rate() == 0.0 || beat.steps != self.step {
            self.marks.clear();
            self.is_overloaded = false;
        }
        if beat.steps > self.between.steps {
            self.frame_steps = beat.steps - self.between.steps;
        }
        self.between = beat;
        self.due = beat.begun_by(now);
        self.step = beat.steps;
        self.pace = None;
    }

    /// Notes a step that runs now, in a frame that ends at this unscaled time.
    pub fn note_step(&mut self, step: u64, real_elapsed: f64, now: f64) {
        (self.due, self.has_dropped) = self.between.in_frame(real_elapsed);
        self.step = step;
        self.pace = None;
        let Some(frame_time) = self.due.frame_time(step) else { return };
        let is_late = self.has_dropped || self.due.is_dropping(now) || now - frame_time > LATE_SECS;
        if let Some((_, first)) = self.marks.front() {
            self.is_overloaded |= is_late && now - first >= LASTING_SECS;
        }
        match self.marks.back_mut() {
            None if !is_late => {}
            Some((marked, at)) if now - *at < MARK_SECS => *marked = step,
            _ => {
                self.marks.drain(..self.marks.len().saturating_sub(MAX_MARKS - 1));
                self.marks.push_back((step, now));
            }
        }
    }

    /// The beat for clients to keep to at `now`, whose values may be this many steps ahead.
    pub fn beat(&mut self, now: f64, max_ahead: u64) -> Beat {
        if !self.is_overloaded && !self.due.is_overdue(now) {
            return self.due;
        }
        if self.is_overloaded && self.pace.is_none() {
            self.pace = self.measure();
        }
        let hangs = match self.pace {
            Some(pace) if now <= pace.until => return self.within_due(pace, now),
            Some(_) => true,
            // Where no time is dropped, the steps that are due would run away from those that a seat takes.
            None => {
                let last_taken = self.step.saturating_add(max_ahead - max_ahead / 4);
                let is_after = |step: u64, secs: f64| self.due.frame_time(step).is_some_and(|time| now > time + secs);
                is_after(last_taken, 0.0) && is_after(self.step.saturating_add(1), LATE_SECS)
            }
        };
        // A loop that runs on demand waits for a value.
        if hangs && !self.due.is_on_demand() { self.due.stopped() } else { self.due }
    }

    /// No step runs before it is due, so a server that is catching up will not keep its pace.
    fn within_due(&self, pace: Pace, now: f64) -> Beat {
        let due = self.due.due_at(now);
        let due_rate = self.due.rate();
        let most = due + (due_rate - pace.beat.rate()).max(0.0) * SOONEST_USE_SECS;
        let position = pace.beat.due_at(now).min(most);
        let slack = pace.slack.min(most - position);
        let rate = pace.beat.rate().min(due_rate + (due - position - slack).max(0.0) / LATEST_USE_SECS);
        self.due.measured(position, now, rate).with_slack(slack)
    }

    fn measure(&self) -> Option<Pace> {
        let (last, last_at) = *self.marks.back()?;
        let start = self.start_of_pace(last, last_at);
        let (first, first_at) = self.marks[start];
        if last <= first || last_at <= first_at {
            return None;
        }
        let rate = (last - first) as f64 / (last_at - first_at);
        // By how many steps a mark is ahead of an even run that ends with the last.
        let ahead = |(step, at): (u64, f64)| (last_at - at) * rate - last.saturating_sub(step) as f64;

        // Steps come in bursts if a frame's cost is outside them. The line touches the end of each burst.
        let mut top = 0.0_f64;
        let mut longest_gap = 0.0_f64;
        for index in start..self.marks.len() - 1 {
            top = top.max(ahead(self.marks[index]));
            longest_gap = longest_gap.max(self.marks[index + 1].1 - self.marks[index].1);
        }
        let mut bottom = f64::INFINITY;
        let mut spurt = 0.0_f64;
        for mark in self.marks.iter().filter(|(_, at)| last_at - at <= UNEVEN_SECS) {
            bottom = bottom.min(ahead(*mark));
            spurt = spurt.max(ahead(*mark) - bottom);
        }
        let slack = (MIN_SLACK + spurt).min(MAX_SLACK);
        Some(Pace {
            beat: self.due.measured(last as f64 + top, last_at, rate),
            slack,
            until: last_at + 2.0 * longest_gap + LATE_SECS,
        })
    }

    /// The index of a mark that is a whole number of frames before the last, and long enough ago; or else of the first.
    fn start_of_pace(&self, last: u64, last_at: f64) -> usize {
        let old_enough = self.marks.partition_point(|(_, at)| last_at - at >= PACE_SECS).saturating_sub(1);
        let frame_steps = self.frame_steps.max(1);
        let back = last.saturating_sub(self.marks[old_enough].0).div_ceil(frame_steps).saturating_mul(frame_steps);
        self.marks.partition_point(|(step, _)| *step <= last.saturating_sub(back)).saturating_sub(1)
    }
}
