//! One stage of one frame. It runs as plain calls until a system must await, or it is time to let others run.

use std::future::poll_fn;
use std::pin::pin;
use std::time::Duration;

use tracing::Instrument;

use super::{Body, bit};
use crate::base::guard::{self, Inside};
use crate::base::wait::{expiry, race};
use crate::model::place::PlaceId;
use crate::model::system::Run;
use crate::{Cause, EndReason, Fault, FaultPolicy, Stage, link::metrics};

/// How long a frame may take steps before it lets other loops and tasks run.
const SLICE_NS: u64 = 1_000_000;

/// The same in steps, for when tokio's clock is paused.
const SLICE_STEPS: u32 = 1_024;

/// How many steps of a light loop share one reading of the clock.
const STEPS_PER_READING: u32 = 16;

/// How far a stage has come.
#[must_use]
pub(crate) enum Progress {
    Done,
    /// The system at this position is async.
    Await(u32),
    /// There is more to do, after others have had a turn.
    Yield,
}

impl Body {
    #[inline]
    pub fn visits(&self, stage: Stage) -> bool {
        self.to_visit & bit(stage) != 0
    }

    /// Runs as much of the stage as can be done at once. `now_ns` is a recent reading of the clock.
    #[inline]
    pub fn begin_stage(&mut self, stage: Stage, now_ns: u64) -> Progress {
        self.tick.show_frame();
        self.move_to(PlaceId::of_stage(stage));
        if let Some(spans) = &mut self.spans {
            spans.stage =
                tracing::info_span!(target: "frameloop::span", parent: &spans.frame, "stage", name = stage.name());
        }
        if stage == Stage::Early && self.advance.is_some() && self.backlog().is_some() {
            return Progress::Yield;
        }
        self.run(stage, if self.timed { self.now_ns() } else { now_ns })
    }

    /// Runs the rest of the stage. The future owns the body, so that cancelling a system cannot lose the state.
    pub async fn finish_stage(mut self: Box<Self>, stage: Stage, mut progress: Progress) -> Box<Self> {
        loop {
            match progress {
                Progress::Done => return self,
                Progress::Await(system) => self.await_system(system).await,
                Progress::Yield => {
                    tokio::task::yield_now().await;
                    while let Some(backlog) = self.backlog() {
                        backlog.await;
                    }
                }
            }
            progress = self.run(stage, self.now_ns());
        }
    }

    pub(super) fn now_ns(&self) -> u64 {
        self.shared.about.actors.now_ns()
    }

    #[inline]
    fn move_to(&mut self, place: PlaceId) {
        self.place = place;
        self.cursor = self.systems.partition_point(|entry| entry.place < place) as u32;
    }

    #[inline]
    fn run(&mut self, stage: Stage, now_ns: u64) -> Progress {
        let _inside = Inside::enter(self.id);
        let _span = self.spans.as_ref().map(|spans| spans.stage.clone().entered());
        let progress = if stage == Stage::Fixed { self.run_steps(now_ns) } else { self.run_place(&mut { now_ns }) };
        self.shared.activity.rest();
        progress
    }

    /// Runs the systems from the cursor to the end of its place.
    #[inline]
    fn run_place(&mut self, now_ns: &mut u64) -> Progress {
        while let Some(entry) = self.systems.get_mut(self.cursor as usize).filter(|entry| entry.place == self.place) {
            let system = self.cursor;
            self.cursor += 1;
            if self.halted || !entry.enabled {
                continue;
            }
            let Run::Sync(run) = &mut entry.run else { return Progress::Await(system) };
            self.tick.system = system;
            self.shared.activity.begin(system, *now_ns);
            let result = guard::catch(|| run(self.state.get(), &mut self.tick));
            if self.timed {
                let began_ns = std::mem::replace(now_ns, self.now_ns());
                self.cost_ns += now_ns.saturating_sub(began_ns);
                self.charge(system, now_ns.saturating_sub(began_ns));
            }
            match result {
                Ok(Ok(())) => {}
                Ok(Err(cause)) => {
                    self.fault(system, *cause);
                    self.cursor -= u32::from(self.tick.requests.rerun);
                }
                Err(cause) => self.fault(system, cause),
            }
            self.observe(system);
        }
        Progress::Done
    }

    #[inline]
    fn run_steps(&mut self, mut now_ns: u64) -> Progress {
        let (slice_start_ns, mut slice_steps) = (now_ns, 0);
        loop {
            let progress = self.run_place(&mut now_ns);
            if self.halted || !matches!(progress, Progress::Done) {
                return progress;
            }
            if slice_steps % STEPS_PER_READING == STEPS_PER_READING - 1 {
                now_ns = self.now_ns();
            }
            let spent = slice_steps >= SLICE_STEPS || now_ns.saturating_sub(slice_start_ns) >= SLICE_NS;
            if self.steps > 0 && (spent || self.tick.requests.cut || self.advance.is_some()) {
                self.between_steps(spent, slice_steps == 0, now_ns);
            }
            let Some(step) = self.tick.timer.next_step() else { return Progress::Done };
            self.tick.show_step(&step);
            self.move_to(PlaceId::of_schedule(step.schedule()));
            self.steps += 1;
            slice_steps += 1;
            if spent {
                return Progress::Yield;
            }
        }
    }

    /// Shows a long advance's progress, and cuts the frame here if anything has asked for that.
    fn between_steps(&mut self, spent: bool, resumed: bool, now_ns: u64) {
        if self.advance.is_some() && (spent || resumed) {
            self.publish_progress();
        }
        let out_of_grace = spent && self.shared.grace_left(now_ns) == Some(Duration::ZERO);
        if self.tick.requests.cut || out_of_grace || self.advance_stops_here() {
            self.cut();
        }
    }

    fn cut(&mut self) {
        if self.tick.timer.cut_frame() {
            self.cold.cut_after = Some(self.steps);
            self.note_advance_cut();
        }
    }

    async fn await_system(&mut self, system: u32) {
        let Some(Run::Async(run)) = self.systems.get_mut(system as usize).map(|entry| &mut entry.run) else { return };
        let (shared, actors) = (&*self.shared, &self.shared.about.actors);
        let span = self.spans.as_ref().map_or_else(tracing::Span::none, |spans| spans.stage.clone());
        let began_ns = actors.now_ns();
        self.tick.system = system;
        shared.activity.begin(system, began_ns);

        let (timeout, timed, cost_ns) = (run.timeout, self.timed, &mut self.cost_ns);
        let (state, tick) = (self.state.get(), &mut self.tick);
        let work = async move {
            let mut work = pin!(guard::catch_future(async move { run.system.run(state, tick).await }));
            // Time spent waiting delays no neighbour, so only the polls count as the frame's cost.
            poll_fn(|cx| {
                let poll_began_ns = timed.then(|| actors.now_ns());
                let poll = work.as_mut().poll(cx);
                *cost_ns += poll_began_ns.map_or(0, |began_ns| actors.now_ns().saturating_sub(began_ns));
                poll
            })
            .await
        };
        let cancelled = async {
            shared.grace_over().await;
            Err(Cause::Cancelled(shared.about.grace))
        };
        // A system that keeps spending the task's whole budget must not keep its own limits from being polled.
        let limits = tokio::task::unconstrained(race(cancelled, async { Err(Cause::Timeout(expiry(timeout).await)) }));
        let result = guard::inside(self.id, race(work, limits)).instrument(span.clone()).await;

        shared.activity.rest();
        if self.profile.is_some() {
            self.charge(system, self.now_ns().saturating_sub(began_ns));
        }
        if let Err(cause) = result {
            span.in_scope(|| self.fault(system, cause));
        }
        self.observe(system);
    }

    fn charge(&mut self, system: u32, cost_ns: u64) {
        if let Some(profile) = &mut self.profile {
            let stage = self.shared.about.systems[system as usize].place().stage();
            profile.charge(system as usize, stage, Duration::from_nanos(cost_ns));
        }
    }

    #[inline]
    fn observe(&mut self, system: u32) {
        let number = self.tick.number();
        if let Some(observer) = &mut self.tick.observer {
            observer.system_ran(system, number, self.state.get());
        }
    }

    #[cold]
    fn fault(&mut self, system: u32, cause: Cause) {
        let about = &self.shared.about;
        let policy = if matches!(cause, Cause::Cancelled(_)) { FaultPolicy::Stop } else { about.on_fault };
        let step = self.tick.is_step().then(|| self.tick.number());
        let fault = Fault::new(about.systems[system as usize].clone(), self.tick.timer.frame(), step, cause);

        let faults = {
            let mut board = self.shared.board();
            board.settings.faults += 1;
            let earlier = board.settings.fault.replace(fault.clone());
            let faults = board.settings.faults;
            drop(board);
            guard::discard(|| drop(earlier));
            faults
        };
        if policy == FaultPolicy::Stop || self.cold.fault_log.allows(about.actors.now_ns()) {
            tracing::error!("loop" = self.name(), ?policy, faults, "{fault}");
        }
        metrics::count_fault(about);
        self.cold.half_updated = true;

        match policy {
            FaultPolicy::Continue => return,
            FaultPolicy::Pause => self.tick.pause(),
            FaultPolicy::Stop => {
                (self.halted, self.to_visit, self.cold.fatal) = (true, 0, Some(fault.clone()));
                self.shared.end(EndReason::Fault);
                if fault.place().stage() == Stage::Fixed {
                    self.cut();
                }
            }
        }
        self.fail_advance(fault.into());
    }
}
