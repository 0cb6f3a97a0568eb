//! When a journal takes a keyframe, and where it goes.
//!
//! The state is encoded at the end of After, where a slow look can leave the actors. The timer is saved once the frame
//! has closed.

use std::sync::Arc;
use std::time::Duration;

use super::Journal;
use crate::model::{AnyValue, ReplayError, Timer};
use crate::replay::keyframe::{Contents, Keyframe};
use crate::sim::Sim;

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
        let checksum = self.rules.checksum.as_ref().map(|sum| self.stopwatches[0].time(|| sum.of(sim.state(), false)));
        let (checksum, ports) = (checksum.transpose()?, &self.link.about.ports);
        let contents = self.stopwatches[1].time(|| Contents::of(&self.rules, sim.state(), ports, checksum))?;
        Ok(contents.into_keyframe(&self.rules, sim, now))
    }

    #[inline]
    pub(super) fn note_due_keyframes(&mut self, timer: &Timer) {
        self.keyframes.for_past = self.past.as_ref().is_some_and(|past| past.wants_keyframe(timer));
        self.keyframes.for_file = self.file.as_ref().is_some_and(|file| file.wants_keyframe(timer));
    }

    pub(super) fn begin_keyframe(&mut self, state: &mut AnyValue, checksum: Option<u64>) {
        if self.keyframes.is_due() {
            let contents = || Contents::of(&self.rules, state, &self.link.about.ports, checksum);
            self.keyframes.contents = Some(self.stopwatches[1].time(contents));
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
