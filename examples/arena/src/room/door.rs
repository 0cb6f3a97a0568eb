//! Who gets a place in a room. Guests and the senders of keys share the places, so the game never refuses a join.
//!
//! The door knows who is connected now, which a rewind does not change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use frameloop::{Input, Seat, StepInput};
use serde::Serialize;
use tokio::sync::watch;

use super::guests::{Command, Proof};
use crate::game::{Action, MAX_HUMANS, PlayerId};

/// One more is kept for the console's player.
pub const PLACES: usize = MAX_HUMANS - 1;

#[derive(Debug)]
pub struct Door {
    controls: StepInput<Command>,
    inside: Mutex<Inside>,
    roll_calls: watch::Sender<()>,
}

#[derive(Debug, Default)]
struct Inside {
    /// Of those who have a seat. An id is public and short, so it alone proves nothing.
    proofs: BTreeMap<PlayerId, Proof>,
    /// Those who hold a [`Place`].
    senders: BTreeSet<PlayerId>,
}

/// The place of a player who has no seat. Hold it from before their `Join` is queued until their `Leave` is.
#[derive(Debug)]
pub struct Place {
    door: Arc<Door>,
    player: PlayerId,
    /// Changes when the match may have lost the player's `Join` and steering, which they must then send again.
    pub roll_calls: watch::Receiver<()>,
}

/// Why a guest has no seat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NoSeat {
    Full,
    /// Another connection has it.
    Taken,
}

impl Door {
    pub fn new(controls: StepInput<Command>) -> Self {
        Self { controls, inside: Mutex::default(), roll_calls: watch::Sender::default() }
    }

    pub fn place(self: &Arc<Self>, player: PlayerId) -> Option<Place> {
        let mut inside = self.inside();
        let is_let_in = inside.has_room(self.controls.seats().len()) && inside.senders.insert(player);
        is_let_in.then(|| Place { door: self.clone(), player, roll_calls: self.roll_calls.subscribe() })
    }

    /// A new seat, or the one that this player has already.
    pub fn seat(&self, player: PlayerId, proof: Proof) -> Result<Seat<Command>, NoSeat> {
        let mut inside = self.inside();
        let mut seated: Vec<_> = self.controls.seats().iter().map(|seat| PlayerId(seat.player())).collect();
        seated.sort_unstable();
        inside.proofs.retain(|player, _| seated.binary_search(player).is_ok());
        if inside.proofs.get(&player).is_some_and(|known| *known != proof) {
            return Err(NoSeat::Taken);
        }
        if !seated.contains(&player) && !inside.has_room(seated.len()) {
            return Err(NoSeat::Full);
        }
        let seat = self.controls.join(player.0).map_err(|_| NoSeat::Full)?;
        inside.proofs.insert(player, proof);
        Ok(seat)
    }

    /// Keeps the seats that a restore or a rewind has brought back for their owners.
    pub fn reserve(&self, mut proofs: BTreeMap<PlayerId, Proof>) {
        let known = &mut self.inside().proofs;
        proofs.append(known);
        *known = proofs;
    }

    /// For a match that goes on from an earlier frame, with these senders of keys on its pitch. Those who have gone
    /// since leave again, and those who are here join again, which the game ignores if it has them.
    pub fn call_the_roll(&self, mut on_pitch: Vec<PlayerId>, actions: &Input<Action>) {
        on_pitch.retain(|player| !self.inside().senders.contains(player));
        for player in on_pitch {
            if let Err(refusal) = actions.try_send(Action::Leave { player }) {
                tracing::warn!(player = player.0, "a player who has gone stays on the pitch: {refusal}");
            }
        }
        self.roll_calls.send_replace(());
    }

    fn inside(&self) -> MutexGuard<'_, Inside> {
        self.inside.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Inside {
    fn has_room(&self, seats: usize) -> bool {
        seats + self.senders.len() < PLACES
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        self.door.inside().senders.remove(&self.player);
    }
}
