//! What a loop's frames cost: the estimate that fills a batch, the samples for its host, and its profile.

use std::time::Duration;

use super::Driver;
use super::blocking::Blocking;
use crate::base::fence::lock;
use crate::model::{FrameProfile, Stage};

/// One frame in this many is timed, to learn what the loop costs. A prime, so as not to keep step with a schedule.
const SAMPLE_EVERY: u8 = 17;

/// A loop whose frames cost this much is heavy, and is timed in every frame.
const HEAVY_NS: u32 = 20_000;

#[derive(Default)]
pub(super) struct Cost {
    /// Whether this frame reads the clock after each system.
    pub timed: bool,
    pub blocking: Blocking,
    /// Frames until the next one that is timed as a sample.
    until_sample: u8,
    /// What a frame is thought to cost.
    estimate_ns: u32,
    /// What this frame's timed systems have cost, without their waiting.
    pub frame_ns: u64,
    profile: Option<Box<FrameProfile>>,
}

impl Cost {
    pub fn new(may_block: bool) -> Self {
        Self { blocking: if may_block { Blocking::Declared } else { Blocking::No }, ..Self::default() }
    }

    /// Counts a turn that kept a thread busy for this long.
    #[inline]
    pub fn charge(&mut self, position: u32, stage: Stage, took_ns: u64) {
        self.frame_ns += took_ns;
        self.profile(position, stage, took_ns);
    }

    /// Notes in the profile, if there is one, how long a turn took.
    pub fn profile(&mut self, position: u32, stage: Stage, took_ns: u64) {
        if let Some(profile) = &mut self.profile {
            profile.charge(position as usize, stage, Duration::from_nanos(took_ns));
        }
    }
}

impl Driver {
    #[inline]
    pub fn estimate_ns(&self) -> u32 {
        self.cost.estimate_ns
    }

    #[inline]
    pub(super) fn begin_costing(&mut self) {
        let cost = &mut self.cost;
        if self.link.is_profiling() != cost.profile.is_some() {
            cost.profile = cost.profile.is_none().then(|| Box::new(FrameProfile::new(self.link.about.turns())));
        }
        let is_of_note = cost.estimate_ns >= HEAVY_NS || cost.blocking != Blocking::No || cost.profile.is_some();
        cost.frame_ns = 0;
        cost.timed = cost.until_sample == 0 || is_of_note;
    }

    /// Returns the frame's cost if it is one of the regular samples.
    #[inline]
    pub(super) fn end_costing(&mut self, lateness_ns: Option<u64>) -> Option<u64> {
        if self.cost.timed {
            self.learn_cost(lateness_ns);
        }
        let sample = (self.cost.until_sample == 0).then_some(self.cost.frame_ns);
        self.cost.until_sample = self.cost.until_sample.checked_sub(1).unwrap_or(SAMPLE_EVERY - 1);
        sample
    }

    fn learn_cost(&mut self, lateness_ns: Option<u64>) {
        let cost_ns = u32::try_from(self.cost.frame_ns).unwrap_or(u32::MAX);
        let before_ns = self.cost.estimate_ns;
        // What runs on other threads costs the actors nothing.
        self.cost.estimate_ns = if self.runs_apart() { 0 } else { cost_ns.max(before_ns / 2) };
        if self.cost.blocking != Blocking::No {
            self.review_blocking();
        }
        if let Some(profile) = &mut self.cost.profile {
            self.link.bulletin.close_profile(profile, self.sim.timer(), lateness_ns);
            lock(&self.link.recent_frames).get_or_insert_default().push(profile);
        }
    }
}
