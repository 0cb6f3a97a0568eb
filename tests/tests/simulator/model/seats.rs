//! A step input: who has which seat, and the one control that each step gives each of them.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use frameloop::Control;

use super::frame::Frame;
use super::seat::{Holder, Played, Seat};
use super::time::{NS, Time, floor_ns};
use super::timing::Punctuality;
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::{Event, Offer, Reading, SeatCounts, Seated, Why};
use crate::plan::SeatsPlan;

/// A seat's time is kept in floating point, and saved in microseconds.
const SLACK_NS: u64 = 10_000;
const SLACK: Time = SLACK_NS as Time * NS;

#[derive(Default)]
pub(super) struct Seats {
    pub taken: BTreeMap<u64, Seat>,
    /// In a frame: the last step whose controls are settled, and `real_elapsed` before the frame.
    step: u64,
    real_before_ns: u64,
    pub punctuality: Punctuality,
}

impl Model<'_> {
    pub(super) fn seats_plan(&self) -> SeatsPlan {
        self.plan.seats.expect("the plan has seats")
    }

    pub(super) fn steps_taken(&self) -> u64 {
        self.plan.seats.map_or(0, |seats| self.schedules[seats.schedule].steps)
    }

    pub(super) fn begin_seated_frame(&mut self) {
        if self.plan.seats.is_some() {
            self.seats.step = self.steps_taken();
            self.seats.real_before_ns = floor_ns(self.pace.last + self.advanced);
            self.begin_timed_frame();
        }
    }

    /// A loop that stands still may leave out the period that was broken off, and the advance under way.
    pub(super) fn nobody_from_now(&self) -> Holder {
        let latest_ns = floor_ns(self.pace.now + self.advanced);
        let earliest_ns = match (self.paused || self.idle, self.in_frame) {
            (false, _) => latest_ns,
            (true, false) => floor_ns(self.pace.last + self.advanced),
            (true, true) => self.seats.real_before_ns,
        };
        Holder::Nobody { earliest_ns, latest_ns }
    }

    pub(super) fn seated(&mut self, player: u64, what: &Seated) -> Check {
        let nobody = self.nobody_from_now();
        if matches!(what, Seated::Left | Seated::Dropped) && self.ending.is_some() && !self.in_frame {
            self.may_have_closed |= self.hurried_delta().is_none();
        }
        match (what, self.seats.taken.get_mut(&player)) {
            (Seated::Joined(Offer::Ended) | Seated::Sent { outcome: Offer::Ended, .. }, _) => self.close()?,
            (Seated::Joined(outcome), _) => self.join(player, *outcome)?,
            (&Seated::Sent { step, value, outcome, ref counts }, _) => {
                self.steer(player, (step, value), outcome, counts.as_deref())?;
            }
            (Seated::Told(told), _) => return self.told(player, told),
            (Seated::Left, Some(seat)) => seat.leave(),
            (Seated::Dropped, Some(seat)) => seat.holder = nobody,
            (_, None) => unreachable!("a player who holds a seat has one"),
        }
        if self.plan.on_demand || (self.plan.idle_when_empty && !matches!(what, Seated::Sent { .. })) {
            let was_idle = self.idle;
            self.signal();
            if was_idle && !self.idle {
                self.seats.punctuality.woken_ms = Some(self.now_ms);
                self.seen.count(Seen::WokenByJoin);
            }
        }
        Ok(())
    }

    fn join(&mut self, player: u64, outcome: Offer) -> Check {
        let has_room = self.seats.taken.contains_key(&player) || self.seats.taken.len() < self.seats_plan().seats;
        ensure!(!self.closed && has_room == (outcome == Offer::Accepted), "a join fails only if all seats are taken");
        self.seen.count_if(!has_room, Seen::SeatsFull);
        if has_room {
            self.seats.taken.entry(player).or_default().join(self.seen);
        }
        Ok(())
    }

    fn steer(&mut self, player: u64, sent: (u64, u64), outcome: Offer, counts: Option<&SeatCounts>) -> Check {
        let (plan, reached) = (self.seats_plan(), if self.in_frame { self.seats.step } else { self.steps_taken() });
        let counts = counts.filter(|_| !self.closed).ok_or("a seat is held until its loop ends, and no longer")?;
        let (due, arrival, too_far) = (self.steps_due(reached), self.arrival(sent.0), outcome == Offer::Full);
        let seat = self.seats.taken.get_mut(&player).expect("a player who holds a seat has one");
        seat.skip_to(reached);
        seat.arrivals.push(arrival);
        let is_full = sent.0 > reached && !seat.has_room(sent.0, plan.max_ahead);
        let back = sent.0.saturating_sub(plan.max_ahead);
        let is_right = if too_far { is_full || back > *due.start() } else { !is_full && back <= *due.end() };
        ensure!(is_right, "only a value too far ahead of step {due:?}, or with no room, is handed back");
        self.seen.count_if(!too_far && back > reached, Seen::ControlForOwedStep);
        self.seen.count_if(is_full && back <= *due.start(), Seen::SeatBufferFull);
        if too_far {
            seat.counts.refused += 1;
            self.seen.count(Seen::ControlTooFarAhead);
        } else {
            self.seen.count(seat.put(sent, reached, counts));
        }
        ensure!(*counts == seat.counts(), "each of a seat's values is counted: expected {:?}", seat.counts());
        Ok(())
    }

    /// The step that a value may be so far ahead of. An on-demand loop's time has gone on beyond its last step.
    fn steps_due(&self, taken: u64) -> RangeInclusive<u64> {
        let schedule = &self.schedules[self.seats_plan().schedule];
        let due_by =
            |time: Time| taken + (time - schedule.next + schedule.period).max(0).div_euclid(schedule.period) as u64;
        let now = self.elapsed + self.pace.gap();
        match (self.plan.on_demand, self.in_frame) {
            (false, _) => taken..=taken,
            (true, true) => taken..=u64::MAX,
            // The steps that fall due while a schedule is off are never taken.
            (true, false) if !schedule.enabled => taken..=due_by(now + SLACK),
            (true, false) => due_by(now - SLACK)..=due_by(now + SLACK),
        }
    }

    pub(super) fn run_controls(&mut self, system: usize, reading: Reading, frame: &mut Frame) -> Check {
        self.seats.step = reading.number;
        self.seats.punctuality.note_step();
        let mut next_player = 0;
        while let Some((&player, seat)) = self.seats.taken.range_mut(next_player..).next() {
            next_player = player + 1;
            for control in seat.greet() {
                self.control(system, reading, (player, control), frame)?;
            }
            let control = if self.fatal.is_none() && self.leaves(player, reading)? {
                self.seats.taken.remove(&player);
                Control::Left
            } else {
                let max_repeats = self.seats_plan().max_repeats;
                self.seats.taken.get_mut(&player).unwrap().decide(reading.number, max_repeats)
            };
            self.control(system, reading, (player, control), frame)?;
        }
        Ok(())
    }

    /// In which step of a frame a seat's time runs out is left open, and the journal tells.
    fn leaves(&mut self, player: u64, reading: Reading) -> Check<bool> {
        let holder = self.seats.taken[&player].holder;
        let Holder::Nobody { earliest_ns, latest_ns } = holder else { return Ok(holder == Holder::Leaving) };
        let linger_ns = self.seats_plan().linger_ms * 1_000_000;
        let may = reading.real_ns + SLACK_NS >= earliest_ns + linger_ns;
        // At speed 0, a step that a new rate has made due stands for no particular real time.
        let is_timed = self.pace.speed > 0 || self.advance.is_some();
        let must = is_timed && self.seats.real_before_ns >= latest_ns + linger_ns + SLACK_NS;
        let leaves = must || (may && matches!(self.peek()?, Some(Event::Controlled { control: Control::Left, .. })));
        self.seen.count_if(leaves, Seen::SeatTimedOut);
        self.seen.count_if(leaves && self.plan.on_demand, Seen::SeatTimedOutOnDemand);
        self.seen.count_if(leaves && self.owed.is_some(), Seen::SeatTimedOutInEmptyRoom);
        Ok(leaves)
    }

    fn control(&mut self, system: usize, reading: Reading, given: (u64, Control<u64>), frame: &mut Frame) -> Check {
        if self.fatal.is_some() {
            return Ok(());
        }
        let (player, control) = given;
        let expected = Event::Controlled { system, reading, player, control };
        ensure!(*self.next()? == expected, "each seat gets one control in each step: expected {expected:?}");
        let part = self.world.part(self.plan.systems[system].root);
        part.absorb_run(system, reading);
        part.absorb_control(player, control);
        self.seen.count(match control {
            Control::Joined => Seen::ControlJoined,
            Control::Fresh(_) => Seen::ControlFresh,
            Control::Late(_) => Seen::ControlLate,
            Control::Repeated(_) => Seen::ControlRepeated,
            Control::Missing => Seen::ControlMissing,
            _ => Seen::ControlLeft,
        });
        if matches!(control, Control::Fresh(value) if self.plan.is_poison(value)) {
            self.seen.count(Seen::PoisonControl);
            self.fault(system, reading, Why::Panic, frame);
        }
        Ok(())
    }

    /// Gives the seats what the handler had had of them, and leaves them their holders.
    pub(super) fn rewind_seats(&mut self, played: &[(u64, Played)]) {
        self.set_played(played);
        let step = self.steps_taken();
        for seat in self.seats.taken.values_mut() {
            self.seen.count_if(seat.counts().buffered > 0, Seen::ControlDroppedByRewind);
            seat.rewind(step);
        }
    }

    pub(super) fn set_played(&mut self, played: &[(u64, Played)]) {
        for (player, _) in played {
            self.seats.taken.entry(*player).or_default();
        }
        self.seats.taken.retain(|player, seat| {
            seat.set_played(played.iter().find(|(of, _)| of == player).map(|(_, played)| *played));
            seat.played.is_some() || seat.holder != Holder::Absent
        });
    }

    /// Those who are back from having left linger, as far as there are seats for them.
    pub(super) fn branch_seats(&mut self) {
        self.seats.taken.retain(|_, seat| seat.is_in_branch());
        let mut excess = self.seats.taken.len().saturating_sub(self.plan.seats.map_or(0, |seats| seats.seats));
        let nobody = self.nobody_from_now();
        for seat in self.seats.taken.values_mut() {
            self.seen.count_if(seat.played.is_none(), Seen::SeatJoinsAgain);
            if seat.holder == Holder::Absent {
                self.seen.count(Seen::SeatBackFromLeaving);
                seat.holder = if excess > 0 { Holder::Leaving } else { nobody };
                excess = excess.saturating_sub(1);
            }
        }
    }

    /// Values were last addressed to a loop that stood at this step.
    pub(super) fn saved_seats(&self, step: u64) -> BTreeMap<u64, Seat> {
        let mut seats = self.seats.taken.clone();
        seats.retain(|_, seat| !self.past.is_rewound() || seat.is_in_branch());
        seats.values_mut().for_each(|seat| seat.save(step));
        seats
    }

    /// Nobody holds a restored seat, and those that were held linger from now on.
    pub(super) fn restore_seats(&mut self, seats: BTreeMap<u64, Seat>) {
        self.seats.taken = seats.clone();
        // Twice, since the loop may then find itself idle, which leaves more open.
        for _ in 0..2 {
            let nobody = self.nobody_from_now();
            for (seat, saved) in self.seats.taken.values_mut().zip(seats.values()) {
                if matches!(saved.holder, Holder::Someone | Holder::Absent) {
                    seat.holder = nobody;
                }
            }
            self.settle();
        }
    }
}
