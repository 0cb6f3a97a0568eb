use std::fmt;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::pipe::Pipe;
use crate::base::fence::lock;
use crate::model::{Error, ReplayError};
use crate::storage::disk::shared_file::SharedFile;
use crate::storage::format::records::Opening;

/// Over an hour of a quiet 60 Hz match, or many seconds of a very busy one.
const DEFAULT_MAX_BACKLOG: usize = 16 << 20;

/// Writes down one loop; see [`Builder::record`](crate::Builder::record).
///
/// A few threads do the writing for all recorders, twice a second, so a running loop never waits. If the writer
/// fails or falls too far behind, the recording ends, the error is logged and kept for [`result`](Self::result), and
/// the match goes on. An advance waits for the writer instead; `pause` flushes it; and the loop's end waits for it,
/// within the grace period.
///
/// A writer that stalls holds up no other. A crash of the process loses at most the last half second. Nothing is synced
/// to disk, so a power cut can lose more.
#[derive(Clone)]
pub struct Recorder {
    writer: Arc<Mutex<Option<Box<dyn Write + Send>>>>,
    pipe: Arc<Pipe>,
    note: String,
    pub(crate) max_backlog: usize,
}

impl Recorder {
    /// Records to any writer. It gets whole blocks, so it needs no buffer.
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        let writer = Arc::new(Mutex::new(Some(Box::new(writer) as Box<dyn Write + Send>)));
        Self { writer, pipe: Arc::default(), note: String::new(), max_backlog: DEFAULT_MAX_BACKLOG }
    }

    /// Records to a new file.
    ///
    /// Up to 32 recordings keep their files open. Any further one opens its file for each write, so do not move or
    /// change that before the recording has ended.
    ///
    /// # Errors
    ///
    /// If the file cannot be made, or exists already: no recording is overwritten unasked.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Ok(Self::new(SharedFile::create(path).map_err(ReplayError::io(format!("create the recording {path:?}")))?))
    }

    /// Adds a text that [`Recording::note`](crate::replay::Recording::note) gives back before the replay starts, such as the
    /// seed to build the state from.
    #[must_use]
    pub fn with_note(self, note: impl Into<String>) -> Self {
        Self { note: note.into(), ..self }
    }

    /// Sets how many bytes may wait for the writer, besides one captured state. The default is 16 MiB.
    #[must_use]
    pub fn with_max_backlog(self, bytes: usize) -> Self {
        Self { max_backlog: bytes, ..self }
    }

    /// Whether all is well so far. Once the loop has ended, `Ok` means that the whole recording has been written.
    ///
    /// # Errors
    ///
    /// The error that ended the recording.
    pub fn result(&self) -> Result<(), Error> {
        self.pipe.state().error.clone().map_or(Ok(()), |error| Err(error.into()))
    }

    /// Starts the file with this opening, and returns the pipe to it.
    pub(crate) fn start(self, loop_name: Arc<str>, opening: Opening, state: Vec<u8>) -> Result<Arc<Pipe>, ReplayError> {
        let head = Opening { note: self.note, ..opening }.to_bytes(state.len())?;
        let in_use = || ReplayError::misuse("the recorder is already in use: it records one loop, so make a new one");
        self.pipe.start(loop_name, lock(&self.writer).take().ok_or_else(in_use)?);
        self.pipe.push(&head, Some(state));
        self.pipe.hurry();
        Ok(self.pipe)
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("result", &self.result()).finish_non_exhaustive()
    }
}
