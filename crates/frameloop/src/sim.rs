//! One loop as a plain value. It starts no task and reads no clock: it is handed the time, and says what comes next.
//! (Its systems can start tasks, through their ticks and ports.)
//!
//! ```text
//! begin_due_frame(now), or begin_advance(plan)
//! for each stage that it visits:   begin_stage, then run_stage until Progress::Done
//! end_frame(now)
//! between frames:                  change, update, begin_publishing, settle, save, load
//! ```
//!
//! Optional parts plug into three seams, and nowhere else:
//!
//! | seam | what it is for |
//! | --- | --- |
//! | a [`Source`] | says what each frame covers and what each port delivers; without one the loop is live |
//! | [`Listener`]s | hear what moved the simulation; one of them can be the [`Archive`] that keeps it |
//! | `save` and `load` | turn the loop into values and back, in place; each port saves its own part |

mod branch;
mod change;
mod damage;
mod demand;
mod frame;
mod guard;
mod plan;
mod run;
#[cfg(feature = "replay")]
mod save;
mod seams;
mod system;
#[cfg(test)]
mod tests;
mod turn;

use std::sync::Arc;
use std::time::Duration;

use self::branch::Timeline;
pub(crate) use self::branch::{Aside, ExchangeState};
use self::damage::Damage;
use self::demand::Demand;
pub(crate) use self::demand::News;
pub(crate) use self::frame::{Advance, FrameEnd};
pub(crate) use self::guard::Condition;
use self::guard::Guards;
pub(crate) use self::plan::order::Ordering;
pub(crate) use self::plan::{Plan, Rules};
pub(crate) use self::run::{Progress, Runner, SLICE_NS, SLICE_STEPS, run_frame, run_stage};
#[cfg(feature = "replay")]
pub(crate) use self::save::{Saved, SavedPort};
use self::seams::Seams;
pub(crate) use self::seams::{Archive, Delivery, Listener, Look, Reviewer, SimEvent, Source};
pub(crate) use self::system::{Declared, Run};
pub(crate) use self::turn::Faulted;
use crate::base::{fence, prefetch};
use crate::model::{
    AnyValue, CatchUp, Error, Fault, FaultPolicy, Owner, PlaceId, Rate, Reading, Requests, Stage, SystemInfo,
    TickContext, Timer,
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
    /// A replay has met such a fault. It runs no frame, but serves commands, and can load a keyframe.
    AtFault(Fault),
    /// It goes on elsewhere, from a snapshot.
    HandedOver {
        finished: bool,
    },
}

impl Life {
    #[inline]
    fn fault(&self) -> Option<&Fault> {
        if let Self::Faulted(fault) | Self::AtFault(fault) = self { Some(fault) } else { None }
    }
}

/// The frame under way.
struct Frame {
    /// The stages that it still has to visit, one bit each.
    to_visit: u8,
    /// Set while the handler at the cursor is in the middle of its values; see [`Feed`](crate::ports::Feed).
    deliver_until: Option<u64>,
    /// The reviewer has had its look at the state.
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
    requested_speed: f64,
    declared: DeclaredTime,
    demand: Demand,
    damage: Damage,
    timeline: Timeline,
    /// Set if the builder has said anything about saving.
    #[cfg(feature = "replay")]
    save_rules: Option<Arc<crate::model::SaveRules>>,
}

/// The builder's settings of the timer, whatever commands have made of them. A restore compares them with a snapshot's.
struct DeclaredTime {
    rate: Rate,
    schedule_rates: Box<[Rate]>,
    catch_up: CatchUp,
    /// A command has replaced that policy, so a snapshot keeps the new one.
    catch_up_changed: bool,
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
        self.cold.damage.half_updated
    }

    pub fn is_in_frame(&self) -> bool {
        self.timer.is_in_frame()
    }

    /// Drops what the systems and listeners have captured, and leaves a loop that does nothing.
    pub fn drop_systems(&mut self) {
        fence::discard_all(std::mem::take(&mut self.systems));
        fence::discard(self.seams.take());
        self.cold.guards = None;
        self.cold.timeline.present = None;
        #[cfg(feature = "replay")]
        drop(self.cold.save_rules.take());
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
        self.is_finished() && !self.cold.demand.has_run_out
    }

    /// Its set end, if it has one.
    pub fn stop_at(&self) -> Option<Duration> {
        self.cold.demand.stop_at
    }

    /// Whether it has ended where it stood, so that not even a command may touch it.
    #[inline]
    pub fn is_halted(&self) -> bool {
        matches!(self.life, Life::Faulted(_) | Life::HandedOver { .. })
    }

    /// The fault that has broken off its last frame, live or recorded.
    #[inline]
    pub fn fatal_fault(&self) -> Option<&Fault> {
        self.life.fault()
    }

    /// Fails if it stands in the middle of a frame that a fault has broken off.
    pub fn check_whole(&self) -> Result<(), Error> {
        self.fatal_fault().map_or(Ok(()), |fault| Err(fault.clone().into()))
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
        context.is_replay = source.is_some();
        context.timer_slack = source.map(|source| source.timer_slack()).unwrap_or_default();
        context.schedules = self.timer.schedules().into();
        context.wakes.copy_from(&self.cold.demand.wakes);
        context.branch = self.cold.timeline.branch;
        context.speed = self.cold.requested_speed;
    }

    /// Asks for what the loop points to. The loop itself should have been asked for a while before.
    #[inline]
    pub fn prefetch_parts(&self) {
        prefetch::value(&*self.systems);
        prefetch::value(self.timer.schedules());
        if let Some(seams) = &self.seams {
            prefetch::value(&**seams);
        }
    }

    /// The last of three rounds.
    #[inline]
    pub fn prefetch_listeners(&self) {
        if let Some(seams) = &self.seams {
            seams.prefetch_listeners();
        }
    }

    /// Asks for what the systems have captured, a while after [`prefetch_parts`](Self::prefetch_parts).
    #[inline]
    pub fn prefetch_systems(&self) {
        if let Some(seams) = &self.seams {
            seams.prefetch_parts();
        }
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
