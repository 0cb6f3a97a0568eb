//! Rewinds and branches. The model runs no frame again: it keeps a copy of the loop from before each one.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::seat::Played;
use super::time::{MS, Pace, Schedule, Time};
use super::{Check, Model, ensure};
use crate::coverage::Seen;
use crate::journal::{Answer, Travel};
use crate::plan::{CHECKSUM_EVERY, Hz, Request};
use crate::world::World;

/// How much longer than its span the past may be, unless that would cut a frame.
const MAX_EXCESS: Time = 20_000 * MS;

/// The simulation between two frames.
#[derive(Clone)]
pub(super) struct Moment {
    frame: u64,
    hz: Hz,
    speed: i64,
    schedules: Vec<Schedule>,
    pub elapsed: Time,
    dropped: Time,
    /// What real time and advances had made.
    earned: Time,
    world: World,
    updates: u64,
    system_on: Vec<bool>,
    root_on: Vec<bool>,
    wakes: BTreeMap<usize, (Time, u64)>,
    half_updated: bool,
    requests: Vec<Request>,
    seats: Vec<(u64, Played)>,
}

/// What a loop keeps of its present while it stands in its past, besides the moment.
struct Present {
    pace: Pace,
    advanced: Time,
    requested_at: Option<Time>,
    idle: bool,
}

#[derive(Default)]
pub(super) struct Past {
    pub first_frame: u64,
    /// One for each frame before the last, and for that too while the loop is rewound.
    moments: Vec<Moment>,
    present: Option<Present>,
    /// The most simulated time that any branch has reached.
    furthest: Time,
}

impl Past {
    pub fn is_rewound(&self) -> bool {
        self.present.is_some()
    }
}

/// The rewind or save under way.
pub(super) enum Journey {
    Rewind { to: u64, desyncs_in: Option<u64>, desynced: bool },
    Settled(Answer),
}

impl Model<'_> {
    pub(super) fn moment(&self) -> Moment {
        Moment {
            frame: self.frame,
            hz: self.pace.hz,
            speed: self.pace.speed,
            schedules: self.schedules.clone(),
            elapsed: self.elapsed,
            dropped: self.dropped,
            earned: self.earned + self.advanced,
            world: self.world.clone(),
            updates: self.updates,
            system_on: self.system_on.clone(),
            root_on: self.root_on.clone(),
            wakes: self.wakes.clone(),
            half_updated: self.half_updated,
            requests: self.jobs.open.clone(),
            seats: self.seats.taken.iter().filter_map(|(player, seat)| Some((*player, seat.played?))).collect(),
        }
    }

    /// All but the pace and the seats.
    pub(super) fn load(&mut self, moment: Moment) {
        (self.frame, self.schedules, self.world) = (moment.frame, moment.schedules, moment.world);
        (self.elapsed, self.dropped, self.earned) = (moment.elapsed, moment.dropped, moment.earned - self.advanced);
        (self.system_on, self.root_on, self.wakes) = (moment.system_on, moment.root_on, moment.wakes);
        (self.half_updated, self.updates, self.jobs.open) = (moment.half_updated, moment.updates, moment.requests);
    }

    pub(super) fn remember(&mut self) {
        if self.plan.past_ms.is_some() {
            self.past.moments.push(self.moment());
            self.past.furthest = self.past.furthest.max(self.elapsed);
        }
    }

    /// Comes before anything that moves the simulation.
    pub(super) fn go_on(&mut self) {
        if self.past.present.take().is_some() {
            self.past.moments.truncate((self.frame - self.past.first_frame) as usize);
            self.branch += 1;
            self.start_requests_again();
            self.branch_seats();
            self.seen.count(if self.advance.is_some() { Seen::BranchByAdvance } else { Seen::BranchByChange });
        }
    }

    pub(super) fn travel(&mut self, travel: &Travel) -> Check {
        match *travel {
            Travel::Rewinding { to, ref kept, desyncs_in } => {
                self.journey = Some(self.begin_rewind(to, kept, desyncs_in)?)
            }
            Travel::Desynced => {
                let Some(Journey::Rewind { desynced, .. }) = &mut self.journey else {
                    return Err("a rewind that is refused runs no frame".into());
                };
                *desynced = true;
            }
            Travel::Saving { stops } => self.journey = Some(Journey::Settled(self.save(stops)?)),
            Travel::HandOverCancelled => {
                let refusal = self.refusal_by_end()?;
                let kind = if self.past.is_rewound() { Seen::HandOverCancelledInPast } else { Seen::HandOverCancelled };
                self.seen.count_if(refusal.is_none(), kind);
                self.journey = Some(Journey::Settled(refusal.unwrap_or(Answer::Digest(self.world.digest()))));
            }
            Travel::Unpacked { elapsed_ns, next_frame_in_ns } => self.unpacked(elapsed_ns, next_frame_in_ns)?,
            Travel::Answered(ref answer) => {
                let expected = match self.journey.take().expect("it has begun") {
                    Journey::Settled(answer) => answer,
                    Journey::Rewind { to, desyncs_in: Some(frame), desynced: true } => {
                        self.differed(to, frame, answer)?
                    }
                    Journey::Rewind { to, desyncs_in, .. } => {
                        let runs_on = to < self.last_frame() && desyncs_in == Some(to + 1);
                        ensure!(!runs_on, "a rewind checks itself by running on from its frame");
                        self.rewind(to)
                    }
                };
                ensure!(*answer == expected, "a rewind or a save answers truly: expected {expected:?}");
                self.settle();
            }
            Travel::Shown { digest, published } => {
                ensure!(digest == self.world.digest(), "a rewind gives the state of its frame, or changes nothing");
                ensure!(published == digest, "a publisher has shown the state by the time a rewind answers");
            }
            Travel::Upgraded { stranded, refused } => self.upgraded(stranded, refused)?,
        }
        Ok(())
    }

    /// What a command gets from a loop that is ending, and has done all that it can in this instant.
    pub(super) fn refusal_by_end(&mut self) -> Check<Option<Answer>> {
        if self.ending.is_some() {
            self.close()?;
        }
        Ok(self.ended_error())
    }

    fn begin_rewind(&mut self, to: u64, kept: &RangeInclusive<u64>, desyncs_in: Option<u64>) -> Check<Journey> {
        if let Some(refusal) = self.refusal_by_end()? {
            return Ok(Journey::Settled(refusal));
        }
        self.check_span(kept)?;
        self.seen.count_if(!self.paused || !kept.contains(&to), Seen::RewindRefused);
        Ok(match (self.paused, kept.contains(&to)) {
            (false, _) => Journey::Settled(Answer::NotPaused),
            (true, false) => Journey::Settled(Answer::NotKept),
            (true, true) => Journey::Rewind { to, desyncs_in, desynced: false },
        })
    }

    /// What a rewind must answer that has run this frame again, with another outcome.
    fn differed(&mut self, to: u64, frame: u64, answer: &Answer) -> Check<Answer> {
        ensure!(to < self.last_frame(), "going back to the present runs no frame");
        let updates_after = |frame: u64| self.past.moments[(frame - self.past.first_frame) as usize].updates;
        let is_wiped_out = frame <= to && updates_after(frame - 1) < updates_after(to);
        let has_checksum = self.plan.has_checksum && frame.is_multiple_of(CHECKSUM_EVERY);
        Ok(match answer {
            // A state that differs can lead to a fault before it is compared.
            Answer::Fault { .. } => answer.clone(),
            Answer::Status(_) if is_wiped_out && !has_checksum => self.rewind(to),
            _ => {
                self.seen.count(if frame > to { Seen::RewindDesyncedAfterItsFrame } else { Seen::RewindDesynced });
                self.seen.count_if(!self.plan.has_checksum, Seen::RewindDesyncedWithoutChecksum);
                Answer::Desync
            }
        })
    }

    fn last_frame(&self) -> u64 {
        self.past.first_frame + self.past.moments.len() as u64 - u64::from(self.past.is_rewound())
    }

    fn check_span(&mut self, kept: &RangeInclusive<u64>) -> Check {
        let (first, last) = (self.past.first_frame, self.last_frame());
        ensure!((first..=last).contains(kept.start()) && *kept.end() == last, "the past is of {first}..={last}");
        let start = self.past.moments.get((kept.start() - first) as usize).map_or(self.elapsed, |it| it.elapsed);
        let span = self.plan.past_ms.map_or(0, Time::from) * MS;
        let holds_span = start + span <= self.past.furthest.max(self.elapsed);
        ensure!(*kept.start() == first || holds_span, "the past holds its span");
        self.seen.count_if(*kept.start() > first, Seen::PastTrimmed);

        let present = (!self.past.is_rewound()).then_some(self.elapsed);
        let times = Vec::from_iter(self.past.moments.iter().map(|moment| moment.elapsed).chain(present));
        let kept_times = &times[(kept.start() - first) as usize..];
        let has_long_frame = kept_times.windows(2).any(|pair| pair[1] - pair[0] > MAX_EXCESS / 2);
        let is_too_long = |times: &[Time]| times[times.len() - 1] - times[0] > span + MAX_EXCESS;
        ensure!(has_long_frame || !is_too_long(kept_times), "the past holds at most 20 s more than its span");
        self.seen.count_if(!has_long_frame && is_too_long(&times), Seen::PastKeptWithinBound);
        Ok(())
    }

    fn rewind(&mut self, to: u64) -> Answer {
        self.seen.count(if to > self.frame { Seen::RewoundForward } else { Seen::Rewound });
        let (last, was_rewound) = (self.last_frame(), self.past.is_rewound());
        if !was_rewound {
            self.remember();
            let (advanced, requested_at, idle) = (self.advanced, self.requested_at, self.idle);
            self.past.present = Some(Present { pace: self.pace.clone(), advanced, requested_at, idle });
        }
        let moment = self.past.moments[(to - self.past.first_frame) as usize].clone();
        self.past.moments.truncate((last - self.past.first_frame) as usize + usize::from(to < last));
        self.seen.count_if(was_rewound && to == last, Seen::BackAtPresent);

        // The time that no on-demand frame has covered yet is part of the present.
        if let Some(present) = self.past.present.take_if(|_| to == last).filter(|_| self.plan.on_demand) {
            (self.pace, self.advanced, self.requested_at) = (present.pace, present.advanced, present.requested_at);
            self.seen.count_if(was_rewound && self.pace.gap() > 0, Seen::BackAtUncoveredTime);
        } else {
            // `real_elapsed` never goes back, so the pace starts anew with what has passed as its offset.
            self.advanced += if self.plan.on_demand { self.pace.now } else { self.pace.last };
            self.pace.restart(moment.hz, moment.speed);
            self.requested_at = None;
        }
        let seats = moment.seats.clone();
        self.load(moment);
        self.rewind_seats(&seats);
        Answer::Status(self.facts())
    }

    /// A loop that ends in its past ends as it was before it went there.
    pub(super) fn end_at_present(&mut self) {
        let Some(Present { pace, advanced, requested_at, idle }) = self.past.present.take() else { return };
        (self.pace, self.advanced, self.requested_at, self.idle) = (pace, advanced, requested_at, idle);
        let moment = self.past.moments.pop().expect("the last is the present");
        self.set_played(&moment.seats);
        self.load(moment);
    }
}
