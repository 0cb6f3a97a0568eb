use std::fmt;
use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::blocks::{BlockReader, BlockWriter, Kind, MAX_RECORD_BYTES};
use super::format::{END_REASONS, Opening};
use super::{codec, landing};
use crate::model::{Encoding, EndReason, Error, ReplayError};

/// A loop as it stood between two frames: its state, timer, schedules, switches, wake times, and every input that it
/// had accepted and not handled. [`Builder::restore`](crate::Builder::restore) goes on from it as if it had never
/// stopped.
///
/// **Values captured inside systems are not saved,** and neither are background tasks, sleeping tasks or presence.
/// Keep whatever the simulation depends on in the state.
///
/// Its reading and writing block, so keep them off the loop's threads if the state is large.
#[derive(Clone)]
pub struct Snapshot(Arc<(Opening, Vec<u8>)>);

impl Snapshot {
    pub(super) fn new(opening: Opening, state: Vec<u8>) -> Self {
        Self(Arc::new((opening, state)))
    }

    pub(super) fn opening(&self) -> &Opening {
        &self.0.0
    }

    pub(super) fn state_bytes(&self) -> Result<(&[u8], Encoding), ReplayError> {
        Ok((&self.0.1, self.opening().state.ok_or(ReplayError::Corrupt { offset: 0, problem: "it holds no state" })?))
    }

    /// Writes a file, atomically: a crash in mid-save leaves the earlier file of that name whole. A symbolic link is
    /// followed, and stays.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or the path names something other than a file, such as a folder or a FIFO.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        Ok(landing::save(self, path.as_ref(), &|| true)?)
    }

    /// Reads a file.
    ///
    /// # Errors
    ///
    /// As [`read`](Self::read).
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Self::read(BufReader::new(File::open(path).map_err(ReplayError::io(format!("open the snapshot {path:?}")))?))
    }

    /// Writes the bytes of a snapshot file to any writer.
    ///
    /// # Errors
    ///
    /// If the writer fails.
    pub fn write(&self, writer: impl Write) -> Result<(), Error> {
        Ok(self.write_blocks(writer)?.map_err(ReplayError::io("write the snapshot"))?)
    }

    pub(super) fn write_blocks(&self, writer: impl Write) -> Result<std::io::Result<()>, ReplayError> {
        let (opening, state) = &*self.0;
        Ok(BlockWriter::new(writer, Kind::Snapshot).write(&[&opening.to_bytes(state.len())?, state]))
    }

    /// Reads the bytes of a snapshot file from any reader, to its end.
    ///
    /// # Errors
    ///
    /// If the reader fails, or the bytes are foreign, newer, cut off or corrupt.
    pub fn read(reader: impl Read) -> Result<Self, Error> {
        Self::read_up_to(reader, MAX_RECORD_BYTES)
    }

    /// Like [`read`](Self::read), for a snapshot that may take at most this many bytes of memory.
    ///
    /// # Errors
    ///
    /// [`TooLarge`](ReplayError::TooLarge), as soon as the first block has been read; and as [`read`](Self::read).
    pub fn read_up_to(reader: impl Read, max_bytes: usize) -> Result<Self, Error> {
        let mut blocks = BlockReader::new(reader, Kind::Snapshot, max_bytes)?;
        let (opening, state) = Opening::read(&mut blocks)?;
        blocks.expect_end()?;
        Ok(Self::new(opening, state))
    }

    /// Reads the state, with no loop: to show a saved match, or to find out how to build its loop.
    ///
    /// # Errors
    ///
    /// If it cannot be read as a `T`.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let (bytes, encoding) = self.state_bytes()?;
        let unreadable = |problem| ReplayError::mismatch(format!("its state cannot be read as this type: {problem}"));
        Ok(codec::decode(bytes, encoding).map_err(unreadable)?)
    }

    /// The [game version](crate::Builder::game_version) of the loop that was saved.
    pub fn game_version(&self) -> &str {
        &self.opening().game_version
    }

    /// The number of its last frame.
    pub fn frame(&self) -> u64 {
        self.opening().saved.timer.frame()
    }

    /// Its simulated time.
    pub fn elapsed(&self) -> Duration {
        self.opening().saved.timer.elapsed()
    }

    /// The [branch](crate::Status::branch) that its loop was in.
    pub fn branch(&self) -> u64 {
        self.opening().saved.branch
    }

    /// Whether its loop was paused.
    pub fn is_paused(&self) -> bool {
        self.opening().saved.timer.is_paused()
    }

    /// Whether it was saved at the end of a loop that had [stopped itself](crate::EndReason::Finished). Restoring it
    /// would play on past that end.
    pub fn is_finished(&self) -> bool {
        self.opening().saved.finished
    }

    /// Why its loop ended, if it was saved by that end or by a hand-over; `None` if the loop went on running.
    ///
    /// A file in format 1 tells only [`Finished`](EndReason::Finished) from the rest.
    pub fn end_reason(&self) -> Option<EndReason> {
        END_REASONS.get(usize::from(self.opening().end?)).copied()
    }

    /// Whether any code had stopped half way through changing the state; see
    /// [`Ending::may_be_half_updated`](crate::Ending::may_be_half_updated).
    pub fn may_be_half_updated(&self) -> bool {
        self.opening().saved.half_updated
    }
}

impl fmt::Debug for Snapshot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut snapshot = f.debug_struct("Snapshot");
        snapshot.field("game_version", &self.game_version()).field("frame", &self.frame()).finish_non_exhaustive()
    }
}
