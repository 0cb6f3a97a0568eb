use std::fmt;

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::room::Close;

/// Snapshots hold it for each player.
const MAX_DATA_BYTES: usize = 4 << 10;

/// In hexadecimal, 128 bits.
const MIN_SECRET_BYTES: usize = 32;

/// `admit`'s yes: who the client is, and if need be where it goes.
#[derive(Clone)]
#[must_use]
pub struct Admit {
    pub(super) player: Option<u64>,
    pub(super) data: Option<Result<Vec<u8>, String>>,
    pub(super) choice: Choice,
    #[cfg(feature = "cluster")]
    pub(super) spawn: Option<super::cluster::Spawn>,
}

#[derive(Clone, Debug)]
pub(super) enum Choice {
    Asked,
    Named(String),
    /// Any whose name starts with this.
    Any(String),
}

impl Admit {
    /// The client is this player. An earlier client of the player in that room is replaced.
    pub fn player(id: u64) -> Self {
        Self { player: Some(id), ..Self::watcher() }
    }

    /// The client is the player of this secret, for a game without accounts. The client makes up a random one and keeps it.
    ///
    /// The player's number is the first 8 bytes of the secret's SHA-256, big-endian. So views may show it, and no file holds the
    /// secret. Anyone can be any number of guests. In JavaScript such a number is a `bigint`.
    ///
    /// # Errors
    ///
    /// A final refusal if the secret has under 32 bytes, as one that a person has thought of would.
    pub fn guest(secret: &str) -> Result<Self, Refusal> {
        if secret.len() < MIN_SECRET_BYTES {
            return Err(Refusal::new(format!("a guest's secret is random, and has {MIN_SECRET_BYTES} bytes or more")));
        }
        let hash = Sha256::digest(secret);
        Ok(Self::player(u64::from_be_bytes(std::array::from_fn(|index| hash[index]))))
    }

    /// The client gets views and events, and nothing that it sends reaches the game.
    pub fn watcher() -> Self {
        Self {
            player: None,
            data: None,
            choice: Choice::Asked,
            #[cfg(feature = "cluster")]
            spawn: None,
        }
    }

    /// Gives the game up to 4 KiB about the player, such as a name, in [`Arrival::Came`](crate::Arrival::Came). The default is `()`.
    pub fn with(self, data: &(impl Serialize + ?Sized)) -> Self {
        Self { data: Some(encode(data)), ..self }
    }

    /// Puts the client in this room, whichever it asked for.
    pub fn in_room(self, name: impl Into<String>) -> Self {
        Self { choice: Choice::Named(name.into()), ..self }
    }

    /// Puts the client in a room of this server whose name starts with `prefix`, so that private rooms get no strangers.
    ///
    /// That is the room that it asked for, if there is such a one and it has a place; else the one that the player is in; else the
    /// fullest that has a place. If none has, a new one is made, and named `prefix` and 12 random characters.
    ///
    /// If the fullest room turns the client out, it goes to the newest, and if that does too, to a new one. The answer of
    /// a room that has had no player and is under 5 s old is final. A client whom even its own new room has turned out
    /// gets no other for a minute, and for twice as long with each such room that no player has used.
    ///
    /// A client that says that it is reconnecting goes to the room that it names and to no other, if the name starts
    /// with `prefix`. That room is made again if need be.
    pub fn in_any_room(self, prefix: impl Into<String>) -> Self {
        Self { choice: Choice::Any(prefix.into()), ..self }
    }

    /// On a node: if the cluster has no match of the room's name, spawns one of this kind, with these parameters. Its name must have
    /// 1 to 64 ASCII letters, digits, `-` and `_`.
    #[cfg(feature = "cluster")]
    pub fn or_spawn(self, kind: impl Into<String>, params: impl Serialize + Send + Sync + 'static) -> Self {
        Self { spawn: Some(super::cluster::spawn(kind.into(), params)), ..self }
    }

    pub(super) fn take_data(&mut self) -> Result<Vec<u8>, String> {
        self.data.take().unwrap_or_else(|| encode(&()))
    }
}

fn encode(data: &(impl Serialize + ?Sized)) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    frameloop_value::append(data, &mut bytes, MAX_DATA_BYTES).map_err(|error| error.to_string())?;
    Ok(bytes)
}

impl fmt::Debug for Admit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Admit").field("player", &self.player).field("room", &self.choice).finish_non_exhaustive()
    }
}

/// `admit`'s no. The client is told the reason.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{reason}")]
pub struct Refusal {
    reason: String,
    is_final: bool,
}

impl Refusal {
    /// A refusal that ends the client.
    pub fn new(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_final: true }
    }

    /// A refusal after which the client tries again, as when the database of accounts does not answer.
    pub fn try_again(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), is_final: false }
    }

    pub(super) fn into_close(self) -> Close {
        if self.is_final { Close::refused(self.reason) } else { Close::later(self.reason) }
    }
}
