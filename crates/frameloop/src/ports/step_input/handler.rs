//! A step: one control for each seat, live or from a recording.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use super::StepInput;
use super::seat_state::Holder;
use super::seats::Seats;
use crate::base::fence::{self, lock};
use crate::model::{BoxError, Cause, Control, Outcome, SeatOutcome, Tick, typed};
use crate::ports::{Handler, RecordedControl, Tap};

/// Keeps rounding from delaying a seat's end by a step. In seconds.
const ROUNDING: f64 = 2e-6;

/// The controls of the step under way that the handler has yet to get.
struct Pending<T>(VecDeque<(u64, Control<T>)>);

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        fence::discard_all(self.0.drain(..));
    }
}

impl<T: Clone + Send + 'static> StepInput<T> {
    pub(crate) fn handled_by<S: 'static>(
        &self,
        mut handler: impl FnMut(&mut S, u64, Control<T>, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Handler {
        let seats = self.seats.clone();
        let mut pending = Pending(VecDeque::new());
        Box::new(move |state, tick, feed| {
            let state = typed(state);
            let pending = &mut pending;
            // After a fault that the loop survives, it is called again for the seats that are left.
            if feed.until.replace(u64::MAX).is_none() {
                fence::discard_all(pending.0.drain(..));
                match &mut feed.tap {
                    Some(tap) if tap.is_replay() => seats.repeat_step(tick.number(), &mut **tap, &mut pending.0),
                    _ => seats.decide_step(tick, &mut pending.0),
                }
            }
            while let Some((player, control)) = pending.0.pop_front() {
                if let Some(tap) = &mut feed.tap {
                    let value = control.value().filter(|_| control.outcome().has_new_value());
                    let outcome = SeatOutcome { player, outcome: control.outcome() };
                    tap.delivered(Some(outcome), value.map(|value| value as &dyn Any));
                }
                handler(state, player, control, tick).map_err(Cause::from_error)?;
            }
            *feed.until = None;
            Ok(())
        })
    }
}

impl<T: Clone + 'static> Seats<T> {
    /// All under one lock, so that a step sees the seats at one moment.
    fn decide_step(&self, tick: &Tick, controls: &mut VecDeque<(u64, Control<T>)>) {
        let table = &mut *lock(&self.table);
        let step = tick.number();
        let totals = &mut table.outcomes;
        let limits = &table.limits;
        let real = table.beat.real_elapsed_when(tick.elapsed().as_secs_f64()).min(tick.real_elapsed().as_secs_f64());
        let gone_by = real - limits.linger_secs + ROUNDING;
        table.step = step;
        table.progress.note_step(step, tick.real_elapsed().as_secs_f64(), table.clock.now());

        let mut have_left = false;
        for seat in &mut table.seats {
            let leaves = match seat.holder {
                Holder::Ticket(_) | Holder::Absent => false,
                Holder::Nobody { since } => since <= gone_by,
                Holder::Leaving => true,
            };
            if seat.played.is_none() || seat.owes_left || leaves {
                let joins = seat.played.is_none() || seat.owes_left;
                let news = [
                    (Outcome::Left, seat.owes_left && seat.played.is_some()),
                    (Outcome::Joined, joins),
                    (Outcome::Left, leaves),
                ];
                for (outcome, _) in news.into_iter().filter(|(_, is_news)| *is_news) {
                    controls.push_back((seat.player, seat.play(outcome, None)));
                    seat.count(outcome, totals);
                }
                seat.owes_left = false;
                have_left = have_left || leaves;
            }
            if !leaves {
                controls.push_back((seat.player, seat.decide(step, limits.repeats, totals)));
            }
        }
        if have_left {
            table.seats.retain(|seat| seat.played.is_some());
            self.taken.store(table.seats.len(), Ordering::Relaxed);
        }
    }

    fn repeat_step(&self, step: u64, tap: &mut dyn Tap, controls: &mut VecDeque<(u64, Control<T>)>) {
        while let Some(recorded) = tap.recorded() {
            let Ok(recorded) = recorded.downcast::<RecordedControl>() else { return tap.misfit() };
            let RecordedControl { control: SeatOutcome { player, outcome }, value } = *recorded;
            let table = &mut *lock(&self.table);
            let seat = table.seat(player);
            let control = seat.play(outcome, value.and_then(|value| Some(*value.downcast().ok()?)));
            controls.push_back((player, control));
            match outcome {
                Outcome::Fresh => seat.used = step,
                // Which step it was addressed to is not recorded.
                Outcome::Late => seat.used = step - 1,
                Outcome::Left => {
                    seat.used = 0;
                    table.forget_the_absent();
                }
                _ => {}
            }
            self.taken.store(table.seats.len(), Ordering::Relaxed);
        }
    }
}
