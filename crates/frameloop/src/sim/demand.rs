//! Whether a loop wants frames: idling when nobody is present or its gate is shut, and running on demand.

use std::time::Duration;

use super::{Life, PortEntry, Sim};
use crate::model::Schedule;

/// What has happened outside, as far as it decides when frames run.
#[derive(Default)]
pub(crate) struct News {
    /// How many have ever entered. It is read before `anyone_present`, so that no visit is missed.
    pub visits: u64,
    pub anyone_present: bool,
    pub frame_requested: bool,
    /// The next simulated time that a task outside is waiting for.
    pub wake_at: Option<Duration>,
}

/// What a loop still owes those who have left, before it may idle.
#[derive(Default)]
pub(super) struct Farewell {
    /// The count of visits when the loop last found itself empty.
    empty_since: Option<u64>,
    /// How many values each port had accepted by then.
    owed: Vec<u64>,
}

impl Sim {
    /// Whether [`settle`](Self::settle) can make a difference.
    #[inline]
    pub fn settles(&self) -> bool {
        self.settles
    }

    /// Decides, between frames, whether the loop is idle and when an on-demand frame is due. Says whether the first
    /// has changed.
    pub fn settle(&mut self, now: Duration, news: &News) -> bool {
        self.answer_wakes();
        self.note_held_handlers();
        let was_idle = self.timer.is_idle();
        let idle = (!news.anyone_present && self.has_said_farewell(news.visits)) | self.cold.is_gated;
        self.timer.set_idle(now, idle);

        if self.timer.is_on_demand() {
            if news.frame_requested {
                self.cold.requested_after = Some(self.timer.frame());
            }
            if news.frame_requested || (!self.timer.is_paused() && !idle && self.ready_ports().next().is_some()) {
                self.timer.request_frame(now);
            }
            let wake_times = [self.cold.wakes.earliest(), news.wake_at, self.cold.stop_at];
            self.timer.set_wake_time(wake_times.into_iter().flatten().min());
        }
        idle != was_idle
    }

    pub fn is_gated(&self) -> bool {
        self.cold.is_gated
    }

    /// Holds the timer as idling does, or lets it go. [`settle`](Self::settle) follows, if the loop settles.
    pub fn set_gated(&mut self, now: Duration, is_gated: bool) {
        self.cold.is_gated = is_gated;
        if !self.settles {
            self.timer.set_idle(now, is_gated);
        }
    }

    /// Forgets the wake times that the last frame has answered.
    pub(super) fn answer_wakes(&mut self) {
        if self.cold.wakes.answer(self.timer.frame(), self.timer.elapsed())
            && let Some(context) = &mut self.context
        {
            context.wakes.copy_from(&self.cold.wakes);
        }
    }

    /// For a loop that is stopped from outside: if it runs on demand and can handle a value that is waiting, makes
    /// one last frame due at once, and returns `true`.
    pub fn grant_last_frame(&mut self, now: Duration) -> bool {
        if !matches!(self.life, Life::Going) || !self.timer.is_on_demand() {
            return false;
        }
        self.note_held_handlers();
        let handlers = self.ready_ports().filter_map(|port| port.handler);
        let schedules: Vec<_> = handlers.map(|position| self.systems[position].place.schedule()).collect();
        let hurried = self.timer.hurry_frame(now, schedules);
        if hurried {
            self.life = Life::LastFrame;
        }
        hurried
    }

    /// Whether an empty loop that idles has handled all that it had accepted when the last one left.
    fn has_said_farewell(&mut self, visits: u64) -> bool {
        let Some(farewell) = &mut self.cold.farewell else { return false };
        if farewell.empty_since.replace(visits) != Some(visits) {
            farewell.owed = self.cold.ports.iter().map(|entry| entry.port.counts().accepted).collect();
        }
        let owed = self.cold.farewell.iter().flat_map(|farewell| &farewell.owed);
        self.cold
            .ports
            .iter()
            .zip(owed)
            .all(|(entry, owed)| !self.can_handle(entry) || entry.port.counts().gone >= *owed)
    }

    /// The ports with a value that frames would get handled.
    fn ready_ports(&self) -> impl Iterator<Item = &PortEntry> {
        self.cold.ports.iter().filter(|entry| self.can_handle(entry) && entry.port.wants_frame())
    }

    /// Whether frames would get a port's handler to run.
    fn can_handle(&self, port: &PortEntry) -> bool {
        let (Some(handler), timer) = (port.handler.map(|position| &self.systems[position]), &self.timer) else {
            return false;
        };
        let steps = |index| timer.speed() > 0.0 && timer.schedules().get(index).is_some_and(Schedule::is_enabled);
        handler.enabled && !handler.held && handler.place.schedule().is_none_or(steps)
    }
}
