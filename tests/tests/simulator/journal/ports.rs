//! What the users of outputs and seats, and those who rewind or save a loop, write down.

use std::ops::RangeInclusive;

use frameloop::{Event, RecvError, SeatStatus, Timing};

use super::{Answer, Offer};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Emitted {
    pub number: u64,
    pub frame: u64,
    pub branch: u64,
    pub value: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Heard {
    Event(Emitted),
    Missed(u64),
    End,
    Nothing,
}

impl From<Result<Event<u64>, RecvError>> for Heard {
    fn from(read: Result<Event<u64>, RecvError>) -> Self {
        match read {
            Ok(event) => {
                let (number, frame, branch) = (event.number(), event.frame(), event.branch());
                Self::Event(Emitted { number, frame, branch, value: event.into_value() })
            }
            Err(error) => error.missed().map_or(Self::End, Self::Missed),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Seated {
    Joined(Offer),
    /// With the seat's counts just after it, unless the loop has ended.
    Sent {
        step: u64,
        value: u64,
        outcome: Offer,
        counts: Option<Box<SeatCounts>>,
    },
    Told(Told),
    Left,
    Dropped,
}

/// All that a client can read in a timing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Told {
    pub branch: u64,
    pub step: u64,
    pub steps_per_second: f64,
    pub early_secs: Option<f64>,
}

impl Told {
    pub fn of(timing: &Timing) -> Self {
        Self {
            branch: timing.branch(),
            step: timing.step(),
            steps_per_second: timing.steps_per_second(),
            early_secs: timing.early_secs(),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct SeatCounts {
    pub buffered: usize,
    pub fresh: u64,
    pub late: u64,
    pub repeated: u64,
    pub missing: u64,
    pub stale: u64,
    pub replaced: u64,
    pub refused: u64,
}

impl SeatCounts {
    pub fn of(status: SeatStatus) -> Box<Self> {
        Box::new(Self {
            buffered: status.buffered(),
            fresh: status.fresh(),
            late: status.late(),
            repeated: status.repeated(),
            missing: status.missing(),
            stale: status.stale(),
            replaced: status.replaced(),
            refused: status.refused(),
        })
    }
}

/// A rewind or a save. Nothing else is done to any loop between its first entry and its last.
#[derive(Clone, Debug, PartialEq)]
pub enum Travel {
    Rewinding {
        to: u64,
        kept: RangeInclusive<u64>,
        /// The frame that differs if it is run again.
        desyncs_in: Option<u64>,
    },
    /// A system has made a frame that is run again differ.
    Desynced,
    Saving {
        stops: bool,
    },
    /// The future of a hand-over has been dropped. The answer is that of a look at the state.
    HandOverCancelled,
    Answered(Answer),
    /// What the last snapshot says, just before it is restored. Its next frame counts from when it was taken.
    Unpacked {
        elapsed_ns: u64,
        next_frame_in_ns: Option<u64>,
    },
    /// The digest of the state after a rewind, and the one that the publisher had seen when that answered.
    Shown {
        digest: u64,
        published: u64,
    },
    /// A new version was given the snapshot, and says nothing of the values in this input, which it lacks.
    Upgraded {
        stranded: Option<usize>,
        refused: bool,
    },
}
