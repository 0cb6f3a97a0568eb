//! The seats behind a step input, and what their holders and their loop see of them.

use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use frameloop_core::{Arrivals, Beat, Timing};
use tokio::sync::Notify;

use super::place::{Holder, Place};
use super::saved::played_seats;
use crate::base::fence::{self, lock};
use crate::base::time::Origin;
use crate::model::{
    AnyValue, Codec, EndReason, Error, Outcome, Outcomes, PortKind, ReplayError, SeatStatus, check_range,
};
use crate::ports::send_error::Refusal;
use crate::ports::{Counts, Encoder, Loading, Port, PortBase, PortData, SendError, Stepped, Undo};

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

pub(super) struct Table<T> {
    /// In the order of their players.
    pub places: Vec<Place<T>>,
    pub limits: Limits,
    /// The schedule's last step, also in the middle of a frame.
    pub step: u64,
    pub beat: Beat,
    pub clock: Clock,
    pub gate: Gate,
    /// Those that the loop has yet to report.
    pub outcomes: Outcomes,
    /// Whether anything has changed since the last save began.
    pub is_unsaved: bool,
    /// Whether the loop stands at an earlier frame than it has reached.
    pub is_in_past: bool,
    branch: u64,
    last_ticket: u64,
    /// How many values, joins and leaves have come for the handler.
    pub accepted: u64,
    watcher: Option<Arc<Notify>>,
}

pub(super) struct Limits {
    pub ahead: u64,
    pub repeats: u64,
    pub linger_secs: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Gate {
    Open,
    /// A hand-over has been overtaken by a sender once, and must not be again.
    Saving,
    Ended,
}

/// The clock that clients are told. It stays the same when the loop moves to other actors.
pub(super) struct Clock {
    id: u32,
    /// `None` until the loop starts.
    origin: Option<Origin>,
    /// How far it is ahead of the loop's.
    ahead_secs: f64,
}

impl Clock {
    pub fn now(&self) -> f64 {
        self.origin.map_or(0.0, |origin| origin.now_ns() as f64 / 1e9)
    }
}

/// A player, and a holder's ticket.
type Who = (u64, u64);

impl<T> Table<T> {
    pub fn find(&self, player: u64) -> Result<usize, usize> {
        self.places.binary_search_by_key(&player, |place| place.player)
    }

    pub fn held(&self, who: Who) -> Result<usize, Refusal> {
        if self.gate == Gate::Ended { Err(Refusal::Ended) } else { self.place_of(who).ok_or(Refusal::NotHeld) }
    }

    /// The seat that this holder has, or had when the loop ended.
    pub fn place_of(&self, (player, ticket): Who) -> Option<usize> {
        self.find(player).ok().filter(|index| self.places[*index].holder == Holder::Ticket(ticket))
    }

    pub fn timing(&self, player: u64) -> Timing {
        let (none, beat) =
            (Arrivals::default(), if self.gate == Gate::Ended { self.beat.stopped() } else { self.beat });
        let arrivals = self.find(player).map_or(&none, |index| &self.places[index].arrivals);
        arrivals.timing((self.clock.id, self.clock.now()), &beat, self.branch)
    }

    /// The seat of this player, which is added if there is none.
    pub fn place(&mut self, player: u64) -> &mut Place<T> {
        let index = self.find(player).unwrap_or_else(|index| {
            self.places.insert(index, Place::new(player, Holder::Absent));
            index
        });
        &mut self.places[index]
    }

    fn note_change(&mut self) {
        self.is_unsaved = true;
        self.watcher.take().inspect(|watcher| watcher.notify_one());
    }
}

impl<T> Seats<T> {
    pub(super) fn new(name: &str, seats: usize, codec: Option<Codec>) -> Self {
        let table = Table {
            places: Vec::new(),
            limits: Limits { ahead: 64, repeats: 10, linger_secs: 10.0 },
            step: 0,
            beat: Beat::default(),
            clock: Clock { id: RandomState::new().hash_one(name) as u32, origin: None, ahead_secs: 0.0 },
            gate: Gate::Open,
            outcomes: Outcomes::default(),
            is_unsaved: false,
            is_in_past: false,
            branch: 0,
            last_ticket: 0,
            accepted: 0,
            watcher: None,
        };
        let base = PortBase::new::<T>(PortKind::StepInput, name, seats, codec);
        Self { base, taken: AtomicUsize::new(0), table: Mutex::new(table) }
    }

    /// Returns the new holder's ticket.
    pub(super) fn join(&self, player: u64) -> Result<u64, Error> {
        let mut table = lock(&self.table);
        let (is_new, limit) = (table.find(player).is_err(), self.base.capacity.min(MAX_SEATS));
        if table.gate == Gate::Ended {
            drop(table);
            return Err(self.base.owner().map_or(Error::Ended { reason: EndReason::Shutdown }, |o| o.ended_error()));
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
        Ok(ticket)
    }

    pub(super) fn send(&self, who: Who, step: u64, value: T) -> Result<(), SendError<T>> {
        let mut guard = lock(&self.table);
        let table = &mut *guard;
        let place = match table.held(who) {
            Ok(_) if table.gate == Gate::Saving => return Err(SendError::new(&self.base, value, Refusal::Saving)),
            Ok(index) => &mut table.places[index],
            Err(refusal) => return Err(SendError::new(&self.base, value, refusal)),
        };
        let (now, ahead) = (table.clock.now(), table.limits.ahead.min(MAX_AHEAD as u64));
        place.arrivals.note(step, now, &table.beat);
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

    fn seal(&self) {
        lock(&self.table).gate = Gate::Ended;
    }

    /// The seats' counts stay.
    fn close(&self) {
        self.seal();
        for place in &mut lock(&self.table).places {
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
        let is_saved = !table.is_unsaved || table.gate != Gate::Open;
        let sealed = is_saved && others();
        if sealed {
            table.gate = Gate::Ended;
        } else if !is_saved {
            table.gate = Gate::Saving;
        }
        sealed
    }

    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError> {
        self.load_seats(data)
    }

    fn save_played(&self, encode: &mut Encoder<'_>) -> Result<PortData, ReplayError> {
        self.save_seats(false, encode)
    }

    fn load_played(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Undo {
        self.rewind_seats(played_seats(data))
    }

    fn rewound(&self, is_in_past: bool) {
        let mut table = lock(&self.table);
        table.is_in_past = is_in_past;
        for place in &mut table.places {
            place.forget_values();
            // The frames that were run again may have used values of an earlier stay in the seat.
            if place.played.is_none() || place.owes_left {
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
        if table.gate == Gate::Saving {
            table.gate = Gate::Open;
        }
        (table.step, table.beat, table.branch) = (beat.steps, beat.shifted(table.clock.ahead_secs), branch);
        std::mem::take(&mut table.outcomes)
    }

    fn seats(&self) -> Vec<SeatStatus> {
        let table = lock(&self.table);
        let now = table.clock.now();
        table.places.iter().map(|place| place.status(&self.base.name, now)).collect()
    }
}
