use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use crate::model::{Error, ReplayError};
use crate::storage::format::blocks::{BlockReader, FilePosition, Kind, MAX_RECORD_BYTES};
use crate::storage::format::event::{Events, Recorded};
use crate::storage::format::keyframe::Keyframe;
use crate::storage::format::records::Opening;

/// A recording that is open for [`Builder::replay`](crate::Builder::replay). Only its start has been read.
pub struct Recording {
    events: Events<BlockReader<Reader>>,
    pub(crate) opening: Opening,
    /// The opening's, until a replay takes it.
    pub(crate) state: Vec<u8>,
    /// A frame with a gap in it comes out after that gap.
    held: Option<Recorded>,
}

enum Reader {
    Forward(Box<dyn Read + Send>),
    /// With the offset at which the recording starts.
    Seekable(Box<dyn ReadAndSeek>, u64),
}

trait ReadAndSeek: Read + Seek + Send {}

impl<R: Read + Seek + Send> ReadAndSeek for R {}

impl Read for Reader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Forward(reader) => reader.read(buffer),
            Self::Seekable(reader, _) => reader.read(buffer),
        }
    }
}

impl Recording {
    /// Opens a file. A replay of it can [`seek`](crate::replay::Replay::seek) both ways, unless it is a pipe.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        let file = File::open(path).map_err(ReplayError::io(format!("open the recording {path:?}")))?;
        Self::seekable(BufReader::new(file))
    }

    /// Starts to read from any reader. A replay of it can only go forward.
    ///
    /// # Errors
    ///
    /// If the reader fails, or the bytes are foreign, newer or corrupt at their start. Damage further on is found when
    /// the replay gets there.
    pub fn read(reader: impl Read + Send + 'static) -> Result<Self, Error> {
        Self::of(Reader::Forward(Box::new(reader)))
    }

    /// Like [`read`](Self::read), for a replay that can [`seek`](crate::replay::Replay::seek) both ways.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn seekable(mut reader: impl Read + Seek + Send + 'static) -> Result<Self, Error> {
        match reader.stream_position() {
            Ok(start) => Self::of(Reader::Seekable(Box::new(reader), start)),
            Err(_) => Self::read(reader),
        }
    }

    fn of(reader: Reader) -> Result<Self, Error> {
        let mut blocks = BlockReader::new(reader, Kind::Recording, MAX_RECORD_BYTES)?;
        let (opening, state) = Opening::read(&mut blocks)?;
        Ok(Self { events: Events::new(blocks, &opening), opening, state, held: None })
    }

    /// The [game version](crate::Builder::game_version) of the loop that was recorded.
    pub fn game_version(&self) -> &str {
        &self.opening.game_version
    }

    /// The text given to [`Recorder::with_note`](crate::replay::Recorder::with_note); or the fault, in a file of a
    /// [flight recorder](crate::Builder::flight_recorder).
    pub fn note(&self) -> &str {
        &self.opening.note
    }

    /// The frame that it starts after: 0, unless it began with a restore or in the middle of a match.
    pub fn first_frame(&self) -> u64 {
        self.opening.saved.timer.frame()
    }

    pub(crate) fn format(&self) -> u16 {
        self.events.records.version()
    }

    pub(crate) fn can_seek(&self) -> bool {
        matches!(self.events.records.reader(), Reader::Seekable(..))
    }

    pub(crate) fn bytes_read(&self) -> u64 {
        self.events.records.bytes_read()
    }

    /// Where the next event that has not been read starts.
    pub(crate) fn position(&self) -> FilePosition {
        self.events.records.position()
    }

    fn go_to(&mut self, position: FilePosition) -> Result<(), ReplayError> {
        self.events.records.go_to(position, |reader, offset| match reader {
            Reader::Seekable(reader, start) => reader.seek(SeekFrom::Start(*start + offset)).map(drop),
            Reader::Forward(_) => Err(io::ErrorKind::NotSeekable.into()),
        })
    }

    /// Reads the keyframe at this position, or the opening, and goes on from there.
    pub(crate) fn keyframe_at(&mut self, position: FilePosition) -> Result<Keyframe, ReplayError> {
        self.held = None;
        self.go_to(position)?;
        if position == FilePosition::START {
            return Opening::read(&mut self.events.records).map(|(opening, state)| Keyframe {
                opening,
                state,
                whole_checksum: None,
            });
        }
        match self.events.next()? {
            Recorded::Keyframe(keyframe) | Recorded::Rewound(keyframe) => Ok(std::sync::Arc::unwrap_or_clone(keyframe)),
            _ => Err(ReplayError::misuse("the recording has changed since it was opened")),
        }
    }

    /// Shows `look` all of the recording after its opening, and then goes on where it was.
    pub(crate) fn skim<T>(&mut self, look: impl FnOnce(&mut Self) -> T) -> Result<T, ReplayError> {
        let position = self.position();
        let held = self.held.take();
        let seen = self.keyframe_at(FilePosition::START).map(|_| look(self));
        self.held = held;
        self.go_to(position).and(seen)
    }

    /// Whether the gap that has just come out is inside the next frame.
    pub(crate) fn is_before_frame_with_gap(&self) -> bool {
        self.held.is_some()
    }

    pub(crate) fn next(&mut self) -> Result<Recorded, ReplayError> {
        let mut event = self.held.take().map_or_else(|| self.events.next(), Ok)?;
        if let Recorded::End { .. } = event {
            self.events.records.expect_end()?;
        } else if let Recorded::Frame(frame) = &mut event
            && let Some(what) = frame.gap.take()
        {
            self.held = Some(std::mem::replace(&mut event, Recorded::Gap(what)));
        }
        Ok(event)
    }
}

impl fmt::Debug for Recording {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recording").field("game_version", &self.game_version()).finish_non_exhaustive()
    }
}
