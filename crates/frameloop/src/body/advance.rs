//! An advance, from its check to its answer.

use std::sync::atomic::Ordering;

use super::Body;
use crate::base::wait::BoxFuture;
use crate::link::command::{Advance, Reply};
use crate::model::tick::Requests;
use crate::{CutBy, Error, Rate, Status};

/// How many frames an advance runs before the commands that were already behind it get a turn. A read that is sent
/// together with a short advance thus sees all of it, and a long advance starves nobody.
const FRAMES_PER_TURN: u32 = 256;

pub(super) struct Advancing {
    plan: Advance,
    /// Frames not yet begun.
    frames_left: u64,
    /// Frames begun since the loop was last with the control actor.
    frames_in_turn: u32,
    /// How many interrupts the loop had seen when the advance was asked for.
    interrupts: u64,
    /// In a replay, the number of steps after which the recorded frame was cut short.
    cut_after: Option<u64>,
    /// The frame rate for which the advance's end was posted in the status.
    posted_for: Option<Rate>,
    /// Whether this frame was cut short.
    cut: bool,
    /// Set as soon as it is known. It is sent when the loop is next with the control actor.
    result: Option<Result<(), Error>>,
    reply: Reply<Status>,
}

impl Advancing {
    #[inline]
    pub fn needs_control(&self) -> bool {
        self.result.is_some() || self.frames_in_turn >= FRAMES_PER_TURN
    }
}

impl Body {
    pub fn is_advancing(&self) -> bool {
        self.advance.is_some()
    }

    pub fn start_advance(&mut self, plan: Advance, interrupts: u64, reply: Reply<Status>) {
        tracing::debug!("loop" = self.name(), command = %plan, "command");
        let timer = &self.tick.timer;
        let frames = match plan {
            _ if !timer.is_paused() => Err(Error::NotPaused {}),
            Advance::Frames(count) => timer.elapsed_after_frames(count).map(|_| count).map_err(Error::from),
            Advance::Scripted(count, _) => Ok(count),
            Advance::By(_) | Advance::Steps(..) => Ok(1),
        };
        match frames {
            Ok(frames_left @ 1..) => {
                self.advance = Some(Box::new(Advancing {
                    plan,
                    frames_left,
                    frames_in_turn: 0,
                    interrupts,
                    cut_after: None,
                    posted_for: None,
                    cut: false,
                    result: None,
                    reply,
                }));
            }
            nothing_to_run => drop(reply.send(nothing_to_run.map(|_| self.shared.status()))),
        }
    }

    /// Answers the advance if it is over, or can go no further.
    pub fn answer_advance(&mut self, now_ns: u64) {
        if self.shared.is_ending() {
            self.fail_advance(self.cut_error(CutBy::End(self.shared.end_reason())));
        }
        if let Some(advance) = &mut self.advance {
            advance.frames_in_turn = 0;
        }
        if let Some(advance) = self.advance.take_if(|advance| advance.result.is_some()) {
            self.dirty = true;
            self.settle(now_ns);
            drop(advance.reply.send(advance.result.unwrap_or(Ok(())).map(|()| self.shared.status())));
        }
    }

    pub(super) fn begin_advanced_frame(&mut self) -> bool {
        let begun = match self.cut_from_outside() {
            Some(by) => Err(self.cut_error(by)),
            None => self.begin_planned_frame(),
        };
        match (begun, &mut self.advance) {
            (Ok(cut_after), Some(advance)) => {
                (advance.frames_left, advance.cut_after) = (advance.frames_left - 1, cut_after);
                advance.frames_in_turn += 1;
                let timer = &self.tick.timer;
                if advance.posted_for.replace(timer.rate()) != Some(timer.rate()) {
                    self.shared.board().settings.advancing_to = timer.elapsed_after_frames(advance.frames_left).ok();
                }
                true
            }
            (Ok(_), None) => true,
            (Err(error), _) => {
                self.fail_advance(error);
                false
            }
        }
    }

    fn begin_planned_frame(&mut self) -> Result<Option<u64>, Error> {
        let timer = &mut self.tick.timer;
        match self.advance.as_ref().map(|advance| &advance.plan) {
            Some(Advance::By(delta)) => timer.advance(*delta)?,
            Some(Advance::Steps(schedule, count)) => timer.advance_steps(schedule, *count)?,
            Some(Advance::Scripted(_, script)) => return script.clone()(self),
            Some(Advance::Frames(_)) | None => timer.advance_frame()?,
        }
        Ok(None)
    }

    pub(super) fn finish_advanced_frame(&mut self, requests: Requests) {
        let Some(advance) = &mut self.advance else { return };
        // A cut that a recording prescribes is part of the plan.
        let cut = std::mem::take(&mut advance.cut) && advance.cut_after.is_none();
        if advance.frames_left == 0 && !cut {
            advance.result.get_or_insert(Ok(()));
        } else if self.stopped {
            self.fail_advance(self.cut_error(CutBy::End(self.shared.end_reason())));
        } else if let Some(by) = self.cut_from_outside().or((requests.pause || cut).then_some(CutBy::Pause)) {
            self.fail_advance(self.cut_error(by));
        }
    }

    #[inline]
    fn cut_from_outside(&self) -> Option<CutBy> {
        let advance = self.advance.as_ref()?;
        if self.shared.is_hurried() {
            Some(CutBy::End(self.shared.end_reason()))
        } else {
            (self.shared.interrupts.load(Ordering::Relaxed) != advance.interrupts).then_some(CutBy::Interrupt)
        }
    }

    pub(super) fn advance_stops_here(&self) -> bool {
        self.advance.as_ref().is_some_and(|advance| advance.cut_after == Some(self.steps))
            || self.cut_from_outside().is_some()
    }

    pub(super) fn note_advance_cut(&mut self) {
        if let Some(advance) = &mut self.advance {
            advance.cut = true;
        }
    }

    pub(super) fn fail_advance(&mut self, error: Error) {
        if let Some(advance) = &mut self.advance {
            advance.result.get_or_insert(Err(error));
        }
    }

    fn cut_error(&self, by: CutBy) -> Error {
        Error::AdvanceCut { by, elapsed: self.tick.timer.elapsed() }
    }

    /// What an advance that nothing has cut must wait for before it goes on.
    pub(super) fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        if self.tick.observer.is_none() || self.advance.is_none() || self.cut_from_outside().is_some() {
            return None;
        }
        self.tick.observer.as_mut()?.backlog()
    }
}
