//! The bounded buffer between a loop that records and the thread that writes.

use std::io::{self, Write};
use std::mem;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::ReplayError;
use super::blocks::{BlockWriter, Kind};
use crate::base::fence::{self, lock};
use crate::base::log::log;

/// How long bytes wait for company before they are written, which is about what a crash can lose.
const LINGER: Duration = Duration::from_millis(500);

/// This much is written at once, without lingering.
const EAGER_BYTES: usize = 1 << 16;

#[derive(Default)]
pub(super) struct Pipe {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
pub(super) struct State {
    stream: Vec<u8>,
    pub accepted: u64,
    pub written: u64,
    /// Someone is waiting for what has been accepted.
    urgent: bool,
    /// The thread found nothing to write, and sleeps until it is told of more.
    idle: bool,
    closed: bool,
    /// The thread has let go of the writer.
    pub done: bool,
    pub error: Option<ReplayError>,
}

impl State {
    pub fn unwritten(&self) -> u64 {
        self.accepted - self.written
    }
}

impl Pipe {
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Takes the bytes and returns how many are now unwritten, or `None` if the recording has ended.
    pub fn push(&self, bytes: &[u8]) -> Option<u64> {
        let mut state = self.state();
        if state.closed {
            return None;
        }
        let before = state.stream.len();
        state.stream.extend_from_slice(bytes);
        state.accepted += bytes.len() as u64;
        if mem::take(&mut state.idle) || (before < EAGER_BYTES && state.stream.len() >= EAGER_BYTES) {
            self.changed.notify_all();
        }
        Some(state.unwritten())
    }

    pub fn hurry(&self) {
        self.state().urgent = true;
        self.changed.notify_all();
    }

    /// Takes no more. What has been accepted is still written.
    pub fn close(&self) {
        self.state().closed = true;
        self.changed.notify_all();
    }

    pub fn fail(&self, loop_name: &str, error: ReplayError) {
        if self.state().error.is_none() {
            log!(error, "loop" = loop_name, %error, "the recording has ended, and the match goes on");
            self.state().error.get_or_insert(error);
        }
        self.close();
    }

    /// Blocks until `until` holds or the thread is done, for at most `limit`, and says whether either came about.
    pub fn wait(&self, limit: Duration, until: impl Fn(&State) -> bool) -> bool {
        let waited = self.changed.wait_timeout_while(self.state(), limit, |state| !state.done && !until(state));
        !waited.unwrap_or_else(PoisonError::into_inner).1.timed_out()
    }

    pub fn start_writing(self: &Arc<Self>, loop_name: Arc<str>, writer: Box<dyn Write + Send>) -> io::Result<()> {
        let pipe = self.clone();
        let write = move || {
            let written = fence::catch(|| pipe.write_all(BlockWriter::new(writer, Kind::Recording)));
            if let Err(error) = written.unwrap_or_else(|cause| Err(io::Error::other(format!("the writer {cause}")))) {
                pipe.fail(&loop_name, ReplayError::io("write the recording")(error));
            }
            let mut state = pipe.state();
            (state.done, state.stream) = (true, Vec::new());
            pipe.changed.notify_all();
        };
        std::thread::Builder::new().name("frameloop-record".into()).spawn(write).map(drop)
    }

    fn write_all(&self, mut blocks: BlockWriter<impl Write>) -> io::Result<()> {
        let mut stream = Vec::new();
        loop {
            self.wait(LINGER, |state| state.urgent || state.closed || state.stream.len() >= EAGER_BYTES);

            let mut state = self.state();
            stream.clear();
            mem::swap(&mut stream, &mut state.stream);
            state.urgent = false;
            let closed = state.closed;
            if stream.is_empty() && !closed {
                state.idle = true;
                drop(self.changed.wait_while(state, |state| state.idle && !state.closed));
                continue;
            }
            drop(state);

            blocks.write(&stream)?;
            self.state().written += stream.len() as u64;
            self.changed.notify_all();
            if closed {
                return Ok(());
            }
        }
    }
}
