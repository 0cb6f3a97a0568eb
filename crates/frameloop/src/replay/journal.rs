//! The loop's side of a recording: it turns what it hears into records, for a file, for the kept past, or for both.

mod file;
mod keyframes;

use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

pub(super) use self::file::RecordingFile;
use self::keyframes::Keyframes;
use super::blocks::push_record;
use super::codec::Stopwatch;
use super::flight::FlightRecorder;
use super::format::Record;
use super::past::Past;
use super::save_rules::SaveRules;

use crate::base::log::log;
use crate::base::throttle::Throttle;
use crate::base::wait::BoxFuture;
use crate::link::Link;
use crate::model::{AnyValue, Cause, Change, Ending, Fault, ReplayError, SystemId, Timer};
use crate::sim::{Delivery, Listener, Look, Sim};

/// A frame hands its records over when it ends, or when it has this many bytes.
const STAGED_BYTES: usize = 1 << 16;

pub(super) struct Journal {
    link: Arc<Link>,
    rules: Arc<SaveRules>,
    /// Those of the loop's ports, in their order.
    handlers: Vec<SystemId>,
    staged: Vec<u8>,
    pub file: Option<RecordingFile>,
    pub past: Option<Past>,
    pub flight: Option<FlightRecorder>,
    keyframes: Keyframes,
    /// Whether the frame under way is due for a checksum, and that once it is known.
    checksum_is_due: bool,
    frame_checksum: Option<u64>,
    /// For checksums, and for states.
    stopwatches: [Stopwatch; 2],
    /// Whether the loop keeps real time, and so cannot wait for the writer.
    running: bool,
    /// The past has changed other than by growing.
    is_news: bool,
    gap_log: Throttle<1>,
}

impl Journal {
    pub fn new(sim: &Sim, link: &Arc<Link>) -> Self {
        Self {
            link: link.clone(),
            rules: SaveRules::of(sim),
            handlers: sim.handler_ids(),
            staged: Vec::new(),
            file: None,
            past: None,
            flight: None,
            keyframes: Keyframes::default(),
            checksum_is_due: false,
            frame_checksum: None,
            stopwatches: Default::default(),
            running: !sim.timer().is_paused(),
            is_news: false,
            gap_log: Throttle::default(),
        }
    }

    /// Whether anything still takes its records.
    fn is_active(&self) -> bool {
        self.past.is_some() || self.is_recording()
    }

    pub fn is_recording(&self) -> bool {
        self.file.as_ref().is_some_and(RecordingFile::is_open)
    }

    /// Whether this frame gets a checksum, if it has no keyframe. The past needs no default one, since a rewind checks itself;
    /// and one that is slow would hold up the loop unasked.
    #[inline]
    fn wants_checksum(&self, frame: u64) -> bool {
        self.rules.recorded_checksum().is_some_and(|checksum| {
            frame.is_multiple_of(checksum.every_frames)
                && if checksum.is_default {
                    self.is_recording() && !self.stopwatches[0].was_slow
                } else {
                    self.is_active()
                }
        })
    }

    #[inline]
    fn stage(&mut self, record: &Record) {
        if let Err(error) = push_record(&mut self.staged, record, |_| Ok(0)) {
            self.lose(error);
        }
    }

    /// Passes the staged records on, and then the state that belongs to the last of them.
    #[inline]
    fn hand_over(&mut self, state: Option<Vec<u8>>, check_backlog: bool) {
        if let Some(past) = &mut self.past {
            self.is_news |= past.append(&self.staged, state.as_deref().unwrap_or_default());
        }
        if let Some(file) = &mut self.file {
            file.push(&self.staged, state, check_backlog);
        }
        self.staged.clear();
    }

    /// Something cannot be saved. That ends the file, and leaves a gap in the past.
    fn lose(&mut self, error: ReplayError) {
        let what = error.to_string();
        self.file.iter_mut().for_each(|file| file.fail(error.clone()));
        push_record(&mut self.staged, &Record::Gap(what), |_| Ok(0)).ok();
    }

    fn checksum(&mut self, state: &mut AnyValue) -> Option<u64> {
        let checksum = self.rules.recorded_checksum().filter(|_| self.is_active())?;
        let sum = self.stopwatches[0].time(|| checksum.of(state));
        sum.map_err(|error| self.file.iter_mut().for_each(|file| file.fail(error.clone()))).ok()
    }

    pub fn gap(&mut self, what: String) {
        self.warn(format_args!("the recording cannot hold {what}"));
        self.stage(&Record::Gap(what));
        self.hand_over(None, false);
    }

    fn warn(&mut self, problem: std::fmt::Arguments<'_>) {
        if self.is_active() && self.gap_log.allows(self.link.mailbox.home().now_ns()) {
            log!(warn, "loop" = self.link.name(), "{problem}");
        }
    }

    /// Ends the file, and returns the wait until it is written. `state` is `None` if a fault has spoilt it.
    pub fn finish_file(&mut self, state: Option<&mut AnyValue>) -> Option<BoxFuture<'static, Result<(), ReplayError>>> {
        self.file.as_ref()?;
        let checksum = state.and_then(|state| self.checksum(state));
        Some(self.file.take()?.finish(checksum, self.link.about.grace))
    }
}

/// Only a runtime that shuts down drops a journal with a file that has not been finished.
impl Drop for Journal {
    fn drop(&mut self) {
        drop(self.file.as_ref().map(RecordingFile::exit_guard));
    }
}

impl Listener for Journal {
    fn changed(&mut self, change: &Change) {
        // All other changes have started a branch by now, and this one changes nothing.
        if self.past.as_ref().is_none_or(|past| !past.is_rewound()) {
            self.stage(&Record::Change(change.clone()));
            self.hand_over(None, true);
        }
    }

    /// An update hides what the frames before it have made, so a rewind checks itself here.
    fn updating(&mut self, state: &mut AnyValue) {
        if let Some((past, whole)) = self.past.as_mut().zip(self.rules.whole_checksum.as_ref())
            && let Ok(checksum) = self.stopwatches[1].time(|| whole.of(state))
        {
            past.note_update(checksum);
        }
    }

    fn updated(&mut self, state: &mut AnyValue) {
        let Some(captured) = self.rules.captured.filter(|_| self.is_active()) else {
            return self.gap("an update of the state (use Builder::capture_state, or an input)".into());
        };
        let state = self.stopwatches[1].time(|| self.rules.encode_state(captured.codec.encode, state));
        let staged = state.and_then(|state| {
            push_record(&mut self.staged, &Record::State, |_| Ok(state.len()))?;
            Ok(state)
        });
        let state = staged.map_err(|error| self.lose(error)).ok();
        self.hand_over(state, true);
    }

    fn branched(&mut self, branch: u64) {
        self.past.iter_mut().for_each(Past::drop_future);
        self.file.iter_mut().for_each(RecordingFile::write_rewind);
        self.stage(&Record::Branched(branch));
        self.hand_over(None, false);
        self.is_news = true;
    }

    fn frame_began(&mut self, timer: &Timer) {
        self.running = !timer.is_paused();
        self.checksum_is_due = self.wants_checksum(timer.frame());
        self.note_due_keyframes(timer);
        self.stage(&Record::FrameBegan(timer.save_frame()));
    }

    fn delivered(&mut self, &Delivery { handler, number, control, value }: &Delivery<'_>) {
        let index = self.handlers.iter().position(|known| *known == handler);
        let Some(index) = index.filter(|_| self.is_active()) else { return };
        let record = match control {
            Some((player, outcome)) => Record::Control { port: index as u32, number, player, outcome },
            None => Record::Value { port: index as u32, number },
        };
        let (port, encoding, limit) = (&self.link.about.ports[index].port, self.rules.encoding, self.rules.max_bytes);
        let what = || format!("a value of the {} {:?}", port.base().kind, port.name());
        let codec = port.recorded_codec();
        let encode = |out: &mut Vec<u8>| {
            let encoded = value.zip(codec).map_or(Ok(()), |(value, codec)| (codec.encode)(value, encoding, limit, out));
            encoded.map(|()| 0).map_err(|problem| ReplayError::unsaveable(what())(problem))
        };
        if let Err(error) = push_record(&mut self.staged, &record, encode) {
            self.lose(error);
        }
        if self.staged.len() >= STAGED_BYTES {
            self.hand_over(None, self.running);
        }
    }

    fn faulted(&mut self, fault: &Fault) {
        self.flight.iter_mut().for_each(|flight| flight.note(fault));
    }

    fn wants_review(&self, _: &Timer) -> bool {
        self.checksum_is_due || self.keyframes.is_due()
    }

    fn review(&mut self, state: &mut AnyValue) {
        let checksum = self.checksum(state);
        self.frame_checksum = checksum.filter(|_| self.checksum_is_due || self.rules.checksum.is_none());
        self.begin_keyframe(state, checksum);
    }

    fn is_slow(&self, look: Look) -> bool {
        let [checksums, states] = self.stopwatches.each_ref().map(|stopwatch| stopwatch.was_slow);
        self.is_active() && if look == Look::Update { states } else { checksums || states && self.keyframes.is_due() }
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

    fn frame_closed(&mut self, sim: &Sim, now: Duration) -> bool {
        self.is_news |= self.past.as_mut().is_some_and(|past| past.end_frame(sim.timer()));
        if let Some((flight, past)) = self.flight.as_mut().zip(self.past.as_ref()).filter(|_| !sim.is_halted()) {
            flight.write_if_due(past, &self.link, false);
        }
        self.finish_keyframe(sim, now);
        std::mem::take(&mut self.is_news)
    }

    fn past(&self) -> Option<RangeInclusive<u64>> {
        self.past.as_ref()?.frames()
    }

    fn backlog(&mut self) -> Option<BoxFuture<'static, ()>> {
        self.file.as_mut()?.backlog()
    }

    fn flush(&mut self) -> Option<BoxFuture<'static, ()>> {
        self.file.as_ref()?.flush()
    }

    fn ended(&mut self, ending: &Ending, state: &mut AnyValue) -> Option<BoxFuture<'static, ()>> {
        // The loop has gone back to its present.
        if let Some(file) = &mut self.file {
            file.rewound = None;
        }
        let mut guard = self.file.as_ref().map(RecordingFile::exit_guard);
        let file = self.finish_file(ending.fault().is_none().then_some(state));
        let flight = self.flight.take().zip(self.past.as_ref()).map(|(mut flight, past)| {
            flight.write_if_due(past, &self.link, true);
            flight.written(self.link.about.grace)
        });
        Some(Box::pin(async move {
            if let Some(file) = file {
                // The recorder has the error.
                file.await.ok();
            }
            if let Some(guard) = &mut guard {
                guard.0 = None;
            }
            if let Some(flight) = flight {
                flight.await;
            }
        }))
    }
}
