//! The seats behind a step input, and what their holders and their loop see of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use frameloop_core::Beat;
use tokio::sync::Notify;

use super::place::{Holder, Place};
use super::saved::played_seats;
use super::table::{Intake, Table, Who};
use crate::base::fence::{self, lock};
use crate::base::time::Origin;
use crate::model::{
    AnyValue, Codec, EndReason, Error, Outcome, Outcomes, PortKind, ReplayError, SeatStatus, check_range,
};
use crate::ports::send_error::Refusal;
use crate::ports::{Counts, Encoder, Exchange, Loading, Port, PortBase, PortData, SendError, Stepped};

/// A join shifts the seats after its own, and a step visits them all.
const MAX_SEATS: usize = 1 << 16;

/// A value that comes out of order shifts those after its own.
const MAX_AHEAD: usize = 1 << 12;

pub(crate) struct Seats<T> {
    pub(super) base: PortBase,
    /// How many are taken, for a look without the lock.
    pub(super) taken: AtomicUsize,
    pub(super) table: Mutex<Table<T>>,
}

impl<T> Seats<T> {
    pub(super) fn new(name: &str, seats: usize, codec: Option<Codec>) -> Self {
        let base = PortBase::new::<T>(PortKind::StepInput, name, seats, codec);
        Self { base, taken: AtomicUsize::new(0), table: Mutex::new(Table::new(name)) }
    }

    /// Returns the new holder's ticket.
    pub(super) fn join(&self, player: u64) -> Result<u64, Error> {
        let mut table = lock(&self.table);
        let (is_new, limit) = (table.find(player).is_err(), self.base.capacity.min(MAX_SEATS));
        if let Intake::Ended(reason) = table.intake {
            drop(table);
            // A hand-over shuts the seats before the loop knows that it has ended.
            let owner = self.base.owner().filter(|_| reason != EndReason::HandedOver);
            return Err(owner.map_or(Error::Ended { reason }, |owner| owner.ended_error()));
        } else if is_new && table.places.len() >= limit {
            drop(table);
            self.base.count_refusals(1);
            return Err(Error::Full { what: "seats", limit });
        }
        table.last_ticket += 1;
        let (ticket, place) = (table.last_ticket, table.place(player));
        let before = if is_new { 0 } else { place.waiting() };
        if place.holder == Holder::Leaving {
            (place.owes_left, place.used, place.outcomes) = (place.played.is_some(), 0, Outcomes::default());
        }
        place.holder = Holder::Ticket(ticket);
        place.arrivals.forget();
        table.accepted += place.waiting().saturating_sub(before) as u64;
        // A join that a hand-over misses is a seat that the client takes again at the other end.
        table.note_change();
        self.taken.store(table.places.len(), Ordering::Relaxed);
        drop(table);
        self.base.rouse();
        self.base.reconsider_idling();
        Ok(ticket)
    }

    pub(super) fn send(&self, who: Who, step: u64, value: T) -> Result<(), SendError<T>> {
        let mut guard = lock(&self.table);
        let table = &mut *guard;
        let place = match table.held(who) {
            Ok(_) if table.intake == Intake::Saving => return Err(SendError::new(&self.base, value, Refusal::Saving)),
            Ok(index) => &mut table.places[index],
            Err(refusal) => return Err(SendError::new(&self.base, value, refusal)),
        };
        let (now, ahead) = (table.clock.now(), table.limits.ahead.min(MAX_AHEAD as u64));
        place.arrivals.note(step, now, &table.progress.beat(now, ahead));
        place.pass(table.step, &mut table.outcomes);
        let reached = table.step.max(table.beat.steps.saturating_add(table.beat.steps_owed(now)));
        if step.saturating_sub(reached) > ahead || step > table.step && !place.has_room(step, ahead) {
            place.count(Outcome::Refused, &mut table.outcomes);
            drop(guard);
            self.base.count_refusals(1);
            return Err(SendError::new(&self.base, value, Refusal::TooFarAhead));
        }
        let unused = place.put(step, value, table.step);
        let is_first = unused.is_none() && place.buffered() == 1;
        match &unused {
            Some((outcome, _)) => place.count(*outcome, &mut table.outcomes),
            None => table.accepted += 1,
        }
        table.note_change();
        drop(guard);
        if is_first {
            self.base.rouse();
        }
        Ok(())
    }

    /// Gives the seat the holder that `next` makes of the loop's unscaled time.
    pub(super) fn let_go(&self, who: Who, next: impl FnOnce(f64) -> Holder) {
        let mut table = lock(&self.table);
        let Ok(index) = table.held(who) else { return };
        let holder = next(table.beat.real_elapsed_at(table.clock.now()));
        table.places[index].holder = holder;
        if holder == Holder::Leaving {
            table.places[index].clear();
            table.accepted += 1;
        }
        table.note_change();
        drop(table);
        self.base.rouse();
    }
}

impl<T: Clone + Send + 'static> Port for Seats<T> {
    fn base(&self) -> &PortBase {
        &self.base
    }

    fn depth(&self) -> usize {
        self.taken.load(Ordering::Relaxed)
    }

    fn check(&self) -> Result<(), Error> {
        let (name, ahead) = (self.name(), lock(&self.table).limits.ahead.try_into().unwrap_or(usize::MAX));
        check_range(format_args!("the number of seats in the step input {name:?}"), self.base.capacity, 1, MAX_SEATS)?;
        check_range(format_args!("the steps ahead in the step input {name:?}"), ahead, 1, MAX_AHEAD)
    }

    fn counts(&self) -> Counts {
        let table = lock(&self.table);
        let waiting: usize = table.places.iter().map(Place::waiting).sum();
        Counts { accepted: table.accepted, gone: table.accepted.saturating_sub(waiting as u64) }
    }

    /// A seat that lingers leaves only in a step.
    fn wants_frame(&self) -> bool {
        let table = lock(&self.table);
        table.places.iter().any(|place| place.waiting() > 0 || matches!(place.holder, Holder::Nobody { .. }))
    }

    fn stepped(&self) -> Option<&dyn Stepped> {
        Some(self)
    }

    fn watch(&self, changed: &Arc<Notify>) {
        lock(&self.table).watcher = Some(changed.clone());
    }

    fn seal(&self, reason: EndReason) {
        lock(&self.table).intake = Intake::Ended(reason);
    }

    /// The seats' counts stay.
    fn close(&self) {
        let mut table = lock(&self.table);
        if !table.has_ended() {
            table.intake = Intake::Ended(EndReason::RuntimeGone);
        }
        for place in &mut table.places {
            place.clear();
            place.played.iter_mut().for_each(|played| fence::discard(played.last.take()));
        }
    }

    fn save(&self, saved: &mut PortData, encode: &mut Encoder<'_>) -> Result<(), ReplayError> {
        lock(&self.table).is_unsaved = false;
        *saved = self.save_seats(true, encode)?;
        Ok(())
    }

    fn seal_if_saved(&self, _: &PortData, others: &mut dyn FnMut() -> bool) -> bool {
        let mut table = lock(&self.table);
        let is_saved = !table.is_unsaved || table.intake != Intake::Open;
        let sealed = is_saved && others();
        if sealed {
            table.intake = Intake::Ended(EndReason::HandedOver);
        } else if !is_saved {
            table.intake = Intake::Saving;
        }
        sealed
    }

    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError> {
        self.load_seats(data)
    }

    fn save_played(&self, encode: &mut Encoder<'_>) -> Result<PortData, ReplayError> {
        self.save_seats(false, encode)
    }

    fn load_played(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Exchange {
        self.rewind_seats(played_seats(data))
    }

    fn rewound(&self, is_in_past: bool) {
        let mut table = lock(&self.table);
        table.is_in_past = is_in_past;
        for place in &mut table.places {
            place.forget_values();
            // The frames that were run again may have used values of an earlier stay in the seat.
            if place.owes_left {
                place.used = 0;
            }
        }
        table.note_change();
    }

    fn branched(self: Arc<Self>) {
        self.start_branch();
    }
}

impl<T: Send> Stepped for Seats<T> {
    fn set_clock(&self, now_ns: u64) {
        let clock = &mut lock(&self.table).clock;
        clock.origin.get_or_insert_with(Origin::now);
        clock.ahead_secs = clock.now() - now_ns as f64 / 1e9;
    }

    fn keep_time(&self, beat: Beat, branch: u64) -> Outcomes {
        let table = &mut *lock(&self.table);
        // An upgrade has moved the handler to a schedule that has not counted as far.
        if beat.steps < table.step {
            for place in &mut table.places {
                place.forget_values();
                place.used = place.used.min(beat.steps);
            }
        }
        if table.intake == Intake::Saving {
            table.intake = Intake::Open;
        }
        (table.step, table.beat, table.branch) = (beat.steps, beat.shifted(table.clock.ahead_secs), branch);
        if std::mem::take(&mut table.is_restored) {
            table.start_lingering();
        }
        table.progress.keep_time(table.beat, table.clock.now());
        std::mem::take(&mut table.outcomes)
    }

    fn seats(&self) -> Vec<SeatStatus> {
        let table = lock(&self.table);
        let now = table.clock.now();
        table.places.iter().map(|place| place.status(&self.base.name, now)).collect()
    }
}
