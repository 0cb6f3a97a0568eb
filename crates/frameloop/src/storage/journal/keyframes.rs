//! When a journal takes a keyframe, and where it goes.
//!
//! The state is encoded at the end of After, where a slow look can leave the actors. The timer is saved once the frame
//! has closed.

use std::sync::Arc;
use std::time::Duration;

use super::Journal;
use crate::model::{AnyValue, ReplayError, Timer};
use crate::sim::Sim;
use crate::storage::format::keyframe::{Contents, Keyframe};

#[derive(Default)]
pub(super) struct Keyframes {
    /// Who wants one of the frame under way.
    for_past: bool,
    for_file: bool,
    contents: Option<Result<Contents, ReplayError>>,
}

impl Keyframes {
    #[inline]
    pub fn is_due(&self) -> bool {
        self.for_past || self.for_file
    }
}

impl Journal {
    /// A keyframe of a loop that is between frames.
    pub fn take_keyframe(&mut self, sim: &mut Sim, now: Duration) -> Result<Keyframe, ReplayError> {
        let checksum = self.rules.recorded_checksum().map(|sum| self.checksum_time.time(|| sum.of(sim.state())));
        let contents = self.contents(sim.state(), checksum.transpose()?, true)?;
        Ok(contents.into_keyframe(&self.rules, sim, now))
    }

    /// `checksum` is the one that goes into recordings.
    fn contents(
        &mut self,
        state: &mut AnyValue,
        checksum: Option<u64>,
        for_past: bool,
    ) -> Result<Contents, ReplayError> {
        let rules = &self.rules;
        let ports = &self.link.about.ports;
        self.state_time.time(|| {
            let mut contents = Contents::of(rules, state, ports, checksum)?;
            contents.whole_checksum = match &rules.whole_checksum {
                Some(_) if rules.checksum.is_none() && checksum.is_some() => checksum,
                Some(whole) if for_past => Some(whole.of(state)?),
                _ => None,
            };
            Ok(contents)
        })
    }

    #[inline]
    pub(super) fn note_due_keyframes(&mut self, timer: &Timer) {
        self.keyframes.for_past = self.past.as_ref().is_some_and(|past| past.wants_keyframe(timer));
        self.keyframes.for_file = self.file.as_ref().is_some_and(|file| file.wants_keyframe(timer));
    }

    pub(super) fn begin_keyframe(&mut self, state: &mut AnyValue, checksum: Option<u64>) {
        if self.keyframes.is_due() {
            self.keyframes.contents = Some(self.contents(state, checksum, self.keyframes.for_past));
        }
    }

    /// One that cannot be taken is tried again when the next is due. The records still tell all that has happened.
    #[inline]
    pub(super) fn finish_keyframe(&mut self, sim: &Sim, now: Duration) {
        if !self.keyframes.is_due() {
            return;
        }
        let Keyframes { for_past, for_file, contents } = std::mem::take(&mut self.keyframes);
        let keyframe = contents.and_then(|contents| {
            let contents = contents.map_err(|error| self.warn(format_args!("a keyframe is left out: {error}")));
            Some(Arc::new(contents.ok()?.into_keyframe(&self.rules, sim, now)))
        });
        if let Some(file) = self.file.as_mut().filter(|_| for_file) {
            file.add_keyframe(keyframe.as_deref(), sim.timer());
        }
        if let Some(past) = self.past.as_mut().filter(|_| for_past) {
            past.add_keyframe(keyframe, sim.timer());
            self.is_news = true;
            if past.frames().is_none() {
                self.warn(format_args!("no past is kept: it needs a keyframe that fits Builder::max_past_bytes"));
            }
        }
    }
}
