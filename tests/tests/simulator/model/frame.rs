//! One frame: when it is due, and every system that it must run.

use frameloop::{EndReason, FaultPolicy};

use super::commands::is_valid_speed;
use super::time::{MS, NS, Time, floor_ns};
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::{Answer, Event, Reading, Why};
use crate::plan::{Kind, Spot, Trick};

/// The frame under way.
#[derive(Default)]
pub(super) struct Frame {
    start: Time,
    /// The time that the running system is told.
    at: Time,
    pub pause: bool,
    speed: Option<i64>,
    /// A step has asked for the frame to end at its due time.
    cut_wanted: bool,
    pub was_cut: bool,
    /// The end was asked for before this frame began, or by the frame itself.
    is_last: bool,
    /// The frame has ended the loop from inside.
    stops: bool,
    /// Early of an advance has asked for the end, which counts from the frame's end.
    stops_at_its_end: bool,
}

impl Model<'_> {
    /// When the next frame is due in the loop's own real time, unless it is an advance.
    pub(super) fn due(&self) -> Option<Time> {
        if self.paused || self.idle {
            return None;
        }
        if !self.plan.on_demand {
            return Some(self.pace.next);
        }
        let wakes = self.wakes.values().map(|(time, _)| *time).chain(self.sleepers.iter().map(|(_, time)| *time));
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
        self.seen.count_if(taken.missed > 0, Seen::LateFrame);
        self.seen.count_if(taken.dropped > 0, Seen::FrameThatDropped);
        self.seen.count_if(self.pace.next <= self.pace.now, Seen::FrameThatLeftDebt);
        self.seen.count_if(taken.delta == 0, Seen::FrozenFrame);
        Ok(taken.delta > 0)
    }

    fn reading(&self, number: u64, from: Time, to: Time) -> Reading {
        let (elapsed_ns, real_ns) = (floor_ns(to), floor_ns(self.pace.last + self.advanced));
        Reading { frame: self.frame, number, delta_ns: elapsed_ns - floor_ns(from), elapsed_ns, real_ns }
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

    pub(super) fn is_on(&self, system: usize) -> bool {
        self.system_on[system] && self.plan.systems[system].root.is_none_or(|root| self.root_on[root])
    }

    fn run_place(&mut self, spot: Spot, reading: Reading, frame: &mut Frame) -> Check {
        for (index, system) in self.plan.systems.iter().enumerate().filter(|(_, system)| system.spot == spot) {
            match system.kind {
                _ if self.fatal.is_some() => break,
                _ if !self.is_on(index) => self.seen.count(Seen::SkippedSystem),
                Kind::Handler { input } => self.run_handler(index, input, reading, frame)?,
                _ => self.run_system(index, reading, frame)?,
            }
        }
        Ok(())
    }

    fn run_system(&mut self, index: usize, expected: Reading, frame: &mut Frame) -> Check {
        let spot = self.plan.systems[index].spot;
        let (trick, worked) = match *self.next()? {
            Event::Ran { system, reading, alpha, trick, worked } if system == index => {
                ensure!(reading == expected, "ticks are exact: expected {expected:?} in {spot:?}");
                let exact = self.schedules[0].alpha(frame.at);
                ensure!(
                    (0.0..1.0).contains(&alpha) && (alpha - exact).abs() < 1e-12,
                    "alpha is true: expected {exact}"
                );
                (trick, worked)
            }
            _ => return Err(format!("stages and steps keep their order: expected system {index} in {spot:?}")),
        };
        self.world.part(self.plan.systems[index].root).absorb_run(index, expected);

        let in_step = matches!(spot, Spot::Schedule(_));
        match trick {
            Trick::Nothing => {}
            Trick::Panic => self.fault(index, expected, Why::Panic, frame),
            Trick::Fail => self.fault(index, expected, Why::Error, frame),
            Trick::Pause => {
                (frame.pause, frame.cut_wanted) = (true, frame.cut_wanted || in_step);
                self.seen.count(Seen::TickPause);
            }
            Trick::Stop => {
                (frame.is_last, frame.stops, frame.cut_wanted) = (true, true, frame.cut_wanted || in_step);
                if matches!(spot, Spot::Early) && self.advance.is_some() {
                    frame.stops_at_its_end = true;
                } else {
                    self.ask_to_end(EndReason::Finished);
                }
                self.seen.count(Seen::TickStop);
            }
            Trick::SetSpeed(speed) => {
                ensure!(worked == is_valid_speed(speed), "bad values get an error, and good ones do not");
                frame.speed = worked.then_some(speed).or(frame.speed);
                self.seen.count(Seen::TickSetSpeed);
            }
            Trick::RequestFrame => self.frame_wanted = true,
            Trick::WakeIn(ms) => {
                self.wakes.insert(index, (Time::from(expected.elapsed_ns) * NS + Time::from(ms) * MS, self.frame));
                self.seen.count_if(self.plan.on_demand, Seen::WakeAt);
            }
            Trick::Interrupt => self.interrupts += u64::from(worked),
            Trick::Spawn(_) => {
                ensure!(worked == (self.tasks < self.plan.max_tasks), "tasks are bounded: {} run", self.tasks);
                self.tasks += usize::from(worked);
                self.seen.count_if(!worked, Seen::TaskRefused);
            }
            Trick::Wait(ms) => {
                if let Some(why) = self.wait(index, ms)? {
                    self.fault(index, expected, why, frame);
                }
            }
            Trick::AwaitOwnLoop => self.seen.count(Seen::OwnLoopRefused),
        }
        Ok(())
    }

    /// Returns the fault that ended the wait, if one did.
    fn wait(&mut self, system: usize, ms: Option<u64>) -> Check<Option<Why>> {
        let Kind::Async { timeout_ms } = self.plan.systems[system].kind else { unreachable!() };
        let [done_ms, timeout_ms] = [ms, timeout_ms].map(|ms| ms.map_or(u64::MAX, |ms| self.now_ms + ms));
        self.wait_ends_ms = Some(done_ms.min(timeout_ms));
        let Event::Woke { dropped } = *self.next()? else {
            return Err(format!("a loop's frames never overlap: system {system} is still waiting"));
        };
        self.wait_ends_ms = None;
        self.seen.count_if(!dropped, Seen::SlowSystem);
        match dropped {
            false => Ok(None),
            true if self.grace_is_over() => Ok(Some(Why::Cancelled)),
            true if self.now_ms >= timeout_ms => Ok(Some(Why::Timeout)),
            true => Err("a system is cancelled only by its timeout or the grace period".into()),
        }
    }

    pub(super) fn fault(&mut self, system: usize, reading: Reading, why: Why, frame: &mut Frame) {
        let step = matches!(self.plan.systems[system].spot, Spot::Schedule(_)).then_some(reading.number);
        let fault = Answer::Fault { system: self.plan.system_name(system), frame: self.frame, step, why };
        (self.faults, self.half_updated) = (self.faults + 1, true);
        self.seen.count(match why {
            Why::Panic => Seen::Panic,
            Why::Error => Seen::Error,
            Why::Timeout => Seen::Timeout,
            Why::Cancelled => Seen::CancelledAfterGrace,
        });
        match self.plan.policy {
            FaultPolicy::Continue if why != Why::Cancelled => return,
            FaultPolicy::Pause if why != Why::Cancelled => {
                (frame.pause, frame.cut_wanted) = (true, frame.cut_wanted || step.is_some());
            }
            _ => {
                (self.fatal, frame.is_last, frame.stops) = (Some(fault.clone()), true, true);
                self.ask_to_end(EndReason::Fault);
            }
        }
        if let Some(advance) = &mut self.advance {
            advance.fault.get_or_insert(fault);
        }
    }

    fn end_frame(&mut self, frame: &Frame) {
        self.stopped_itself |= frame.stops;
        (self.in_frame, self.active_ms) = (false, self.now_ms);
        // An end that is asked for just as a frame finishes may find the next one due, which then runs first.
        self.had_last_frame = frame.is_last || self.ending.is_some_and(|(_, since_ms)| since_ms < self.now_ms);
        if let Some(speed) = frame.speed {
            self.pace.set_speed(speed);
        }
        self.paused |= frame.pause;
        self.settle();
        if self.fatal.is_none() {
            self.unannounced.push_back((self.frame, floor_ns(self.elapsed)));
            self.wake_sleepers();
        }
        self.end_advanced_frame(frame);
    }
}
