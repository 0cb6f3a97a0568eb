//! What each command does, and what it must answer.

use frameloop::CutBy;

use super::frame::Frame;
use super::time::{END_OF_TIME, MS, NS, Time, floor_ns, period};
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::Answer;
use crate::script::Command;

/// How many frames an advance may run before the commands that were already behind it get a turn.
const FRAMES_PER_TURN: u64 = 256;

#[derive(Debug)]
pub(super) struct Waiting {
    id: usize,
    command: Command,
    /// The interrupts that came before it.
    interrupts: u64,
    /// How many more frames may begin while it is first in line, and free to be served.
    frames_allowed: u64,
}

pub(super) struct Advance {
    order: Waiting,
    frames_left: u64,
    /// Why it cannot run, or go on, besides an interrupt or the loop's end.
    refusal: Option<Answer>,
    pub fault: Option<Answer>,
}

pub(super) fn is_valid_speed(thousandths: i64) -> bool {
    (0..=10_000_000).contains(&thousandths)
}

impl Model<'_> {
    pub(super) fn sent(&mut self, id: usize, command: Command) {
        self.seen.count_if(self.in_frame, Seen::CommandInFrame);
        self.seen.count_if(!self.unserved.is_empty(), Seen::CommandBehindAnother);
        self.callers.insert(id, Vec::new());
        if !self.closed {
            self.unserved.push_back(Waiting { id, command, interrupts: self.interrupts, frames_allowed: 1 });
        }
    }

    pub(super) fn check_no_command_starves(&mut self) -> Check {
        let advancing = self.advance.is_some();
        if let Some(first) = self.unserved.front_mut().filter(|first| !(advancing && first.command.waits_for_advance()))
        {
            ensure!(first.frames_allowed > 0, "frames never starve a command: {first:?}");
            first.frames_allowed -= 1;
        }
        Ok(())
    }

    pub(super) fn check_due_frame_ran_first(&self) -> Check {
        let is_due = self.due().is_some_and(|due| due <= self.pace.now);
        ensure!(!is_due || self.active_ms == self.now_ms, "a frame that is due runs before a command or the end");
        Ok(())
    }

    pub(super) fn served(&mut self, id: Option<usize>) -> Check {
        ensure!(!self.closed && self.fatal.is_none(), "an ended loop serves no command");
        self.check_due_frame_ran_first()?;
        self.active_ms = self.now_ms;
        if id.is_none() {
            self.seen.count(Seen::FloodedRead);
            self.settle();
            return Ok(());
        }
        let order = self.unserved.pop_front().filter(|first| Some(first.id) == id);
        let order = order.ok_or("commands are served once, in the order sent")?;
        if order.command.waits_for_advance() {
            self.end_advance_early()?;
        }
        self.seen
            .count_if(self.advance.as_ref().is_some_and(|advance| advance.frames_left > 0), Seen::CommandInAdvance);
        if order.command.is_advance() {
            self.settle();
            self.start_advance(order);
        } else if let Command::SleepMs(ms) = order.command {
            let start = Time::from(floor_ns(self.elapsed + self.pace.gap())) * NS;
            self.sleepers.push((order.id, start + Time::from(ms) * MS));
            self.wake_sleepers();
            self.settle();
        } else {
            let answer = self.apply(order.command);
            if order.command.is_update() {
                self.signal();
            } else {
                self.settle();
            }
            self.expect(order.id, vec![answer.unwrap_or_else(|| Answer::Status(self.facts()))]);
        }
        Ok(())
    }

    fn is_set_already(&self, command: Command) -> bool {
        match command {
            Command::SetRate(hz) => self.pace.hz.rate() == hz.rate(),
            Command::SetSpeed(speed) => self.pace.speed == speed,
            Command::SetScheduleRate(i, hz) => {
                self.schedules.get(i).is_some_and(|schedule| schedule.hz.rate() == hz.rate())
            }
            Command::SwitchSchedule(i, on) => self.schedules.get(i).is_some_and(|schedule| schedule.enabled == on),
            Command::SwitchSystem(i, on) => self.system_on.get(i) == Some(&on),
            Command::SwitchRoot(i, on) => self.root_on.get(i) == Some(&on),
            _ => false,
        }
    }

    /// Returns the answer, unless it is the status.
    fn apply(&mut self, command: Command) -> Option<Answer> {
        if self.past.is_rewound() && self.is_set_already(command) {
            return None;
        }
        let schedules = self.schedules.len();
        match command {
            Command::Pause => self.paused = true,
            Command::Resume => self.paused = false,
            Command::SetRate(hz) => {
                self.pace.set_rate(hz);
                self.seen.count_if(self.pace.next == self.pace.now, Seen::SetRateDueAtOnce);
            }
            Command::SetSpeed(speed) if is_valid_speed(speed) => self.pace.set_speed(speed),
            Command::SetSpeed(_) => return Some(Answer::BadSpeed),
            Command::SetScheduleRate(i, hz) if i < schedules => self.schedules[i].set_rate(hz, self.elapsed),
            Command::SwitchSchedule(i, on) if i < schedules => self.schedules[i].enabled = on,
            Command::SwitchSystem(i, on) if i < self.system_on.len() => self.system_on[i] = on,
            Command::SwitchRoot(i, on) if i < self.root_on.len() => self.root_on[i] = on,
            Command::Read => {
                self.seen.count(Seen::Read);
                return Some(Answer::Digest(self.world.digest()));
            }
            Command::Update(value) => {
                self.go_on();
                self.world.absorb(value);
                self.updates += 1;
                self.seen.count(Seen::Update);
                return Some(Answer::Digest(self.world.digest()));
            }
            Command::PanickingUpdate => {
                self.go_on();
                self.world.absorb(0);
                self.updates += 1;
                self.half_updated = true;
                return Some(Answer::ClosurePanicked);
            }
            _ => return Some(Answer::UnknownName),
        }
        if command != Command::Pause {
            self.go_on();
        }
        self.seen.count(match command {
            Command::Pause => Seen::Pause,
            Command::Resume => Seen::Resume,
            Command::SetRate(_) => Seen::SetRate,
            Command::SetSpeed(_) => Seen::SetSpeed,
            Command::SetScheduleRate(..) => Seen::SetScheduleRate,
            _ => Seen::Switch,
        });
        None
    }

    pub(super) fn wake_sleepers(&mut self) {
        let reached = self.elapsed + if self.paused { self.pace.gap() } else { 0 };
        for (id, _) in self.sleepers.extract_if(.., |(_, until)| *until <= reached).collect::<Vec<_>>() {
            self.expect(id, vec![Answer::Slept]);
        }
    }

    fn expect(&mut self, id: usize, answers: Vec<Answer>) {
        self.callers.entry(id).and_modify(|expected| *expected = answers);
    }

    pub(super) fn answered(&mut self, id: usize, answer: &Answer) -> Check {
        if *answer != Answer::GaveUp && self.callers[&id].is_empty() {
            ensure!(!self.in_frame, "a command answers when it is done, between frames");
            if self.advance.as_ref().is_some_and(|advance| advance.order.id == id) {
                self.end_advance_early()?;
            } else {
                self.close().map_err(|broken| format!("a command answers when it is done, or {broken}"))?;
                self.expect(id, self.ended_error().into_iter().collect());
                self.seen.count(Seen::CommandAfterEnd);
            }
        }
        let expected = self.callers.remove(&id).unwrap_or_default();
        ensure!(*answer == Answer::GaveUp || expected.contains(answer), "answers are true: expected {expected:?}");
        self.seen.count(match answer {
            Answer::GaveUp => Seen::DroppedFuture,
            Answer::Slept => Seen::Slept,
            Answer::Gated => Seen::AdvanceGated,
            Answer::ClosurePanicked => Seen::PanickingUpdate,
            Answer::Cut { by: CutBy::Interrupt, .. } => Seen::AdvanceInterrupted,
            Answer::Cut { by: CutBy::Pause, .. } => Seen::AdvanceCutByPause,
            Answer::Cut { .. } => Seen::AdvanceCutByEnd,
            Answer::NotPaused | Answer::BadSpeed | Answer::UnknownName | Answer::TooLong => Seen::BadCommand,
            _ => return Ok(()),
        });
        Ok(())
    }

    /// Where the next frame of an advance ends, before any rounding.
    fn target(&self, command: Command) -> Result<Time, Answer> {
        let end = match command {
            Command::AdvanceNs(ns) => self.elapsed + Time::from(ns) * NS,
            Command::AdvanceSteps(index, count) => match self.schedules.get(index) {
                None => return Err(Answer::UnknownName),
                Some(schedule) if !schedule.enabled => return Err(Answer::DisabledSchedule),
                Some(_) if count == 0 => self.elapsed,
                Some(schedule) => schedule.period.saturating_mul(Time::from(count) - 1).saturating_add(schedule.next),
            },
            _ => self.elapsed + period(self.pace.hz),
        };
        if end > END_OF_TIME { Err(Answer::TooLong) } else { Ok(end) }
    }

    fn start_advance(&mut self, order: Waiting) {
        let frames = if let Command::AdvanceFrames(count) = order.command { count } else { 1 };
        if !self.paused {
            self.expect(order.id, vec![Answer::NotPaused]);
        } else if frames == 0 {
            self.expect(order.id, vec![Answer::Status(self.facts())]);
        } else if period(self.pace.hz).saturating_mul(frames.into()) > END_OF_TIME - self.elapsed {
            self.expect(order.id, vec![Answer::TooLong]);
        } else {
            let refusal = if self.is_gated { Some(Answer::Gated) } else { self.target(order.command).err() };
            let runs = refusal.is_none() && order.interrupts == self.interrupts && self.ending.is_none();
            if runs {
                let turn = frames.min(FRAMES_PER_TURN);
                self.unserved.iter_mut().for_each(|behind| behind.frames_allowed = turn);
            }
            self.advance = Some(Advance { order, frames_left: if runs { frames } else { 0 }, refusal, fault: None });
        }
    }

    pub(super) fn begin_advanced_frame(&mut self) -> Check {
        let advance = self.advance.as_mut().filter(|advance| advance.frames_left > 0);
        let advance = advance.ok_or("an advance that is refused or cut runs no further frame")?;
        advance.frames_left -= 1;
        let command = advance.order.command;
        let mut end = self.target(command).map_err(|_| "an advance begins before the commands behind it")?;
        if let Command::AdvanceNs(_) = command {
            self.seen.count_if(self.rounded(end) > end, Seen::AdvanceRounded);
            end = self.rounded(end);
        }
        self.advanced += end - self.elapsed;
        self.elapsed = end;
        self.seen.count(Seen::AdvancedFrame);
        Ok(())
    }

    pub(super) fn advance_is_called_off(&self) -> bool {
        self.advance.as_ref().is_some_and(|advance| self.hurried || advance.order.interrupts != self.interrupts)
    }

    pub(super) fn end_advanced_frame(&mut self, frame: &Frame) {
        let called_off = self.advance_is_called_off() || self.ending.is_some();
        let Some(mut advance) = self.advance.take() else { return };
        if let Some(fault) = advance.fault {
            self.seen.count(Seen::AdvanceFaulted);
            return self.expect(advance.order.id, vec![fault]);
        }
        if advance.frames_left == 0 && !frame.was_cut {
            self.seen.count(Seen::AdvanceDone);
            return self.expect(advance.order.id, vec![Answer::Status(self.facts())]);
        }
        if frame.pause || called_off {
            (advance.frames_left, advance.refusal) = (0, frame.pause.then(|| self.cut_by(CutBy::Pause)));
        } else if self.is_gated {
            (advance.frames_left, advance.refusal) = (0, Some(Answer::Gated));
        }
        self.advance = Some(advance);
    }

    /// The loop has shown that the advance under way, if any, is over. Any cause that holds may be the one it names.
    pub(super) fn end_advance_early(&mut self) -> Check {
        let Some(Advance { order, refusal, .. }) = self.advance.take() else { return Ok(()) };
        let interrupted = (order.interrupts != self.interrupts).then(|| self.cut_by(CutBy::Interrupt));
        let ending = self.ending.map(|(reason, _)| self.cut_by(CutBy::End(reason)));
        let causes: Vec<_> = [refusal, interrupted, ending].into_iter().flatten().collect();
        ensure!(!causes.is_empty(), "an advance runs to its end unless it is cut: {order:?} did not");
        self.expect(order.id, causes);
        Ok(())
    }

    fn cut_by(&self, by: CutBy) -> Answer {
        Answer::Cut { by, elapsed_ns: floor_ns(self.elapsed) }
    }
}
