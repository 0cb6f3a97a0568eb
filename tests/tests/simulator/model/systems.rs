//! One place of a frame: which systems run there, and what comes of each run.

use frameloop::{EndReason, FaultPolicy};

use super::commands::is_valid_speed;
use super::frame::Frame;
use super::time::{MS, NS, Time};
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::{Answer, Event, Reading, Why};
use crate::plan::{Covered, Kind, Request, Spot, Trick};

impl Model<'_> {
    pub(super) fn is_on(&self, system: usize) -> bool {
        self.system_on[system] && self.plan.systems[system].root.is_none_or(|root| self.root_on[root])
    }

    pub(super) fn conditions_hold(&self, system: usize) -> bool {
        let covers = |covered| match covered {
            Covered::System(index) => index == system,
            Covered::Root(root) => self.plan.systems[system].root == Some(root),
        };
        self.plan.conditions.iter().all(|it| !covers(it.covers) || it.holds(self.world.seen_by(it.root)))
    }

    pub(super) fn run_place(&mut self, spot: Spot, reading: Reading, frame: &mut Frame) -> Check {
        for (index, system) in self.plan.systems.iter().enumerate().filter(|(_, system)| system.spot == spot) {
            match system.kind {
                _ if self.fatal.is_some() => break,
                _ if !self.is_on(index) => self.seen.count(Seen::SkippedSystem),
                _ if !self.conditions_hold(index) => self.seen.count(Seen::HeldByCondition),
                Kind::Handler { .. } | Kind::Answers => self.run_handler(index, reading, frame)?,
                Kind::Controls => self.run_controls(index, reading, frame)?,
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
            Trick::Emit => self.emit(Request::of(index, self.frame, expected.number).0),
            Trick::Ask => {
                self.world.part(self.plan.systems[index].root).absorb(worked.into());
                self.ask(Request::of(index, self.frame, expected.number), worked)?;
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
}
