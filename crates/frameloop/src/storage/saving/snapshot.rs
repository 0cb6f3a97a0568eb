use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;

use crate::model::{Encoding, EndReason, Error, ReplayError};
use crate::storage::disk::draft::{Draft, failed, follow_links};
use crate::storage::format::blocks::{BlockReader, BlockWriter, Kind, MAX_RECORD_BYTES, push_record};
use crate::storage::format::codec;
use crate::storage::format::records::{END_REASONS, Opening};
use crate::storage::format::stamp::{Stamp, Time};

/// A loop as it stood between two frames: its state, timer, schedules, switches and wake times, and what was in its
/// ports. That is the inputs that wait, the seats with their values, the kept events and the open requests.
/// [`Builder::restore`](crate::Builder::restore) goes on from it as if it had never stopped.
///
/// **Values captured inside systems are not saved,** and neither are background tasks, sleeping tasks or presence.
/// Keep whatever the simulation depends on in the state.
///
/// The state is encoded on threads that frameloop keeps for that. Its own loop waits and no other does, and your
/// blocking work cannot use those threads up.
///
/// Its reading and writing block, so keep them off the loop's threads if the state is large.
#[derive(Clone)]
pub struct Snapshot(Arc<Parts>);

struct Parts {
    stamp: Stamp,
    opening: Opening,
    state: Vec<u8>,
}

impl Snapshot {
    pub(crate) fn new(stamp: Stamp, opening: Opening, state: Vec<u8>) -> Self {
        Self(Arc::new(Parts { stamp, opening, state }))
    }

    pub(crate) fn stamp(&self) -> &Stamp {
        &self.0.stamp
    }

    pub(crate) fn opening(&self) -> &Opening {
        &self.0.opening
    }

    pub(crate) fn state_bytes(&self) -> Result<(&[u8], Encoding), ReplayError> {
        Ok((
            &self.0.state,
            self.opening().state.ok_or(ReplayError::Corrupt { offset: 0, problem: "it holds no state" })?,
        ))
    }

    /// Writes a file in the place of any other, atomically: a crash in mid-save leaves the earlier file of that name whole. A symbolic link is
    /// followed, and stays.
    ///
    /// # Errors
    ///
    /// If the file cannot be written, or the path names something other than a file, such as a folder or a FIFO.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        let saved = follow_links(path.as_ref()).and_then(|file| self.to_draft(&file)?.replace(&file));
        Ok(saved.map_err(failed(path.as_ref()))?)
    }

    /// Writes it beside this file, ready to take its name.
    pub(crate) fn to_draft(&self, file: &Path) -> io::Result<Draft> {
        Draft::filled(file, |draft| self.write_blocks(draft).map_err(io::Error::other)?)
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

    fn write_blocks(&self, writer: impl Write) -> Result<io::Result<()>, ReplayError> {
        let Parts { stamp, opening, state } = &*self.0;
        let mut head = Vec::new();
        push_record(&mut head, stamp, |_| Ok(0))?;
        Ok(BlockWriter::new(writer, Kind::Snapshot).write(&[&head, &opening.to_bytes(state.len())?, state]))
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
        Ok(Self::read_blocks(BlockReader::new(reader, Kind::Snapshot, max_bytes)?)?)
    }

    fn read_blocks(mut blocks: BlockReader<impl Read>) -> Result<Self, ReplayError> {
        let stamp = Stamp::read(&mut blocks)?;
        let (opening, state) = Opening::read(&mut blocks)?;
        blocks.expect_end()?;
        let stamp = match stamp {
            Some(stamp) => stamp,
            None => Stamp::of_old(&opening.to_bytes(state.len())?, &state),
        };
        Ok(Self::new(stamp, opening, state))
    }

    /// Reads no more of a file than it takes to know whose save it is.
    pub(crate) fn read_stamp(reader: impl Read) -> Result<Stamp, ReplayError> {
        let mut blocks = BlockReader::new(reader, Kind::Snapshot, MAX_RECORD_BYTES)?;
        match Stamp::read(&mut blocks)? {
            Some(stamp) => Ok(stamp),
            None => Ok(Self::read_blocks(blocks)?.stamp().clone()),
        }
    }

    /// Reads the state, with no loop: to show a saved match, or to find out how to build its loop.
    ///
    /// # Errors
    ///
    /// If it cannot be read as a `T`, or one of `T`'s fields looks renamed.
    pub fn state<T: DeserializeOwned>(&self) -> Result<T, Error> {
        let (bytes, encoding) = self.state_bytes()?;
        let unreadable = |problem| ReplayError::mismatch(format!("its state cannot be read as this type: {problem}"));
        Ok(codec::decode_strictly(bytes, encoding).map_err(unreadable)?)
    }

    /// The [game version](crate::Builder::game_version) of the loop that was saved.
    pub fn game_version(&self) -> &str {
        &self.opening().game_version
    }

    /// The number of its last frame.
    pub fn frame(&self) -> u64 {
        self.opening().saved.timer.frame()
    }

    /// Its simulated time. That of an [on-demand](crate::Builder::on_demand) loop goes on while it is a snapshot, unless the
    /// loop was paused or idle, so this is the time that a restore would find now.
    pub fn elapsed(&self) -> Duration {
        let timer = &self.opening().saved.timer;
        match self.stamp().clock.map(|clock| clock.time) {
            None | Some(Time::InFrames) => timer.elapsed(),
            Some(Time::Held | Time::Passing) => timer.elapsed_on_demand(self.stamp().time_passed()),
        }
    }

    /// When it was taken. Files in formats 1 and 2 do not say.
    pub fn taken_at(&self) -> Option<SystemTime> {
        SystemTime::UNIX_EPOCH.checked_add(self.stamp().clock?.taken_at)
    }

    /// When its loop next wants a frame, which may be in the past: for an on-demand loop, its earliest wake time, or at once
    /// if a value waits. There is no such time if the loop was paused, idle or finished, or had nothing to wake for; nor in
    /// a file in format 1 or 2.
    pub fn next_frame_at(&self) -> Option<SystemTime> {
        self.taken_at()?.checked_add(self.stamp().clock?.next_frame_in?)
    }

    /// The [branch](crate::Status::branch) that its loop was in.
    pub fn branch(&self) -> u64 {
        self.opening().saved.branch
    }

    /// Whether its loop was paused.
    pub fn is_paused(&self) -> bool {
        self.opening().saved.timer.is_paused()
    }

    /// Whether it was saved at the end of a loop that had [stopped itself](crate::EndReason::Finished). Its match is not played on:
    /// see [`restore`](crate::Builder::restore).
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
