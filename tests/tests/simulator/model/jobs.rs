//! A job: each request is worked on, and comes back with its answer exactly once.

use frameloop::EndReason;

use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::plan::{Outcome, Request};

#[derive(Default)]
pub(super) struct Jobs {
    pub open: Vec<Request>,
    /// Those whose work has yet to begin.
    unstarted: Vec<Request>,
    working: Vec<Work>,
}

struct Work {
    attempt: u64,
    request: Request,
    times_out_ms: u64,
    /// It belongs to a branch that the loop has left.
    abandoned: bool,
}

impl Jobs {
    pub fn is_working(&self) -> bool {
        !self.working.is_empty()
    }
}

impl Model<'_> {
    pub(super) fn ask(&mut self, request: Request, worked: bool) -> Check {
        let has_room = self.plan.job.is_some_and(|job| self.jobs.open.len() < job.limit);
        ensure!(worked == has_room, "a job's limit counts the unhandled requests: {:?}", self.jobs.open);
        self.jobs.open.extend(worked.then_some(request));
        self.jobs.unstarted.extend(worked.then_some(request));
        self.seen.count_if(!worked, Seen::RequestRefused);
        Ok(())
    }

    /// For a restore or a new branch.
    pub(super) fn start_requests_again(&mut self) {
        let answers = &mut self.queues[self.plan.inputs.len()].values;
        self.seen.count_if(!answers.is_empty(), Seen::AnswerOfOldBranchDropped);
        self.seen.count_if(!self.jobs.open.is_empty(), Seen::RequestStartedAgain);
        answers.clear();
        self.jobs.working.iter_mut().for_each(|work| work.abandoned = true);
        self.jobs.unstarted = self.jobs.open.clone();
    }

    /// An advance starts its branch before its first system runs, and the work may be the first to show that.
    fn notice_branch(&mut self) {
        if self.advance.is_some() {
            self.go_on();
        }
    }

    pub(super) fn work_began(&mut self, attempt: u64, request: Request) -> Check {
        self.notice_branch();
        let index = self.jobs.unstarted.iter().position(|unstarted| *unstarted == request);
        self.jobs.unstarted.remove(index.ok_or("work begins once for each request, and never in a replay")?);
        let times_out_ms = self.plan.job.and_then(|job| job.timeout_ms).map_or(u64::MAX, |ms| self.now_ms + ms);
        self.jobs.working.push(Work { attempt, request, times_out_ms, abandoned: false });
        Ok(())
    }

    pub(super) fn work_ended(&mut self, attempt: u64, dropped: bool) -> Check {
        let index = self.jobs.working.iter().position(|work| work.attempt == attempt).expect("it has begun");
        let timed_out = dropped && self.now_ms >= self.jobs.working[index].times_out_ms;
        if dropped && !timed_out {
            self.notice_branch();
        }
        let Work { request, abandoned, .. } = self.jobs.working.remove(index);
        if abandoned || (dropped && !timed_out) {
            let may_be_cancelled = abandoned || self.is_handed_over() || self.grace_is_over();
            ensure!(may_be_cancelled, "only a timeout, a branch, a hand-over or the grace period cancels work");
            self.seen.count(if abandoned { Seen::WorkAbandoned } else { Seen::WorkCancelled });
            return Ok(());
        }
        // The work of such a loop ends only once the loop has done all that it can in this instant.
        if !self.plan.is_steady() && self.ending.is_some() && !self.in_frame {
            self.close()?;
        }
        let outcome = if timed_out { Outcome::TimedOut } else { request.outcome() };
        self.accept(self.plan.inputs.len(), request.with(outcome), false);
        self.seen.count_if(self.plan.on_demand, Seen::AnswerOnDemand);
        self.seen.count(match outcome {
            Outcome::Done => Seen::WorkDone,
            Outcome::Failed => Seen::WorkFailed,
            Outcome::Panicked => Seen::WorkPanicked,
            Outcome::TimedOut => Seen::WorkTimedOut,
        });
        Ok(())
    }

    pub(super) fn answer_handled(&mut self, value: u64) -> Check {
        let index = self.jobs.open.iter().position(|open| *open == Request::within(value));
        self.jobs.open.remove(index.ok_or("an answer belongs to an open request")?);
        self.seen.count(Seen::AnswerHandled);
        Ok(())
    }

    fn is_handed_over(&self) -> bool {
        matches!(self.ending, Some((EndReason::HandedOver, _)))
    }

    pub(super) fn check_no_work_is_due_before(&self, ms: u64) -> Check {
        let Jobs { unstarted, working, .. } = &self.jobs;
        ensure!(unstarted.is_empty() || self.closed, "the work on each request begins at once: not {unstarted:?}");
        for Work { request, times_out_ms, abandoned, .. } in working {
            ensure!(!abandoned && !self.is_handed_over(), "work that nobody wants is cancelled: not {request:?}");
            ensure!(self.now_ms.max(*times_out_ms) >= ms, "work times out on time: not {request:?}");
        }
        Ok(())
    }
}
