//! One loop as a plain value. It has no task, mailbox or clock: it is handed the time, and says what comes next.
//!
//! ```text
//! begin_due_frame(now), or begin_advance(plan)
//! for each stage that it visits:   begin_stage, then next_turn until Turn::Done
//! end_frame(now)
//! between frames:                  change, update, begin_publishing, settle, save, load
//! ```
//!
//! Optional parts plug into three seams, and nowhere else:
//!
//! | seam | what it is for |
//! | --- | --- |
//! | a [`Source`] | says what each frame covers and what each port delivers; without one the loop is live |
//! | [`Listener`]s | hear what moved the simulation |
//! | `save` and `load` | turn the loop into values and back, in place; each port saves its own part |

mod branch;
mod change;
mod demand;
mod frame;
mod guard;
mod order;
mod plan;
#[cfg(feature = "replay")]
mod save;
mod seams;
mod system;
#[cfg(test)]
mod tests;
mod turn;

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use self::branch::{Aside, ExchangeState};
use self::demand::Farewell;
pub(crate) use self::demand::News;
pub(crate) use self::frame::{Advance, FrameEnd};
pub(crate) use self::guard::Condition;
use self::guard::Guards;
pub(crate) use self::order::Ordering;
pub(crate) use self::plan::{Plan, Rules};
#[cfg(feature = "replay")]
pub(crate) use self::save::{Saved, SavedPort};
use self::seams::Seams;
pub(crate) use self::seams::{Delivery, Listener, Look, Source};
pub(crate) use self::system::{Declared, Run};
pub(crate) use self::turn::{Faulted, Turn};
use crate::base::{fence, prefetch};
use crate::model::{
    AnyValue, CatchUp, Fault, FaultPolicy, Owner, PlaceId, Rate, Reading, Requests, Stage, SystemInfo, TickContext,
    Timer, Wakes,
};
use crate::ports::{Port, Stepped};

pub(crate) type Sim = SimOf<dyn StateCell>;

/// The state comes last, so that it shares the allocation of whatever holds the loop.
#[repr(C)] // What every frame touches lies together, to keep it in few cache lines.
pub(crate) struct SimOf<T: StateCell + ?Sized> {
    life: Life,
    /// One bit for each stage that has systems.
    stages: u8,
    /// Whether it runs on demand, idles or has a set end, and so needs a look between frames.
    settles: bool,
    frame: Frame,
    /// In the order of a frame.
    systems: Box<[Entry]>,
    /// `None` while a tick has it.
    context: Option<Box<TickContext>>,
    /// `None` in a live loop that nobody listens to.
    seams: Option<Box<Seams>>,
    cold: Box<Cold>,
    timer: Timer,
    state: T,
}

/// How far a loop has come.
pub(crate) enum Life {
    Going,
    /// It has been stopped from outside, and given one frame more for the values that are waiting.
    LastFrame,
    /// A system has stopped it, or its time is up.
    Finished,
    /// It ended where it stood, in the middle of a frame.
    Faulted(Fault),
    /// It goes on elsewhere, from a snapshot.
    HandedOver {
        finished: bool,
    },
}

/// The frame under way.
struct Frame {
    /// The stages that it still has to visit, one bit each.
    to_visit: u8,
    /// The handler at the cursor has had some of its values.
    delivering: bool,
    /// The guards of the system at the cursor have let it run once.
    allowed: bool,
    /// The listeners have had their look at the state.
    reviewed: bool,
    /// It was cut short, in a step or at the loop's set end.
    cut: bool,
    /// The place that is running, and the position of the next system.
    place: PlaceId,
    cursor: u32,
    steps: u64,
    reading: Reading,
    requests: Requests,
}

struct Entry {
    run: Run,
    place: PlaceId,
    /// Its own switch.
    switched_on: bool,
    /// That, and its root's.
    enabled: bool,
    /// It is under a condition, or is a publisher.
    guarded: bool,
    /// It is a handler that a condition held back when the loop last settled.
    held: bool,
}

/// What an ordinary frame does not touch.
struct Cold {
    /// In the order of `Sim::systems`.
    infos: Arc<[SystemInfo]>,
    ports: Arc<[PortEntry]>,
    roots: Box<[(Arc<str>, bool)]>,
    guards: Option<Box<Guards>>,
    owner: Option<Arc<dyn Owner>>,
    on_fault: FaultPolicy,
    /// The simulated time at which the loop ends.
    stop_at: Option<Duration>,
    /// Set if it idles when nobody is present.
    farewell: Option<Box<Farewell>>,
    wakes: Wakes,
    requested_speed: f64,
    half_updated: bool,
    /// The frame after which an update first panicked on this branch. A recording has only the state that it left.
    update_panicked_after: Option<u64>,
    /// The frames, of the kept past and the present, after which a fault or a panic left the state half changed, and no resume
    /// or update followed. A recording does not hold them.
    broken_after: Vec<u64>,
    /// It has finished by coming to its set end, and no system has stopped it.
    has_run_out: bool,
    branch: u64,
    /// Set while it stands at an earlier frame than it has reached.
    present: Option<Box<Aside>>,
    is_gated: bool,
    /// The frame after which another was last requested from outside.
    requested_after: Option<u64>,
    /// A command has replaced the builder's policy, so a snapshot keeps it.
    catch_up_changed: bool,
    declared_catch_up: CatchUp,
    /// The frame rate and the schedules' as they were declared, whatever they have become.
    declared_rates: Box<[Rate]>,
    /// What the floor that saves loops keeps with this one.
    saving: Option<Arc<dyn Any + Send + Sync>>,
}

pub(crate) struct PortEntry {
    pub port: Arc<dyn Port>,
    /// Where its handler stands in the order of a frame, if it has one.
    handler: Option<usize>,
}

/// Holds the state, and lets it out at the end.
pub(crate) trait StateCell: Send {
    fn get(&mut self) -> &mut AnyValue;
    fn take(&mut self) -> Option<Box<AnyValue>>;
}

impl<S: Send + 'static> StateCell for Option<S> {
    fn get(&mut self) -> &mut AnyValue {
        self.as_mut().expect("the state is taken only as the loop is dropped")
    }

    fn take(&mut self) -> Option<Box<AnyValue>> {
        Some(Box::new(Option::take(self)?))
    }
}

/// Lets code that is generic over the cell, as a destructor must be, see the loop as a [`Sim`].
pub(crate) trait Erase: StateCell {
    fn erase(sim: &mut SimOf<Self>) -> &mut Sim;
}

impl<S: Send + 'static> Erase for Option<S> {
    fn erase(sim: &mut SimOf<Self>) -> &mut Sim {
        sim
    }
}

impl Erase for dyn StateCell {
    fn erase(sim: &mut Sim) -> &mut Sim {
        sim
    }
}

const fn bit(stage: Stage) -> u8 {
    1 << stage as u8
}

impl<T: StateCell + ?Sized> SimOf<T> {
    pub fn ports(&self) -> &Arc<[PortEntry]> {
        &self.cold.ports
    }

    /// Whether any code has stopped half way through changing the state.
    pub fn is_half_updated(&self) -> bool {
        self.cold.half_updated
    }

    pub fn is_in_frame(&self) -> bool {
        self.timer.is_in_frame()
    }

    /// Drops what the systems and listeners have captured, and leaves a loop that does nothing.
    pub fn drop_systems(&mut self) {
        std::mem::take(&mut self.systems).into_iter().for_each(fence::discard);
        fence::discard(self.seams.take());
        (self.cold.guards, self.cold.saving, self.cold.present) = (None, None, None);
    }

    /// Leaves a loop that can only be dropped.
    pub fn take_state(&mut self) -> Option<Box<AnyValue>> {
        self.state.take()
    }
}

impl Sim {
    #[inline]
    pub fn timer(&self) -> &Timer {
        &self.timer
    }

    #[inline]
    pub fn life(&self) -> &Life {
        &self.life
    }

    /// Whether it has ended from inside, so that no frame may begin.
    #[inline]
    pub fn is_over(&self) -> bool {
        !matches!(self.life, Life::Going | Life::LastFrame)
    }

    /// Whether a system has stopped it or its time is up, even if it has been handed over since.
    pub fn is_finished(&self) -> bool {
        matches!(self.life, Life::Finished | Life::HandedOver { finished: true })
    }

    /// Whether it has finished by a system's word, rather than by coming to its set end.
    pub fn has_stopped_itself(&self) -> bool {
        self.is_finished() && !self.cold.has_run_out
    }

    /// Its set end, if it has one.
    pub fn stop_at(&self) -> Option<Duration> {
        self.cold.stop_at
    }

    /// Whether the state is as a fault or a panic has left it, and nothing has gone on from there: no frame, no resume
    /// and no update.
    pub fn is_broken(&self) -> bool {
        self.cold.broken_after.contains(&self.timer.frame())
    }

    /// Frames that are run again change nothing of this.
    pub fn set_broken(&mut self, is_broken: bool) {
        if !self.is_replay() {
            let frame = self.timer.frame();
            let kept = self.past().map_or(frame, |past| *past.start())..frame;
            self.cold.broken_after.retain(|earlier| kept.contains(earlier));
            self.cold.broken_after.extend(is_broken.then_some(frame));
        }
    }

    /// Whether it has ended where it stood, so that not even a command may touch it.
    #[inline]
    pub fn is_halted(&self) -> bool {
        matches!(self.life, Life::Faulted(_) | Life::HandedOver { .. })
    }

    /// The systems, in the order of a frame.
    pub fn systems(&self) -> &Arc<[SystemInfo]> {
        &self.cold.infos
    }

    /// The system that handles a port's values.
    pub fn handler(&self, port: &PortEntry) -> Option<&SystemInfo> {
        Some(&self.cold.infos[port.handler?])
    }

    /// The ports that keep a schedule's time, each with its own place in the list, and that schedule's.
    pub fn stepped_ports(&self) -> impl Iterator<Item = (usize, &dyn Stepped, usize)> {
        let ports = self.cold.ports.iter().enumerate();
        ports.filter_map(|(index, entry)| {
            Some((index, entry.port.stepped()?, self.systems.get(entry.handler?)?.place.schedule()?))
        })
    }

    /// The state, for code that only reads it or that ends the loop.
    pub fn state(&mut self) -> &mut AnyValue {
        self.state.get()
    }

    /// Says whom ticks ask to start a task or the grace period.
    pub fn set_owner(&mut self, owner: Arc<dyn Owner>) {
        self.cold.owner = Some(owner);
        self.renew_context();
    }

    /// Moves the loop to another clock: the moment that the old one calls `old_now` is `new_now` on the new one.
    pub fn restart_clock(&mut self, old_now: Duration, new_now: Duration) {
        self.timer.restart_clock(old_now, new_now);
    }

    /// Ends the loop as it stands, between frames.
    pub fn hand_over(&mut self) {
        self.life = Life::HandedOver { finished: matches!(self.life, Life::Finished) };
    }

    /// Brings the copies that ticks read up to date.
    fn renew_context(&mut self) {
        let source = self.seams.as_ref().and_then(|seams| seams.source.as_ref());
        let context = self.context.get_or_insert_default();
        context.owner.clone_from(&self.cold.owner);
        context.systems = self.cold.infos.clone();
        (context.is_replay, context.strict_timers) = (source.is_some(), source.is_some_and(|s| s.has_strict_timers()));
        context.schedules = self.timer.schedules().into();
        context.wakes.copy_from(&self.cold.wakes);
        context.branch = self.cold.branch;
        context.speed = self.cold.requested_speed;
    }

    /// Asks for what the loop points to. The loop itself should have been asked for a while before.
    #[inline]
    pub fn prefetch_parts(&self) {
        prefetch::value(&*self.systems);
        prefetch::value(self.timer.schedules());
        self.seams.iter().for_each(|seams| prefetch::value(&**seams));
    }

    /// The last of three rounds.
    #[inline]
    pub fn prefetch_listeners(&self) {
        self.seams.iter().for_each(|seams| seams.prefetch_listeners());
    }

    /// Asks for what the systems have captured, a while after [`prefetch_parts`](Self::prefetch_parts).
    #[inline]
    pub fn prefetch_systems(&self) {
        self.seams.iter().for_each(|seams| seams.prefetch_list());
        for entry in &self.systems {
            if let Run::Call(run) = &entry.run {
                prefetch::bytes(std::ptr::from_ref(&**run).addr(), size_of_val(&**run).min(1));
            }
        }
    }
}

impl<T: StateCell + ?Sized> Drop for SimOf<T> {
    fn drop(&mut self) {
        self.drop_systems();
        fence::discard(self.state.take());
    }
}
