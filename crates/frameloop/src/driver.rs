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
mod frame;
mod serve;
mod settle;
mod stage;

use std::sync::Arc;
use std::time::Duration;

use self::advance::Advancing;
pub(crate) use self::blocking::BLOCK_NS;
use self::cost::Cost;
pub(crate) use self::end::{EndHook, EndPlan, EndSave, FinalState, PendingSave};
pub(crate) use self::serve::Round;
use crate::base::log::Span;
use crate::base::prefetch;
use crate::base::throttle::Throttle;
use crate::link::{Answer, Link, Sleepers, metrics};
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
    pub id: u64,
    cost: Cost,
    /// When the next frame, or the one under way, is due; `u64::MAX` if none is.
    deadline_ns: u64,
    pub link: Arc<Link>,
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
    /// When it is no longer suspected of blocking, or comes back to the rings.
    probation_until: Duration,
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
                probation_until: Duration::ZERO,
            }),
            sim,
        });
        driver.sim.set_owner(driver.link.clone());
        for (_, port, _) in driver.sim.stepped_ports() {
            port.set_clock(now_ns);
        }
        driver.publish(now_ns);
        driver.follow_life();
        driver.settle(now_ns);
        metrics::count_start(&driver.link.about);
        driver
    }

    /// Asks for all that these loops' frames will touch. Each pass follows pointers that the one before has fetched, so for one
    /// loop nothing would arrive any sooner.
    #[inline]
    pub fn prefetch_all(drivers: &[Box<Self>]) {
        if drivers.len() < 2 {
            return;
        }
        for driver in drivers {
            prefetch::value(&**driver);
        }
        for driver in drivers {
            prefetch::bytes(Arc::as_ptr(&driver.link).addr(), Link::HOT_BYTES);
            prefetch::value(&*driver.ports);
            if driver.has_gate {
                prefetch::value(&driver.link.about.gate);
                prefetch::value(&driver.link.life);
            }
            driver.sim.prefetch_parts();
        }
        for driver in drivers {
            if driver.has_gate
                && let Some(gate) = &driver.link.about.gate
            {
                gate.prefetch();
            }
            for entry in driver.ports.iter() {
                prefetch::bytes(Arc::as_ptr(&entry.port).addr(), PORT_HOT_BYTES);
            }
            driver.sim.prefetch_systems();
        }
        for driver in drivers {
            for entry in driver.ports.iter() {
                entry.port.prefetch();
            }
            driver.sim.prefetch_listeners();
        }
    }
}
