use std::io;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::sync::Arc;

use crate::base::log::OneLine;
use crate::model::SystemInfo;

/// Why a recording or a snapshot cannot be made, read or replayed. It comes inside
/// [`Error::Replay`](crate::Error::Replay).
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum ReplayError {
    /// Reading or writing failed.
    #[error("could not {action}: {error}")]
    #[non_exhaustive]
    Io {
        /// What was tried.
        action: String,
        /// What the system said.
        error: Arc<io::Error>,
    },
    /// The file is something else.
    #[error("this is not a frameloop {expected}: it is {found}")]
    #[non_exhaustive]
    Foreign {
        /// "recording" or "snapshot".
        expected: &'static str,
        /// What it is instead.
        found: &'static str,
    },
    /// The file comes from a later release of frameloop.
    #[error("the file has format version {found}, newer than the {supported} that this program reads: upgrade it")]
    #[non_exhaustive]
    Newer {
        /// The file's format version.
        found: u16,
        /// The latest that this release reads.
        supported: u16,
    },
    /// The file is damaged, or too short to hold anything.
    #[error("the file is corrupt{}: {problem}", if *offset == 0 { String::new() } else { format!(" near byte {offset}") })]
    #[non_exhaustive]
    Corrupt {
        /// Where the damaged block starts, or 0 if that is not known.
        offset: u64,
        /// What is wrong there.
        problem: &'static str,
    },
    /// The file holds more than the reader was told to take in.
    #[error("the file holds {bytes} bytes in one piece, and the limit is {limit}")]
    #[non_exhaustive]
    TooLarge {
        /// The size of the state, with what waited in the ports.
        bytes: usize,
        /// The reader's limit.
        limit: usize,
    },
    /// The file's game version, schedules, inputs, switches or types are not the builder's.
    #[error("the file does not fit this game: {}", OneLine(problem))]
    #[non_exhaustive]
    Mismatch {
        /// What differs.
        problem: String,
    },
    /// A state or an input could not be serialized, or the checksum function panicked.
    #[error("could not save {what}: {}", OneLine(problem))]
    #[non_exhaustive]
    Unsaveable {
        /// What was being saved.
        what: String,
        /// What went wrong.
        problem: String,
    },
    /// The path that a loop is to be saved to holds something that the loop must not replace, or is another loop's.
    #[error("cannot save to {path:?}: {problem}")]
    #[non_exhaustive]
    Occupied {
        /// The path.
        path: PathBuf,
        /// What is there, and what to do about it.
        problem: String,
    },

    /// The loop's last save must not replace the one before, and has been written beside it.
    #[error("{cause}; the rejected save is kept as {kept_as:?}")]
    #[non_exhaustive]
    Rejected {
        /// Why it was rejected.
        cause: Box<Self>,
        /// The file that holds it.
        kept_as: PathBuf,
    },

    /// The snapshot's match is over, so it cannot be restored.
    #[error("the snapshot's match is over: {problem}")]
    #[non_exhaustive]
    Finished {
        /// How it ended, and what to do instead.
        problem: String,
    },

    /// The writer was too slow, so the recording was ended and the match went on.
    #[error("the recording's writer fell behind, with {unwritten} bytes unwritten")]
    #[non_exhaustive]
    Behind {
        /// How many bytes were waiting.
        unwritten: u64,
    },
    /// Something happened in the match that the recording could not hold. Running again goes on without it.
    #[error("the recording lacks something that happened after frame {after_frame}: {}", OneLine(what))]
    #[non_exhaustive]
    Gap {
        /// The last frame that is whole.
        after_frame: u64,
        /// What is missing, and how to capture it.
        what: String,
    },
    /// The replay's state is not the recorded one; or the frames that a rewind ran again did not come out as they did live.
    #[error("desync: the replay differs from the recording {}", between(*last_good, *frame))]
    #[non_exhaustive]
    Desync {
        /// The last frame whose checksum matched, if any did.
        last_good: Option<u64>,
        /// The frame at which the difference was found.
        frame: u64,
    },
    /// Two runs of one recording differ.
    #[error(
        "system {:?} ({}, run {number}, frame {frame}) is not deterministic: two replays first differ after it",
        system.name(),
        system.place()
    )]
    #[non_exhaustive]
    NotDeterministic {
        /// The first system after which the checksums differ.
        system: SystemInfo,
        /// The number of its step, or of the frame outside Fixed.
        number: u64,
        /// The frame.
        frame: u64,
    },
    /// A rewind or a seek was asked for a frame that the kept past, or the recording's last branch, does not have.
    #[error("frame {frame} is not in the timeline, which has the frames {} to {}", frames.start(), frames.end())]
    #[non_exhaustive]
    NotKept {
        /// The frame that was asked for.
        frame: u64,
        /// Those that there are.
        frames: RangeInclusive<u64>,
    },
    /// A recorder or a replay was asked for something that it cannot do.
    #[error("{problem}")]
    #[non_exhaustive]
    Misuse {
        /// What was asked, and what would be right.
        problem: String,
    },
}

fn between(last_good: Option<u64>, frame: u64) -> String {
    match last_good {
        Some(last_good) => format!("between frames {last_good} and {frame}"),
        None => format!(
            "at frame {frame}, the first that was checked: does it start from the same state? If the state's fields have changed, \
             count game_version up, and add upgrade_from"
        ),
    }
}

impl ReplayError {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io { action: action.into(), error: error.into() }
    }

    pub(crate) fn mismatch(problem: impl Into<String>) -> Self {
        Self::Mismatch { problem: problem.into() }
    }

    pub(crate) fn misuse(problem: impl Into<String>) -> Self {
        Self::Misuse { problem: problem.into() }
    }

    pub(crate) fn unsaveable(what: impl Into<String>) -> impl FnOnce(String) -> Self {
        move |problem| Self::Unsaveable { what: what.into(), problem }
    }
}
