//! Whether a loop wants frames: idling when nobody is present or its gate is shut, and running on demand.

use std::time::Duration;

use super::{Life, PortEntry, Sim, SimEvent};
use crate::model::{Schedule, Wakes};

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

/// What decides when a loop wants frames, besides its timer.
#[derive(Default)]
pub(super) struct Demand {
    /// Set if it idles when nobody is present.
    pub farewell: Option<Box<Farewell>>,
    pub wakes: Wakes,
    pub is_gated: bool,
    /// The frame after which another was last requested from outside.
    pub requested_after: Option<u64>,
    /// The simulated time at which the loop ends.
    pub stop_at: Option<Duration>,
    /// It has finished by coming to that time, and no system has stopped it.
    pub has_run_out: bool,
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
        // An on-demand loop's time is the wall clock's, so a gate holds back only its frames.
        let is_held = self.cold.demand.is_gated && !self.timer.is_on_demand();
        let idle = (!news.anyone_present && self.has_said_farewell(news.visits)) | is_held;
        self.timer.set_idle(now, idle);
        if self.timer.is_on_demand() {
            if news.frame_requested {
                self.cold.demand.requested_after = Some(self.timer.frame());
            }
            if news.frame_requested || (!self.timer.is_paused() && !idle && self.has_work()) {
                self.timer.request_frame(now);
            }
            let wake_times = [self.cold.demand.wakes.earliest(), news.wake_at, self.cold.demand.stop_at];
            self.timer.set_wake_time(wake_times.into_iter().flatten().min());
        }
        if idle != was_idle {
            self.tell(SimEvent::IdlingChanged);
        }
        idle != was_idle
    }

    /// Whether an on-demand loop has a reason to run a frame now. The first needs none: it lets the systems set their wake
    /// times.
    fn has_work(&self) -> bool {
        self.timer.frame() == 0 || self.ready_ports().next().is_some()
    }

    /// Asks an on-demand loop for a frame.
    pub fn request_frame(&mut self, now: Duration) {
        self.timer.request_frame(now);
    }

    /// When a loop that is restored from this one would want its next frame, if nothing happens meanwhile.
    pub fn next_frame_at(&self, now: Duration) -> Option<Duration> {
        let mut timer = self.timer.clone();
        if self.has_work() {
            timer.request_frame(now);
        }
        timer.set_wake_time([self.cold.demand.wakes.earliest(), self.cold.demand.stop_at].into_iter().flatten().min());
        if self.cold.demand.is_gated && !timer.is_on_demand() {
            timer.set_idle(now, false);
        }
        timer.next_deadline().filter(|_| !self.is_finished())
    }

    /// Lets the systems of the frame that begins see how far it is past its wake time.
    pub(super) fn note_oversleeping(&mut self) {
        if let Some(context) = &mut self.context {
            let wake_time = self.cold.demand.wakes.earliest().filter(|_| self.timer.is_on_demand());
            context.overslept = wake_time.map_or(Duration::ZERO, |time| self.timer.elapsed().saturating_sub(time));
        }
    }

    /// Whether it idles when it is empty.
    pub fn idles(&self) -> bool {
        self.cold.demand.farewell.is_some()
    }

    pub fn is_gated(&self) -> bool {
        self.cold.demand.is_gated
    }

    /// Holds back its frames, or lets them go. [`settle`](Self::settle) follows, if the loop settles.
    pub fn set_gated(&mut self, now: Duration, is_gated: bool) {
        self.cold.demand.is_gated = is_gated;
        if !self.settles {
            self.timer.set_idle(now, is_gated);
        }
    }

    /// Forgets the wake times that the last frame has answered.
    pub(super) fn answer_wakes(&mut self) {
        if self.cold.demand.wakes.answer(self.timer.frame(), self.timer.elapsed())
            && let Some(context) = &mut self.context
        {
            context.wakes.copy_from(&self.cold.demand.wakes);
        }
    }

    /// For a loop that is stopped from outside: if it runs on demand and can handle a value that is waiting, makes
    /// one last frame due at once, and returns `true`.
    pub fn grant_last_frame(&mut self, now: Duration) -> bool {
        if !matches!(self.life, Life::Going) || !self.timer.is_on_demand() || self.cold.demand.is_gated {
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

    /// Whether an empty loop that idles has handled all that it had accepted when the last one left, and its seats have
    /// left too.
    fn has_said_farewell(&mut self, visits: u64) -> bool {
        let Some(farewell) = &mut self.cold.demand.farewell else { return false };
        if farewell.empty_since.replace(visits) != Some(visits) {
            farewell.owed = self.cold.ports.iter().map(|entry| entry.port.counts().accepted).collect();
        }
        let owed = self.cold.demand.farewell.iter().flat_map(|farewell| &farewell.owed);
        let is_through = |PortEntry { port, .. }: &PortEntry, owed: u64| match port.stepped() {
            Some(_) => port.depth() == 0,
            None => port.counts().gone >= owed,
        };
        // A player who holds a seat is there, even in a phase whose condition holds the controls back.
        !self.stepped_ports().any(|(_, seats, _)| seats.is_held())
            && self.cold.ports.iter().zip(owed).all(|(entry, owed)| !self.can_handle(entry) || is_through(entry, *owed))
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
