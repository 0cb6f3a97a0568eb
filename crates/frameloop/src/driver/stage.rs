//! One stage of one frame. It runs as plain calls until a system must await, or it is time to let others run.

use std::time::Duration;

use super::{BLOCK_NS, Driver};
use crate::base::inside::Inside;
use crate::base::log::{Span, log, span};
use crate::base::time::Origin;
use crate::base::woken;
use crate::link::metrics;
use crate::model::{FaultPolicy, Stage};
use crate::sim::{Faulted, Look, Turn};

/// How long a frame may take steps before it lets other loops and tasks run.
pub(super) const SLICE_NS: u64 = 1_000_000;

/// The same in steps, for when tokio's clock is paused.
pub(super) const SLICE_STEPS: u32 = 1_024;

/// How many steps of a light loop share one reading of the clock.
pub(super) const STEPS_PER_READING: u32 = 16;

/// How far a stage has come.
#[must_use]
pub(crate) enum Progress {
    Done,
    /// The system at this position is async.
    Await(u32),
    /// The listeners' look at the state, at this position, is too slow for an actor's thread.
    Review(u32),
    /// There is more to do, after others have had a turn.
    Yield,
    /// The loop blocks, so the rest is for another thread.
    Apart,
}

impl Driver {
    #[inline]
    pub fn visits(&self, stage: Stage) -> bool {
        self.sim.visits(stage)
    }

    /// Runs as much of the stage as can be done at once. `now_ns` is a recent reading of the clock.
    #[inline]
    pub fn begin_stage(&mut self, stage: Stage, clock: Origin, now_ns: u64) -> Progress {
        self.sim.begin_stage(stage);
        if let Some(spans) = &mut self.spans {
            spans.stage = span!(parent: spans.frame.id(), "stage", name = stage.name());
        }
        if self.runs_apart() {
            return Progress::Apart;
        }
        if stage == Stage::Early && self.backlog().is_some() {
            return Progress::Yield;
        }
        self.run(stage, clock, if self.cost.timed { clock.now_ns() } else { now_ns })
    }

    /// Runs the rest of the stage. The future owns the loop, so that cancelling a system cannot lose the state.
    /// `now_ns` is a recent reading of the clock.
    pub async fn finish_stage(
        mut self: Box<Self>,
        stage: Stage,
        clock: Origin,
        mut progress: Progress,
        now_ns: u64,
    ) -> Box<Self> {
        let mut recent_ns = Some(now_ns);
        loop {
            match progress {
                Progress::Done => return self,
                Progress::Await(position) => {
                    (self, progress) = self
                        .await_systems(position, stage, clock, recent_ns.take().unwrap_or_else(|| clock.now_ns()))
                        .await;
                    continue;
                }
                Progress::Review(position) => {
                    self = self.off_thread(move |driver| driver.review_slowly(position, clock)).await.0;
                }
                Progress::Yield => tokio::task::yield_now().await,
                Progress::Apart => {}
            }
            while let Some(backlog) = self.backlog().filter(|_| !matches!(progress, Progress::Review(_))) {
                backlog.await;
            }
            (progress, recent_ns) = (self.run(stage, clock, clock.now_ns()), None);
        }
    }

    #[inline]
    pub(super) fn run(&mut self, stage: Stage, clock: Origin, now_ns: u64) -> Progress {
        let _inside = Inside::enter(self.id);
        self.stage_span().inspect(|span| span.enter());
        let progress = self.take_turns(stage, clock, now_ns);
        self.stage_span().inspect(|span| span.exit());
        self.link.activity.rest();
        if let Progress::Done = progress {
            self.sim.end_stage(stage);
        }
        progress
    }

    #[inline]
    fn stage_span(&self) -> Option<&Span> {
        self.spans.as_ref()?.stage.as_ref()
    }

    #[inline]
    fn take_turns(&mut self, stage: Stage, clock: Origin, mut now_ns: u64) -> Progress {
        let (slice_start_ns, mut slice_steps) = (now_ns, 0);
        loop {
            let (position, result) = match self.sim.next_turn(stage) {
                Turn::Done => return Progress::Done,
                Turn::Await(position) => return Progress::Await(position),
                Turn::Ask(position) => {
                    self.link.activity.begin(position, now_ns);
                    (position, self.sim.ask_guards())
                }
                Turn::Call(position) => {
                    self.link.activity.begin(position, now_ns);
                    (position, self.sim.call_system())
                }
                Turn::Review(position) if self.sim.has_slow_listener(Look::Review) => {
                    return Progress::Review(position);
                }
                Turn::Review(position) => {
                    self.link.activity.begin(position, now_ns);
                    self.sim.review();
                    (position, Ok(()))
                }
                Turn::Step => {
                    if slice_steps % STEPS_PER_READING == STEPS_PER_READING - 1 {
                        now_ns = clock.now_ns();
                    }
                    let spent = slice_steps >= SLICE_STEPS || now_ns.saturating_sub(slice_start_ns) >= SLICE_NS;
                    if (spent || self.advance.is_some()) && self.sim.steps_in_frame() > 0 {
                        self.between_steps(spent, slice_steps == 0);
                    }
                    slice_steps += 1;
                    match self.sim.take_step() {
                        false => return Progress::Done,
                        true if spent => return Progress::Yield,
                        true => continue,
                    }
                }
            };
            if self.cost.timed {
                let began_ns = std::mem::replace(&mut now_ns, clock.now_ns());
                self.charge(position, stage, now_ns.saturating_sub(began_ns));
            }
            if let Err(faulted) = result {
                self.report(*faulted, clock);
            }
        }
    }

    fn charge(&mut self, position: u32, stage: Stage, took_ns: u64) {
        self.cost.charge(position, stage, took_ns);
        // Listeners that are slow leave the actors by themselves.
        if took_ns >= BLOCK_NS && (position as usize) < self.sim.systems().len() {
            self.note_block(position, took_ns);
        }
    }

    /// Runs the publishers between frames, if the state has been set since they last saw it.
    pub(super) fn publish(&mut self, now_ns: u64) {
        if self.sim.begin_publishing() {
            self.cost.timed = false;
            // Publishers neither await nor step, so this runs them all.
            let _ = self.run(Stage::After, self.link.mailbox.home().origin(), now_ns);
            self.sim.end_publishing(Duration::from_nanos(now_ns));
        }
    }

    /// Shows a long advance's progress, and cuts the frame here if anything outside has asked for that.
    fn between_steps(&mut self, spent: bool, resumed: bool) {
        if self.advance.is_some() && (spent || resumed) {
            self.link.bulletin.post_progress(self.sim.reached());
        }
        if (spent && self.link.grace_left() == Some(Duration::ZERO)) || self.cut_from_outside().is_some() {
            self.sim.cut_frame();
        }
    }

    fn review_slowly(&mut self, position: u32, clock: Origin) {
        let (_inside, began_ns) = (Inside::enter(self.id), clock.now_ns());
        self.link.activity.begin(position, began_ns);
        self.sim.review();
        self.link.activity.rest();
        self.cost.charge(position, Stage::After, clock.now_ns().saturating_sub(began_ns));
    }

    #[cold]
    pub(super) fn report(&mut self, Faulted { fault, policy }: Faulted, clock: Origin) {
        let faults = self.link.bulletin.post_fault(fault.clone());
        if policy == FaultPolicy::Stop || self.cold.fault_log.allows(clock.now_ns()) {
            log!(error, "loop" = self.link.name(), ?policy, faults, "{fault}");
        }
        metrics::count_fault(self.metric_keys());
        self.follow_life();
        woken::share();
        if policy != FaultPolicy::Continue {
            self.fail_advance(fault.into());
        }
    }
}
