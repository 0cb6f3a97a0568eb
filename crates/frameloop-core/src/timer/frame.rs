//! A frame's course: how it begins, steps and ends.

use std::time::Duration;

use super::{Phase, Timer};
use crate::exact::{Exact, nanos};
use crate::{Step, TimeError};

pub(super) const END_OF_TIME: Exact = Exact::from_ns(Timer::MAX_ELAPSED.as_nanos() as u64);

impl Timer {
    /// Begins the frame that is due at `now`, and says whether there was one.
    ///
    /// The frame's delta comes from its deadline, not from `now`: a whole number of periods, times the speed.
    #[inline]
    #[must_use = "the frame has begun only if this is true"]
    pub fn begin_frame(&mut self, now: Duration) -> bool {
        let Some(covered) = self.pace.take(nanos(now), self.elapsed) else {
            return false;
        };
        if let Some(dropped) = covered.dropped {
            self.dropped = self.dropped + dropped;
        }
        let mut end = self.elapsed + covered.delta;
        if end >= END_OF_TIME {
            self.dropped = self.dropped + (covered.delta - (END_OF_TIME - self.elapsed));
            end = END_OF_TIME;
        }
        self.begin(end, if end == self.elapsed { Phase::Still } else { Phase::Paced });
        true
    }

    /// Begins a frame of exactly `delta`, whatever the speed, and leaves the deadlines as they are.
    ///
    /// A `Duration` cannot hold 1/60 s, so a frame that would end under a nanosecond short of a step goes on to it.
    ///
    /// # Errors
    ///
    /// If the frame would end past [`MAX_ELAPSED`](Self::MAX_ELAPSED).
    pub fn advance(&mut self, delta: Duration) -> Result<(), TimeError> {
        let end = self.snapped(self.within_time(self.elapsed + delta.into())?);
        self.begin_advance(end, end - self.elapsed);
        Ok(())
    }

    /// The last step that is due under a nanosecond after `end`, or else `end`.
    fn snapped(&self, end: Exact) -> Exact {
        let just_short = (self.schedules.iter().filter(|schedule| schedule.enabled))
            .map(|schedule| schedule.due_after(schedule.due_by(end)))
            .filter(|due| *due < end + Exact::from_ns(1) && *due <= END_OF_TIME);
        just_short.max().unwrap_or(end)
    }

    /// Begins a frame of one period, whatever the speed.
    ///
    /// # Errors
    ///
    /// If the frame would end past [`MAX_ELAPSED`](Self::MAX_ELAPSED).
    #[inline]
    pub fn advance_frame(&mut self) -> Result<(), TimeError> {
        let period = self.pace.period();
        self.begin_advance(self.within_time(self.elapsed + period)?, period);
        Ok(())
    }

    /// What `elapsed` would be after `count` calls of [`advance_frame`](Self::advance_frame).
    ///
    /// # Errors
    ///
    /// If the last frame would end past [`MAX_ELAPSED`](Self::MAX_ELAPSED).
    pub fn elapsed_after_frames(&self, count: u64) -> Result<Duration, TimeError> {
        self.within_time(self.elapsed + self.pace.period().times(count)).map(Exact::floor)
    }

    /// Begins a frame that ends at the schedule's `count`-th next step.
    ///
    /// # Errors
    ///
    /// If the schedule is unknown or disabled, or the frame would end past [`MAX_ELAPSED`](Self::MAX_ELAPSED).
    pub fn advance_steps(&mut self, schedule: &str, count: u64) -> Result<(), TimeError> {
        let index = self.find_schedule(schedule)?;
        if !self.schedules[index].enabled {
            return Err(TimeError::DisabledSchedule { name: schedule.into() });
        }
        self.end_frame();
        let end = count.checked_sub(1).map_or(self.elapsed, |later| self.schedules[index].due_after(later));
        self.begin_advance(self.within_time(end)?, end - self.elapsed);
        Ok(())
    }

    #[inline]
    fn within_time(&self, end: Exact) -> Result<Exact, TimeError> {
        if end > END_OF_TIME { Err(TimeError::TooLong { left: (END_OF_TIME - self.elapsed).floor() }) } else { Ok(end) }
    }

    #[inline]
    fn begin_advance(&mut self, end: Exact, delta: Exact) {
        self.advanced = self.advanced + delta;
        self.begin(end, Phase::Advanced);
    }

    #[inline]
    pub(super) fn begin(&mut self, end: Exact, phase: Phase) {
        self.end_frame();
        self.reached = self.elapsed;
        self.start_ns = self.elapsed.floor_ns();
        self.elapsed = end;
        self.phase = phase;
        self.frame += 1;
    }

    /// Whether a frame has begun and not ended.
    #[inline]
    pub fn is_in_frame(&self) -> bool {
        self.phase != Phase::Between
    }

    /// The frame's next step: the one that is due first, ties going to the schedule declared first.
    #[inline]
    pub fn next_step(&mut self) -> Option<Step> {
        if matches!(self.phase, Phase::Between | Phase::Still) {
            return None;
        }
        let (index, schedule) = (self.schedules.iter_mut().enumerate())
            .filter(|(_, schedule)| schedule.enabled && schedule.next <= self.elapsed)
            .min_by_key(|(_, schedule)| schedule.next)?;
        self.reached = schedule.next;
        Some(schedule.take(index))
    }

    /// Ends the frame's time at its latest step, and says whether that left anything out.
    ///
    /// Steps that are due at that very time still come. Unless the frame is an advance, the time that it does not reach
    /// counts as dropped.
    pub fn cut_frame(&mut self) -> bool {
        self.cut_at(self.reached)
    }

    /// Like [`cut_frame`](Self::cut_frame), at a simulated time that the frame has not reached yet, which is rounded
    /// as by [`advance`](Self::advance).
    pub fn cut_frame_at(&mut self, elapsed: Duration) -> bool {
        self.cut_at(self.snapped(elapsed.into()).max(self.reached))
    }

    fn cut_at(&mut self, end: Exact) -> bool {
        if !self.is_in_frame() || end >= self.elapsed {
            return false;
        }
        let unreached = self.elapsed - end;
        match self.phase {
            Phase::Advanced => self.advanced = self.advanced - unreached,
            _ => self.dropped = self.dropped + unreached,
        }
        self.elapsed = end;
        true
    }

    /// Closes the frame, which the next one also does. Steps that were not taken are counted, in constant time.
    #[inline]
    pub fn end_frame(&mut self) {
        if matches!(self.phase, Phase::Paced | Phase::Advanced) {
            for schedule in &mut self.schedules {
                schedule.pass(self.elapsed);
            }
        }
        self.phase = Phase::Between;
    }
}
