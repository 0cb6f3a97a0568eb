//! An advance, from its check to its answer.

use super::Driver;
use crate::base::log::log;
use crate::base::wait::BoxFuture;
use crate::link::Reply;
use crate::model::{CutBy, Error, Rate, Status};
use crate::sim::{Advance, FrameEnd};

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
    /// The frame rate for which the advance's end was posted in the status.
    posted_for: Option<Rate>,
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

impl Driver {
    pub(super) fn start_advance(&mut self, plan: Advance, interrupts: u64, reply: Reply<Status>) {
        log!(debug, "loop" = self.link.name(), command = %plan, "command");
        let frames_left = match self.sim.frames_in(&plan) {
            Ok(frames @ 1..) => frames,
            nothing_to_run => return drop(reply.send(nothing_to_run.map(|_| self.link.status()))),
        };
        let advance =
            Advancing { plan, frames_left, frames_in_turn: 0, interrupts, posted_for: None, result: None, reply };
        self.advance = Some(Box::new(advance));
    }

    /// Answers the advance if it is over, or can go no further.
    pub(super) fn answer_advance(&mut self, now_ns: u64) {
        let Some(advance) = &mut self.advance else { return };
        advance.frames_in_turn = 0;
        if let Some(reason) = self.link.life.end_reason() {
            self.cut_advance(CutBy::End(reason));
        }
        if let Some(advance) = self.advance.take_if(|advance| advance.result.is_some()) {
            self.settle(now_ns);
            drop(advance.reply.send(advance.result.unwrap_or(Ok(())).map(|()| self.link.status())));
        }
    }

    /// Begins the advance's next frame, and says whether there was one.
    pub(super) fn begin_advanced_frame(&mut self) -> bool {
        if let Some(by) = self.cut_from_outside() {
            self.cut_advance(by);
            return false;
        }
        let Some(advance) = &mut self.advance else { return false };
        if let Err(error) = self.sim.begin_advance(&advance.plan) {
            self.fail_advance(error);
            return false;
        }
        advance.frames_left -= 1;
        advance.frames_in_turn += 1;
        let timer = self.sim.timer();
        if advance.posted_for.replace(timer.rate()) != Some(timer.rate()) {
            self.link.bulletin.post_advance(timer.elapsed_after_frames(advance.frames_left).ok());
        }
        true
    }

    pub(super) fn finish_advanced_frame(&mut self, end: FrameEnd) {
        let Some(advance) = &mut self.advance else { return };
        if advance.frames_left == 0 && !end.cut {
            advance.result.get_or_insert(Ok(()));
            return;
        }
        let ended = self.sim.is_over().then(|| self.link.life.end_reason().map(CutBy::End)).flatten();
        if let Some(by) = ended.or(self.cut_from_outside()).or((end.paused || end.cut).then_some(CutBy::Pause)) {
            self.cut_advance(by);
        }
    }

    #[inline]
    pub(super) fn cut_from_outside(&self) -> Option<CutBy> {
        self.link.life.cuts_advance(self.advance.as_ref()?.interrupts)
    }

    fn cut_advance(&mut self, by: CutBy) {
        self.fail_advance(Error::AdvanceCut { by, elapsed: self.sim.timer().elapsed() });
    }

    pub(super) fn fail_advance(&mut self, error: Error) {
        if let Some(advance) = &mut self.advance {
            advance.result.get_or_insert(Err(error));
        }
    }

    /// What an advance that nothing has cut must wait for before it goes on.
    #[inline]
    pub(super) fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        if self.advance.is_none() || self.cut_from_outside().is_some() { None } else { self.sim.backlog() }
    }
}
