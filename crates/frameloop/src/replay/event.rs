//! From records, in a file or in memory, to what happened.

use std::sync::Arc;

use frameloop_core::SavedFrame;

use super::format::{Opening, Record};
use super::keyframe::Keyframe;
use crate::model::{Change, Outcome, ReplayError};

pub(super) trait Records {
    /// The next record, and the value that follows it.
    fn next_record(&mut self) -> Result<Option<(Record, Vec<u8>)>, ReplayError>;
    fn corrupt(&self, problem: &'static str) -> ReplayError;
}

/// What happened next in a match.
pub(super) enum Event {
    Frame(Frame),
    Change(Change),
    State(Arc<Vec<u8>>),
    Gap(String),
    /// Nothing happened: this is how the loop stood.
    Keyframe(Arc<Keyframe>),
    Rewound(Arc<Keyframe>),
    Branched(u64),
    End {
        checksum: Option<u64>,
    },
    /// The records stop here without an end, as after a crash.
    CutOff,
}

pub(super) struct Frame {
    pub times: SavedFrame,
    pub values: Vec<Value>,
    pub cut_after_steps: Option<u64>,
    pub checksum: Option<u64>,
    /// The first thing in it that could not be recorded.
    pub gap: Option<String>,
}

/// What a handler got.
pub(super) struct Value {
    /// Its port's position in the file's list.
    pub port: usize,
    /// Of the step or frame that handled it.
    pub number: u64,
    /// Set for a seat.
    pub control: Option<(u64, Outcome)>,
    pub bytes: Option<Vec<u8>>,
}

pub(super) struct Events<R> {
    pub records: R,
    /// How many the opening lists.
    ports: usize,
}

impl<R: Records> Events<R> {
    pub fn new(records: R, opening: &Opening) -> Self {
        Self { records, ports: opening.saved.ports.len() }
    }

    pub fn next(&mut self) -> Result<Event, ReplayError> {
        let Some((record, value)) = self.records.next_record()? else { return Ok(Event::CutOff) };
        Ok(match record {
            Record::FrameBegan(times) => return self.rest_of_frame(times),
            Record::Change(change) => Event::Change(change),
            Record::State => Event::State(value.into()),
            Record::Gap(what) => Event::Gap(what),
            Record::Keyframe(opening) => Event::Keyframe(self.keyframe(*opening, value)?),
            Record::Rewound(opening) => Event::Rewound(self.keyframe(*opening, value)?),
            Record::Branched(branch) => Event::Branched(branch),
            Record::End { checksum } => Event::End { checksum },
            Record::Value { .. } | Record::Control { .. } | Record::FrameEnded { .. } => {
                return Err(self.records.corrupt("a part of a frame stands outside any"));
            }
        })
    }

    fn keyframe(&self, opening: Opening, state: Vec<u8>) -> Result<Arc<Keyframe>, ReplayError> {
        if opening.saved.ports.len() == self.ports && opening.state.is_some() {
            Ok(Arc::new(Keyframe { opening, state, whole_checksum: None }))
        } else {
            Err(self.records.corrupt("a keyframe is not of this loop"))
        }
    }

    fn rest_of_frame(&mut self, times: SavedFrame) -> Result<Event, ReplayError> {
        let (mut values, mut gap) = (Vec::new(), None);
        while let Some((record, value)) = self.records.next_record()? {
            match record {
                Record::Value { port, number } if (port as usize) < self.ports => {
                    values.push(Value { port: port as usize, number, control: None, bytes: Some(value) });
                }
                Record::Control { port, number, player, outcome } if (port as usize) < self.ports => {
                    let bytes = outcome.has_new_value().then_some(value);
                    values.push(Value { port: port as usize, number, control: Some((player, outcome)), bytes });
                }
                Record::Gap(what) => gap = gap.or(Some(what)),
                Record::FrameEnded { cut_after_steps, checksum } => {
                    return Ok(Event::Frame(Frame { times, values, cut_after_steps, checksum, gap }));
                }
                _ => return Err(self.records.corrupt("a frame holds something that none can")),
            }
        }
        Ok(Event::CutOff)
    }
}
