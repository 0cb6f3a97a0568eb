//! All that happens to one loop, in the order in which it happens on the runtime's one thread.

use std::sync::{Arc, Mutex, MutexGuard};

use frameloop::{Cause, CutBy, EndReason, Error, Fault, Rate, Status, Tick, TimeError};
use tokio::time::Instant;

use crate::plan::Trick;
use crate::script::Command;

/// Far more than a seed needs, so that a loop which runs away cannot take all memory.
const MAX_ENTRIES: usize = 2_000_000;

#[derive(Clone, Debug, PartialEq)]
pub enum Event {
    Spawned,
    Ran {
        system: usize,
        reading: Reading,
        alpha: f64,
        trick: Trick,
        worked: bool,
    },
    Handled {
        system: usize,
        reading: Reading,
        value: u64,
    },
    /// A system's wait is over: it went on, or its future was dropped.
    Woke {
        dropped: bool,
    },
    /// The loop is between frames, and has just served this command; or one of a flood.
    Served(Option<usize>),
    HookRan {
        reason: EndReason,
        half_updated: bool,
        digest: u64,
    },
    Outside(Outside),
}

/// What can come between any two of the loop's own doings.
#[derive(Clone, Debug, PartialEq)]
pub enum Outside {
    Stall { ms: u64 },
    Sent(usize, Command),
    Answered(usize, Answer),
    BeganToSend { input: usize },
    Offered { input: usize, value: u64, shared: bool, waited: bool, outcome: Offer },
    Cleared { input: usize, values: Vec<u64> },
    Interrupted,
    FrameRequested,
    Entered,
    Left,
    AskedToEnd(EndReason),
    TaskEnded { dropped: bool },
    Broadcast { frame: u64, elapsed_ns: u64 },
    Joined { digest: Option<u64>, error: Option<Answer> },
    LastStatus(Box<Facts>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Offer {
    Accepted,
    Full,
    Ended,
    GaveUp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Reading {
    pub frame: u64,
    pub number: u64,
    pub delta_ns: u64,
    pub elapsed_ns: u64,
    pub real_ns: u64,
}

impl Reading {
    pub fn of(tick: &Tick) -> Self {
        Self {
            frame: tick.frame(),
            number: tick.number(),
            delta_ns: tick.delta().as_nanos() as u64,
            elapsed_ns: tick.elapsed().as_nanos() as u64,
            real_ns: tick.real_elapsed().as_nanos() as u64,
        }
    }
}

/// The part of a status that the model predicts.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    pub frame: u64,
    pub elapsed_ns: u64,
    pub dropped_ns: u64,
    pub rate: Rate,
    pub speed: i64,
    pub paused: bool,
    pub idle: bool,
    pub faults: u64,
    /// Steps, rate and switch.
    pub schedules: Vec<(u64, Rate, bool)>,
}

impl Facts {
    pub fn of(status: &Status) -> Box<Self> {
        Box::new(Self {
            frame: status.frame(),
            elapsed_ns: status.elapsed().as_nanos() as u64,
            dropped_ns: status.dropped().as_nanos() as u64,
            rate: status.rate(),
            speed: (status.speed() * 1e3).round() as i64,
            paused: status.is_paused(),
            idle: status.is_idle(),
            faults: status.faults(),
            schedules: status.schedules().iter().map(|s| (s.steps(), s.rate(), s.is_enabled())).collect(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    Panic,
    Error,
    Timeout,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Status(Box<Facts>),
    Digest(u64),
    Slept,
    /// The caller dropped its future.
    GaveUp,
    NotPaused,
    BadSpeed,
    UnknownName,
    DisabledSchedule,
    TooLong,
    ClosurePanicked,
    HookFailed,
    Cut {
        by: CutBy,
        elapsed_ns: u64,
    },
    Fault {
        system: String,
        frame: u64,
        step: Option<u64>,
        why: Why,
    },
    Ended(EndReason),
    Unexpected(String),
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        match error {
            Error::NotPaused { .. } => Self::NotPaused,
            Error::Time(TimeError::SpeedOutOfRange { .. }) => Self::BadSpeed,
            Error::Time(TimeError::UnknownSchedule { .. }) | Error::UnknownName { .. } => Self::UnknownName,
            Error::Time(TimeError::DisabledSchedule { .. }) => Self::DisabledSchedule,
            Error::Time(TimeError::TooLong { .. }) => Self::TooLong,
            Error::Closure(Cause::Panic(_)) => Self::ClosurePanicked,
            Error::EndHook(_) => Self::HookFailed,
            Error::AdvanceCut { by, elapsed, .. } => Self::Cut { by, elapsed_ns: elapsed.as_nanos() as u64 },
            Error::Fault(fault) => fault.into(),
            Error::Ended { reason, .. } => Self::Ended(reason),
            other => Self::Unexpected(other.to_string()),
        }
    }
}

impl From<Fault> for Answer {
    fn from(fault: Fault) -> Self {
        let why = match fault.cause() {
            Cause::Panic(_) => Why::Panic,
            Cause::Error(_) => Why::Error,
            Cause::Timeout(_) => Why::Timeout,
            Cause::Cancelled(_) => Why::Cancelled,
            other => return Self::Unexpected(other.to_string()),
        };
        Self::Fault { system: fault.system().into(), frame: fault.frame(), step: fault.step(), why }
    }
}

/// An event and its time, in milliseconds of tokio's clock.
pub type Entry = (u64, Event);

#[derive(Clone)]
pub struct Journal {
    origin: Instant,
    entries: Arc<Mutex<Vec<Entry>>>,
}

impl Journal {
    pub fn new(origin: Instant) -> Self {
        Self { origin, entries: Arc::default() }
    }

    pub fn write(&self, event: Event) {
        let mut entries = self.entries();
        if entries.len() < MAX_ENTRIES {
            entries.push((self.origin.elapsed().as_millis() as u64, event));
        }
    }

    pub fn note(&self, outside: Outside) {
        self.write(Event::Outside(outside));
    }

    pub fn entries(&self) -> MutexGuard<'_, Vec<Entry>> {
        self.entries.lock().unwrap()
    }
}
