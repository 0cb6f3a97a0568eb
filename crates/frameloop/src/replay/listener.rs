//! The loop's side of a recorder: it turns what it hears into records.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use super::blocks::push_record;
use super::builder::Checksum;
use super::format::Record;
use super::pipe::Pipe;
use crate::base::log::log;
use crate::base::throttle::Throttle;
use crate::base::wait::BoxFuture;
use crate::link::Link;
use crate::model::{AnyValue, Cause, Change, Codec, Ending, Fault, ReplayError, SystemId, Timer};
use crate::sim::{Listener, Sim};

/// How long `pause` waits for the flush. The loop is paused either way, and its caller must get an answer.
const PAUSE_PATIENCE: Duration = Duration::from_secs(2);

/// How often an advance that waits for the writer looks whether it has been cut.
const ADVANCE_PATIENCE: Duration = Duration::from_millis(50);

/// A frame hands its records over when it ends, or when it has this many bytes.
const STAGED_BYTES: usize = 1 << 16;

pub(super) fn encode_state(codec: Codec, state: &mut AnyValue) -> Result<Vec<u8>, ReplayError> {
    (codec.encode)(state).map_err(ReplayError::unsaveable("the state"))
}

pub(super) struct RecordingListener {
    link: Arc<Link>,
    /// Those of the loop's ports, in their order.
    handlers: Vec<SystemId>,
    pipe: Arc<Pipe>,
    staged: Vec<u8>,
    checksum: Option<Checksum>,
    /// Of the frame under way, if it is due for one.
    frame_checksum: Option<u64>,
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

impl RecordingListener {
    /// `opening_bytes` have just gone into the pipe.
    pub fn new(
        sim: &Sim,
        link: &Arc<Link>,
        pipe: Arc<Pipe>,
        checksum: Option<Checksum>,
        state: Option<Codec>,
        max_backlog: usize,
        opening_bytes: usize,
    ) -> Self {
        Self {
            link: link.clone(),
            handlers: sim.ports().iter().map(|entry| sim.handler(entry).id()).collect(),
            pipe,
            staged: Vec::new(),
            checksum,
            frame_checksum: None,
            state,
            max_backlog: max_backlog as u64,
            state_bytes: opening_bytes as u64,
            unwritten: Some(opening_bytes as u64),
            running: !sim.timer().is_paused(),
            gap_log: Throttle::default(),
        }
    }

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
        self.pipe.fail(&self.link.about.name, error);
    }

    fn checksum(&mut self, state: Option<&mut AnyValue>) -> Result<Option<u64>, ReplayError> {
        self.checksum.as_mut().zip(state).map(|(checksum, state)| checksum.of(state)).transpose()
    }

    fn gap(&mut self, what: String) -> Record {
        if self.gap_log.allows(self.link.mailbox.home().now_ns()) {
            log!(warn, "loop" = self.link.name(), "the recording cannot hold {what}");
        }
        Record::Gap(what)
    }

    /// Waits on tokio's blocking pool, which keeps paused time from running ahead meanwhile.
    fn wait(&self, wait: impl FnOnce(&Pipe) + Send + 'static) -> BoxFuture<'static, ()> {
        let (runtime, pipe) = (self.link.mailbox.home().runtime().clone(), self.pipe.clone());
        self.pipe.hurry();
        Box::pin(async move { drop(runtime.spawn_blocking(move || wait(&pipe)).await) })
    }
}

impl Listener for RecordingListener {
    fn changed(&mut self, change: &Change) {
        self.stage(|_| Ok(Record::Change(change.clone())));
        self.hand_over(true);
    }

    fn updated(&mut self, state: &mut AnyValue) {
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

    fn delivered(&mut self, handler: SystemId, number: u64, value: &dyn Any) {
        let Some(input) = self.handlers.iter().position(|known| *known == handler) else { return };
        self.stage(|this| {
            let port = &this.link.about.ports[input].port;
            let what = || format!("a value of the input {:?}", port.name());
            match port.codec().map(|codec| (codec.encode)(value)) {
                Some(Ok(value)) => Ok(Record::Input { input: input as u32, number, value }),
                Some(Err(problem)) => Err(ReplayError::unsaveable(what())(problem)),
                None => Ok(this.gap(format!("{} (make it with Input::serializable)", what()))),
            }
        });
    }

    fn wants_review(&self, timer: &Timer) -> bool {
        let is_due = |checksum: &Checksum| timer.frame().is_multiple_of(checksum.every_frames);
        self.unwritten.is_some() && self.checksum.as_ref().is_some_and(is_due)
    }

    fn review(&mut self, state: &mut AnyValue) {
        match self.checksum(Some(state)) {
            Ok(checksum) => self.frame_checksum = checksum,
            Err(error) => self.fail(error),
        }
    }

    fn frame_ended(&mut self, cut_after_steps: Option<u64>, fault: Option<&Fault>) {
        // Any other fault can come again in a replay; the end of a grace period cannot.
        if let Some(fault) = fault.filter(|fault| matches!(fault.cause(), Cause::Cancelled(_))) {
            self.stage(|this| Ok(this.gap(format!("the end of the last frame, where {fault}"))));
        }
        self.stage(|this| Ok(Record::FrameEnded { cut_after_steps, checksum: this.frame_checksum.take() }));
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

    fn flush(&mut self) -> Option<BoxFuture<'static, ()>> {
        self.unwritten?;
        let (accepted, name) = (self.pipe.state().accepted, self.link.about.name.clone());
        Some(self.wait(move |pipe| {
            if !pipe.wait(PAUSE_PATIENCE, |state| state.written >= accepted) {
                log!(warn, "loop" = &*name, "paused, but the recording's writer has not caught up");
            }
        }))
    }

    fn ended(&mut self, ending: &Ending, state: &mut AnyValue) -> Option<BoxFuture<'static, ()>> {
        self.stage(|this| Ok(Record::End { checksum: this.checksum(ending.fault().is_none().then_some(state))? }));
        self.hand_over(false);
        self.pipe.close();
        let (grace, name) = (self.link.about.grace, self.link.about.name.clone());
        Some(self.wait(move |pipe| {
            if !pipe.wait(grace, |state| matches!(state.error, Some(ReplayError::Behind { .. }))) {
                let unwritten = pipe.state().unwritten();
                pipe.fail(&name, ReplayError::Behind { unwritten });
            }
        }))
    }
}

impl Drop for RecordingListener {
    fn drop(&mut self) {
        self.pipe.close();
    }
}
