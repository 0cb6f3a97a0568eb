//! A loop's body: its state, systems and timer, which travel from actor to actor as one box.
//!
//! Whoever holds the box may touch it, so nothing here needs a lock. The actors decide *when*; the methods here say
//! *what*, and keep the optional parts out of the actors' sight.

mod advance;
mod change;
mod end;
mod frame;
mod run;
mod settle;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;
use tracing::Span;

use self::advance::Advancing;
pub(crate) use self::end::Outcome;
pub(crate) use self::frame::{HEAVY_NS, Next, Report};
pub(crate) use self::run::Progress;
use crate::api::builder::Settings;
use crate::base::throttle::Throttle;
use crate::link::presence::Attendance;
use crate::link::shared::Shared;
use crate::link::sleepers::Sleepers;
use crate::model::ending::{EndHook, EndSave};
use crate::model::place::PlaceId;
use crate::model::system::{AnyState, Run};
use crate::{Error, Fault, FrameProfile, Stage, Tick, Timer};

pub(crate) type Body = BodyOf<dyn Slot>;

#[repr(C)] // What every frame touches lies together, to keep it in few cache lines.
pub(crate) struct BodyOf<T: ?Sized> {
    /// Where the clock keeps this loop between frames.
    pub seat: u32,
    /// One bit for each stage that has systems.
    stages: u8,
    /// The stages that this frame still has to visit.
    to_visit: u8,
    /// Whether this frame reads the clock after each system.
    timed: bool,
    /// Frames until the next one that is timed as a sample.
    until_sample: u8,
    /// The next system to run, and the place that is running.
    cursor: u32,
    place: PlaceId,
    /// The loop has ended where it stood, as at a fault.
    halted: bool,
    /// A system has ended it.
    stopped: bool,
    /// The settings in the status are out of date.
    dirty: bool,
    /// The loop has a part that needs a look between frames.
    settles: bool,
    pub labels_metrics: bool,
    /// What a frame of this loop is thought to cost.
    estimate_ns: u32,
    id: u64,
    /// In the order of a frame.
    systems: Box<[Entry]>,
    pub shared: Arc<Shared>,
    /// The address of the step counts in the status, which cannot be read without its lock.
    posted_steps_at: usize,
    advance: Option<Box<Advancing>>,
    spans: Option<Box<Spans>>,
    /// This frame's deadline, its steps so far, and what its timed systems have cost.
    deadline_ns: u64,
    steps: u64,
    cost_ns: u64,
    profile: Option<Box<FrameProfile>>,
    pub cold: Box<Cold>,
    pub tick: Tick,
    pub state: T,
}

/// What an ordinary frame does not touch.
pub(crate) struct Cold {
    /// The number of steps after which this frame was cut short.
    cut_after: Option<u64>,
    fatal: Option<Fault>,
    pub half_updated: bool,
    /// The simulated time at which the loop ends.
    stop_at: Option<Duration>,
    sleepers: Sleepers,
    attendance: Option<Attendance>,
    /// Each system's own switch.
    switches: Box<[bool]>,
    roots: Box<[(Arc<str>, bool)]>,
    on_end: Vec<EndHook>,
    end_save: Option<EndSave>,
    outcome: Option<oneshot::Sender<Outcome>>,
    /// This loop's part of its actors' load.
    weight: u64,
    started: bool,
    pub drop_log: Throttle<1>,
    fault_log: Throttle<5>,
}

pub(crate) struct Entry {
    run: Run,
    place: PlaceId,
    /// Its own switch, and its root's.
    enabled: bool,
}

impl Entry {
    pub fn new(place: PlaceId, run: Run) -> Self {
        Self { run, place, enabled: true }
    }
}

struct Spans {
    frame: Span,
    stage: Span,
}

/// Holds the state inside the body's own allocation, and lets it out at the end.
pub(crate) trait Slot: Send {
    fn get(&mut self) -> &mut AnyState;
    fn take(&mut self) -> Option<Box<AnyState>>;
}

impl<S: Send + 'static> Slot for Option<S> {
    fn get(&mut self) -> &mut AnyState {
        self.as_mut().expect("the state is taken only as the body is dropped")
    }

    fn take(&mut self) -> Option<Box<AnyState>> {
        Some(Box::new(Option::take(self)?))
    }
}

const fn bit(stage: Stage) -> u8 {
    1 << stage as u8
}

impl Body {
    pub fn new<S: Send + 'static>(
        shared: Arc<Shared>,
        timer: Timer,
        systems: Vec<Entry>,
        settings: Settings,
        outcome: oneshot::Sender<Outcome>,
        state: S,
    ) -> Box<Self> {
        let cold = Cold {
            cut_after: None,
            fatal: None,
            half_updated: false,
            stop_at: settings.stop_at,
            sleepers: Sleepers::default(),
            attendance: settings.needs_presence.then(Attendance::default),
            switches: vec![true; systems.len()].into(),
            roots: settings.roots.into_iter().map(|name| (name, true)).collect(),
            on_end: settings.on_end,
            end_save: settings.end_save,
            outcome: Some(outcome),
            weight: 0,
            started: false,
            drop_log: Throttle::default(),
            fault_log: Throttle::default(),
        };
        let posted_steps_at = shared.board().schedules.as_ptr().addr();
        Box::new(BodyOf {
            posted_steps_at,
            seat: 0,
            stages: shared.about.systems.iter().fold(0, |stages, system| stages | bit(system.place().stage())),
            to_visit: 0,
            timed: false,
            until_sample: 0,
            cursor: 0,
            place: PlaceId::of_stage(Stage::Early),
            halted: false,
            stopped: false,
            dirty: true,
            settles: true,
            labels_metrics: settings.label_metrics,
            estimate_ns: 0,
            id: shared.about.id,
            systems: systems.into(),
            advance: None,
            spans: None,
            deadline_ns: 0,
            steps: 0,
            cost_ns: 0,
            profile: None,
            cold: Box::new(cold),
            tick: Tick::of_loop(timer, shared.clone()),
            shared,
            state: Some(state),
        })
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn name(&self) -> &str {
        &self.shared.about.name
    }

    pub fn claim_inputs(&self) -> Result<(), Error> {
        self.shared.about.inputs.iter().try_for_each(|(_, queue)| queue.claim(&self.shared))
    }

    /// The last step of a spawn that nothing has refused.
    pub fn start(&mut self) {
        self.cold.started = true;
        self.settle(self.shared.about.actors.now_ns_from_outside());
        tracing::debug!("loop" = self.name(), rate = %self.tick.timer.rate(), "started");
    }
}

/// However a body goes (at its end, with a refused spawn, or with its runtime), nobody is left waiting for it.
impl<T: ?Sized> Drop for BodyOf<T> {
    fn drop(&mut self) {
        let about = &self.shared.about;
        about.actors.reweigh(self.cold.weight, 0);
        for (_, queue) in &about.inputs {
            if self.cold.started { queue.close() } else { queue.release(about.id) }
        }
        self.shared.activity.rest();
        self.shared.finish();
    }
}
