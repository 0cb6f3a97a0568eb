use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{Stage, SystemInfo, Timer};

/// How many frames a profile keeps: four seconds at 60 Hz.
const FRAMES_KEPT: usize = 240;

/// What each system cost in a loop's recent frames, from [`Handle::profile`](crate::Handle::profile).
///
/// Costs are real time on tokio's clock, and an async system's includes its waiting.
#[derive(Clone, Debug)]
pub struct Profile {
    systems: Arc<[SystemInfo]>,
    frames: Vec<FrameProfile>,
}

impl Profile {
    /// The systems, in the order of [`FrameProfile::system_costs`]. A recording's checksum comes last, as "checksum".
    pub fn systems(&self) -> &[SystemInfo] {
        &self.systems
    }

    /// The frames, oldest first.
    pub fn frames(&self) -> &[FrameProfile] {
        &self.frames
    }

    /// What the named system cost in an average frame; or `None` if there is no such system, or no frame yet.
    pub fn mean_cost(&self, system: &str) -> Option<Duration> {
        self.costs(system)?.sum::<Duration>().checked_div(self.frames.len() as u32)
    }

    /// The most that the named system cost in one frame; or `None` if there is no such system, or no frame yet.
    pub fn max_cost(&self, system: &str) -> Option<Duration> {
        self.costs(system)?.max()
    }

    fn costs(&self, system: &str) -> Option<impl Iterator<Item = Duration>> {
        let index = self.systems.iter().position(|info| info.name() == system)?;
        Some(self.frames.iter().map(move |frame| frame.systems[index]))
    }
}

/// One frame in a [`Profile`].
#[derive(Clone, Debug)]
pub struct FrameProfile {
    frame: u64,
    delta: Duration,
    lateness: Option<Duration>,
    stages: [Duration; 4],
    systems: Vec<Duration>,
    steps: Vec<u64>,
}

impl FrameProfile {
    /// The frame's number.
    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// The simulated time that it covered.
    pub fn delta(&self) -> Duration {
        self.delta
    }

    /// From its deadline to the end of After; `None` for an advance, which has no deadline.
    pub fn lateness(&self) -> Option<Duration> {
        self.lateness
    }

    /// What all its systems cost together.
    pub fn cost(&self) -> Duration {
        self.stages.iter().sum()
    }

    /// What the systems of one stage cost together.
    pub fn stage_cost(&self, stage: Stage) -> Duration {
        self.stages[stage as usize]
    }

    /// What each system cost, over all its runs in this frame, in the order of [`Profile::systems`].
    pub fn system_costs(&self) -> &[Duration] {
        &self.systems
    }

    /// How many steps each schedule took, in the order of [`Status::schedules`](crate::Status::schedules).
    pub fn steps(&self) -> &[u64] {
        &self.steps
    }

    pub(crate) fn new(systems: usize) -> Self {
        let systems = vec![Duration::ZERO; systems];
        let steps = Vec::new();
        Self { frame: 0, delta: Duration::ZERO, lateness: None, stages: Default::default(), systems, steps }
    }

    pub(crate) fn charge(&mut self, system: usize, stage: Stage, cost: Duration) {
        // A recording that starts late looks at the state, and has no row of its own.
        if let Some(total) = self.systems.get_mut(system) {
            *total += cost;
        }
        self.stages[stage as usize] += cost;
    }

    /// `before` holds the step counts as of the frame before.
    pub(crate) fn close(&mut self, timer: &Timer, before: impl Iterator<Item = u64>, lateness_ns: Option<u64>) {
        self.frame = timer.frame();
        self.delta = timer.delta();
        self.lateness = lateness_ns.map(Duration::from_nanos);
        self.steps.clear();
        self.steps.extend(timer.schedules().iter().zip(before).map(|(now, then)| now.steps().saturating_sub(then)));
    }
}

/// The recent frames of one loop.
#[derive(Default)]
pub(crate) struct RecentFrames(VecDeque<FrameProfile>);

impl RecentFrames {
    /// Keeps the frame, and leaves a blank one in its place. Once there are enough, it reuses the oldest one's memory.
    pub fn push(&mut self, frame: &mut FrameProfile) {
        let oldest = (self.0.len() == FRAMES_KEPT).then(|| self.0.pop_front()).flatten();
        let mut blank = oldest.unwrap_or_else(|| frame.clone());
        blank.systems.fill(Duration::ZERO);
        blank.stages = Default::default();
        self.0.push_back(std::mem::replace(frame, blank));
    }

    pub fn profile(&self, systems: Arc<[SystemInfo]>) -> Profile {
        Profile { systems, frames: self.0.iter().cloned().collect() }
    }
}
