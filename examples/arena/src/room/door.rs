//! Who gets a place in a room. Guests and the senders of keys share the places, so the game never refuses a join.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use frameloop::{Seat, StepInput};
use serde::Serialize;

use super::guests::{Command, Proof};
use crate::game::{MAX_HUMANS, PlayerId};

/// One more is kept for the console's player.
pub const PLACES: usize = MAX_HUMANS - 1;

#[derive(Debug)]
pub struct Door {
    controls: StepInput<Command>,
    /// Of those who have a seat. An id is public and short, so it alone proves nothing.
    proofs: Mutex<BTreeMap<PlayerId, Proof>>,
    /// Each [`Place`] is a clone of this.
    places: Place,
}

/// The place of a player who has no seat. Hold it from before their `Join` is queued until their `Leave` is.
#[derive(Debug, Clone, Default)]
pub struct Place(Arc<()>);

/// Why a guest has no seat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum NoSeat {
    Full,
    /// Another connection has it.
    Taken,
}

impl Door {
    pub fn new(controls: StepInput<Command>, proofs: BTreeMap<PlayerId, Proof>) -> Self {
        Self { controls, proofs: Mutex::new(proofs), places: Place::default() }
    }

    pub fn place(&self) -> Option<Place> {
        let _one_at_a_time = self.proofs.lock().unwrap_or_else(PoisonError::into_inner);
        self.has_room(self.controls.seats().len()).then(|| self.places.clone())
    }

    /// A new seat, or the one that this player has already.
    pub fn seat(&self, player: PlayerId, proof: Proof) -> Result<Seat<Command>, NoSeat> {
        let mut proofs = self.proofs.lock().unwrap_or_else(PoisonError::into_inner);
        let mut seated: Vec<_> = self.controls.seats().iter().map(|seat| PlayerId(seat.player())).collect();
        seated.sort_unstable();
        proofs.retain(|player, _| seated.binary_search(player).is_ok());
        if proofs.get(&player).is_some_and(|known| *known != proof) {
            return Err(NoSeat::Taken);
        }
        if !seated.contains(&player) && !self.has_room(seated.len()) {
            return Err(NoSeat::Full);
        }
        let seat = self.controls.join(player.0).map_err(|_| NoSeat::Full)?;
        proofs.insert(player, proof);
        Ok(seat)
    }

    fn has_room(&self, seats: usize) -> bool {
        seats + (Arc::strong_count(&self.places.0) - 1) < PLACES
    }
}
