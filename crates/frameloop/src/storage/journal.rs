//! The loop's side of a recording: it turns what it hears into records, for a file, for the kept past, or for both.

mod keyframes;
mod listener;

use std::sync::Arc;

use self::keyframes::Keyframes;
use super::format::blocks::push_record;
use super::format::codec::Stopwatch;
use super::format::records::Record;
use super::past::Past;
use super::past::flight::FlightRecorder;
use super::recording::file::RecordingFile;
use crate::base::log::log;
use crate::base::throttle::Throttle;
use crate::base::wait::BoxFuture;
use crate::link::Link;
use crate::model::{AnyValue, ReplayError, SaveRules, SystemId};
use crate::sim::Sim;

/// A frame hands its records over when it ends, or when it has this many bytes.
const STAGED_BYTES: usize = 1 << 16;

pub(crate) struct Journal {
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
    checksum_time: Stopwatch,
    state_time: Stopwatch,
    /// Whether the loop keeps real time, and so cannot wait for the writer.
    running: bool,
    /// The past has changed other than by growing.
    is_news: bool,
    gap_log: Throttle<1>,
}

impl Journal {
    pub fn new(sim: &Sim, link: &Arc<Link>) -> Box<Self> {
        Box::new(Self {
            link: link.clone(),
            rules: sim.save_rules(),
            handlers: sim.handler_ids(),
            staged: Vec::new(),
            file: None,
            past: None,
            flight: None,
            keyframes: Keyframes::default(),
            checksum_is_due: false,
            frame_checksum: None,
            checksum_time: Stopwatch::default(),
            state_time: Stopwatch::default(),
            running: !sim.timer().is_paused(),
            is_news: false,
            gap_log: Throttle::default(),
        })
    }

    /// Makes it the loop's archive, unless it has neither a file nor a past. Such a loop pays nothing for them.
    pub fn install(self: Box<Self>, sim: &mut Sim) {
        if self.file.is_some() || self.past.is_some() {
            sim.set_archive(self);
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
                    self.is_recording() && !self.checksum_time.was_slow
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
        push_record(&mut self.staged, &Record::Gap(error.to_string()), |_| Ok(0)).ok();
        self.fail_file(error);
    }

    fn fail_file(&mut self, error: ReplayError) {
        if let Some(file) = &mut self.file {
            file.fail(error);
        }
    }

    fn checksum(&mut self, state: &mut AnyValue) -> Option<u64> {
        let checksum = self.rules.recorded_checksum().filter(|_| self.is_active())?;
        let sum = self.checksum_time.time(|| checksum.of(state));
        sum.map_err(|error| self.fail_file(error)).ok()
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

/// Only a runtime that shuts down drops a journal with a file that has not been finished, or a fault that has not been written.
impl Drop for Journal {
    fn drop(&mut self) {
        // The fault's caller hears of it before its frame is over, and may have returned from `main`.
        let failed = self.flight.as_ref().and_then(FlightRecorder::pending_frame);
        if failed.zip(self.past.as_ref()).is_some_and(|(frame, past)| frame > past.last_frame) {
            self.frame_ended(None, None);
        }
        if let Some((flight, past)) = self.flight.as_mut().zip(self.past.as_ref()) {
            flight.write_if_due(past, &self.link, true);
        }
        drop(self.file.as_ref().map(RecordingFile::exit_guard));
    }
}
