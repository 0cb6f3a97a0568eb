//! All that a step input keeps under its lock.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use frameloop_core::{Arrivals, Beat, Progress, Timing};
use tokio::sync::Notify;

use super::seat_state::{Holder, SeatState};
use crate::base::time::Origin;
use crate::base::woken;
use crate::model::{EndReason, Outcomes};
use crate::ports::SendErrorKind;

pub(super) struct Table<T> {
    /// In the order of their players.
    pub seats: Vec<SeatState<T>>,
    pub limits: Limits,
    /// The schedule's last step, also in the middle of a frame.
    pub step: u64,
    pub beat: Beat,
    /// What clients are told, which differs from the beat when frames are late.
    pub progress: Progress,
    pub clock: SeatClock,
    pub intake: Intake,
    /// Those that the loop has yet to report.
    pub outcomes: Outcomes,
    /// Whether anything has changed since the last save began.
    pub is_unsaved: bool,
    /// Whether the loop stands at an earlier frame than it has reached.
    pub is_in_past: bool,
    /// Seats that were held in a snapshot linger from the restore, whose time comes with the next beat.
    pub is_restored: bool,
    pub branch: u64,
    pub last_ticket: u64,
    /// How many values, joins and leaves have come for the handler.
    pub accepted: u64,
    pub watcher: Option<Arc<Notify>>,
}

pub(super) struct Limits {
    pub ahead: u64,
    pub repeats: u64,
    pub linger_secs: f64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Intake {
    Open,
    /// A hand-over has been overtaken by a sender once, and must not be again.
    Saving,
    Ended(EndReason),
}

/// The clock that clients are told.
pub(super) struct SeatClock {
    id: u32,
    /// `None` until the loop starts.
    pub origin: Option<Origin>,
    /// How far it is ahead of the loop's.
    pub ahead_secs: f64,
}

impl SeatClock {
    pub fn now(&self) -> f64 {
        self.origin.map_or(0.0, |origin| origin.now_ns() as f64 / 1e9)
    }
}

/// A player, and a holder's ticket.
pub(super) type Who = (u64, u64);

impl<T> Table<T> {
    pub fn new(name: &str) -> Self {
        Self {
            seats: Vec::new(),
            limits: Limits { ahead: 64, repeats: 10, linger_secs: 10.0 },
            step: 0,
            beat: Beat::default(),
            progress: Progress::default(),
            clock: SeatClock { id: RandomState::new().hash_one(name) as u32, origin: None, ahead_secs: 0.0 },
            intake: Intake::Open,
            outcomes: Outcomes::default(),
            is_unsaved: false,
            is_in_past: false,
            is_restored: false,
            branch: 0,
            last_ticket: 0,
            accepted: 0,
            watcher: None,
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.intake, Intake::Ended(_))
    }

    pub fn find(&self, player: u64) -> Result<usize, usize> {
        self.seats.binary_search_by_key(&player, |seat| seat.player)
    }

    pub fn held(&self, who: Who) -> Result<usize, SendErrorKind> {
        if self.has_ended() { Err(SendErrorKind::Ended) } else { self.seat_of(who).ok_or(SendErrorKind::NotHeld) }
    }

    /// The seat that this holder has, or had when the loop ended.
    pub fn seat_of(&self, (player, ticket): Who) -> Option<usize> {
        self.find(player).ok().filter(|index| self.seats[*index].holder == Holder::Ticket(ticket))
    }

    pub fn timing(&mut self, player: u64) -> Timing {
        let now = self.clock.now();
        let beat = if self.has_ended() { self.beat.stopped() } else { self.progress.beat(now, self.limits.ahead) };
        let none = Arrivals::default();
        let arrivals = self.find(player).map_or(&none, |index| &self.seats[index].arrivals);
        arrivals.timing((self.clock.id, now), &beat, self.branch)
    }

    /// The seat of this player, which is added if there is none.
    pub fn seat(&mut self, player: u64) -> &mut SeatState<T> {
        let index = self.find(player).unwrap_or_else(|index| {
            self.seats.insert(index, SeatState::new(player, Holder::Absent));
            index
        });
        &mut self.seats[index]
    }

    /// Starts the linger of the seats that nobody holds, unless it has begun.
    pub fn start_lingering(&mut self) {
        let now = self.beat.real_elapsed_at(self.clock.now());
        for seat in &mut self.seats {
            if seat.holder == (Holder::Nobody { since: f64::INFINITY }) {
                seat.holder = Holder::Nobody { since: now };
            }
        }
    }

    pub fn note_change(&mut self) {
        self.is_unsaved = true;
        if let Some(watcher) = self.watcher.take() {
            watcher.notify_one();
            woken::share_if_in_system();
        }
    }
}
