//! A frame's two ends, which the clock calls.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use tracing::Span;

use super::{Body, Spans, bit};
use crate::base::guard::lock;
use crate::base::wait::nanos;
use crate::link::shared::Shared;
use crate::model::system::Run;
use crate::model::tick::Requests;
use crate::{EndReason, FrameProfile, ScheduleStatus, Stage, base::prefetch};

/// One frame in this many is timed, to learn what the loop costs. A prime, so as not to keep step with a schedule.
const SAMPLE_EVERY: u8 = 17;

/// A loop whose frames cost this much is heavy: it is timed in every frame, and travels apart from light ones.
pub(crate) const HEAVY_NS: u32 = 20_000;

/// Where a loop goes between frames.
#[derive(Clone, Copy)]
pub(crate) enum Next {
    /// It has ended, or its advance is over or has had its turn.
    Control,
    /// Its next frame is due at this time.
    At(u64),
    /// No frame is due until a command or a signal says so.
    Never,
}

/// What a finished frame adds to the statistics.
pub(crate) struct Report {
    /// From the deadline to the end of After. An advance has none.
    pub lateness_ns: Option<u64>,
    /// What its systems cost, if the frame was a sample.
    pub cost_ns: Option<u64>,
    pub steps: u64,
    pub dropped_ns: u64,
}

impl Body {
    #[inline]
    pub fn next(&self) -> Next {
        match &self.advance {
            Some(advance) if advance.needs_control() => Next::Control,
            // An end that is asked from outside comes with a recall, which lets a frame that is due run first.
            _ if self.is_stopped() => Next::Control,
            Some(_) => Next::At(0),
            None => self.tick.timer.next_deadline().map_or(Next::Never, |deadline| Next::At(nanos(deadline))),
        }
    }

    pub fn is_due(&self, now_ns: u64) -> bool {
        matches!(self.next(), Next::At(deadline_ns) if deadline_ns <= now_ns)
    }

    #[inline]
    fn is_heavy(&self) -> bool {
        self.estimate_ns >= HEAVY_NS
    }

    #[inline]
    pub fn estimate_ns(&self) -> u32 {
        self.estimate_ns
    }

    /// Asks for what the body points to. The body itself should have been asked for a while before.
    #[inline]
    pub fn prefetch_parts(&self) {
        prefetch::bytes(Arc::as_ptr(&self.shared).addr(), Shared::HOT_BYTES);
        prefetch::value(&*self.systems);
        prefetch::value(self.tick.timer.schedules());
        prefetch::bytes(self.posted_steps_at, self.tick.timer.schedules().len() * size_of::<ScheduleStatus>());
    }

    /// Asks for what the systems have captured, a while after [`prefetch_parts`](Self::prefetch_parts).
    #[inline]
    fn prefetch_systems(&self) {
        for entry in &self.systems {
            if let Run::Sync(run) = &entry.run {
                prefetch::bytes(std::ptr::from_ref(&**run).addr(), size_of_val(&**run).min(1));
            }
        }
    }

    /// Begins the frame that is due, and says whether there was one.
    #[inline]
    pub fn begin_frame(&mut self, now_ns: u64) -> bool {
        self.prefetch_systems();
        self.to_visit = self.stages;
        if self.advance.is_some() {
            if !self.begin_advanced_frame() {
                return false;
            }
            // A recording may want the advance to wait, which only a stage can do.
            self.to_visit |= if self.tick.observer.is_some() { bit(Stage::Early) } else { 0 };
        } else {
            self.deadline_ns = self.tick.timer.next_deadline().map_or(now_ns, nanos);
            if !self.tick.timer.begin_frame(Duration::from_nanos(now_ns)) {
                return false;
            }
        }
        (self.steps, self.cost_ns) = (0, 0);
        if self.end_in_frame().is_some_and(|stop_at| self.tick.timer.cut_frame_at(stop_at)) {
            self.note_advance_cut();
        }

        if self.shared.is_profiling() != self.profile.is_some() {
            self.profile = self.profile.is_none().then(|| Box::new(FrameProfile::new(&self.shared)));
        }
        self.timed = self.until_sample == 0 || self.is_heavy() || self.profile.is_some();

        if let Some(observer) = &mut self.tick.observer {
            self.cold.cut_after = None;
            observer.frame_began(&self.tick.timer);
        }
        let frame = tracing::info_span!(
            target: "frameloop::span", parent: None, "frame", "loop" = self.name(), number = self.tick.timer.frame()
        );
        if !frame.is_disabled() {
            self.spans = Some(Box::new(Spans { frame, stage: Span::none() }));
        }
        true
    }

    /// The time at which the loop ends, if this frame gets there.
    #[inline]
    fn end_in_frame(&self) -> Option<Duration> {
        if self.settles { self.cold.stop_at.filter(|stop_at| self.tick.timer.elapsed() >= *stop_at) } else { None }
    }

    /// Whether the loop has ended from inside.
    pub fn is_stopped(&self) -> bool {
        self.halted || self.stopped
    }

    /// Closes the frame that has come back from After, and publishes it.
    #[inline]
    pub fn finish_frame(&mut self, now_ns: u64) -> Report {
        if !self.halted {
            self.tick.timer.end_frame();
        }
        if let Some(observer) = &mut self.tick.observer {
            observer.frame_ended(&self.tick.timer, self.cold.cut_after, (!self.halted).then(|| self.state.get()));
        }
        self.spans = None;

        let lateness_ns = self.advance.is_none().then(|| now_ns.saturating_sub(self.deadline_ns));
        let mut requests = mem::take(&mut self.tick.requests);
        requests.stop |= self.end_in_frame().is_some();
        if requests.pause || requests.stop || requests.speed || requests.frame {
            self.grant(requests, now_ns);
        }
        if self.advance.is_some() {
            self.finish_advanced_frame(requests);
        }
        let cost_ns = self.timed.then(|| self.learn_cost(lateness_ns)).flatten();
        self.until_sample = self.until_sample.checked_sub(1).unwrap_or(SAMPLE_EVERY - 1);

        if self.settles {
            self.settle_parts(now_ns);
        }
        let (steps, dropped_ns) = self.publish_frame(now_ns);
        Report { lateness_ns, cost_ns, steps, dropped_ns }
    }

    fn grant(&mut self, requests: Requests, now_ns: u64) {
        let now = Duration::from_nanos(now_ns);
        if requests.speed {
            let speed = self.tick.extra().speed;
            // `Tick::set_speed` has checked the value.
            self.tick.timer.set_speed(now, speed).ok();
        }
        if requests.pause {
            tracing::info!("loop" = self.name(), frame = self.tick.timer.frame(), "paused from inside");
            self.tick.timer.set_paused(now, true);
            // Nobody waits for this pause, so it only prompts the flush.
            drop(self.tick.observer.as_mut().and_then(|observer| observer.paused()));
        }
        if requests.frame {
            self.tick.timer.request_frame(now);
        }
        self.dirty |= requests.pause || requests.speed;
        // A replay stays open, so that its last frame can be inspected.
        if requests.stop && !self.tick.is_replay() {
            self.stopped = true;
            self.shared.end(EndReason::Finished);
        }
    }

    /// Returns the cost if this frame is one of the regular samples.
    fn learn_cost(&mut self, lateness_ns: Option<u64>) -> Option<u64> {
        let was_heavy = self.is_heavy();
        self.estimate_ns = u32::try_from(self.cost_ns).unwrap_or(u32::MAX).max(self.estimate_ns / 2);
        if was_heavy || self.is_heavy() {
            self.reweigh();
        }
        if let Some(profile) = &mut self.profile {
            profile.close(&self.tick.timer, &self.shared.board().schedules, lateness_ns);
            lock(&self.shared.history).push(profile);
        }
        (self.until_sample == 0).then_some(self.cost_ns)
    }

    /// Tells the actors how many nanoseconds of each second this loop is likely to take.
    pub(super) fn reweigh(&mut self) {
        /// What a light frame counts for, and a loop that stands still for each second.
        const LIGHT_NS: u64 = 1_000;
        let timer = &self.tick.timer;
        let frame_ns = if self.is_heavy() { self.estimate_ns.into() } else { LIGHT_NS };
        let still = timer.is_paused() || timer.is_idle() || timer.is_on_demand();
        let weight = LIGHT_NS + if still { 0 } else { (frame_ns as f64 * timer.rate().as_hz()).min(1e9) as u64 };
        self.shared.about.actors.reweigh(mem::replace(&mut self.cold.weight, weight), weight);
    }
}
