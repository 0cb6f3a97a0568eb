//! A journal's way into a recorder's file.

use std::sync::Arc;
use std::time::Duration;

use super::pipe::Pipe;
use super::recorder::Recorder;
use crate::base::log::log;
use crate::base::wait::BoxFuture;
use crate::model::{ReplayError, Timer};
use crate::sim::Sim;
use crate::storage::format::blocks::push_record;
use crate::storage::format::keyframe::{Cadence, Keyframe};
use crate::storage::format::records::Record;

/// How long `pause` waits for the flush. The loop is paused either way, and its caller must get an answer.
const PAUSE_PATIENCE: Duration = Duration::from_secs(2);

/// How often an advance that waits for the writer looks whether it has been cut.
const ADVANCE_PATIENCE: Duration = Duration::from_millis(50);

/// Between keyframes, by default: a seek plays at most this much.
const KEYFRAME_PERIOD: Duration = Duration::from_secs(10);

/// By default a keyframe waits until the records since the last are this small a part of it, so that a large state does
/// not swamp its file.
const MAX_KEYFRAME_RATIO: u64 = 8;

pub(crate) struct RecordingFile {
    pipe: Arc<Pipe>,
    loop_name: Arc<str>,
    max_backlog: u64,
    /// The size of the largest state so far, which may wait on top of the backlog.
    state_bytes: u64,
    /// As of the last push; `None` once the recording has ended.
    unwritten: Option<u64>,
    /// `None` if the builder does not capture the state.
    cadence: Option<Cadence>,
    is_cadence_set: bool,
    /// How many bytes of records must still come before the next keyframe.
    owed_bytes: u64,
    /// Where the loop has been rewound to. It is written once the loop goes on from there, or ends there.
    pub rewound: Option<Keyframe>,
}

impl RecordingFile {
    /// Starts the file with `opening`, and then these records, which lead to where the loop stands.
    pub fn start(
        recorder: Recorder,
        sim: &Sim,
        loop_name: &Arc<str>,
        Keyframe { opening, state, .. }: Keyframe,
        records: Vec<u8>,
    ) -> Result<Self, ReplayError> {
        let rules = sim.save_rules();
        rules.check_opening_state(opening.state, &state)?;
        let max_backlog = recorder.max_backlog as u64;
        let owed_bytes = state.len() as u64 / MAX_KEYFRAME_RATIO;
        let pipe = recorder.start(loop_name.clone(), opening, state)?;
        pipe.push(&[], Some(records));
        let accepted = pipe.state().accepted;
        Ok(Self {
            pipe,
            loop_name: loop_name.clone(),
            max_backlog,
            state_bytes: accepted,
            unwritten: Some(accepted),
            cadence: rules
                .captured
                .map(|_| Cadence::new(rules.keyframe_period.unwrap_or(KEYFRAME_PERIOD), sim.timer())),
            is_cadence_set: rules.keyframe_period.is_some(),
            owed_bytes,
            rewound: None,
        })
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.unwritten.is_some()
    }

    /// Takes records, and then the state that belongs to the last of them.
    #[inline]
    pub fn push(&mut self, records: &[u8], state: Option<Vec<u8>>, check_backlog: bool) {
        let state_bytes = state.as_ref().map_or(0, Vec::len) as u64;
        self.state_bytes = self.state_bytes.max(state_bytes);
        self.owed_bytes = self.owed_bytes.saturating_sub(records.len() as u64 + state_bytes);
        if self.is_open() && !records.is_empty() {
            self.unwritten = self.pipe.push(records, state);
        }
        let limit = self.max_backlog.saturating_add(self.state_bytes);
        if let Some(unwritten) = self.unwritten.filter(|unwritten| check_backlog && *unwritten > limit) {
            self.fail(ReplayError::Behind { unwritten });
        }
    }

    fn push_record(&mut self, record: &Record, state: Option<Vec<u8>>) {
        let mut bytes = Vec::new();
        match push_record(&mut bytes, record, |_| Ok(state.as_ref().map_or(0, Vec::len))) {
            Ok(()) => self.push(&bytes, state, false),
            Err(error) => self.fail(error),
        }
    }

    pub fn fail(&mut self, error: ReplayError) {
        if self.unwritten.take().is_some() {
            self.pipe.fail(error);
        }
    }

    /// A writer that is behind gets none, since the recording is whole without.
    #[inline]
    pub fn wants_keyframe(&self, timer: &Timer) -> bool {
        self.cadence.as_ref().is_some_and(|cadence| cadence.is_due(timer))
            && (self.is_cadence_set || self.owed_bytes == 0)
            && self.unwritten.is_some_and(|unwritten| unwritten <= self.max_backlog / 2)
    }

    pub fn add_keyframe(&mut self, keyframe: Option<&Keyframe>, timer: &Timer) {
        if let Some(cadence) = &mut self.cadence {
            cadence.restart(timer.frame(), timer.elapsed());
        }
        if let Some(Keyframe { opening, state, .. }) = keyframe.cloned() {
            let owed_bytes = state.len() as u64 / MAX_KEYFRAME_RATIO;
            self.push_record(&Record::Keyframe(opening.into()), Some(state));
            self.owed_bytes = owed_bytes;
        }
    }

    pub fn write_rewind(&mut self) {
        let Some(keyframe) = self.rewound.take() else { return };
        if let Some(cadence) = &mut self.cadence {
            cadence.restart(keyframe.frame(), keyframe.elapsed());
        }
        self.push_record(&Record::Rewound(keyframe.opening.into()), Some(keyframe.state));
    }

    /// What an advance must wait for before it goes on.
    pub fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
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

    pub fn flush(&self) -> Option<BoxFuture<'static, ()>> {
        self.unwritten?;
        self.pipe.hurry();
        let pipe = self.pipe.clone();
        let accepted = self.pipe.state().accepted;
        let name = self.loop_name.clone();
        Some(Box::pin(async move {
            if !pipe.wait(PAUSE_PATIENCE, false, |state| state.written >= accepted).await {
                log!(warn, "loop" = &*name, "paused, but the recording's writer has not caught up");
            }
        }))
    }

    pub fn exit_guard(&self) -> ExitGuard {
        ExitGuard(Some(self.pipe.clone()))
    }

    /// Writes the end, and returns the wait for all of it, which gives up after `limit`.
    pub fn finish(mut self, checksum: Option<u64>, limit: Duration) -> BoxFuture<'static, Result<(), ReplayError>> {
        self.write_rewind();
        self.push_record(&Record::End { checksum }, None);
        let pipe = self.pipe.clone();
        Box::pin(async move {
            if !pipe.wait(limit, true, |state| matches!(state.error, Some(ReplayError::Behind { .. }))).await {
                let unwritten = pipe.state().unwritten();
                pipe.fail(ReplayError::Behind { unwritten });
            }
            pipe.state().error.clone().map_or(Ok(()), Err)
        })
    }
}

impl Drop for RecordingFile {
    fn drop(&mut self) {
        self.pipe.close();
    }
}

/// If it is dropped with its pipe still in it, as by a runtime that shuts down, it waits for the last write.
pub(crate) struct ExitGuard(pub Option<Arc<Pipe>>);

impl Drop for ExitGuard {
    fn drop(&mut self) {
        if let Some(pipe) = self.0.take() {
            pipe.close();
            pipe.finish_before_exit();
        }
    }
}
