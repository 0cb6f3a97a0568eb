//! One stage of one frame. It runs as plain calls until a system must await, or it is time to let others run.

use std::time::Duration;

use super::{BLOCK_NS, Driver};
use crate::base::inside::Inside;
use crate::base::log::{Span, log, span};
use crate::base::time::Origin;
use crate::base::woken;
use crate::link::metrics;
use crate::model::{FaultPolicy, Stage};
use crate::sim::{self, Faulted, Look, Progress, Runner, SLICE_NS, SLICE_STEPS, Sim};

/// How many steps of a light loop share one reading of the clock.
pub(super) const STEPS_PER_READING: u32 = 16;

/// As much of a stage as runs without a break.
struct Slice<'a> {
    driver: &'a mut Driver,
    stage: Stage,
    clock: Origin,
    start_ns: u64,
    /// A recent reading of the clock.
    now_ns: u64,
    steps: u32,
}

impl Runner for Slice<'_> {
    #[inline]
    fn sim(&mut self) -> &mut Sim {
        &mut self.driver.sim
    }

    #[inline]
    fn before_turn(&mut self, position: u32) {
        self.driver.link.activity.begin(position, self.now_ns);
    }

    #[inline]
    fn after_turn(&mut self, position: u32, result: Result<(), Box<Faulted>>) {
        if self.driver.cost.timed {
            let began_ns = std::mem::replace(&mut self.now_ns, self.clock.now_ns());
            let took_ns = self.now_ns.saturating_sub(began_ns);
            self.driver.cost.charge(position, self.stage, took_ns);
            // A review that is slow leaves the actors by itself.
            if took_ns >= BLOCK_NS && (position as usize) < self.driver.sim.systems().len() {
                self.driver.note_block(position, took_ns);
            }
        }
        if let Err(faulted) = result {
            self.driver.report(*faulted, self.clock);
        }
    }

    #[inline]
    fn before_step(&mut self) -> bool {
        if self.steps % STEPS_PER_READING == STEPS_PER_READING - 1 {
            self.now_ns = self.clock.now_ns();
        }
        let is_spent = self.steps >= SLICE_STEPS || self.now_ns.saturating_sub(self.start_ns) >= SLICE_NS;
        if (is_spent || self.driver.advance.is_some()) && self.driver.sim.steps_in_frame() > 0 {
            self.driver.between_steps(is_spent, self.steps == 0);
        }
        self.steps += 1;
        is_spent
    }

    fn reviews_elsewhere(&mut self) -> bool {
        self.driver.sim.is_slow(Look::Review)
    }
}

impl Driver {
    /// Runs as much of the stage as can be done at once. `now_ns` is a recent reading of the clock.
    #[inline]
    pub fn begin_stage(&mut self, stage: Stage, clock: Origin, now_ns: u64) -> Progress {
        if !self.sim.visits(stage) {
            return Progress::Done;
        }
        self.sim.begin_stage(stage);
        if let Some(spans) = &mut self.spans {
            spans.stage = span!(parent: spans.frame.id(), "stage", name = stage.name());
        }
        if self.runs_apart() {
            return Progress::NotStarted;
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
                Progress::NotStarted => {}
            }
            while let Some(backlog) = self.backlog().filter(|_| !matches!(progress, Progress::Review(_))) {
                backlog.await;
            }
            progress = self.run(stage, clock, clock.now_ns());
            recent_ns = None;
        }
    }

    #[inline]
    pub(super) fn run(&mut self, stage: Stage, clock: Origin, now_ns: u64) -> Progress {
        let _inside = Inside::enter(self.id);
        self.stage_span().inspect(|span| span.enter());
        let progress =
            sim::run_stage(&mut Slice { driver: self, stage, clock, start_ns: now_ns, now_ns, steps: 0 }, stage);
        self.stage_span().inspect(|span| span.exit());
        self.link.activity.rest();
        progress
    }

    #[inline]
    fn stage_span(&self) -> Option<&Span> {
        self.spans.as_ref()?.stage.as_ref()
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
        let _inside = Inside::enter(self.id);
        let began_ns = clock.now_ns();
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
