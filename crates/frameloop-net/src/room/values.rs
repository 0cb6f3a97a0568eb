//! What a game is told of its clients.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// Whom a view or an event is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Viewer(Option<u64>);

impl Viewer {
    /// A watcher, for calling a view's function in a test.
    pub const WATCHER: Self = Self(None);

    /// A player, for calling a view's function in a test.
    pub fn of_player(player: u64) -> Self {
        Self(Some(player))
    }

    /// The player's number, or `None` for a watcher.
    pub fn player(self) -> Option<u64> {
        self.0
    }
}

impl fmt::Display for Viewer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(player) => write!(f, "player {player}"),
            None => f.write_str("a watcher"),
        }
    }
}

/// What a player has sent to an input that [`Net::messages`](crate::Net::messages) offers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Message<T> {
    // Snapshots and recordings hold these names.
    player: u64,
    seen: Duration,
    value: T,
}

impl<T> Message<T> {
    /// A message as from this player, for a bot inside the server or for a test.
    pub fn new(player: u64, seen: Duration, value: T) -> Self {
        Self { player, seen, value }
    }

    /// Who sent it, as `admit` has said.
    pub fn player(&self) -> u64 {
        self.player
    }

    /// The simulated time that its sender was showing, for a [`History`](frameloop::History). It is the client's word, and is
    /// no later than the last frame before it arrived. A message that has waited through a rewind can be from the future, so
    /// subtract it with `saturating_sub`.
    pub fn seen(&self) -> Duration {
        self.seen
    }

    /// What was sent. It is of the right type, and may be a lie.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// What was sent, by value.
    pub fn into_value(self) -> T {
        self.value
    }
}

/// A player has come or gone; see [`Net::arrivals`](crate::Net::arrivals). A reconnect or a move is neither.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Arrival<T = ()> {
    /// Comes before the player's first control or message.
    Came {
        /// Who.
        player: u64,
        /// What `admit` gave to [`Admit::with`](crate::Admit::with).
        data: T,
    },
    /// Comes after the last. The player has left, has been turned out, or has not reconnected in time.
    ///
    /// When a rewind has brought back one who had left, only [`Control::Left`](frameloop::Control::Left) can still follow.
    Left {
        /// Who.
        player: u64,
    },
}
