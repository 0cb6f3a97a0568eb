//! The loop's side of a recorder: it turns what it hears into records.

use std::sync::Arc;
use std::time::Duration;

use super::Recorder;
use super::blocks::push_record;
use super::capture::SaveRules;
use super::checksum::Checksum;
use super::codec::Stopwatch;
use super::format::Record;
use super::pipe::Pipe;
use super::ports::how_to_serialize;
use crate::base::log::log;
use crate::base::throttle::Throttle;
use crate::base::wait::BoxFuture;
use crate::link::Link;
use crate::model::{AnyValue, Cause, Change, Encode, Encoding, Ending, Fault, ReplayError, SystemId, Timer};
use crate::ports::PortData;
use crate::sim::{Delivery, Listener, Look, Sim};

/// How long `pause` waits for the flush. The loop is paused either way, and its caller must get an answer.
const PAUSE_PATIENCE: Duration = Duration::from_secs(2);

/// How often an advance that waits for the writer looks whether it has been cut.
const ADVANCE_PATIENCE: Duration = Duration::from_millis(50);

/// A frame hands its records over when it ends, or when it has this many bytes.
const STAGED_BYTES: usize = 1 << 16;

/// The state that a recording starts from, if the builder does not capture it.
pub(super) enum Start<'a> {
    /// The builder's own, which a replay's builder will have too.
    Built,
    /// A snapshot's.
    Restored(&'a [u8], Encoding),
    /// One that was converted from a snapshot's.
    Upgraded,
}

pub(super) struct RecordingListener {
    link: Arc<Link>,
    rules: Arc<SaveRules>,
    /// Those of the loop's ports, in their order.
    handlers: Vec<SystemId>,
    pipe: Arc<Pipe>,
    staged: Vec<u8>,
    checksum: Option<Checksum>,
    /// Of the frame under way, if it is due for one.
    frame_checksum: Option<u64>,
    /// Set if the builder captures the state.
    encode_state: Option<Encode>,
    /// For checksums, and for captured states.
    stopwatches: [Stopwatch; 2],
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
    /// Starts a recording of the loop as it stands.
    pub fn start(
        recorder: Recorder,
        (sim, link, now): (&mut Sim, &Arc<Link>, Duration),
        (mut checksum, encode_state): (Option<Checksum>, Option<Encode>),
        (start, ports): (Start<'_>, Vec<PortData>),
    ) -> Result<Self, ReplayError> {
        let (rules, mut stopwatches) = (SaveRules::of(sim), [Stopwatch::default(), Stopwatch::default()]);
        let mut opening = rules.opening(sim, now);
        opening.saved.ports.iter_mut().zip(ports).for_each(|(saved, data)| saved.data = data);
        if let Some(checksum) = &mut checksum {
            opening.checksum = Some((checksum.kind, stopwatches[0].time(|| checksum.of(sim.state(), false))?));
        }
        let state;
        (state, opening.state) = match (encode_state, &start) {
            (Some(encode), _) => {
                (stopwatches[1].time(|| rules.encode_state(encode, sim.state()))?, Some(rules.encoding))
            }
            (None, Start::Restored(state, encoding)) => (state.to_vec(), Some(*encoding)),
            (None, Start::Built | Start::Upgraded) => (Vec::new(), None),
        };
        let max_backlog = recorder.max_backlog as u64;
        let pipe = recorder.start(link.about.name.clone(), opening, state)?;
        let opening_bytes = pipe.state().accepted;

        let mut listener = Self {
            link: link.clone(),
            rules,
            handlers: sim.handler_ids(),
            pipe,
            staged: Vec::new(),
            checksum,
            frame_checksum: None,
            encode_state,
            stopwatches,
            max_backlog,
            state_bytes: opening_bytes,
            unwritten: Some(opening_bytes),
            running: !sim.timer().is_paused(),
            gap_log: Throttle::default(),
        };
        if let (None, Start::Upgraded) = (encode_state, start) {
            listener.gap("the upgraded state that it starts from (use Builder::capture_state)".into());
            listener.hand_over(None, false);
        }
        Ok(listener)
    }

    #[inline]
    fn stage(&mut self, record: &Record) {
        self.stage_with(record, |_| Ok(0));
    }

    /// See [`push_record`] for `value`.
    #[inline]
    fn stage_with(&mut self, record: &Record, value: impl FnOnce(&mut Vec<u8>) -> Result<usize, ReplayError>) {
        if self.unwritten.is_some()
            && let Err(error) = push_record(&mut self.staged, record, value)
        {
            self.fail(error);
        }
    }

    /// Passes the staged records on, and then the state that belongs to the last of them.
    fn hand_over(&mut self, state: Option<Vec<u8>>, check_backlog: bool) {
        if self.unwritten.is_some() && !self.staged.is_empty() {
            self.unwritten = self.pipe.push(&self.staged, state);
        }
        self.staged.clear();
        let limit = self.max_backlog.saturating_add(self.state_bytes);
        if let Some(unwritten) = self.unwritten.filter(|unwritten| check_backlog && *unwritten > limit) {
            self.fail(ReplayError::Behind { unwritten });
        }
    }

    fn fail(&mut self, error: ReplayError) {
        self.unwritten = None;
        self.pipe.fail(error);
    }

    fn checksum(&mut self, state: &mut AnyValue) -> Option<u64> {
        let checksum = self.checksum.as_mut().filter(|_| self.unwritten.is_some())?;
        self.stopwatches[0].time(|| checksum.of(state, false)).map_err(|error| self.fail(error)).ok()
    }

    fn gap(&mut self, what: String) {
        if self.unwritten.is_some() && self.gap_log.allows(self.link.mailbox.home().now_ns()) {
            log!(warn, "loop" = self.link.name(), "the recording cannot hold {what}");
        }
        self.stage(&Record::Gap(what));
    }
}

impl Listener for RecordingListener {
    fn changed(&mut self, change: &Change) {
        self.stage(&Record::Change(change.clone()));
        self.hand_over(None, true);
    }

    fn updated(&mut self, state: &mut AnyValue) {
        let Some(encode) = self.encode_state.filter(|_| self.unwritten.is_some()) else {
            self.gap("an update of the state (use Builder::capture_state, or an input)".into());
            return self.hand_over(None, true);
        };
        match self.stopwatches[1].time(|| self.rules.encode_state(encode, state)) {
            Ok(state) => {
                self.state_bytes = self.state_bytes.max(state.len() as u64);
                self.stage_with(&Record::State, |_| Ok(state.len()));
                self.hand_over(Some(state), true);
            }
            Err(error) => self.fail(error),
        }
    }

    fn frame_began(&mut self, timer: &Timer) {
        self.running = !timer.is_paused();
        self.stage(&Record::FrameBegan(timer.save_frame()));
    }

    fn delivered(&mut self, &Delivery { handler, number, control, value }: &Delivery<'_>) {
        let Some(index) = self.handlers.iter().position(|known| *known == handler) else { return };
        let record = match control {
            Some((player, outcome)) => Record::Control { port: index as u32, number, player, outcome },
            None => Record::Value { port: index as u32, number },
        };
        let (port, encoding, limit) = (&self.link.about.ports[index].port, self.rules.encoding, self.rules.max_bytes);
        let what = || format!("a value of the {} {:?}", port.base().kind, port.name());
        let codec = port.recorded_codec();
        if value.is_some() && codec.is_none() {
            return self.gap(format!("{} ({})", what(), how_to_serialize(port.base().kind)));
        }
        let encode = |out: &mut Vec<u8>| {
            let encoded = value.zip(codec).map_or(Ok(()), |(value, codec)| (codec.encode)(value, encoding, limit, out));
            encoded.map(|()| 0).map_err(|problem| ReplayError::unsaveable(what())(problem))
        };
        if self.unwritten.is_some()
            && let Err(error) = push_record(&mut self.staged, &record, encode)
        {
            self.fail(error);
        }
        if self.staged.len() >= STAGED_BYTES {
            self.hand_over(None, self.running);
        }
    }

    fn wants_review(&self, timer: &Timer) -> bool {
        let is_due = |checksum: &Checksum| timer.frame().is_multiple_of(checksum.every_frames);
        self.unwritten.is_some() && self.checksum.as_ref().is_some_and(is_due)
    }

    fn review(&mut self, state: &mut AnyValue) {
        self.frame_checksum = self.checksum(state);
    }

    fn is_slow(&self, look: Look) -> bool {
        self.unwritten.is_some() && self.stopwatches[usize::from(look == Look::Update)].was_slow
    }

    fn frame_ended(&mut self, cut_after_steps: Option<u64>, fault: Option<&Fault>) {
        // Any other fault can come again in a replay; the end of a grace period cannot.
        if let Some(fault) = fault.filter(|fault| matches!(fault.cause(), Cause::Cancelled(_))) {
            self.gap(format!("the end of the last frame, where {fault}"));
        }
        let checksum = self.frame_checksum.take();
        self.stage(&Record::FrameEnded { cut_after_steps, checksum });
        self.hand_over(None, self.running);
    }

    fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        // Low enough that a loop which resumes after the advance is not behind at once.
        let limit = self.max_backlog / 4;
        self.unwritten.filter(|unwritten| *unwritten > limit)?;
        let state = self.pipe.state();
        self.unwritten = state.error.is_none().then(|| state.unwritten());
        drop(state);
        self.unwritten.filter(|unwritten| *unwritten > limit)?;
        self.pipe.hurry();
        let pipe = self.pipe.clone();
        Some(Box::pin(async move {
            pipe.wait(ADVANCE_PATIENCE, false, |state| state.unwritten() <= limit).await;
        }))
    }

    fn flush(&mut self) -> Option<BoxFuture<'static, ()>> {
        self.unwritten?;
        self.pipe.hurry();
        let (pipe, accepted, name) = (self.pipe.clone(), self.pipe.state().accepted, self.link.about.name.clone());
        Some(Box::pin(async move {
            if !pipe.wait(PAUSE_PATIENCE, false, |state| state.written >= accepted).await {
                log!(warn, "loop" = &*name, "paused, but the recording's writer has not caught up");
            }
        }))
    }

    fn ended(&mut self, ending: &Ending, state: &mut AnyValue) -> Option<BoxFuture<'static, ()>> {
        let checksum = if ending.fault().is_none() { self.checksum(state) } else { None };
        self.stage(&Record::End { checksum });
        self.hand_over(None, false);
        self.pipe.close();
        let (pipe, grace) = (self.pipe.clone(), self.link.about.grace);
        Some(Box::pin(async move {
            if !pipe.wait(grace, true, |state| matches!(state.error, Some(ReplayError::Behind { .. }))).await {
                let unwritten = pipe.state().unwritten();
                pipe.fail(ReplayError::Behind { unwritten });
            }
        }))
    }
}

impl Drop for RecordingListener {
    fn drop(&mut self) {
        self.pipe.close();
    }
}
