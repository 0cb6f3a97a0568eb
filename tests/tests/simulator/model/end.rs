//! A loop's end: its last frame, its tasks, its hook and its state.

use frameloop::EndReason;

use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::Answer;
use crate::plan::Hook;

impl Model<'_> {
    pub(super) fn ask_to_end(&mut self, reason: EndReason) {
        let from_inside = matches!(reason, EndReason::Finished | EndReason::Fault);
        self.seen.count_if(self.in_frame && !from_inside, Seen::AskedToEndInFrame);
        self.signal();
        self.ending.get_or_insert((reason, self.now_ms));
        self.hurried |= !from_inside;
    }

    pub(super) fn grace_ends_ms(&self) -> Option<u64> {
        self.ending.map(|(_, since_ms)| since_ms + self.plan.grace_ms)
    }

    pub(super) fn grace_is_over(&self) -> bool {
        self.grace_ends_ms().is_some_and(|end| end <= self.now_ms)
    }

    /// The loop has shown that it will run no further frame or command.
    pub(super) fn close(&mut self) -> Check {
        if self.closed {
            return Ok(());
        }
        ensure!(self.ending.is_some(), "a loop ends only when it is asked to");
        ensure!(!self.in_frame, "the frame under way finishes before the loop ends");
        self.check_due_frame_ran_first()?;
        let is_through = self.may_have_closed || self.hurried_delta().is_none();
        ensure!(is_through, "an on-demand loop handles its waiting values in a last frame");
        self.end_advance_early()?;
        self.seen.count_if(self.queues.iter().any(|queue| !queue.values.is_empty()), Seen::ValueLeftAtEnd);
        self.unserved.clear();
        self.log.release();
        self.seen.count_if(self.past.is_rewound(), Seen::EndedInPast);
        self.end_at_present();
        self.closed = true;
        Ok(())
    }

    pub(super) fn ended_error(&self) -> Option<Answer> {
        self.fatal.clone().or(self.ending.map(|(reason, _)| Answer::Ended(reason)))
    }

    pub(super) fn task_ended(&mut self, dropped: bool) -> Check {
        ensure!(!dropped || self.grace_is_over(), "a background task is cancelled only after the grace period");
        self.tasks -= 1;
        self.seen.count(if dropped { Seen::TaskCancelled } else { Seen::TaskFinished });
        Ok(())
    }

    pub(super) fn hook(&mut self, reason: EndReason, half_updated: bool, digest: u64) -> Check {
        self.close()?;
        ensure!(!self.hook_ran && self.tasks == 0, "the end hook runs once, after the background tasks");
        ensure!(!self.jobs.is_working(), "the end hook runs after the job's work");
        ensure!(self.ending.is_some_and(|(first, _)| first == reason), "the first reason counts: {:?}", self.ending);
        ensure!(half_updated == self.half_updated, "the ending says whether the state may be half updated");
        ensure!(digest == self.world.digest(), "the end hook gets the final state");
        self.hook_ran = true;
        self.seen.count(match reason {
            EndReason::Cancelled => Seen::EndedByToken,
            EndReason::Finished => Seen::EndedByItself,
            EndReason::Dropped => Seen::EndedByDrop,
            EndReason::Fault => Seen::EndedByFault,
            EndReason::HandedOver => Seen::EndedByHandOver,
            _ => Seen::EndedByShutdown,
        });
        Ok(())
    }

    pub(super) fn joined(&mut self, digest: Option<u64>, error: Option<&Answer>) -> Check {
        ensure!(self.hook_ran, "join returns after the end hook");
        ensure!(digest == Some(self.world.digest()), "the state always comes back");
        let expected = self.fatal.clone().or((self.plan.hook != Hook::Succeeds).then_some(Answer::HookFailed));
        ensure!(error == expected.as_ref(), "join says what went wrong: expected {expected:?}");
        self.seen.count(Seen::StateBack);
        self.seen.count_if(expected == Some(Answer::HookFailed), Seen::HookFailed);
        Ok(())
    }
}
