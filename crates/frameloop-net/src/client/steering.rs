//! The current control, the steps that it is sent for, and the prediction that follows from those.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use frameloop_core::{Pacer, Timing};
use serde::de::DeserializeOwned;

use super::Error;
use crate::wire::{MAX_CONTROL_STEPS, Up};

/// The time between two packets of controls is a step's, within these bounds.
const MIN_PERIOD: Duration = Duration::from_millis(4);
const MAX_PERIOD: Duration = Duration::from_millis(50);

/// How many steps are remembered for prediction, and so how many it runs at most.
const MAX_REMEMBERED: usize = 1_024;

/// For how many steps without a control a seat repeats the last, by default.
const REPEATS: u64 = 10;

/// A part of the view, as it will be once the controls that have been sent are through.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Predicted<P> {
    /// The part.
    pub value: P,
    /// The step after which it will be so.
    pub step: u64,
}

#[derive(Debug, Default)]
pub(super) struct Steering {
    pacer: Pacer,
    branch: u64,
    /// Of the steps, unless they stand still.
    period: Option<Duration>,
    pub least_period: Duration,
    pub control: Option<Arc<[u8]>>,
    next_at: Duration,
    /// In the order of their steps.
    sent: VecDeque<(u64, Arc<[u8]>)>,
}

impl Steering {
    pub fn observe(&mut self, now: Duration, timing: Timing) {
        if timing.branch() != self.branch {
            self.branch = timing.branch();
            self.forget_controls();
        }
        self.pacer.observe(now, timing);
        let period = Duration::try_from_secs_f64(timing.steps_per_second().recip()).ok();
        self.period = period.map(|period| period.clamp(MIN_PERIOD, MAX_PERIOD).max(self.least_period));
    }

    pub fn forget_controls(&mut self) {
        self.sent.clear();
    }

    /// For a match that may be another than before.
    pub fn start_afresh(&mut self) {
        self.pacer = Pacer::new();
        self.forget_controls();
    }

    /// Until the next timing.
    pub fn stand_still(&mut self) {
        self.period = None;
    }

    pub fn round_trip(&self) -> Option<Duration> {
        self.pacer.round_trip()
    }

    /// When the pacer is next to be asked.
    pub fn next_at(&self) -> Option<Duration> {
        self.period.and(self.control.as_ref()).map(|_| self.next_at)
    }

    /// The branch, and the first step that has no control yet.
    pub fn next_step(&self, now: Duration) -> Option<(u64, u64)> {
        self.next_at()?;
        let position = self.pacer.position(now)?;
        Some((self.branch, self.sent.back().map_or(position as u64, |(step, _)| *step).saturating_add(1)))
    }

    pub fn write(&mut self, now: Duration, out: &mut Vec<u8>) {
        let (Some(period), Some(control)) = (self.period, &self.control) else { return };
        if now < self.next_at {
            return;
        }
        self.next_at = self.next_at.saturating_add(period).max(now.saturating_add(period / 2));
        let due = self.pacer.due(now);
        if due.is_empty() {
            return;
        }
        let first = due.start.max(due.end.saturating_sub(MAX_CONTROL_STEPS));
        Up::Control { branch: self.branch, step: first, count: due.end - first, value: control }.write(out);
        if self.sent.back().is_some_and(|(last, _)| *last >= first) {
            self.sent.clear();
        }
        self.sent.extend((first..due.end).map(|step| (step, control.clone())));
        self.sent.drain(..self.sent.len().saturating_sub(MAX_REMEMBERED));
    }

    /// A view shows this step. The last control up to it is kept, since the seat may repeat it.
    pub fn confirm(&mut self, step: u64) {
        while self.sent.get(1).is_some_and(|(next, _)| *next <= step) {
            self.sent.pop_front();
        }
    }

    /// What is needed to predict from a view of this step.
    pub fn ahead_of(&self, step: u64) -> Ahead {
        Ahead { step, sent: self.sent.iter().cloned().collect() }
    }
}

/// The controls that a view has yet to show.
pub(super) struct Ahead {
    step: u64,
    sent: Vec<(u64, Arc<[u8]>)>,
}

impl Ahead {
    pub fn run<P, C: DeserializeOwned>(
        self,
        mut value: P,
        mut run_step: impl FnMut(&mut P, &C),
    ) -> Result<Predicted<P>, Error> {
        let mut reached = self.step;
        for (index, (step, bytes)) in self.sent.iter().enumerate() {
            let last = self.sent.get(index + 1).map_or(*step, |(next, _)| (next - 1).min(step + REPEATS));
            if last <= reached {
                continue;
            }
            let control = frameloop_value::from_slice(bytes);
            let control =
                control.map_err(|error| Error::invalid(format!("the control is of another type: {error}")))?;
            for _ in (*step).max(reached + 1)..=last {
                run_step(&mut value, &control);
            }
            reached = last;
        }
        Ok(Predicted { value, step: reached })
    }
}
