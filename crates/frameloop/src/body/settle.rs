//! Between frames: the optional parts have their say, and the status is posted.

use std::mem;
use std::time::Duration;

use super::{Body, Cold, Entry};
use crate::base::wait::nanos;
use crate::ports::input::Queue;
use crate::{FrameTick, Timer};

impl Body {
    /// Takes in whatever has happened to the loop from outside.
    pub fn settle(&mut self, now_ns: u64) {
        if self.settles {
            self.settle_parts(now_ns);
        }
        self.publish(false);
    }

    /// Posts the frame that has just finished, and returns the steps and the dropped time that it added.
    #[inline]
    pub(super) fn publish_frame(&mut self, now_ns: u64) -> (u64, u64) {
        let added = self.publish(!self.halted);
        // Sleepers wake last, so that they find the frame that woke them in the status.
        if self.settles && !self.halted {
            self.wake_sleepers(now_ns);
        }
        added
    }

    pub(super) fn wake_sleepers(&mut self, now_ns: u64) {
        // An advance leaves the time since the last on-demand frame uncovered, but sleepers have lived through it.
        let timer = &self.tick.timer;
        let elapsed = if timer.is_paused() { timer.elapsed_at(Duration::from_nanos(now_ns)) } else { timer.elapsed() };
        self.cold.sleepers.wake(elapsed);
    }

    pub(super) fn settle_parts(&mut self, now_ns: u64) {
        let now = Duration::from_nanos(now_ns);
        let (elapsed, frame) = (self.tick.timer.elapsed(), self.tick.timer.frame());
        if let Some(extra) = self.tick.extra_if_used() {
            extra.wakes.retain(|wake| wake.time > elapsed || wake.asked_in == frame);
        }
        let wake_times = [self.tick.requested_wake(), self.cold.sleepers.next_after(elapsed), self.cold.stop_at];

        let (shared, systems, timer) = (&self.shared, &self.systems, &mut self.tick.timer);
        let inputs = || shared.about.inputs.iter().map(|(handler, queue)| (&systems[*handler], &**queue));
        if let Some(attendance) = &mut self.cold.attendance {
            let queues = inputs().map(|(handler, queue)| (queue, can_run(handler, timer)));
            let idle = attendance.is_idle(&shared.headcount, queues);
            self.dirty |= idle != timer.is_idle();
            timer.set_idle(now, idle);
        }
        if shared.about.on_demand {
            let waiting = |(handler, queue): (_, &dyn Queue)| queue.is_waiting() && can_run(handler, timer);
            let has_input = !timer.is_paused() && !timer.is_idle() && inputs().any(waiting);
            if shared.take_frame_request() || has_input {
                timer.request_frame(now);
            }
            timer.set_wake_time(wake_times.into_iter().flatten().min());
        }
        let Cold { attendance, sleepers, stop_at, .. } = &*self.cold;
        self.settles = shared.about.on_demand || attendance.is_some() || !sleepers.is_empty() || stop_at.is_some();
    }

    #[inline]
    fn publish(&mut self, announce: bool) -> (u64, u64) {
        if self.dirty {
            self.publish_settings();
        }
        let timer = &self.tick.timer;
        let mut board = self.shared.board();
        (board.frame, board.elapsed_ns) = (timer.frame(), nanos(timer.elapsed()));
        board.deadline_ns = timer.next_deadline().map_or(u64::MAX, nanos);
        let dropped_ns = nanos(timer.dropped());
        let dropped_ns = dropped_ns.saturating_sub(mem::replace(&mut board.dropped_ns, dropped_ns));

        let mut steps = 0;
        for (posted, schedule) in board.schedules.iter_mut().zip(timer.schedules()) {
            steps += schedule.steps().saturating_sub(mem::replace(&mut posted.steps, schedule.steps()));
        }
        if announce
            && let Some(subscribers) = &board.subscribers
            && subscribers.send(FrameTick::of(timer)).is_err()
        {
            board.subscribers = None;
        }
        (steps, dropped_ns)
    }

    fn publish_settings(&mut self) {
        self.dirty = false;
        self.reweigh();
        let timer = &self.tick.timer;
        let mut board = self.shared.board();
        for (posted, schedule) in board.schedules.iter_mut().zip(timer.schedules()) {
            (posted.rate, posted.enabled) = (schedule.rate(), schedule.is_enabled());
        }
        let settings = &mut board.settings;
        (settings.rate, settings.speed) = (timer.rate(), timer.speed());
        (settings.paused, settings.idle) = (timer.is_paused(), timer.is_idle());
        settings.advancing_to = settings.advancing_to.filter(|_| self.advance.is_some());
    }

    /// Posts the time of the step that has just run.
    pub(super) fn publish_progress(&mut self) {
        self.shared.board().elapsed_ns = nanos(self.tick.elapsed());
    }
}

/// Whether frames would get a system to run.
fn can_run(entry: &Entry, timer: &Timer) -> bool {
    let steps = |index| timer.speed() > 0.0 && timer.schedules().get(index).is_some_and(crate::Schedule::is_enabled);
    entry.enabled && entry.place.schedule().is_none_or(steps)
}
