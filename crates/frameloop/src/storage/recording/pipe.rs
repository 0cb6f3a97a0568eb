//! The bounded buffer between a loop that records and the threads that write.

use std::io::{self, Write};
use std::mem;
use std::pin::pin;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use crate::base::fence::{self, lock};
use crate::base::log::log;
use crate::base::shield::shield;
use crate::base::time::hold_paused_time;
use crate::base::wait::race;
use crate::model::ReplayError;
use crate::storage::disk::writers;
use crate::storage::format::blocks::{BlockWriter, Kind};

/// How long a runtime that shuts down waits for a recording's last write.
const EXIT_PATIENCE: Duration = Duration::from_secs(1);

/// How long bytes wait for company before they are written, which is about what a crash can lose.
const LINGER: Duration = Duration::from_millis(450);

/// The wait is rounded up to this, so that thousands of recordings share few wake-ups.
const LINGER_GRID: Duration = Duration::from_millis(50);

/// This much is written at once, without lingering.
const EAGER_BYTES: usize = 1 << 16;

/// A write that is not synced takes far less, unless its writer has stalled.
const WRITE_PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Pipe {
    state: Mutex<State>,
    progress: Notify,
}

#[derive(Default)]
pub(crate) struct State {
    /// Small records share the last part, and a state is a part of its own, so that it is not copied.
    parts: Vec<Vec<u8>>,
    pub accepted: u64,
    pub written: u64,
    phase: Phase,
    /// `None` before the start, and while a thread has it.
    writer: Option<BlockWriter<Box<dyn Write + Send>>>,
    loop_name: Arc<str>,
    /// Someone is waiting for what has been accepted.
    urgent: bool,
    closed: bool,
    pub error: Option<ReplayError>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    /// There is nothing to write.
    #[default]
    Idle,
    /// A timer will queue it.
    Lingering,
    Queued,
    /// Since this time.
    Writing(Instant),
    /// The writer has been dropped.
    Done,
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

    pub fn start(&self, loop_name: Arc<str>, writer: Box<dyn Write + Send>) {
        let mut state = self.state();
        state.loop_name = loop_name;
        state.writer = Some(BlockWriter::new(writer, Kind::Recording));
    }

    /// Takes the bytes, and then those of `large`. Returns how many are now unwritten, or `None` if the recording has
    /// ended.
    pub fn push(self: &Arc<Self>, bytes: &[u8], large: Option<Vec<u8>>) -> Option<u64> {
        let mut state = self.state();
        if state.closed {
            return None;
        }
        match state.parts.last_mut().filter(|last| last.len() < EAGER_BYTES) {
            Some(last) => last.extend_from_slice(bytes),
            None => state.parts.push(bytes.to_vec()),
        }
        state.accepted += (bytes.len() + large.as_ref().map_or(0, Vec::len)) as u64;
        state.parts.extend(large);
        self.schedule(&mut state);
        Some(state.unwritten())
    }

    pub fn hurry(self: &Arc<Self>) {
        let mut state = self.state();
        state.urgent = !state.parts.is_empty();
        self.schedule(&mut state);
    }

    /// Takes no more. What has been accepted is still written.
    pub fn close(self: &Arc<Self>) {
        let mut state = self.state();
        state.closed = true;
        self.schedule(&mut state);
    }

    pub fn fail(self: &Arc<Self>, error: ReplayError) {
        let mut state = self.state();
        let name = state.error.is_none().then(|| state.loop_name.clone());
        state.error.get_or_insert_with(|| error.clone());
        drop(state);
        if let Some(name) = name {
            log!(error, "loop" = &*name, %error, "the recording has ended, and the match goes on");
        }
        self.close();
        self.progress.notify_waiters();
    }

    /// Waits until `until` holds or all is written, for at most `limit` of real time, and says whether either came
    /// about. With `from_turn`, the time that it waits for a thread does not count.
    pub async fn wait(&self, limit: Duration, from_turn: bool, until: impl Fn(&State) -> bool) -> bool {
        let is_over = || Some(self.state()).is_some_and(|state| state.phase == Phase::Done || until(&state));
        if is_over() {
            return true;
        }
        let _hold = hold_paused_time();
        let since = Instant::now();
        let over = async {
            loop {
                let progress = pin!(self.progress.notified());
                if is_over() {
                    return;
                }
                progress.await;
            }
        };
        let began = || match self.state().phase {
            Phase::Writing(began) if from_turn => Some(began),
            Phase::Queued if from_turn => None,
            _ => Some(since),
        };
        shield(race(over, writers::overrun(limit, began))).await;
        is_over()
    }

    /// Blocks until a pipe that has been closed is written, so that a process which is exiting does not cut it off.
    pub fn finish_before_exit(&self) {
        writers::wait_before_exit(EXIT_PATIENCE, || {
            Some(self.state()).is_some_and(|state| state.phase == Phase::Done || state.error.is_some())
        });
    }

    /// Sees to it that what is waiting gets written.
    #[inline]
    fn schedule(self: &Arc<Self>, state: &mut State) {
        let is_urgent = state.urgent || state.closed || state.unwritten() >= EAGER_BYTES as u64;
        match state.phase {
            Phase::Idle | Phase::Lingering if is_urgent => self.queue(state),
            Phase::Idle if !state.parts.is_empty() => self.linger(state),
            _ => {}
        }
    }

    fn queue(self: &Arc<Self>, state: &mut State) {
        let pipe = self.clone();
        state.phase = Phase::Queued;
        writers::run(WRITE_PATIENCE, move || pipe.write());
    }

    fn linger(self: &Arc<Self>, state: &mut State) {
        static GRID_START: LazyLock<Instant> = LazyLock::new(Instant::now);
        let cells = (GRID_START.elapsed() + LINGER).as_millis().div_ceil(LINGER_GRID.as_millis());
        let pipe = Arc::downgrade(self);
        let time = *GRID_START + Duration::from_millis((cells * LINGER_GRID.as_millis()) as u64);
        state.phase = Phase::Lingering;
        let hurry = move || {
            if let Some(pipe) = pipe.upgrade() {
                pipe.hurry();
            }
        };
        if writers::at(time, hurry).is_err() {
            self.queue(state);
        }
    }

    /// Writes all that is waiting, on one of the shared threads.
    fn write(self: &Arc<Self>) {
        let mut state = self.state();
        let parts = mem::take(&mut state.parts);
        let mut writer = state.writer.take();
        let is_last = state.closed;
        state.phase = Phase::Writing(Instant::now());
        state.urgent = false;
        drop(state);

        let written = fence::catch(|| writer.as_mut().map_or(Ok(()), |writer| writer.write(&parts)));
        let written = written.unwrap_or_else(|panic| Err(io::Error::other(format!("the writer {panic}"))));
        let failed = written.map_err(|error| self.fail(ReplayError::io("write the recording")(error))).is_err();
        if is_last || failed {
            fence::discard(writer.take());
        }

        let mut state = self.state();
        if failed {
            state.parts.clear();
        } else {
            state.written += parts.iter().map(|part| part.len() as u64).sum::<u64>();
        }
        state.phase = if writer.is_some() { Phase::Idle } else { Phase::Done };
        state.writer = writer;
        self.schedule(&mut state);
        drop(state);
        self.progress.notify_waiters();
    }
}
