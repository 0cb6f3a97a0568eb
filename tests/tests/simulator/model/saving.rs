//! Snapshots: what one loop's model hands to the next, and what an upgrade makes of it.

use std::collections::BTreeMap;

use frameloop::EndReason;

use super::output::Log;
use super::past::Moment;
use super::seat::Seat;
use super::time::{MS, NS, Pace, Schedule, Time, floor_ns};
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::Answer;
use crate::plan::{Fate, GoneInput, LoopPlan, convert};

#[derive(Clone)]
pub(super) struct Saved {
    plan: LoopPlan,
    taken_ms: u64,
    /// When the loop wanted its next frame.
    due: Option<Time>,
    moment: Moment,
    pace: Pace,
    advanced: Time,
    paused: bool,
    idle: bool,
    is_requested: bool,
    /// The one that a restore is in.
    branch: u64,
    inputs: Vec<Vec<u64>>,
    log: Log,
    seats: BTreeMap<u64, Seat>,
}

impl Saved {
    /// An on-demand loop's time passes while it is a snapshot, unless it was paused or idle.
    fn pace_at(&self, now_ms: u64) -> Pace {
        let mut pace = self.pace.clone();
        if self.plan.on_demand && !self.paused && !self.idle {
            pace.now += Time::from(now_ms - self.taken_ms) * MS;
        }
        pace
    }
}

impl Model<'_> {
    /// Returns what the caller must get.
    pub(super) fn save(&mut self, stops: bool) -> Check<Answer> {
        if let Some(refusal) = self.refusal_by_end()? {
            return Ok(refusal);
        }
        let inputs = self.queues[..self.plan.inputs.len()].iter();
        let inputs: Vec<Vec<_>> = inputs.map(|queue| queue.values.iter().map(|(value, _)| *value).collect()).collect();
        if inputs.iter().zip(&self.plan.inputs).any(|(values, plan)| !values.is_empty() && !plan.serializable) {
            self.seen.count(Seen::SaveFailed);
            return Ok(Answer::Unsaveable);
        }
        self.seen.count(if stops { Seen::HandedOver } else { Seen::SavedAndWentOn });
        self.seen.count_if(self.past.is_rewound(), if stops { Seen::HandedOverInPast } else { Seen::SavedInPast });
        let step = self.steps_taken();
        if stops {
            self.end_at_present();
        }
        self.legacy.saved = Some(Saved {
            plan: self.plan.clone(),
            taken_ms: self.now_ms,
            due: self.due_with(std::iter::empty()),
            moment: self.moment(),
            pace: self.pace.clone(),
            advanced: self.advanced,
            paused: self.paused,
            idle: self.idle,
            is_requested: self.requested_at.is_some(),
            branch: self.branch + u64::from(self.past.is_rewound()) + u64::from(!stops),
            inputs,
            log: self.log.clone(),
            seats: self.saved_seats(step),
        });
        if stops {
            (self.ending, self.stopped_itself) = (Some((EndReason::HandedOver, self.now_ms)), true);
            self.close()?;
        }
        Ok(Answer::Digest(self.world.digest()))
    }

    pub(super) fn unpacked(&mut self, elapsed_ns: u64, next_frame_in_ns: Option<u64>) -> Check {
        let saved = self.legacy.saved.as_ref().expect("it has been saved");
        let expected = floor_ns(saved.moment.elapsed + saved.pace_at(self.now_ms).gap());
        ensure!(elapsed_ns == expected, "a snapshot tells the time that a restore would find: expected {expected}");
        let expected = saved.due.map(|due| floor_ns((due - saved.pace.now).max(0) + NS - 1));
        ensure!(next_frame_in_ns == expected, "a snapshot tells when it wants a frame: expected {expected:?}");
        self.seen.count_if(saved.plan.on_demand && expected > Some(0), Seen::SnapshotWithWakeTime);
        Ok(())
    }

    pub(super) fn upgraded(&mut self, stranded: Option<usize>, refused: bool) -> Check {
        let saved = self.legacy.saved.as_ref().expect("it has been saved");
        let loses_values = stranded.is_some_and(|input| !saved.inputs[input].is_empty());
        ensure!(refused == loses_values, "an upgrade is refused if, and only if, values have nowhere to go");
        self.seen.count(if refused { Seen::UpgradeRefused } else { Seen::Upgraded });
        Ok(())
    }

    pub(super) fn restore(&mut self, saved: Saved) {
        (self.pace, self.advanced) = (saved.pace_at(self.now_ms), saved.advanced);
        if self.plan.on_demand && self.now_ms > saved.taken_ms {
            self.seen.count(match (saved.paused, saved.idle) {
                (true, _) => Seen::SnapshotPaused,
                (false, true) => Seen::SnapshotIdle,
                (false, false) => Seen::TimePassedInSnapshot,
            });
        }
        self.requested_at = saved.is_requested.then_some(self.pace.now);
        (self.branch, self.log) = (saved.branch, saved.log);
        self.paused |= saved.paused;
        self.load(saved.moment);
        self.past.first_frame = self.frame;
        if self.plan.output.is_some_and(|output| !output.serializable) {
            self.log.kept.clear();
        }
        self.start_requests_again();

        let mut inputs = saved.inputs;
        if saved.plan.version != self.plan.version {
            self.upgrade(&saved.plan, &mut inputs);
        }
        self.seen.count_if(inputs.iter().any(|values| !values.is_empty()), Seen::ValueRestored);
        self.seen.count_if(saved.seats.values().any(|seat| seat.counts().buffered > 0), Seen::ControlRestored);
        for (queue, values) in self.queues.iter_mut().zip(inputs) {
            values.into_iter().for_each(|value| queue.push(value, false));
        }
        self.restore_seats(saved.seats);
    }

    fn upgrade(&mut self, old: &LoopPlan, inputs: &mut [Vec<u64>]) {
        let new = self.plan;
        self.world.absorb(new.version);
        // The new version's systems have yet to set their wake times.
        self.seen.count_if(new.on_demand && self.requested_at.is_none(), Seen::FirstFrameAfterUpgrade);
        self.frame_wanted = true;
        for (index, schedule) in self.schedules.iter_mut().enumerate() {
            if new.schedule_name(index) != old.schedule_name(index) {
                *schedule = Schedule::new(new.schedules[index]);
                (schedule.last, schedule.next) = (self.elapsed, self.elapsed + self.pace.gap() + schedule.period);
                self.seen.count(Seen::UpgradeAddedSchedule);
            } else if new.schedules[index].rate() != old.schedules[index].rate() {
                schedule.set_rate(new.schedules[index], self.elapsed);
                self.seen.count(Seen::UpgradeChangedRate);
            }
        }
        if new.rate.rate() != old.rate.rate() {
            self.pace.set_rate(new.rate);
        }
        for (index, on) in self.system_on.iter_mut().enumerate() {
            *on |= new.system_name(index) != old.system_name(index);
        }
        if let Some(GoneInput { index, fate, .. }) = new.gone_input.filter(|gone| !inputs[gone.index].is_empty()) {
            let converts = fate == Fate::Converted;
            inputs[index] = inputs[index].iter().filter(|_| converts).copied().filter_map(convert).collect();
            self.seen.count(if converts { Seen::UpgradeConvertedValues } else { Seen::UpgradeDiscardedValues });
        }
    }
}
