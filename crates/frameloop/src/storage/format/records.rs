//! What the files hold, in format version 3.
//!
//! The order of these variants and fields *is* the format, and every later release must read it. A change needs a new
//! version, with a reader for this one beside that of [`version_1`].
//!
//! Version 2 has the same records, but a snapshot does not begin with a [`Stamp`](super::stamp::Stamp), and the order of
//! a hash set counts in its checksums.

mod version_1;

use std::io::Read;

use frameloop_core::SavedFrame;
use serde::{Deserialize, Serialize};

use super::blocks::{BlockReader, UNREADABLE, push_record};
use crate::model::{Change, ChecksumKind, Encoding, EndReason, Outcome, ReplayError};
use crate::sim::Saved;

/// The first record of a recording, the last of a snapshot, and a keyframe: a loop between two frames.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Opening {
    pub game_version: String,
    pub note: String,
    /// Of every user's value in the file but the opening's state.
    pub encoding: Encoding,
    pub saved: Saved,
    /// Why the loop ended, if it did with this snapshot: a place in [`END_REASONS`].
    pub end: Option<u8>,
    pub checksum: Option<(ChecksumKind, u64)>,
    /// Set if the state follows.
    pub state: Option<Encoding>,
}

/// Add new ones at the end.
pub(crate) const END_REASONS: [EndReason; 6] = [
    EndReason::Shutdown,
    EndReason::Cancelled,
    EndReason::Finished,
    EndReason::HandedOver,
    EndReason::Dropped,
    EndReason::RuntimeGone,
];

/// Every further record of a recording.
#[derive(Serialize, Deserialize)]
pub(crate) enum Record {
    FrameBegan(SavedFrame),
    /// A value follows. `port` counts in the opening's list, and `number` is the step's, or the frame's outside Fixed.
    Value {
        port: u32,
        number: u64,
    },
    FrameEnded {
        cut_after_steps: Option<u64>,
        checksum: Option<u64>,
    },
    Change(Change),
    /// The state after an `update` follows.
    State,
    /// Something that could not be captured.
    Gap(String),
    /// The loop ended. A file without this was cut off.
    End {
        checksum: Option<u64>,
    },
    /// Like `Value`, for a seat. Its value follows only if it is new.
    Control {
        port: u32,
        number: u64,
        player: u64,
        outcome: Outcome,
    },
    /// The loop as it stood. Its state follows.
    Keyframe(Box<Opening>),
    /// The loop as a rewind left it, when it went on or ended there. Its state follows.
    Rewound(Box<Opening>),
    /// It went on from an earlier frame than it had reached, in the branch with this number.
    Branched(u64),
}

impl Opening {
    /// The record, up to where a state of this many bytes follows.
    pub fn to_bytes(&self, state_bytes: usize) -> Result<Vec<u8>, ReplayError> {
        let mut bytes = Vec::new();
        push_record(&mut bytes, self, |_| Ok(state_bytes))?;
        Ok(bytes)
    }

    /// Reads the opening of any format, and the state.
    pub fn read(blocks: &mut BlockReader<impl Read>) -> Result<(Self, Vec<u8>), ReplayError> {
        let read = if blocks.version() == 1 { version_1::read_opening(blocks)? } else { blocks.next()? };
        match read {
            Some((Self { state: None, .. }, state)) if !state.is_empty() => Err(blocks.corrupt(UNREADABLE)),
            read => read.ok_or_else(|| blocks.cut_off()),
        }
    }
}

/// Where records are read from: a file, or the kept past.
pub(crate) trait Records {
    /// The next record, and the value that follows it.
    fn next_record(&mut self) -> Result<Option<(Record, Vec<u8>)>, ReplayError>;
    fn corrupt(&self, problem: &'static str) -> ReplayError;
}

impl<R: Read> Records for BlockReader<R> {
    fn next_record(&mut self) -> Result<Option<(Record, Vec<u8>)>, ReplayError> {
        let Some((record, value)) = self.next()? else { return Ok(None) };
        let value = match record {
            Record::Value { .. } | Record::State if self.version() == 1 => version_1::without_length(value),
            Record::Value { .. } | Record::State | Record::Keyframe(_) | Record::Rewound(_) => Some(value),
            Record::Control { outcome, .. } if outcome.has_new_value() => Some(value),
            _ => value.is_empty().then_some(value),
        };
        Ok(Some((record, value.ok_or_else(|| self.corrupt(UNREADABLE))?)))
    }

    fn corrupt(&self, problem: &'static str) -> ReplayError {
        Self::corrupt(self, problem)
    }
}
