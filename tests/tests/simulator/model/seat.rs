//! One seat: what becomes of each value that is sent to it.

use std::collections::BTreeMap;

use frameloop::Control;

use super::timing::Arrival;
use crate::coverage::{Coverage, Seen};
use crate::journal::SeatCounts;

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Holder {
    Someone,
    /// Since some `real_elapsed` between these two.
    Nobody {
        earliest_ns: u64,
        latest_ns: u64,
    },
    Leaving,
    /// The seat is new, or only the frame that the loop was rewound to has it.
    #[default]
    Absent,
}

/// What follows from the controls so far, which is what a rewind puts back.
#[derive(Clone, Copy, Default)]
pub(super) struct Played {
    last: Option<u64>,
    repeats: u64,
    /// The step that the last value used was addressed to.
    used: u64,
    /// A recording does not hold which step a late value was for, so after a rewind one up to here may count as stale.
    may_be_used: u64,
}

impl Played {
    /// A player who has left and joined again has had no value used in the new stay.
    fn in_new_stay(self) -> Self {
        Self { used: 0, may_be_used: 0, ..self }
    }
}

#[derive(Clone, Default)]
pub(super) struct Seat {
    pub holder: Holder,
    /// `None` before `Joined`.
    pub played: Option<Played>,
    /// The player has left and joined again since the last step.
    is_back: bool,
    late: Option<(u64, u64)>,
    early: BTreeMap<u64, u64>,
    pub counts: SeatCounts,
    /// Since it was last taken, or its loop rewound.
    pub arrivals: Vec<Arrival>,
}

impl Seat {
    pub fn counts(&self) -> SeatCounts {
        SeatCounts { buffered: self.early.len() + usize::from(self.late.is_some()), ..self.counts }
    }

    pub fn is_in_branch(&self) -> bool {
        self.played.is_some() || self.holder == Holder::Someone
    }

    /// Whether only a step can go on with it: it has a value or news for the handler, or it lingers.
    pub fn wants_step(&self) -> bool {
        let has_news = self.played.is_none() || self.is_back;
        has_news || self.counts().buffered > 0 || matches!(self.holder, Holder::Leaving | Holder::Nobody { .. })
    }

    /// Whether it can hold a value for this coming step, besides those that it has.
    pub fn has_room(&self, step: u64, limit: u64) -> bool {
        (self.early.len() as u64) < limit || self.early.contains_key(&step)
    }

    pub fn join(&mut self, seen: &mut Coverage) {
        self.arrivals.clear();
        match std::mem::replace(&mut self.holder, Holder::Someone) {
            Holder::Someone => seen.count(Seen::SeatTakenOver),
            Holder::Nobody { .. } => seen.count(Seen::SeatReconnected),
            Holder::Leaving => {
                seen.count(Seen::SeatLeftAndJoined);
                (self.is_back, self.counts) = (self.played.is_some(), SeatCounts::default());
                self.played = self.played.map(Played::in_new_stay);
            }
            Holder::Absent => {}
        }
    }

    pub fn leave(&mut self) {
        (self.holder, self.late, self.early) = (Holder::Leaving, None, BTreeMap::new());
    }

    /// Counts the values of steps in which the handler did not run.
    pub fn skip_to(&mut self, step: u64) {
        let before = self.early.len();
        self.early.retain(|due, _| *due > step);
        self.counts.stale += (before - self.early.len()) as u64;
    }

    /// `observed` is looked at only where the rules leave the outcome open.
    pub fn put(&mut self, (step, value): (u64, u64), reached: u64, observed: &SeatCounts) -> Seen {
        let Played { used, may_be_used, .. } = self.played.unwrap_or_default();
        let found_used = step <= may_be_used && self.late.is_none() && observed.stale > self.counts.stale;
        let displaced = if step > reached {
            self.early.insert(step, value).map(|_| step)
        } else if step <= used || found_used || self.late.is_some_and(|(newest, _)| newest > step) {
            self.counts.stale += 1;
            return Seen::ControlStale;
        } else {
            self.late.replace((step, value)).map(|(step, _)| step)
        };
        match displaced {
            None => Seen::ControlBuffered,
            Some(other) if other == step => {
                self.counts.replaced += 1;
                Seen::ControlReplaced
            }
            Some(_) => {
                self.counts.stale += 1;
                Seen::ControlStale
            }
        }
    }

    /// What comes before this step's control.
    pub fn greet(&mut self) -> impl Iterator<Item = Control<u64>> + use<> {
        let left = std::mem::take(&mut self.is_back) && self.played.take().is_some();
        let joined = self.played.is_none();
        self.played.get_or_insert_default();
        left.then_some(Control::Left).into_iter().chain(joined.then_some(Control::Joined))
    }

    pub fn decide(&mut self, step: u64, max_repeats: u64) -> Control<u64> {
        self.skip_to(step - 1);
        let (played, counts) = (self.played.as_mut().expect("it has been greeted"), &mut self.counts);
        let (used, value, control) = match (self.early.remove(&step), self.late.take(), played.last) {
            (Some(value), late, _) => {
                (counts.fresh, counts.stale) = (counts.fresh + 1, counts.stale + u64::from(late.is_some()));
                (step, value, Control::Fresh(value))
            }
            (None, Some((step, value)), _) => {
                counts.late += 1;
                (step, value, Control::Late(value))
            }
            (None, None, Some(last)) if played.repeats < max_repeats => {
                (counts.repeated, played.repeats) = (counts.repeated + 1, played.repeats + 1);
                return Control::Repeated(last);
            }
            (None, None, _) => {
                counts.missing += 1;
                return Control::Missing;
            }
        };
        *played = Played { last: Some(value), repeats: 0, used, may_be_used: 0 };
        control
    }

    pub fn set_played(&mut self, played: Option<Played>) {
        self.played = played.map(|played| if self.is_back { played.in_new_stay() } else { played });
    }

    pub fn rewind(&mut self, step: u64) {
        self.set_played(self.played.map(|played| Played { may_be_used: step, ..played }));
        self.arrivals.clear();
        (self.late, self.early) = (None, BTreeMap::new());
    }

    pub fn save(&mut self, step: u64) {
        // It was sent to a frame of the past, and the present has had a later one.
        self.late.take_if(|(due, _)| self.played.is_some_and(|played| *due <= played.used));
        self.is_back &= self.played.is_some();
        self.early.retain(|due, _| *due > step);
    }
}
