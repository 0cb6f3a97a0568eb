//! The seats behind a step input, and what their holders and their loop see of them.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use frameloop_core::Beat;
use tokio::sync::Notify;

use super::saved::played_seats;
use super::seat_state::{Holder, SeatState};
use super::table::{Intake, Table, Who};
use crate::base::fence::{self, lock};
use crate::base::time::Origin;
use crate::model::{
    AnyValue, Codec, EndReason, Error, Outcome, Outcomes, PortKind, ReplayError, SeatStatus, check_range,
};
use crate::ports::{
    Counts, Encoder, Exchange, Loading, Port, PortBase, PortData, Replayed, Saveable, SendError, SendErrorKind, Stepped,
};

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
        let is_new = table.find(player).is_err();
        let limit = self.base.capacity.min(MAX_SEATS);
        if let Intake::Ended(reason) = table.intake {
            drop(table);
            // A hand-over shuts the seats before the loop knows that it has ended.
            let owner = self.base.owner().filter(|_| reason != EndReason::HandedOver);
            return Err(owner.map_or(Error::Ended { reason }, |owner| owner.ended_error()));
        } else if is_new && table.seats.len() >= limit {
            drop(table);
            self.base.count_refusals(1);
            return Err(Error::Full { what: "seats", limit });
        }
        table.last_ticket += 1;
        let ticket = table.last_ticket;
        let seat = table.seat(player);
        let before = if is_new { 0 } else { seat.waiting() };
        if seat.holder == Holder::Leaving {
            seat.owes_left = seat.played.is_some();
            seat.used = 0;
            seat.outcomes = Outcomes::default();
        }
        seat.holder = Holder::Ticket(ticket);
        seat.arrivals.forget();
        table.accepted += seat.waiting().saturating_sub(before) as u64;
        // A join that a hand-over misses is a seat that the client takes again at the other end.
        table.note_change();
        self.taken.store(table.seats.len(), Ordering::Relaxed);
        drop(table);
        self.base.rouse();
        self.base.reconsider_idling();
        Ok(ticket)
    }

    pub(super) fn send(&self, who: Who, step: u64, value: T) -> Result<(), SendError<T>> {
        let mut guard = lock(&self.table);
        let table = &mut *guard;
        let seat = match table.held(who) {
            Ok(_) if table.intake == Intake::Saving => {
                return Err(SendError::new(&self.base, value, SendErrorKind::HandingOver));
            }
            Ok(index) => &mut table.seats[index],
            Err(refusal) => return Err(SendError::new(&self.base, value, refusal)),
        };
        let now = table.clock.now();
        let ahead = table.limits.ahead.min(MAX_AHEAD as u64);
        seat.arrivals.note(step, now, &table.progress.beat(now, ahead));
        seat.pass(table.step, &mut table.outcomes);
        let reached = table.step.max(table.beat.steps.saturating_add(table.beat.steps_owed(now)));
        if step.saturating_sub(reached) > ahead || step > table.step && !seat.has_room(step, ahead) {
            seat.count(Outcome::Refused, &mut table.outcomes);
            drop(guard);
            self.base.count_refusals(1);
            return Err(SendError::new(&self.base, value, SendErrorKind::TooFarAhead));
        }
        let unused = seat.put(step, value, table.step);
        let is_first = unused.is_none() && seat.buffered() == 1;
        match &unused {
            Some((outcome, _)) => seat.count(*outcome, &mut table.outcomes),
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
        let table = lock(&self.table);
        if let Ok(index) = table.held(who) {
            let holder = next(table.beat.real_elapsed_at(table.clock.now()));
            self.set_holder(table, index, holder);
        }
    }

    pub(super) fn unseat(&self, player: u64) {
        let table = lock(&self.table);
        let is_staying = |index: &usize| table.seats[*index].holder != Holder::Leaving && !table.has_ended();
        if let Some(index) = table.find(player).ok().filter(is_staying) {
            self.set_holder(table, index, Holder::Leaving);
        }
    }

    fn set_holder(&self, mut table: MutexGuard<'_, Table<T>>, index: usize, holder: Holder) {
        table.seats[index].holder = holder;
        if holder == Holder::Leaving {
            table.seats[index].clear();
            table.accepted += 1;
        }
        table.note_change();
        drop(table);
        self.base.rouse();
        self.base.reconsider_idling();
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
        let name = &self.base.name;
        let ahead = lock(&self.table).limits.ahead.try_into().unwrap_or(usize::MAX);
        check_range(format_args!("the number of seats in the step input {name:?}"), self.base.capacity, 1, MAX_SEATS)?;
        check_range(format_args!("the steps ahead in the step input {name:?}"), ahead, 1, MAX_AHEAD)
    }

    fn counts(&self) -> Counts {
        let table = lock(&self.table);
        let waiting: usize = table.seats.iter().map(SeatState::waiting).sum();
        Counts { accepted: table.accepted, gone: table.accepted.saturating_sub(waiting as u64) }
    }

    /// A seat that lingers leaves only in a step.
    fn wants_frame(&self) -> bool {
        let table = lock(&self.table);
        table.seats.iter().any(|seat| seat.waiting() > 0 || matches!(seat.holder, Holder::Nobody { .. }))
    }

    fn stepped(&self) -> Option<&dyn Stepped> {
        Some(self)
    }

    fn replayed(self: Arc<Self>) -> Option<Arc<dyn Replayed>> {
        Some(self)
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
        for seat in &mut table.seats {
            seat.clear();
            if let Some(played) = &mut seat.played {
                fence::discard(played.last.take());
            }
        }
    }
}

impl<T: Clone + Send + 'static> Saveable for Seats<T> {
    fn watch(&self, changed: &Arc<Notify>) {
        lock(&self.table).watcher = Some(changed.clone());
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
}

impl<T: Clone + Send + 'static> Replayed for Seats<T> {
    fn save_keyframe(&self, encode: &mut Encoder<'_>) -> Result<PortData, ReplayError> {
        self.save_seats(false, encode)
    }

    fn load_keyframe(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Exchange {
        self.rewind_seats(played_seats(data))
    }

    fn rewound(&self, is_in_past: bool) {
        let mut table = lock(&self.table);
        table.is_in_past = is_in_past;
        for seat in &mut table.seats {
            seat.forget_values();
            // The frames that were run again may have used values of an earlier stay in the seat.
            if seat.owes_left {
                seat.used = 0;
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
            for seat in &mut table.seats {
                seat.forget_values();
                seat.used = seat.used.min(beat.steps);
            }
        }
        if table.intake == Intake::Saving {
            table.intake = Intake::Open;
        }
        table.step = beat.steps;
        table.beat = beat.shifted(table.clock.ahead_secs);
        table.branch = branch;
        if std::mem::take(&mut table.is_restored) {
            table.start_lingering();
        }
        table.progress.keep_time(table.beat, table.clock.now());
        std::mem::take(&mut table.outcomes)
    }

    fn seats(&self) -> Vec<SeatStatus> {
        let table = lock(&self.table);
        let now = table.clock.now();
        table.seats.iter().map(|seat| seat.status(&self.base.name, now)).collect()
    }

    fn is_held(&self) -> bool {
        lock(&self.table).seats.iter().any(|seat| matches!(seat.holder, Holder::Ticket(_)))
    }
}
