//! One seat: the values that wait in it, and which control a step makes of them.

use std::collections::VecDeque;
use std::sync::Arc;

use frameloop_core::Arrivals;

use crate::base::fence;
use crate::model::{Control, Outcome, Outcomes, SeatStatus};

pub(super) struct SeatState<T> {
    pub player: u64,
    pub holder: Holder,
    /// `None` until the handler has had `Joined`.
    pub played: Option<Played<T>>,
    /// The player has left and joined again, and the handler has yet to hear of either.
    pub owes_left: bool,
    /// The step that the last value used was addressed to.
    pub used: u64,
    /// The newest value that came after its step, and those that came before theirs, in order.
    pub late: Option<(u64, T)>,
    pub buffer: VecDeque<(u64, T)>,
    pub outcomes: Outcomes,
    pub arrivals: Box<Arrivals>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Holder {
    /// The [`Seat`](super::Seat) with this ticket.
    Ticket(u64),
    /// Since these seconds of the loop's unscaled time.
    Nobody {
        since: f64,
    },
    Leaving,
    /// The seat is known only from a recording, or from the frame that the loop has been rewound to.
    Absent,
}

/// What follows from the controls that the handler has had. It is part of the simulation, so a replay makes it anew.
pub(super) struct Played<T> {
    pub last: Option<T>,
    /// How many steps in a row have repeated it.
    pub repeats: u64,
}

impl<T> SeatState<T> {
    pub fn new(player: u64, holder: Holder) -> Self {
        Self {
            player,
            holder,
            played: None,
            owes_left: false,
            used: 0,
            late: None,
            buffer: VecDeque::new(),
            outcomes: Outcomes::default(),
            arrivals: Box::default(),
        }
    }

    pub fn status(&self, port: &Arc<str>, now: f64) -> SeatStatus {
        SeatStatus {
            port: port.clone(),
            player: self.player,
            is_held: matches!(self.holder, Holder::Ticket(_)),
            buffered: self.buffered(),
            early: self.arrivals.early(now),
            outcomes: self.outcomes,
        }
    }

    /// Whether a branch that starts here has it: the frame has the seat, or somebody holds it.
    pub fn is_in_branch(&self) -> bool {
        self.played.is_some() || matches!(self.holder, Holder::Ticket(_))
    }

    pub fn buffered(&self) -> usize {
        self.buffer.len() + usize::from(self.late.is_some())
    }

    /// How many values, joins and leaves wait for the handler.
    pub fn waiting(&self) -> usize {
        let news = [self.played.is_none() || self.owes_left, self.owes_left, self.holder == Holder::Leaving];
        self.buffered() + news.into_iter().filter(|is_news| *is_news).count()
    }

    #[inline]
    pub fn count(&mut self, outcome: Outcome, totals: &mut Outcomes) {
        self.outcomes[outcome as usize] = self.outcomes[outcome as usize].wrapping_add(1);
        totals[outcome as usize] += 1;
    }

    /// Only a loop that runs on demand can be so far behind the time that there is none.
    pub fn has_room(&self, step: u64, limit: u64) -> bool {
        (self.buffer.len() as u64) < limit || self.buffer.binary_search_by_key(&step, |(step, _)| *step).is_ok()
    }

    /// Takes a value, when `taken` steps have run. Returns the value that is of no use now, if any, and why.
    pub fn put(&mut self, step: u64, value: T, taken: u64) -> Option<(Outcome, T)> {
        if step > taken {
            return match self.buffer.binary_search_by_key(&step, |(step, _)| *step) {
                Ok(index) => Some((Outcome::Replaced, std::mem::replace(&mut self.buffer[index].1, value))),
                Err(index) => {
                    self.buffer.insert(index, (step, value));
                    None
                }
            };
        }
        if step <= self.used || self.late.as_ref().is_some_and(|(late, _)| step < *late) {
            return Some((Outcome::Stale, value));
        }
        let (late, before) = self.late.replace((step, value))?;
        Some((if late == step { Outcome::Replaced } else { Outcome::Stale }, before))
    }

    /// Drops the values of steps, up to this one, in which the handler did not run.
    #[inline]
    pub fn pass(&mut self, step: u64, totals: &mut Outcomes) {
        while self.buffer.front().is_some_and(|(due, _)| *due <= step) {
            fence::discard(self.buffer.pop_front());
            self.count(Outcome::Stale, totals);
        }
    }

    /// Drops those, and what is known of when they came.
    pub fn forget_values(&mut self) {
        self.clear();
        self.arrivals.forget();
    }

    /// Drops all values that wait.
    pub fn clear(&mut self) {
        fence::discard_all(self.late.take().into_iter().chain(self.buffer.drain(..)));
    }
}

impl<T: Clone> SeatState<T> {
    /// The control for this step, live.
    #[inline]
    pub fn decide(&mut self, step: u64, max_repeats: u64, totals: &mut Outcomes) -> Control<T> {
        self.pass(step - 1, totals);
        let fresh =
            if self.buffer.front().is_some_and(|(due, _)| *due == step) { self.buffer.pop_front() } else { None };
        let late = self.late.take();
        let (outcome, value) = match (fresh, late) {
            (Some((step, value)), late) => {
                self.used = step;
                if late.is_some() {
                    self.count(Outcome::Stale, totals);
                    fence::discard(late);
                }
                (Outcome::Fresh, Some(value))
            }
            (None, Some((step, value))) => {
                self.used = step;
                (Outcome::Late, Some(value))
            }
            _ if self.played.as_ref().is_some_and(|played| played.repeats < max_repeats) => (Outcome::Repeated, None),
            _ => (Outcome::Missing, None),
        };
        let control = self.play(outcome, value);
        self.count(control.outcome(), totals);
        control
    }

    /// The control that an outcome stands for, live or from a recording. A new value comes with its outcome.
    #[inline]
    pub fn play(&mut self, outcome: Outcome, value: Option<T>) -> Control<T> {
        let played = self.played.get_or_insert(Played { last: None, repeats: 0 });
        match (outcome, value) {
            (Outcome::Joined, _) => Control::Joined,
            (Outcome::Left, _) => {
                fence::discard(self.played.take());
                Control::Left
            }
            (_, Some(value)) => {
                *played = Played { last: Some(value.clone()), repeats: 0 };
                if outcome == Outcome::Late { Control::Late(value) } else { Control::Fresh(value) }
            }
            (Outcome::Repeated, None) => {
                played.repeats = played.repeats.saturating_add(1);
                played.last.clone().map_or(Control::Missing, Control::Repeated)
            }
            (_, None) => {
                played.last = None;
                Control::Missing
            }
        }
    }
}

impl<T> Drop for SeatState<T> {
    fn drop(&mut self) {
        self.clear();
        fence::discard(self.played.take());
    }
}
