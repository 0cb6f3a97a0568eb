//! Inside a frame: whose turn it is, and what comes of it.

use std::future::poll_fn;
use std::pin::Pin;
use std::task::Poll;
use std::time::Duration;

use super::{Life, Run, Sim, SimEvent, bit};
use crate::base::fence::{self, Discarded};
use crate::model::{Cause, Fault, FaultPolicy, PlaceId, Stage, Tick, TickContext};
use crate::ports::{Feed, Tap};

/// What comes next in a stage. A number is a position in the order of a frame.
#[must_use]
pub(super) enum Turn {
    /// For [`Sim::call_system`].
    Call(u32),
    /// For [`Sim::await_system`].
    Await(u32),
    /// For [`Sim::take_step`]: Fixed is between two steps, where it can be cut.
    Step,
    /// For [`Sim::review`]. Its position is after the last system's.
    Review(u32),
    Done,
}

/// A fault, and what the loop has made of it.
pub(crate) struct Faulted {
    pub fault: Fault,
    pub policy: FaultPolicy,
}

/// Identifies the `Tick` that a system is given, to detect a system that replaces it.
#[derive(PartialEq, Eq)]
struct Loan {
    position: u32,
    context_address: usize,
}

impl Loan {
    #[inline]
    fn of(tick: &Tick) -> Self {
        let context = tick.context.as_deref().map_or(std::ptr::null(), std::ptr::from_ref::<TickContext>);
        Self { position: tick.position, context_address: context.addr() }
    }
}

impl Sim {
    /// Whether the frame under way has anything to do in this stage.
    #[inline]
    pub fn visits(&self, stage: Stage) -> bool {
        self.frame.to_visit & bit(stage) != 0
    }

    #[inline]
    pub fn begin_stage(&mut self, stage: Stage) {
        if self.frame.reading.is_step() {
            self.frame.reading.show_frame(&self.timer);
        }
        self.frame.requests.defers_grace = stage == Stage::Early && self.timer.is_paused();
        if stage != Stage::Early {
            self.move_to(PlaceId::of_stage(stage));
        }
    }

    /// Notes that a stage is through, so that the frame passes it by if it goes round again.
    #[inline]
    pub(super) fn end_stage(&mut self, stage: Stage) {
        self.frame.to_visit &= !bit(stage);
    }

    #[inline]
    fn move_to(&mut self, place: PlaceId) {
        let frame = &mut self.frame;
        // A later place mostly begins where the last one ended.
        if place <= frame.place || self.systems.get(frame.cursor as usize).is_some_and(|entry| entry.place < place) {
            frame.cursor = self.systems.partition_point(|entry| entry.place < place) as u32;
        }
        frame.place = place;
    }

    /// Gives the same answer until that turn has been taken.
    #[inline(always)]
    pub(super) fn next_turn(&mut self, stage: Stage) -> Turn {
        if !self.visits(stage) {
            return Turn::Done;
        }
        let frame = &mut self.frame;
        while let Some(entry) = self.systems.get(frame.cursor as usize).filter(|entry| entry.place == frame.place) {
            match entry.run {
                _ if !entry.enabled => frame.cursor += 1,
                Run::Call(_) => return Turn::Call(frame.cursor),
                Run::Await(_) => return Turn::Await(frame.cursor),
            }
        }
        match (stage, &self.seams) {
            (Stage::Fixed, _) => Turn::Step,
            (Stage::After, Some(seams)) if !frame.reviewed && seams.want_review() => {
                Turn::Review(self.systems.len() as u32)
            }
            _ => Turn::Done,
        }
    }

    /// The stage that the frame under way has come to.
    pub(super) fn stage(&self) -> Stage {
        Stage::ALL.into_iter().find(|stage| PlaceId::of_stage(*stage) == self.frame.place).unwrap_or(Stage::Fixed)
    }

    /// Whether an async system has been dropped half way, so that its frame cannot go on.
    pub fn has_lost_a_system(&self) -> bool {
        self.context.is_none()
    }

    /// How many steps the frame under way has taken.
    #[inline]
    pub fn steps_in_frame(&self) -> u64 {
        self.frame.steps
    }

    /// The simulated time that the frame under way has reached.
    pub fn reached(&self) -> Duration {
        Duration::from_nanos(self.frame.reading.elapsed_ns)
    }

    /// Goes on to the frame's next step, and says whether there was one.
    #[inline(always)]
    pub(super) fn take_step(&mut self) -> bool {
        let steps = self.frame.steps;
        if steps > 0 && (self.frame.requests.cut || self.seams.as_ref().is_some_and(|s| s.planned_cut == Some(steps))) {
            self.cut_frame();
        }
        let Some(step) = self.timer.next_step() else { return false };
        self.frame.reading.show_step(&step);
        self.move_to(PlaceId::of_schedule(step.schedule()));
        self.frame.steps += 1;
        true
    }

    /// Ends the frame's time at the step that has just run.
    pub fn cut_frame(&mut self) {
        if self.timer.cut_frame() {
            self.frame.cut = true;
            self.frame.reading.cut_short(&self.timer);
            if let Some(seams) = &mut self.seams {
                seams.cut_after = Some(self.frame.steps);
            }
        }
    }

    /// Runs the system whose turn it is, if its conditions let it. A handler gets all its values, unless one faults. One that is
    /// under a condition gets one value in each turn.
    #[inline]
    pub(super) fn call_system(&mut self) -> Result<(), Box<Faulted>> {
        let position = self.frame.cursor as usize;
        let is_guarded = self.systems[position].guarded;
        if is_guarded && !self.ask_guards()? {
            return Ok(());
        }
        loop {
            let mut tick = self.lend_tick(position);
            let loan = Loan::of(&tick);
            let Run::Call(run) = &mut self.systems[position].run else { unreachable!("next_turn said Call") };
            let seams = self.seams.as_deref_mut();
            let tap = seams.map(|seams| seams.tap(self.cold.infos[position].id(), tick.number()) as &mut dyn Tap);
            let mut feed = Feed { until: &mut self.frame.deliver_until, tap };
            let result = fence::catch(|| run(self.state.get(), &mut tick, &mut feed));
            let result = result.unwrap_or_else(|panic| Err(Box::new(panic.into())));
            self.take_back(tick, &loan);
            if result.is_err() || self.frame.deliver_until.is_none() || is_guarded {
                return self.end_turn(result);
            }
        }
    }

    /// How long the async system whose turn it is may take.
    pub fn timeout(&self) -> Option<Duration> {
        if let Run::Await(run) = &self.systems[self.frame.cursor as usize].run { run.timeout } else { None }
    }

    /// Runs the async system whose turn it is, and cancels it if `limit` is ready first. Not cancel safe.
    pub async fn await_system(&mut self, mut limit: Pin<&mut impl Future<Output = Cause>>) -> Result<(), Box<Faulted>> {
        let position = self.frame.cursor as usize;
        let mut tick = self.lend_tick(position);
        let loan = Loan::of(&tick);
        let Run::Await(run) = &mut self.systems[position].run else { unreachable!("next_turn said Await") };
        let state = self.state.get();
        let lent = &mut tick;
        let result = match fence::catch(move || run.system.run(state, lent)) {
            Ok(work) => {
                let mut work = Discarded(Some(work));
                poll_fn(|cx| {
                    match fence::catch(|| work.0.as_mut().map_or(Poll::Pending, |work| work.as_mut().poll(cx))) {
                        Ok(Poll::Pending) => limit.as_mut().poll(cx).map(|cause| Err(Box::new(cause))),
                        Ok(Poll::Ready(result)) => {
                            Poll::Ready(result.map_err(|error| Box::new(Cause::from_error(error))))
                        }
                        Err(panic) => Poll::Ready(Err(Box::new(panic.into()))),
                    }
                })
                .await
            }
            Err(panic) => Err(Box::new(panic.into())),
        };
        self.take_back(tick, &loan);
        self.end_turn(result)
    }

    /// Lets the reviewer look at the state.
    pub fn review(&mut self) {
        self.frame.reviewed = true;
        if let Some(seams) = &mut self.seams {
            seams.review(self.state.get());
        }
    }

    #[inline]
    fn lend_tick(&mut self, position: usize) -> Tick {
        Tick::lent(self.frame.reading, &self.timer, position as u32, self.frame.requests, self.context.take())
    }

    #[inline]
    fn take_back(&mut self, tick: Tick, loan: &Loan) {
        if Loan::of(&tick) != *loan {
            return self.replace_context(tick);
        }
        self.frame.requests = tick.requests;
        self.context = tick.context;
        if self.frame.requests.context {
            self.copy_context();
        }
    }

    #[cold]
    fn replace_context(&mut self, foreign: Tick) {
        fence::discard(foreign);
        self.renew_context();
    }

    fn copy_context(&mut self) {
        self.frame.requests.context = false;
        if let Some(context) = &self.context {
            self.cold.requested_speed = context.speed;
            self.cold.demand.wakes.copy_from(&context.wakes);
        }
    }

    #[inline]
    fn end_turn(&mut self, result: Result<(), Box<Cause>>) -> Result<(), Box<Faulted>> {
        let position = self.frame.cursor as usize;
        self.frame.cursor += u32::from(self.frame.deliver_until.is_none());
        if self.seams.is_some() && !self.is_publisher(position) {
            self.tell_system_ran(position);
        }
        result.map_err(|cause| {
            if !self.is_publisher(position) {
                self.cold.damage.half_updated = true;
                if self.cold.on_fault == FaultPolicy::Pause {
                    self.set_broken(true);
                }
            }
            self.fault(position, *cause)
        })
    }

    fn tell_system_ran(&mut self, position: usize) {
        if let Some(seams) = &mut self.seams {
            let system = self.cold.infos[position].id();
            seams.tell(SimEvent::SystemRan { system, number: self.frame.reading.number, state: self.state.get() });
        }
    }

    #[cold]
    pub(super) fn fault(&mut self, position: usize, cause: Cause) -> Box<Faulted> {
        let policy = if matches!(cause, Cause::Cancelled(_)) { FaultPolicy::Stop } else { self.cold.on_fault };
        let step = self.frame.reading.is_step().then_some(self.frame.reading.number);
        let fault = Fault::new(self.cold.infos[position].clone(), self.timer.frame(), step, cause);
        self.cold.damage.half_updated |= policy == FaultPolicy::Stop && self.timer.is_in_frame();
        self.tell(SimEvent::Faulted(&fault));
        match policy {
            FaultPolicy::Continue => {}
            FaultPolicy::Pause => {
                self.frame.requests.pause = true;
                self.frame.requests.cut |= step.is_some();
            }
            FaultPolicy::Stop => {
                let is_in_frame = self.timer.is_in_frame();
                let stands = self.seams.as_mut().is_some_and(|seams| {
                    seams.is_recorded
                        || !is_in_frame && seams.source.as_mut().is_some_and(|source| source.stands_at(&fault))
                });
                self.life = if stands { Life::AtFault(fault.clone()) } else { Life::Faulted(fault.clone()) };
                self.frame.to_visit = 0;
                if step.is_some() {
                    self.cut_frame();
                }
            }
        }
        Box::new(Faulted { fault, policy })
    }
}
