use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use frameloop_core::SavedFrame;

use super::ReplayError;
use super::blocks::{BlockReader, Kind, MAX_RECORD_BYTES};
use super::format::{Opening, Record};
use crate::model::{Change, Error, Outcome};

/// A recording that is open for [`Builder::replay`](crate::Builder::replay). Only its start has been read.
pub struct Recording {
    blocks: BlockReader<Box<dyn Read + Send>>,
    pub(super) opening: Opening,
    /// The opening's, until a replay takes it.
    pub(super) state: Vec<u8>,
    /// A frame with a gap in it comes out after that gap.
    held: Option<Event>,
}

/// What happened next in a match.
pub(super) enum Event {
    Frame(Frame),
    Change(Change),
    State(Arc<Vec<u8>>),
    Gap(String),
    End {
        checksum: Option<u64>,
    },
    /// The file stops here without an end, as after a crash.
    CutOff,
}

pub(super) struct Frame {
    pub times: SavedFrame,
    pub values: Vec<Value>,
    pub cut_after_steps: Option<u64>,
    pub checksum: Option<u64>,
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

impl Recording {
    /// Opens a file.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::read(BufReader::new(File::open(path).map_err(ReplayError::io(format!("open the recording {path:?}")))?))
    }

    /// Starts to read from any reader.
    ///
    /// # Errors
    ///
    /// If the reader fails, or the bytes are foreign, newer or corrupt at their start. Damage further on is found when
    /// the replay gets there.
    pub fn read(reader: impl Read + Send + 'static) -> Result<Self, Error> {
        let mut blocks = BlockReader::new(Box::new(reader) as Box<dyn Read + Send>, Kind::Recording, MAX_RECORD_BYTES)?;
        let (opening, state) = Opening::read(&mut blocks)?;
        Ok(Self { blocks, opening, state, held: None })
    }

    /// The [game version](crate::Builder::game_version) of the loop that was recorded.
    pub fn game_version(&self) -> &str {
        &self.opening.game_version
    }

    /// The text given to [`Recorder::with_note`](super::Recorder::with_note).
    pub fn note(&self) -> &str {
        &self.opening.note
    }

    pub(super) fn is_format_1(&self) -> bool {
        self.blocks.version() == 1
    }

    pub(super) fn bytes_read(&self) -> u64 {
        self.blocks.bytes_read()
    }

    pub(super) fn next(&mut self) -> Result<Event, ReplayError> {
        if let Some(held) = self.held.take() {
            return Ok(held);
        }
        let Some((record, value)) = Record::read(&mut self.blocks)? else { return Ok(Event::CutOff) };
        Ok(match record {
            Record::FrameBegan(times) => return self.rest_of_frame(times),
            Record::Change(change) => Event::Change(change),
            Record::State => Event::State(value.into()),
            Record::Gap(what) => Event::Gap(what),
            Record::End { checksum } => self.blocks.expect_end().map(|()| Event::End { checksum })?,
            Record::Value { .. } | Record::Control { .. } | Record::FrameEnded { .. } => {
                return Err(self.blocks.corrupt("a part of a frame stands outside any"));
            }
        })
    }

    fn rest_of_frame(&mut self, times: SavedFrame) -> Result<Event, ReplayError> {
        let (mut values, mut gap) = (Vec::new(), None);
        while let Some((record, value)) = Record::read(&mut self.blocks)? {
            match record {
                Record::Value { port, number } if (port as usize) < self.opening.saved.ports.len() => {
                    values.push(Value { port: port as usize, number, control: None, bytes: Some(value) });
                }
                Record::Control { port, number, player, outcome }
                    if (port as usize) < self.opening.saved.ports.len() =>
                {
                    let bytes = outcome.has_new_value().then_some(value);
                    values.push(Value { port: port as usize, number, control: Some((player, outcome)), bytes });
                }
                Record::Gap(what) => gap = gap.or(Some(what)),
                Record::FrameEnded { cut_after_steps, checksum } => {
                    let frame = Event::Frame(Frame { times, values, cut_after_steps, checksum });
                    let Some(what) = gap else { return Ok(frame) };
                    self.held = Some(frame);
                    return Ok(Event::Gap(what));
                }
                _ => return Err(self.blocks.corrupt("a frame holds something that none can")),
            }
        }
        Ok(Event::CutOff)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("game_version", &self.game_version()).finish_non_exhaustive()
    }
}
