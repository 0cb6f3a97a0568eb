//! Seats through a rewind: the simulation's part of each goes back, and its holder stays.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::seat_state::{Holder, Played, SeatState};
use super::seats::Seats;
use super::table::Table;
use crate::base::fence::{Discarded, lock};
use crate::ports::Exchange;

/// A player, what the handler has had of the seat, and the step of the last value used.
pub(super) type PlayedSeat<T> = (u64, Played<T>, u64);

impl<T> Table<T> {
    /// Gives these seats their part and all others none, and returns what they had.
    fn swap_played(&mut self, seats: Vec<PlayedSeat<T>>) -> Vec<PlayedSeat<T>> {
        let take = |seat: &mut SeatState<T>| Some((seat.player, seat.played.take()?, std::mem::take(&mut seat.used)));
        let before = self.seats.iter_mut().filter_map(take).collect();
        for (player, played, used) in seats {
            let seat = self.seat(player);
            seat.played = Some(played);
            // A player who has left and joined again has had no value used in the new stay.
            seat.used = if seat.owes_left { 0 } else { used };
        }
        self.forget_the_absent();
        before
    }

    pub fn forget_the_absent(&mut self) {
        self.seats.retain(|seat| seat.played.is_some() || seat.holder != Holder::Absent);
    }
}

impl<T: Send + 'static> Seats<T> {
    pub(super) fn rewind_seats(self: Arc<Self>, seats: Vec<PlayedSeat<T>>) -> Exchange {
        let mut seats = Discarded(Some(seats));
        let mut is_in_past = lock(&self.table).is_in_past;
        let mut exchange = move || {
            let mut table = lock(&self.table);
            seats.0 = Some(table.swap_played(seats.0.take().unwrap_or_default()));
            std::mem::swap(&mut table.is_in_past, &mut is_in_past);
            self.taken.store(table.seats.len(), Ordering::Relaxed);
        };
        exchange();
        Box::new(exchange)
    }

    /// Those whom the frame lacks join again if they still hold their seats. Those who are back from having left
    /// linger, as far as there are seats for them.
    pub(super) fn start_branch(&self) {
        let table = &mut *lock(&self.table);
        table.is_in_past = false;
        table.seats.retain(SeatState::is_in_branch);
        let since = table.beat.real_elapsed_at(table.clock.now());
        let mut excess = table.seats.len().saturating_sub(self.base.capacity);
        for seat in table.seats.iter_mut().filter(|seat| seat.holder == Holder::Absent) {
            seat.holder = if excess > 0 { Holder::Leaving } else { Holder::Nobody { since } };
            excess = excess.saturating_sub(1);
        }
        table.accepted += table.seats.iter().map(|seat| seat.waiting() as u64).sum::<u64>();
        self.taken.store(table.seats.len(), Ordering::Relaxed);
    }
}
