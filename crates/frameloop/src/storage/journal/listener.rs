//! What a journal makes of all that it hears.

use std::ops::RangeInclusive;
use std::time::Duration;

use super::{Journal, STAGED_BYTES};
use crate::base::wait::BoxFuture;
use crate::model::{AnyValue, Cause, Change, Ending, Fault, ReplayError, SeatOutcome, Timer};
use crate::sim::{Archive, Delivery, Listener, Look, Reviewer, Sim, SimEvent};
use crate::storage::format::blocks::push_record;
use crate::storage::format::records::Record;
use crate::storage::recording::file::RecordingFile;

impl Listener for Journal {
    fn hear(&mut self, event: &mut SimEvent<'_>) {
        match event {
            SimEvent::Changed(change) => self.changed(change),
            SimEvent::Updating(state) => self.updating(*state),
            SimEvent::Updated(state) => self.updated(*state),
            SimEvent::Branched(branch) => self.branched(*branch),
            SimEvent::FrameBegan(timer) => self.frame_began(timer),
            SimEvent::Delivered(delivery) => self.delivered(delivery),
            SimEvent::FrameEnded { cut_after_steps, fault } => self.frame_ended(*cut_after_steps, *fault),
            SimEvent::Faulted(fault) => {
                if let Some(flight) = &mut self.flight {
                    flight.note(fault);
                }
            }
            SimEvent::IdlingChanged | SimEvent::SystemRan { .. } => {}
        }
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

impl Reviewer for Journal {
    fn wants_review(&self) -> bool {
        self.checksum_is_due || self.keyframes.is_due()
    }

    fn review(&mut self, state: &mut AnyValue) {
        let checksum = self.checksum(state);
        self.frame_checksum = checksum.filter(|_| self.checksum_is_due || self.rules.checksum.is_none());
        self.begin_keyframe(state, checksum);
    }

    fn is_slow(&self, look: Look) -> bool {
        let checksums = self.checksum_time.was_slow;
        let states = self.state_time.was_slow;
        self.is_active() && if look == Look::Update { states } else { checksums || states && self.keyframes.is_due() }
    }
}

impl Archive for Journal {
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
}

impl Journal {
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
            && let Ok(checksum) = self.state_time.time(|| whole.of(state))
        {
            past.note_update(checksum);
        }
    }

    fn updated(&mut self, state: &mut AnyValue) {
        let Some(captured) = self.rules.captured.filter(|_| self.is_active()) else {
            return self.gap("an update of the state (use Builder::capture_state, or an input)".into());
        };
        let state = self.state_time.time(|| self.rules.encode_state(captured.codec.encode, state));
        let staged = state.and_then(|state| {
            push_record(&mut self.staged, &Record::State, |_| Ok(state.len()))?;
            Ok(state)
        });
        let state = staged.map_err(|error| self.lose(error)).ok();
        self.hand_over(state, true);
    }

    fn branched(&mut self, branch: u64) {
        if let Some(past) = &mut self.past {
            past.drop_future();
        }
        if let Some(file) = &mut self.file {
            file.write_rewind();
        }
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
            Some(SeatOutcome { player, outcome }) => Record::Control { port: index as u32, number, player, outcome },
            None => Record::Value { port: index as u32, number },
        };
        let port = &self.link.about.ports[index].port;
        let encoding = self.rules.encoding;
        let limit = self.rules.max_bytes;
        let what = || format!("a value of the {} {:?}", port.base().kind, port.name());
        let codec = port.base().recorded_codec;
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

    pub(super) fn frame_ended(&mut self, cut_after_steps: Option<u64>, fault: Option<&Fault>) {
        // Any other fault can come again in a replay; the end of a grace period cannot.
        if let Some(fault) = fault.filter(|fault| matches!(fault.cause(), Cause::Cancelled(_))) {
            self.gap(format!("the end of the last frame, where {fault}"));
        }
        let checksum = self.frame_checksum.take();
        self.stage(&Record::FrameEnded { cut_after_steps, checksum });
        self.hand_over(None, self.running);
    }
}
