//! A step: one control for each seat, live or from a recording.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::atomic::Ordering;

use super::StepInput;
use super::place::Holder;
use super::seats::Seats;
use crate::base::fence::{self, lock};
use crate::model::{BoxError, Cause, Control, Outcome, Tick, typed};
use crate::ports::{Handler, RecordedControl, Tap};

/// Keeps rounding from delaying a seat's end by a step. In seconds.
const ROUNDING: f64 = 2e-6;

/// The controls of the step under way that the handler has yet to get.
struct Pending<T>(VecDeque<(u64, Control<T>)>);

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.0.drain(..).for_each(fence::discard);
    }
}

impl<T: Clone + Send + 'static> StepInput<T> {
    pub(crate) fn handled_by<S: 'static>(
        &self,
        mut handler: impl FnMut(&mut S, u64, Control<T>, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Handler {
        let (seats, mut pending) = (self.seats.clone(), Pending(VecDeque::new()));
        Box::new(move |state, tick, feed| {
            let (state, pending) = (typed(state), &mut pending);
            // After a fault that the loop survives, it is called again for the seats that are left.
            feed.delivered = true;
            if feed.first {
                pending.0.drain(..).for_each(fence::discard);
                match &mut feed.tap {
                    Some(tap) if tap.is_replay() => seats.repeat_step(tick.number(), &mut **tap, &mut pending.0),
                    _ => seats.decide_step(tick, &mut pending.0),
                }
            }
            while let Some((player, control)) = pending.0.pop_front() {
                if let Some(tap) = &mut feed.tap {
                    let value = control.value().filter(|_| control.outcome().has_new_value());
                    tap.delivered_control(player, control.outcome(), value.map(|value| value as &dyn Any));
                }
                handler(state, player, control, tick).map_err(Cause::from_error)?;
            }
            feed.delivered = false;
            Ok(())
        })
    }
}

impl<T: Clone + 'static> Seats<T> {
    /// All under one lock, so that a step sees the seats at one moment.
    fn decide_step(&self, tick: &Tick, controls: &mut VecDeque<(u64, Control<T>)>) {
        let table = &mut *lock(&self.table);
        let (step, totals, limits) = (tick.number(), &mut table.outcomes, &table.limits);
        let real = table.beat.real_elapsed_when(tick.elapsed().as_secs_f64()).min(tick.real_elapsed().as_secs_f64());
        let gone_by = real - limits.linger_secs + ROUNDING;
        table.step = step;
        table.progress.note_step(step, tick.real_elapsed().as_secs_f64(), table.clock.now());

        let mut have_left = false;
        for place in &mut table.places {
            let leaves = match place.holder {
                Holder::Ticket(_) | Holder::Absent => false,
                Holder::Nobody { since } => since <= gone_by,
                Holder::Leaving => true,
            };
            if place.played.is_none() || place.owes_left || leaves {
                let joins = place.played.is_none() || place.owes_left;
                let news = [
                    (Outcome::Left, place.owes_left && place.played.is_some()),
                    (Outcome::Joined, joins),
                    (Outcome::Left, leaves),
                ];
                for (outcome, _) in news.into_iter().filter(|(_, is_news)| *is_news) {
                    controls.push_back((place.player, place.play(outcome, None)));
                    place.count(outcome, totals);
                }
                (place.owes_left, have_left) = (false, have_left || leaves);
            }
            if !leaves {
                controls.push_back((place.player, place.decide(step, limits.repeats, totals)));
            }
        }
        if have_left {
            table.places.retain(|place| place.played.is_some());
            self.taken.store(table.places.len(), Ordering::Relaxed);
        }
    }

    fn repeat_step(&self, step: u64, tap: &mut dyn Tap, controls: &mut VecDeque<(u64, Control<T>)>) {
        while let Some(recorded) = tap.recorded() {
            let Ok(recorded) = recorded.downcast::<RecordedControl>() else { return tap.misfit() };
            let RecordedControl { player, outcome, value } = *recorded;
            let table = &mut *lock(&self.table);
            let place = table.place(player);
            let control = place.play(outcome, value.and_then(|value| Some(*value.downcast().ok()?)));
            controls.push_back((player, control));
            match outcome {
                Outcome::Fresh => place.used = step,
                // Which step it was addressed to is not recorded.
                Outcome::Late => place.used = step - 1,
                Outcome::Left => {
                    place.used = 0;
                    table.forget_the_absent();
                }
                _ => {}
            }
            self.taken.store(table.places.len(), Ordering::Relaxed);
        }
    }
}
