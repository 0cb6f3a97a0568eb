//! All that happens to one loop, in the order in which it happens on the runtime's one thread.

mod answer;
mod ports;

use std::fmt::Debug;
use std::sync::{Arc, Mutex};

use frameloop::{Control, EndReason, Tick};
use tokio::task::yield_now;
use tokio::time::Instant;

pub use self::answer::{Answer, Facts, Why};
pub use self::ports::{Emitted, Heard, SeatCounts, Seated, Told, Travel};
use crate::plan::{Request, Trick};
use crate::script::Command;

/// Far more than a seed needs, so that a loop which runs away cannot take all memory.
const MAX_ENTRIES: usize = 2_000_000;

/// Room for this many spares most journals from being copied as they grow.
const USUAL_ENTRIES: usize = 512;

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
    Controlled {
        system: usize,
        reading: Reading,
        player: u64,
        control: Control<u64>,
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

impl Event {
    pub fn is_of_a_system(&self) -> bool {
        matches!(self, Self::Ran { .. } | Self::Handled { .. } | Self::Controlled { .. } | Self::Woke { .. })
    }
}

/// What can come between any two of the loop's own doings.
#[derive(Clone, Debug, PartialEq)]
pub enum Outside {
    Stall {
        ms: u64,
    },
    Sent(usize, Command),
    Answered(usize, Answer),
    BeganToSend {
        input: usize,
    },
    Offered {
        input: usize,
        value: u64,
        shared: bool,
        waited: bool,
        outcome: Offer,
    },
    Cleared {
        input: usize,
        values: Vec<u64>,
    },
    Interrupted,
    FrameRequested,
    Gate {
        is_shut: bool,
    },
    Entered,
    Left,
    AskedToEnd(EndReason),
    TaskEnded {
        dropped: bool,
    },
    WorkBegan {
        attempt: u64,
        request: Request,
    },
    WorkEnded {
        attempt: u64,
        dropped: bool,
    },
    /// The number of the last event that readers could see, just after another was sent.
    Released(u64),
    Followed(Heard),
    Read {
        from: u64,
        heard: Heard,
    },
    /// By a new reader, from the cursor of the last such.
    Resumed(Heard),
    Seat(u64, Seated),
    Travel(Travel),
    Broadcast {
        frame: u64,
        elapsed_ns: u64,
    },
    Joined {
        digest: Option<u64>,
        error: Option<Answer>,
    },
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
    pub branch: u64,
    pub number: u64,
    pub delta_ns: u64,
    pub elapsed_ns: u64,
    pub real_ns: u64,
    pub overslept_ns: u64,
}

impl Reading {
    pub fn of(tick: &Tick) -> Self {
        Self {
            frame: tick.frame(),
            branch: tick.branch(),
            number: tick.number(),
            delta_ns: tick.delta().as_nanos() as u64,
            elapsed_ns: tick.elapsed().as_nanos() as u64,
            real_ns: tick.real_elapsed().as_nanos() as u64,
            overslept_ns: tick.overslept().as_nanos() as u64,
        }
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
        Self { origin, entries: Arc::new(Mutex::new(Vec::with_capacity(USUAL_ENTRIES))) }
    }

    pub fn write(&self, event: Event) {
        let mut entries = self.entries.lock().unwrap();
        if entries.len() < MAX_ENTRIES {
            entries.push((self.origin.elapsed().as_millis() as u64, event));
        }
    }

    pub fn note(&self, outside: Outside) {
        self.write(Event::Outside(outside));
    }

    pub fn len(&self) -> usize {
        self.entries.lock().unwrap().len()
    }

    pub fn take(&self) -> Vec<Entry> {
        std::mem::take(&mut *self.entries.lock().unwrap())
    }
}

/// Yields until nothing has been written for this many yields in a row.
pub async fn until_quiet(yields: u32, written: impl Fn() -> usize) {
    let (mut quiet, mut before) = (0, written());
    while quiet < yields {
        yield_now().await;
        let after = written();
        (quiet, before) = (if after == before { quiet + 1 } else { 0 }, after);
    }
}

pub fn same<T: PartialEq + Debug>(
    rule: &str,
    mut first: impl Iterator<Item = T>,
    mut second: impl Iterator<Item = T>,
) -> Result<(), String> {
    loop {
        match (first.next(), second.next()) {
            (None, None) => return Ok(()),
            (a, b) if a != b => return Err(format!("{rule}:\n  first  {a:?}\n  second {b:?}")),
            _ => {}
        }
    }
}
