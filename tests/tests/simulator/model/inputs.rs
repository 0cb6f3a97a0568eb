//! Inputs, and the two modes that look at them between frames.

use std::collections::VecDeque;

use super::frame::Frame;
use super::seat::{Holder, Seat};
use super::time::{NS, Time, floor_ns};
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::{Event, Offer, Reading, Why};
use crate::plan::{Kind, Spot};

#[derive(Default)]
pub(super) struct Queue {
    /// Each with whether it came through the share.
    pub values: VecDeque<(u64, bool)>,
    accepted: u64,
    /// Senders that are waiting. Room that comes free is theirs.
    senders: usize,
}

impl Queue {
    pub fn push(&mut self, value: u64, shared: bool) {
        self.values.push_back((value, shared));
        self.accepted += 1;
    }

    fn shared(&self) -> usize {
        self.values.iter().filter(|(_, shared)| *shared).count()
    }
}

impl Model<'_> {
    pub(super) fn began_to_send(&mut self, input: usize) {
        self.queues[input].senders += 1;
    }

    pub(super) fn offered(&mut self, input: usize, value: u64, shared: bool, waited: bool, outcome: Offer) -> Check {
        let (queue, plan) = (&mut self.queues[input], self.plan.inputs[input]);
        queue.senders -= usize::from(waited);
        let has_room = |kept: usize| queue.values.len() + kept < plan.capacity;
        let has_share = |kept: usize| !shared || queue.shared() + kept < plan.share;
        match outcome {
            Offer::Accepted => {
                ensure!(!self.closed, "an ended loop's input hands values back");
                ensure!(has_room(0) && has_share(0), "inputs and shares are bounded");
                let at_once = matches!(self.journal[self.read - 2].1, Event::Outside(_));
                self.seen.count_if(waited && !at_once, Seen::SenderWaited);
                self.accept(input, value, shared);
            }
            Offer::Full => {
                let full = !has_room(queue.senders) || !has_share(queue.senders);
                ensure!(full && !waited && !self.closed, "only a full input says so, and only to try_send");
                self.seen.count(if has_share(0) { Seen::ValueRefused } else { Seen::ShareFull });
            }
            Offer::Ended => {
                self.close()?;
                self.seen.count(Seen::ValueAfterEnd);
            }
            Offer::GaveUp => self.seen.count(Seen::SenderGaveUp),
        }
        Ok(())
    }

    pub(super) fn accept(&mut self, queue: usize, value: u64, shared: bool) {
        self.queues[queue].push(value, shared);
        if self.plan.on_demand && self.queues[queue].values.len() == 1 {
            self.signal();
        }
    }

    pub(super) fn cleared(&mut self, input: usize, values: &[u64]) -> Check {
        let expected: Vec<_> = self.queues[input].values.drain(..).map(|(value, _)| value).collect();
        if values.is_empty() && !expected.is_empty() && self.ending.is_some() {
            return self.close();
        }
        ensure!(values == expected, "clear returns the waiting values in order: expected {expected:?}");
        self.seen.count_if(!values.is_empty(), Seen::ValueCleared);
        if !values.is_empty() {
            self.signal();
        }
        Ok(())
    }

    pub(super) fn check_senders_wait_only_for_room(&self) -> Check {
        for (queue, plan) in self.queues.iter().zip(&self.plan.inputs).filter(|(queue, _)| queue.senders > 0) {
            let full = queue.values.len() == plan.capacity || queue.shared() == plan.share;
            ensure!(full && !self.closed, "a sender waits only while there is no room");
        }
        Ok(())
    }

    /// The handler takes what is queued at this moment, and no more.
    pub(super) fn run_handler(&mut self, system: usize, reading: Reading, frame: &mut Frame) -> Check {
        let input = self.plan.queue_of(system).expect("it is a handler");
        while self.fatal.is_none()
            && self.conditions_hold(system)
            && let Some((value, _)) = self.queues[input].values.pop_front()
        {
            let expected = Event::Handled { system, reading, value };
            ensure!(*self.next()? == expected, "each value is handled exactly once, in order: expected {expected:?}");
            let part = self.world.part(self.plan.systems[system].root);
            part.absorb_run(system, reading);
            part.absorb(value);
            match self.plan.inputs.get(input) {
                Some(_) => self.seen.count(Seen::ValueHandled),
                None => self.answer_handled(value)?,
            }
            let is_held = !self.queues[input].values.is_empty() && !self.conditions_hold(system);
            self.seen.count_if(is_held, Seen::ValueHeldByCondition);
            if self.plan.is_poison(value) {
                self.seen.count(Seen::PoisonValue);
                self.fault(system, reading, Why::Panic, frame);
            }
        }
        Ok(())
    }

    /// The queues whose handlers would run if frames did, and where.
    fn live_inputs(&self) -> impl Iterator<Item = (usize, Spot)> {
        let systems = self.plan.systems.iter().enumerate();
        systems.filter_map(|(index, system)| {
            Some((self.plan.queue_of(index)?, system.spot)).filter(|_| self.is_live(index))
        })
    }

    /// Whether the system would run if frames did.
    fn is_live(&self, system: usize) -> bool {
        let has_turns = match self.plan.systems[system].spot {
            Spot::Schedule(schedule) => self.pace.speed > 0 && self.schedules[schedule].enabled,
            _ => true,
        };
        has_turns && self.is_on(system) && self.conditions_hold(system)
    }

    /// A seat that nobody holds leaves only in its handler, and a loop does not wait for one that cannot run.
    fn waits_for_seats(&self) -> bool {
        let can_leave = self.live_controls().is_some();
        self.seats.taken.values().any(|seat| can_leave || seat.holder == Holder::Someone)
    }

    /// Where the seats' handler would run if frames did.
    fn live_controls(&self) -> Option<Spot> {
        let handler = self.plan.systems.iter().position(|system| system.kind == Kind::Controls)?;
        self.is_live(handler).then_some(self.plan.systems[handler].spot)
    }

    /// The same, if a seat is waiting for that.
    pub(super) fn awaited_controls(&self) -> Option<Spot> {
        self.live_controls().filter(|_| self.seats.taken.values().any(Seat::wants_step))
    }

    /// The places of all handlers that frames would give something to do.
    fn awaited_spots(&self) -> impl Iterator<Item = Spot> {
        let inputs = self.live_inputs().filter(|(input, _)| !self.queues[*input].values.is_empty());
        inputs.map(|(_, spot)| spot).chain(self.awaited_controls())
    }

    /// What the last frame covers that an on-demand loop owes its waiting values, if it owes one: the gap, and on to
    /// each handler's step that is under a period away.
    pub(super) fn hurried_delta(&self) -> Option<Time> {
        let running = self.plan.on_demand && !self.paused && !self.idle && !self.is_gated && !self.stopped_itself;
        if !running || self.ending.is_none() || self.had_hurried_frame {
            return None;
        }
        let mut delta = None;
        for spot in self.awaited_spots() {
            let least = match spot {
                Spot::Schedule(schedule) => self.schedules[schedule].next - self.elapsed,
                _ => 0,
            };
            if least <= self.pace.gap() + self.pace.stride() {
                delta = delta.max(Some(least.max(self.pace.gap())));
            }
        }
        delta
    }

    /// Something has happened outside that a loop which is not ending must look at.
    pub(super) fn signal(&mut self) {
        if self.ending.is_none() {
            self.settle();
        }
    }

    /// Between frames, decides whether the loop is idle and whether a frame is wanted.
    pub(super) fn settle(&mut self) {
        if self.in_frame || self.closed {
            return;
        }
        if self.plan.idle_when_empty {
            if self.present == 0 && self.owed.is_none() {
                self.owed = Some(self.queues.iter().map(|queue| queue.accepted).collect());
            }
            let gone = |input: usize| self.queues[input].accepted - self.queues[input].values.len() as u64;
            let is_through =
                self.owed.as_ref().is_some_and(|owed| self.live_inputs().all(|(input, _)| gone(input) >= owed[input]));
            let idle = is_through && !self.waits_for_seats();
            self.seen.count_if(is_through && !idle, Seen::KeptRunningBySeat);
            self.seen.count_if(idle != self.idle && self.frame > 0, if idle { Seen::WentIdle } else { Seen::LeftIdle });
            self.idle = idle;
        }
        if self.plan.on_demand {
            let reached = Time::from(floor_ns(self.elapsed)) * NS;
            self.wakes.retain(|_, (time, asked_in)| *time > reached || *asked_in == self.frame);
            let has_reason = self.awaited_spots().next().is_some() || self.frame == 0;
            if std::mem::take(&mut self.frame_wanted) || (has_reason && !self.paused && !self.idle) {
                self.requested_at.get_or_insert(self.pace.now);
            }
        }
    }
}
