//! A running loop as the actors pass it along: a [`Sim`] in one box with its [`Link`].
//!
//! Whoever holds the box may touch it, so nothing here needs a lock. The actors decide *when*, and the `Sim` says
//! *what*. The driver does what is left: it reads the clock, measures, logs, posts the status and answers callers.
//! It belongs to no particular ring.

mod advance;
mod awaiting;
mod blocking;
mod cost;
mod end;
mod exit;
mod frame;
mod serve;
mod settle;
mod stage;

use std::sync::Arc;

use self::advance::Advancing;
pub(crate) use self::blocking::BLOCK_NS;
use self::blocking::Record;
use self::cost::Cost;

pub(crate) use self::end::{EndHook, EndPlan, EndSave, Outcome, Saving};
pub(crate) use self::frame::Next;
pub(crate) use self::stage::Progress;
use crate::base::log::Span;
use crate::base::prefetch;
use crate::base::throttle::Throttle;
use crate::link::{Answer, Gate, Link, Sleepers, metrics};
use crate::sim::{Erase, PortEntry, SimOf, StateCell};

/// Of an input: its queue, and the start of its base.
const PORT_HOT_BYTES: usize = 104;

pub(crate) type Driver = DriverOf<dyn StateCell>;

#[repr(C)] // What every frame touches lies together, to keep it in few cache lines.
pub(crate) struct DriverOf<T: Erase + ?Sized> {
    /// Its place in the clock's agenda.
    pub index: u32,
    labels_metrics: bool,
    /// Whether its ports' gauges may be other than zero.
    shows_depth: bool,
    has_seats: bool,
    has_gate: bool,
    id: u64,
    cost: Cost,
    /// When the next frame, or the one under way, is due; `u64::MAX` if none is.
    deadline_ns: u64,
    link: Arc<Link>,
    ports: Arc<[PortEntry]>,
    advance: Option<Box<Advancing>>,
    spans: Option<Box<Spans>>,
    sleepers: Option<Box<Sleepers>>,
    cold: Box<Cold>,
    sim: SimOf<T>,
}

/// What an ordinary frame does not touch.
struct Cold {
    end: EndPlan,
    /// To a call that ended the loop.
    last_answer: Option<Answer>,
    drop_log: Throttle<1>,
    fault_log: Throttle<5>,
    record: Record,
}

struct Spans {
    stage: Option<Span>,
    frame: Span,
}

impl Driver {
    /// `sim` runs on the clock of the link's home, which reads `now_ns`.
    pub fn new<S: Send + 'static>(sim: SimOf<Option<S>>, link: Arc<Link>, end: EndPlan, now_ns: u64) -> Box<Self> {
        let mut driver: Box<Self> = Box::new(DriverOf {
            index: 0,
            labels_metrics: link.about.metric_keys.is_some(),
            shows_depth: true,
            has_seats: sim.ports().iter().any(|entry| entry.port.stepped().is_some()),
            has_gate: link.about.gate.is_some(),
            id: link.about.id,
            cost: Cost::new(link.about.may_block),
            deadline_ns: u64::MAX,
            ports: sim.ports().clone(),
            link,
            advance: None,
            spans: None,
            sleepers: None,
            cold: Box::new(Cold {
                end,
                last_answer: None,
                drop_log: Throttle::default(),
                fault_log: Throttle::default(),
                record: Record::default(),
            }),
            sim,
        });
        driver.sim.set_owner(driver.link.clone());
        driver.set_port_clocks(now_ns);
        driver.publish(now_ns);
        driver.follow_life();
        driver.settle(now_ns);
        metrics::count_start(&driver.link.about);
        driver
    }

    pub fn id(&self) -> u64 {
        self.id
    }

    pub fn link(&self) -> &Arc<Link> {
        &self.link
    }

    /// Asks for what the driver points to. The driver itself should have been asked for a while before.
    #[inline]
    pub fn prefetch_parts(&self) {
        prefetch::bytes(Arc::as_ptr(&self.link).addr(), Link::HOT_BYTES);
        prefetch::value(&*self.ports);
        if self.has_gate {
            prefetch::value(&self.link.about.gate);
            prefetch::value(&self.link.life);
        }
        self.sim.prefetch_parts();
    }

    /// Asks for what those parts point to, a while later again.
    #[inline]
    pub fn prefetch_systems(&self) {
        if self.has_gate {
            self.link.about.gate.iter().for_each(Gate::prefetch);
        }
        self.ports.iter().for_each(|entry| prefetch::bytes(Arc::as_ptr(&entry.port).addr(), PORT_HOT_BYTES));
        self.sim.prefetch_systems();
    }

    /// And last, for the values that wait in the ports, and the listeners.
    #[inline]
    pub fn prefetch_values(&self) {
        self.ports.iter().for_each(|entry| entry.port.prefetch());
        self.sim.prefetch_listeners();
    }
}
