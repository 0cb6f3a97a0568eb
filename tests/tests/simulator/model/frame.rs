//! One frame: when it is due, and every system that it must run.

use frameloop::EndReason;

use super::time::{MS, NS, Time, floor_ns};
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::{Event, Reading};
use crate::plan::Spot;

/// The frame under way.
#[derive(Default)]
pub(super) struct Frame {
    start: Time,
    /// The time that the running system is told.
    pub at: Time,
    pub pause: bool,
    pub speed: Option<i64>,
    /// A step has asked for the frame to end at its due time.
    pub cut_wanted: bool,
    pub was_cut: bool,
    /// The end was asked for before this frame began, or by the frame itself.
    pub is_last: bool,
    /// The frame has ended the loop from inside.
    pub stops: bool,
    /// Early of an advance has asked for the end, which counts from the frame's end.
    pub stops_at_its_end: bool,
}

impl Model<'_> {
    /// When the next frame is due in the loop's own real time, unless it is an advance.
    pub(super) fn due(&self) -> Option<Time> {
        self.due_with(self.sleepers.iter().map(|(_, time)| *time)).filter(|_| !self.is_gated)
    }

    /// The same, but for its gate, if tasks sleep until these times.
    pub(super) fn due_with(&self, sleepers: impl Iterator<Item = Time>) -> Option<Time> {
        if self.paused || self.idle {
            return None;
        }
        if !self.plan.on_demand {
            return Some(self.pace.next);
        }
        let wakes = self.wakes.values().map(|(time, _)| *time).chain(sleepers);
        let woken = wakes.chain(self.stop_at()).min().and_then(|time| self.pace.when_gap_is(time - self.elapsed));
        woken.into_iter().chain(self.requested_at).min().map(|wanted| wanted.max(self.pace.next))
    }

    pub(super) fn run_frame(&mut self) -> Check {
        if let Some(delta) = self.hurried_delta().filter(|delta| self.next_frame_is_hurried(*delta)) {
            self.seen.count(if delta > self.pace.gap() { Seen::StretchedFrame } else { Seen::HurriedFrame });
            self.pace.hurry(delta);
            (self.requested_at, self.had_hurried_frame, self.had_last_frame) = (Some(self.pace.now), true, false);
        }
        ensure!(!self.closed && !self.had_last_frame, "no frame runs after the last");
        self.check_no_command_starves()?;
        self.go_on();
        self.remember();
        self.begin_seated_frame();
        let mut frame = Frame { start: self.elapsed, is_last: self.ending.is_some(), ..Frame::default() };
        let takes_steps = match self.advance {
            Some(_) => self.begin_advanced_frame().map(|()| true),
            None => self.begin_paced_frame(),
        }?;
        (self.frame, self.in_frame) = (self.frame + 1, true);
        self.seen.count(Seen::Frame);
        if let Some(stop_at) = self.stop_at().filter(|stop_at| *stop_at <= self.elapsed) {
            self.cut_at(self.rounded(stop_at), &mut frame);
        }
        let woken_for = self.wakes.values().map(|(time, _)| floor_ns(*time)).min().filter(|_| self.plan.on_demand);
        self.overslept_ns = woken_for.map_or(0, |time_ns| floor_ns(self.elapsed).saturating_sub(time_ns));
        self.seen.count_if(self.overslept_ns > 0, Seen::Overslept);

        self.run_stage(Spot::Early, &mut frame)?;
        if takes_steps {
            self.run_steps(&mut frame)?;
        }
        self.run_stage(Spot::Late, &mut frame)?;
        self.run_stage(Spot::After, &mut frame)?;
        if self.stop_at().is_some_and(|stop_at| stop_at <= self.elapsed) {
            self.ask_to_end(EndReason::Finished);
            (frame.is_last, frame.stops) = (true, true);
            self.seen.count(Seen::TimeUp);
        }
        if frame.stops_at_its_end {
            self.ask_to_end(EndReason::Finished);
        }
        self.end_frame(&frame);
        Ok(())
    }

    /// Within one instant, a frame that is due in any case may run before the end is seen. The journal tells which.
    fn next_frame_is_hurried(&self, delta: Time) -> bool {
        let Some((_, Event::Ran { reading, .. })) = self.journal.get(self.read) else { return false };
        let end = (self.elapsed + delta).min(self.stop_at().map_or(Time::MAX, |stop_at| self.rounded(stop_at)));
        let looks_hurried =
            (reading.elapsed_ns, reading.real_ns) == (floor_ns(end), floor_ns(self.pace.now + self.advanced));
        let is_due = !self.had_last_frame && self.due().is_some_and(|due| due <= self.pace.now);
        !is_due || (looks_hurried && self.active_ms == self.now_ms)
    }

    fn stop_at(&self) -> Option<Time> {
        self.plan.stop_at_ms.map(|ms| Time::from(ms) * MS)
    }

    /// A frame that would end under a nanosecond short of a step goes on to it.
    pub(super) fn rounded(&self, end: Time) -> Time {
        let steps = self.schedules.iter().filter(|schedule| schedule.enabled).map(|s| s.first_after(end));
        steps.filter(|due| *due < end + NS).max().unwrap_or(end)
    }

    fn cut_at(&mut self, end: Time, frame: &mut Frame) {
        if end < self.elapsed {
            match self.advance {
                Some(_) => self.advanced -= self.elapsed - end,
                None => self.dropped += self.elapsed - end,
            }
            (self.elapsed, frame.was_cut) = (end, true);
            self.seen.count(Seen::FrameCut);
        }
    }

    /// Says whether any simulated time passes.
    fn begin_paced_frame(&mut self) -> Check<bool> {
        let due = self.due().filter(|due| *due <= self.pace.now);
        let taken = self.pace.take(due.ok_or_else(|| format!("no frame runs unless due: {} did", self.frame + 1))?);
        self.requested_at = None;
        self.elapsed += taken.delta;
        self.dropped += taken.dropped;
        self.earned += taken.delta + taken.dropped;
        self.seen.count_if(self.plan.on_demand, Seen::OnDemandFrame);
        self.seen.count_if(self.plan.on_demand && self.awaited_controls().is_some(), Seen::FrameForSeat);
        self.seen.count_if(self.plan.on_demand && self.frame == 0, Seen::FirstOnDemandFrame);
        self.seen.count_if(taken.missed > 0, Seen::LateFrame);
        self.seen.count_if(taken.dropped > 0, Seen::FrameThatDropped);
        self.seen.count_if(self.pace.next <= self.pace.now, Seen::FrameThatLeftDebt);
        self.seen.count_if(taken.delta == 0, Seen::FrozenFrame);
        Ok(taken.delta > 0)
    }

    fn reading(&self, number: u64, from: Time, to: Time) -> Reading {
        let (elapsed_ns, real_ns) = (floor_ns(to), floor_ns(self.pace.last + self.advanced));
        let delta_ns = elapsed_ns - floor_ns(from);
        Reading {
            frame: self.frame,
            branch: self.branch,
            number,
            delta_ns,
            elapsed_ns,
            real_ns,
            overslept_ns: self.overslept_ns,
        }
    }

    fn run_stage(&mut self, spot: Spot, frame: &mut Frame) -> Check {
        frame.at = self.elapsed;
        self.run_place(spot, self.reading(self.frame, frame.start, self.elapsed), frame)
    }

    fn run_steps(&mut self, frame: &mut Frame) -> Check {
        let (mut steps, mut previous) = (0, None);
        while self.fatal.is_none()
            && let Some((due, index)) = self.first_due_step()
        {
            let schedule = &mut self.schedules[index];
            schedule.move_on();
            schedule.steps += 1;
            let (number, from) = (schedule.steps, due - schedule.period);
            frame.at = due;
            self.run_place(Spot::Schedule(index), self.reading(number, from, due), frame)?;

            steps += 1;
            self.seen.count(Seen::Step);
            self.seen.count_if(steps == 1_025, Seen::FrameOfOver1024Steps);
            self.seen.count_if(previous.replace(due) == Some(due), Seen::TiedStep);
            if frame.cut_wanted || self.fatal.is_some() || self.advance_is_called_off() {
                self.cut_at(due, frame);
            }
        }
        for schedule in self.schedules.iter_mut().filter(|schedule| !schedule.enabled) {
            while schedule.next <= self.elapsed {
                schedule.move_on();
                self.seen.count(Seen::SkippedStep);
            }
        }
        Ok(())
    }

    /// By due time, and then in the order declared.
    fn first_due_step(&self) -> Option<(Time, usize)> {
        let enabled = self.schedules.iter().enumerate().filter(|(_, schedule)| schedule.enabled);
        enabled.map(|(index, schedule)| (schedule.next, index)).min().filter(|(due, _)| *due <= self.elapsed)
    }

    fn end_frame(&mut self, frame: &Frame) {
        self.end_timed_frame();
        self.stopped_itself |= frame.stops;
        (self.in_frame, self.active_ms) = (false, self.now_ms);
        // An end that is asked for just as a frame finishes may find the next one due, which then runs first.
        self.had_last_frame = frame.is_last || self.ending.is_some_and(|(_, since_ms)| since_ms < self.now_ms);
        if let Some(speed) = frame.speed {
            self.pace.set_speed(speed);
        }
        self.paused |= frame.pause;
        self.log.release();
        // A sleeper who has given up can still bring one frame about, and no more.
        self.sleepers.retain(|(sleeper, _)| self.callers.contains_key(sleeper));
        self.settle();
        if self.fatal.is_none() {
            self.unannounced.push_back((self.frame, floor_ns(self.elapsed)));
            self.wake_sleepers();
        }
        self.end_advanced_frame(frame);
    }
}
