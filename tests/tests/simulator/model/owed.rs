//! What must have happened before time moves on, and what must add up at the end.

use super::time::{MS, Time, floor_ns};
use super::{Check, Model, ensure};
use crate::journal::Facts;

impl Model<'_> {
    /// Paused time moves on only when every task is waiting, so whatever was due earlier has been missed.
    pub(super) fn check_nothing_is_due_before(&mut self, ms: u64) -> Check {
        let waits = self.in_frame || self.tasks > 0 || self.jobs.is_working();
        let grace_ends_ms = self.grace_ends_ms().filter(|_| waits);
        ensure!(grace_ends_ms.is_none_or(|end| end.max(self.now_ms) >= ms), "the grace period ends every wait");
        if self.in_frame {
            let ends_ms = self.wait_ends_ms.ok_or("a frame waits for nothing but its own systems")?;
            ensure!(ends_ms.max(self.now_ms) >= ms, "a wait or its timeout ends on time: expected at {ends_ms} ms");
        } else {
            self.end_advance_early()?;
            if self.ending.is_some() {
                self.close()?;
            }
            ensure!(self.unserved.is_empty(), "commands are served between frames: {:?} wait", self.unserved);
            // tokio's timer rounds up to a millisecond.
            let last_chance = self.pace.now + Time::from(ms - 1 - self.now_ms) * MS;
            let due = self.due().filter(|_| !self.closed);
            ensure!(due.is_none_or(|due| due > last_chance), "frames run on time: frame {} is due", self.frame + 1);
        }
        self.check_no_work_is_due_before(ms)?;
        self.check_nothing_is_owed()
    }

    pub(super) fn check_nothing_is_owed(&self) -> Check {
        let owed = self.callers.iter().find(|(_, answers)| self.closed || !answers.is_empty());
        ensure!(owed.is_none(), "every command gets an answer: {owed:?} did not");
        ensure!(self.unannounced.is_empty(), "subscribers hear each frame: not {:?}", self.unannounced);
        self.check_follower_is_up_to_date()?;
        self.check_senders_wait_only_for_room()
    }

    pub(super) fn check_time_is_conserved(&self, facts: &Facts) -> Check {
        let (spent, earned) = (facts.elapsed_ns + facts.dropped_ns, floor_ns(self.earned + self.advanced));
        // The status rounds each of its two figures down.
        ensure!((spent..=spent + 1).contains(&earned), "time is conserved: {spent} ns of {earned} are accounted for");
        Ok(())
    }
}
