use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use frameloop_core::Timing;

use super::seat_state::Holder;
use super::seats::Seats;
use crate::base::fence::lock;
use crate::model::SeatStatus;
use crate::ports::SendError;

/// One player's place in a [`StepInput`](crate::StepInput). No method waits.
///
/// Clones are the same holder, so one task can send values while another sends timings. When the last is dropped, the
/// seat [lingers](crate::StepInput::with_linger) for a reconnect.
pub struct Seat<T>(Arc<Hold<T>>);

struct Hold<T> {
    seats: Arc<Seats<T>>,
    player: u64,
    /// Tells it from earlier and later holders of the seat.
    ticket: u64,
    has_left: AtomicBool,
}

impl<T> Seat<T> {
    pub(super) fn new(seats: Arc<Seats<T>>, player: u64, ticket: u64) -> Self {
        Self(Arc::new(Hold { seats, player, ticket, has_left: AtomicBool::new(false) }))
    }

    /// The number that it was joined with.
    pub fn player(&self) -> u64 {
        self.0.player
    }

    /// Addresses a value to the step with this [number](crate::Tick::number).
    ///
    /// Sending a step again replaces its value, so a client can repeat itself against loss, and one that floods its
    /// seat takes no memory beyond the seat's buffer. A value whose step has run may yet be used as
    /// [`Late`](crate::Control::Late), and is otherwise only counted.
    ///
    /// # Errors
    ///
    /// Hands the value back if its step is [too far ahead](crate::StepInput::with_max_ahead) or a hand-over is under
    /// way; or for good, if the seat has been left or taken over, or the loop has ended. The error's
    /// [`kind`](SendError::kind) tells which.
    pub fn send(&self, step: u64, value: T) -> Result<(), SendError<T>> {
        self.0.seats.send((self.0.player, self.0.ticket), step, value)
    }

    /// What to send to the client's [`Pacer`](crate::Pacer), about ten times a second.
    pub fn timing(&self) -> Timing {
        lock(&self.0.seats.table).timing(self.0.player)
    }

    /// Gives the seat up. The handler gets [`Left`](crate::Control::Left) in the next step, and buffered values are
    /// dropped. It does nothing if the seat is no longer [held](Self::is_held).
    pub fn leave(&self) {
        self.0.seats.let_go((self.0.player, self.0.ticket), |_| {
            self.0.has_left.store(true, Ordering::Relaxed);
            Holder::Leaving
        });
    }

    /// Whether this is still the seat's holder: it has not left or been taken over, and the loop has not ended.
    pub fn is_held(&self) -> bool {
        lock(&self.0.seats.table).held((self.0.player, self.0.ticket)).is_ok()
    }

    /// Whether a later [`join`](crate::StepInput::join) of the same player, or [`unseat`](crate::StepInput::unseat), has taken
    /// the seat from this holder.
    ///
    /// That connection should give up. One whose seat is merely not [held](Self::is_held), because the match has been handed
    /// over, should join again where the match goes on.
    pub fn is_taken_over(&self) -> bool {
        let table = lock(&self.0.seats.table);
        table.seat_of((self.0.player, self.0.ticket)).is_none() && !self.0.has_left.load(Ordering::Relaxed)
    }

    /// The seat's counts, while it is [held](Self::is_held).
    pub fn status(&self) -> Option<SeatStatus> {
        let table = lock(&self.0.seats.table);
        let index = table.held((self.0.player, self.0.ticket)).ok()?;
        Some(table.seats[index].status(&self.0.seats.base.name, table.clock.now()))
    }
}

impl<T> Drop for Hold<T> {
    fn drop(&mut self) {
        self.seats.let_go((self.player, self.ticket), |since| Holder::Nobody { since });
    }
}

impl<T> Clone for Seat<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> fmt::Debug for Seat<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Seat").field("port", &self.0.seats.base.name).field("player", &self.0.player).finish()
    }
}
