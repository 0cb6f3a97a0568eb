//! A frame's two ends, which Early and After call.

use std::time::Duration;

use super::{Driver, Spans};
use crate::base::log::{log, span};
use crate::link::metrics;
use crate::model::{Error, FrameReport};

impl Driver {
    /// When its next frame is due. There is none if that is up to the control actor: the loop is paused, idle or over, or its
    /// advance has ended or has had its turn.
    #[inline]
    pub fn next_frame_ns(&self) -> Option<u64> {
        match &self.advance {
            // An end that is asked from outside comes with a recall, which lets a frame that is due run first.
            _ if self.sim.is_over() => None,
            Some(advance) => (!advance.needs_control()).then_some(0),
            None => (self.deadline_ns != u64::MAX).then_some(self.deadline_ns),
        }
    }

    /// Begins the frame that is due, unless one is under way, and says whether there is one.
    #[inline]
    pub fn begin_frame(&mut self, now_ns: u64) -> bool {
        if self.sim.is_in_frame() {
            return true;
        }
        if self.has_gate && self.is_held_back() {
            return false;
        }
        let begun = if self.advance.is_some() {
            self.begin_advanced_frame()
        } else {
            self.sim.begin_due_frame(Duration::from_nanos(now_ns))
        };
        if begun {
            self.begin_costing();
            if let Some(frame) =
                span!(parent: None, "frame", "loop" = self.link.name(), number = self.sim.timer().frame())
            {
                self.spans = Some(Box::new(Spans { frame, stage: None }));
            }
        }
        begun
    }

    /// A gate that opens for its other loops does not let an abandoned one run the frame that it owes.
    fn is_held_back(&mut self) -> bool {
        let is_shut = self.link.about.gate.as_ref().is_some_and(|gate| !gate.is_open());
        if is_shut {
            self.fail_advance(Error::Gated {});
        }
        is_shut || self.link.life.is_abandoned()
    }

    /// Closes the frame that has come back from After, and posts it.
    #[inline]
    pub fn finish_frame(&mut self, now_ns: u64) -> FrameReport {
        let end = self.sim.end_frame(Duration::from_nanos(now_ns));
        self.spans = None;
        self.follow_life();
        if end.paused {
            log!(info, "loop" = self.link.name(), frame = self.sim.timer().frame(), "paused from inside");
            // Nobody waits for this pause, so it only prompts the flush.
            drop(self.sim.flush());
        }
        let lateness_ns = self.advance.is_none().then(|| now_ns.saturating_sub(self.deadline_ns));
        if self.advance.is_some() {
            self.finish_advanced_frame(end);
        }
        let cost_ns = self.end_costing(lateness_ns);

        let woken_until = if self.sleepers.is_some() { self.sim.timer().elapsed() } else { Duration::ZERO };
        let changed = self.take_news(now_ns, woken_until) | end.changed;
        let whole = self.sim.fatal_fault().is_none();
        let (steps, dropped_ns) = self.post(changed, whole);
        if cfg!(feature = "metrics") && !self.ports.is_empty() {
            self.measure_ports();
        }
        if end.events {
            self.sim.release_events();
        }
        // Readers and sleepers wake last, so that they find the frame that woke them in the status.
        if whole && self.sleepers.is_some() {
            self.wake_sleepers(now_ns);
        }
        FrameReport { lateness_ns, cost_ns, steps, dropped_ns }
    }

    /// Most frames leave every port empty, and then need not fetch the meters. A refusal sets a gauge between frames.
    fn measure_ports(&mut self) {
        let shows_depth = self.ports.iter().any(|entry| entry.port.depth() > 0 || entry.port.base().refused() > 0);
        if std::mem::replace(&mut self.shows_depth, shows_depth) || shows_depth {
            metrics::measure_ports(&self.link.about, false);
        }
    }

    /// Warns of time that a frame has dropped, if its own and its neighbours' limit allow.
    #[cold]
    pub fn log_dropped(&mut self, dropped_ns: u64, now_ns: u64, neighbours_allow: impl FnOnce() -> bool) {
        // The rest of a last frame counts as dropped too, but is no cause for a warning.
        if !self.sim.is_over() && self.cold.drop_log.allows(now_ns) && neighbours_allow() {
            let timer = self.sim.timer();
            let dropped = Duration::from_nanos(dropped_ns);
            let frame = timer.frame();
            let total = timer.dropped();
            log!(warn, "loop" = self.link.name(), frame, ?dropped, ?total, "dropped simulated time");
        }
    }

    /// The keys of its own metrics, if it is counted apart from the rest.
    #[inline]
    pub fn metric_keys(&self) -> Option<&metrics::Keys> {
        if self.labels_metrics { self.link.about.metric_keys.as_deref() } else { None }
    }
}
