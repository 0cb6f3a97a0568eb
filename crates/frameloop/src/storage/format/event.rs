//! From records, in a file or in memory, to what happened.

use std::sync::Arc;

use frameloop_core::SavedFrame;

use super::keyframe::Keyframe;
use super::records::{Opening, Record, Records};
use crate::model::{Change, ReplayError, SeatOutcome};

/// What happened next in a match.
pub(crate) enum Recorded {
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

pub(crate) struct Frame {
    pub times: SavedFrame,
    pub values: Vec<Value>,
    pub cut_after_steps: Option<u64>,
    pub checksum: Option<u64>,
    /// The first thing in it that could not be recorded.
    pub gap: Option<String>,
}

/// What a handler got.
pub(crate) struct Value {
    /// Its port's position in the file's list.
    pub port: usize,
    /// Of the step or frame that handled it.
    pub number: u64,
    /// Set for a seat.
    pub control: Option<SeatOutcome>,
    pub bytes: Option<Vec<u8>>,
}

pub(crate) struct Events<R> {
    pub records: R,
    /// How many the opening lists.
    ports: usize,
}

impl<R: Records> Events<R> {
    pub fn new(records: R, opening: &Opening) -> Self {
        Self { records, ports: opening.saved.ports.len() }
    }

    pub fn next(&mut self) -> Result<Recorded, ReplayError> {
        let Some((record, value)) = self.records.next_record()? else { return Ok(Recorded::CutOff) };
        Ok(match record {
            Record::FrameBegan(times) => return self.rest_of_frame(times),
            Record::Change(change) => Recorded::Change(change),
            Record::State => Recorded::State(value.into()),
            Record::Gap(what) => Recorded::Gap(what),
            Record::Keyframe(opening) => Recorded::Keyframe(self.keyframe(*opening, value)?),
            Record::Rewound(opening) => Recorded::Rewound(self.keyframe(*opening, value)?),
            Record::Branched(branch) => Recorded::Branched(branch),
            Record::End { checksum } => Recorded::End { checksum },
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

    fn rest_of_frame(&mut self, times: SavedFrame) -> Result<Recorded, ReplayError> {
        let mut values = Vec::new();
        let mut gap = None;
        while let Some((record, value)) = self.records.next_record()? {
            match record {
                Record::Value { port, number } if (port as usize) < self.ports => {
                    values.push(Value { port: port as usize, number, control: None, bytes: Some(value) });
                }
                Record::Control { port, number, player, outcome } if (port as usize) < self.ports => {
                    let bytes = outcome.has_new_value().then_some(value);
                    values.push(Value {
                        port: port as usize,
                        number,
                        control: Some(SeatOutcome { player, outcome }),
                        bytes,
                    });
                }
                Record::Gap(what) => gap = gap.or(Some(what)),
                Record::FrameEnded { cut_after_steps, checksum } => {
                    return Ok(Recorded::Frame(Frame { times, values, cut_after_steps, checksum, gap }));
                }
                _ => return Err(self.records.corrupt("a frame holds something that none can")),
            }
        }
        Ok(Recorded::CutOff)
    }
}
