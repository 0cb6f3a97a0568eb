use std::any::Any;
use std::fmt;
use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::runtime;

use super::blocks::push_record;
use super::builder::Checksum;
use super::format::{Opening, Record};
use super::pipe::Pipe;
use super::{Codec, ReplayError};
use crate::base::guard::lock;
use crate::base::throttle::Throttle;
use crate::base::wait::BoxFuture;
use crate::body::Body;
use crate::link::command::Change;
use crate::link::observer::Observer;
use crate::link::shared::Shared;
use crate::model::system::AnyState;
use crate::{Cause, Ending, Error, Timer};

/// Over an hour of a quiet 60 Hz match, or many seconds of a very busy one.
const DEFAULT_MAX_BACKLOG: usize = 16 << 20;

/// How long `pause` waits for the flush. The loop is paused either way, and its caller must get an answer.
const PAUSE_PATIENCE: Duration = Duration::from_secs(2);

/// How often an advance that waits for the writer looks whether it has been cut.
const ADVANCE_PATIENCE: Duration = Duration::from_millis(50);

/// A frame hands its records over when it ends, or when it has this many bytes.
const STAGED_BYTES: usize = 1 << 16;

/// Writes down one loop; see [`Builder::record`](crate::Builder::record).
///
/// A thread of its own does the writing, at least twice a second, so a running loop never waits. If the writer
/// fails or falls too far behind, the recording ends, the error is logged and kept for [`result`](Self::result), and
/// the match goes on. An advance waits for the writer instead; `pause` flushes it; and the loop's end waits for it,
/// within the grace period.
#[derive(Clone)]
pub struct Recorder {
    writer: Arc<Mutex<Option<Box<dyn Write + Send>>>>,
    pipe: Arc<Pipe>,
    note: String,
    max_backlog: usize,
}

impl Recorder {
    /// Records to any writer. It gets whole blocks, so it needs no buffer.
    pub fn new(writer: impl Write + Send + 'static) -> Self {
        let writer = Arc::new(Mutex::new(Some(Box::new(writer) as Box<dyn Write + Send>)));
        Self { writer, pipe: Arc::default(), note: String::new(), max_backlog: DEFAULT_MAX_BACKLOG }
    }

    /// Records to a new file.
    ///
    /// # Errors
    ///
    /// If the file cannot be made, or exists already: no recording is overwritten unasked.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref();
        Ok(Self::new(File::create_new(path).map_err(ReplayError::io(format!("create the recording {path:?}")))?))
    }

    /// Adds a text that [`Recording::note`](super::Recording::note) gives back before the replay starts, such as the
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

    pub(super) fn install(
        self,
        body: &mut Body,
        mut checksum: Option<Checksum>,
        state: Option<Codec>,
    ) -> Result<(), ReplayError> {
        let mut opening = Opening { note: self.note, ..Opening::of(body) };
        opening.checksum = checksum.as_mut().map(|checksum| checksum.of(body.state.get())).transpose()?;
        opening.state = state.map(|codec| encode_state(codec, body.state.get())).transpose()?;
        let mut staged = Vec::new();
        push_record(&mut staged, &opening)?;

        let in_use = || ReplayError::misuse("the recorder is already in use: it records one loop, so make a new one");
        let writer = lock(&self.writer).take().ok_or_else(in_use)?;
        let (shared, pipe) = (body.shared.clone(), self.pipe);
        pipe.start_writing(shared.about.name.clone(), writer)
            .map_err(ReplayError::io("start the recording's thread"))?;
        pipe.push(&staged);
        pipe.hurry();

        body.tick.observer = Some(Box::new(Scribe {
            runtime: shared.about.actors.runtime().clone(),
            shared,
            pipe,
            staged: Vec::new(),
            checksum,
            state,
            max_backlog: self.max_backlog as u64,
            state_bytes: staged.len() as u64,
            unwritten: Some(staged.len() as u64),
            running: !body.tick.timer.is_paused(),
            gap_log: Throttle::default(),
        }));
        Ok(())
    }
}

impl fmt::Debug for Recorder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Recorder").field("result", &self.result()).finish_non_exhaustive()
    }
}

fn encode_state(codec: Codec, state: &mut AnyState) -> Result<Vec<u8>, ReplayError> {
    (codec.encode)(state).map_err(ReplayError::unsaveable("the state"))
}

/// The loop's side of a recorder.
struct Scribe {
    shared: Arc<Shared>,
    runtime: runtime::Handle,
    pipe: Arc<Pipe>,
    staged: Vec<u8>,
    checksum: Option<Checksum>,
    state: Option<Codec>,
    max_backlog: u64,
    /// The size of the largest state so far, which may wait on top of the backlog.
    state_bytes: u64,
    /// As of the last hand-over; `None` once the recording has ended.
    unwritten: Option<u64>,
    /// Whether the loop keeps real time, and so cannot wait for the writer.
    running: bool,
    gap_log: Throttle<1>,
}

impl Scribe {
    fn stage(&mut self, record: impl FnOnce(&mut Self) -> Result<Record, ReplayError>) {
        if self.unwritten.is_some()
            && let Err(error) = record(self).and_then(|record| push_record(&mut self.staged, &record))
        {
            self.fail(error);
        }
        if self.staged.len() >= STAGED_BYTES {
            self.hand_over(self.running);
        }
    }

    fn hand_over(&mut self, check_backlog: bool) {
        if self.unwritten.is_some() && !self.staged.is_empty() {
            self.unwritten = self.pipe.push(&self.staged);
        }
        self.staged.clear();
        let limit = self.max_backlog.saturating_add(self.state_bytes);
        if let Some(unwritten) = self.unwritten.filter(|unwritten| check_backlog && *unwritten > limit) {
            self.fail(ReplayError::Behind { unwritten });
        }
    }

    fn fail(&mut self, error: ReplayError) {
        self.unwritten = None;
        self.pipe.fail(&self.shared.about.name, error);
    }

    fn checksum(&mut self, state: Option<&mut AnyState>) -> Result<Option<u64>, ReplayError> {
        self.checksum.as_mut().zip(state).map(|(checksum, state)| checksum.of(state)).transpose()
    }

    fn gap(&mut self, what: String) -> Record {
        let about = &self.shared.about;
        if self.gap_log.allows(about.actors.now_ns()) {
            tracing::warn!("loop" = &*about.name, "the recording cannot hold {what}");
        }
        Record::Gap(what)
    }

    /// Waits on tokio's blocking pool, which keeps paused time from running ahead meanwhile.
    fn wait(&self, wait: impl FnOnce(&Pipe) + Send + 'static) -> BoxFuture<'static, ()> {
        let (runtime, pipe) = (self.runtime.clone(), self.pipe.clone());
        self.pipe.hurry();
        Box::pin(async move { drop(runtime.spawn_blocking(move || wait(&pipe)).await) })
    }
}

impl Observer for Scribe {
    fn changed(&mut self, change: &Change) {
        // A pause is written by `paused`, which also hears those from inside.
        if *change != Change::Pause {
            self.stage(|_| Ok(Record::Change(change.clone())));
            self.hand_over(true);
        }
    }

    fn updated(&mut self, state: &mut AnyState) {
        self.stage(|this| match this.state {
            Some(codec) => encode_state(codec, state).map(|state| {
                this.state_bytes = this.state_bytes.max(state.len() as u64);
                Record::State(state)
            }),
            None => Ok(this.gap("an update of the state (use Builder::capture_state, or an input)".into())),
        });
        self.hand_over(true);
    }

    fn frame_began(&mut self, timer: &Timer) {
        self.running = !timer.is_paused();
        self.stage(|_| Ok(Record::FrameBegan(timer.save_frame())));
    }

    fn input_taken(&mut self, system: u32, number: u64, value: &dyn Any) {
        let inputs = &self.shared.about.inputs;
        let Some(input) = inputs.iter().position(|(handler, _)| *handler == system as usize) else { return };
        self.stage(|this| {
            let queue = &this.shared.about.inputs[input].1;
            let what = || format!("a value of the input {:?}", queue.name());
            match queue.codec().map(|codec| (codec.encode)(value)) {
                Some(Ok(value)) => Ok(Record::Input { input: input as u32, number, value }),
                Some(Err(problem)) => Err(ReplayError::unsaveable(what())(problem)),
                None => Ok(this.gap(format!("{} (make it with Input::serializable)", what()))),
            }
        });
    }

    fn frame_ended(&mut self, timer: &Timer, cut_after_steps: Option<u64>, state: Option<&mut AnyState>) {
        // Any other fault can come again in a replay; the end of a grace period cannot.
        let fault = state.is_none().then(|| self.shared.board().settings.fault.clone()).flatten();
        if let Some(fault) = fault.filter(|fault| matches!(fault.cause(), Cause::Cancelled(_))) {
            self.stage(|this| Ok(this.gap(format!("the end of the last frame, where {fault}"))));
        }
        let due = self.checksum.as_ref().is_some_and(|checksum| timer.frame().is_multiple_of(checksum.every_frames));
        self.stage(|this| Ok(Record::FrameEnded { cut_after_steps, checksum: this.checksum(state.filter(|_| due))? }));
        self.hand_over(self.running);
    }

    fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        // Low enough that a loop which resumes after the advance is not behind at once.
        let limit = self.max_backlog / 4;
        self.unwritten.filter(|unwritten| *unwritten > limit)?;
        let state = self.pipe.state();
        self.unwritten = state.error.is_none().then(|| state.unwritten());
        drop(state);
        self.unwritten.filter(|unwritten| *unwritten > limit)?;
        Some(self.wait(move |pipe| {
            pipe.wait(ADVANCE_PATIENCE, |state| state.unwritten() <= limit);
        }))
    }

    fn paused(&mut self) -> Option<BoxFuture<'static, ()>> {
        self.stage(|_| Ok(Record::Change(Change::Pause)));
        self.hand_over(true);
        self.unwritten?;
        let (accepted, name) = (self.pipe.state().accepted, self.shared.about.name.clone());
        Some(self.wait(move |pipe| {
            if !pipe.wait(PAUSE_PATIENCE, |state| state.written >= accepted) {
                tracing::warn!("loop" = &*name, "paused, but the recording's writer has not caught up");
            }
        }))
    }

    fn ended(&mut self, ending: &Ending, state: &mut AnyState) -> Option<BoxFuture<'static, ()>> {
        self.stage(|this| Ok(Record::End { checksum: this.checksum(ending.fault().is_none().then_some(state))? }));
        self.hand_over(false);
        self.pipe.close();
        let (grace, name) = (self.shared.about.grace, self.shared.about.name.clone());
        Some(self.wait(move |pipe| {
            if !pipe.wait(grace, |state| matches!(state.error, Some(ReplayError::Behind { .. }))) {
                let unwritten = pipe.state().unwritten();
                pipe.fail(&name, ReplayError::Behind { unwritten });
            }
        }))
    }
}

impl Drop for Scribe {
    fn drop(&mut self) {
        self.pipe.close();
    }
}
