//! Between frames: the loop takes in what has happened outside, and its status is posted.

use std::time::Duration;

use super::Driver;
use crate::base::time::nanos;
use crate::link::metrics;
use crate::model::EndReason;
use crate::sim::{Life, News};

impl Driver {
    pub fn settle(&mut self, now_ns: u64) {
        if let Some(gate) = &self.link.about.gate {
            self.sim.set_gated(Duration::from_nanos(now_ns), gate.holds(&self.link));
        }
        // A rewind to a later frame can have passed a sleeper's time, and that sleeper needs a frame too.
        self.take_news(now_ns, Duration::ZERO);
        self.post(true, false);
    }

    /// Says whether the settings have changed. The sleepers up to `woken_until` need no further frame.
    #[inline]
    pub(super) fn take_news(&mut self, now_ns: u64, woken_until: Duration) -> bool {
        self.sim.settles() && {
            let news = self.news(woken_until);
            self.sim.settle(Duration::from_nanos(now_ns), &news)
        }
    }

    fn news(&self, woken_until: Duration) -> News {
        let link = &self.link;
        News {
            visits: link.headcount.visits(),
            anyone_present: link.headcount.present() > 0,
            frame_requested: link.about.on_demand && link.mailbox.take_frame_request(),
            wake_at: self.sleepers.as_ref().and_then(|sleepers| sleepers.next_after(woken_until)),
        }
    }

    /// Follows every change to the timer. Returns the steps and the dropped time that are new in the status.
    #[inline(always)]
    pub(super) fn post(&mut self, settings: bool, finished_frame: bool) -> (u64, u64) {
        if settings {
            self.link.bulletin.post_settings(&self.sim, self.advance.is_some());
        }
        let is_held_back = self.has_gate && self.sim.timer().is_on_demand() && self.sim.is_gated();
        self.deadline_ns = self.sim.timer().next_deadline().filter(|_| !is_held_back).map_or(u64::MAX, nanos);
        if self.has_seats {
            self.tell_seats();
        }
        self.link.bulletin.post_time(self.sim.timer(), self.deadline_ns, finished_frame)
    }

    fn tell_seats(&self) {
        for (index, port, schedule) in self.sim.stepped_ports() {
            let outcomes = port.keep_time(self.sim.timer().beat(schedule), self.sim.branch());
            metrics::count_outcomes(&self.link.about, index, &outcomes);
        }
    }

    pub(super) fn wake_sleepers(&mut self, now_ns: u64) {
        // An advance leaves the time since the last on-demand frame uncovered, but sleepers have lived through it.
        let timer = self.sim.timer();
        let elapsed = if timer.is_paused() { timer.elapsed_at(Duration::from_nanos(now_ns)) } else { timer.elapsed() };
        self.sleepers.take_if(|sleepers| {
            sleepers.wake(elapsed);
            sleepers.is_empty()
        });
    }

    /// Lets the handles know if the loop has ended from inside.
    #[inline]
    pub(super) fn follow_life(&self) {
        match self.sim.life() {
            Life::Going | Life::LastFrame | Life::AtFault(_) => {}
            Life::Finished => self.link.end(EndReason::Finished),
            Life::Faulted(_) => self.link.end(EndReason::Fault),
            Life::HandedOver { .. } => self.link.end(EndReason::HandedOver),
        }
    }
}
