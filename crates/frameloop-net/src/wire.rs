//! The wire format, with no I/O. Games need none of it: it is for tools, and for writing other clients.
//!
//! A client sends a [`Greeting`], and then messages that each hold any number of [`Up`] packets. The server sends batches of
//! [`Down`] packets, in [parts](MORE).
//!
#![doc = include_str!("wire.md")]

use std::time::Duration;

use frameloop_core::Timing;
use serde::{Deserialize, Serialize};

pub use crate::view::{MAX_VIEW_BYTES, ViewDecoder, ViewEncoder, ViewError};

/// What a greeting starts with: two letters, and the version of the format.
pub const MAGIC: [u8; 3] = [b'f', b'l', 1];

/// The first byte of a server's message, if the next message goes on with the same batch.
pub const MORE: u8 = 1;

/// The first byte of a server's message that ends its batch.
pub const LAST: u8 = 0;

/// The most bytes in one WebSocket message, in either direction.
pub const MAX_FRAME_BYTES: usize = 32 << 10;

/// The most bytes in a batch: a view at its worst, and the rest.
pub const MAX_BATCH_BYTES: usize = 2 * MAX_VIEW_BYTES;

/// The most bytes in a control.
pub const MAX_CONTROL_BYTES: usize = 1 << 10;

/// The most bytes in a player's message.
pub const MAX_MESSAGE_BYTES: usize = 16 << 10;

/// The most bytes in an event.
pub const MAX_EVENT_BYTES: usize = 1 << 20;

/// The most bytes in a token.
pub const MAX_TOKEN_BYTES: usize = 8 << 10;

/// The most bytes in the name of a room or a port, or in a node's address.
pub const MAX_NAME_BYTES: usize = 256;

/// The most inputs, outputs, or other nodes that a client is told of.
pub const MAX_LISTED: usize = 32;

/// The most steps that one control is for.
pub const MAX_CONTROL_STEPS: u64 = 128;

/// How many messages a client may have sent to one input that are not yet [accepted](Down::Accepted).
pub const MESSAGE_WINDOW: usize = 32;

/// How many bytes the values of those may have together.
pub const MESSAGE_WINDOW_BYTES: usize = 24 << 10;

/// Each side sends something at least this often, if only an empty message.
pub const HEARTBEAT: Duration = Duration::from_secs(1);

/// A client's first message, after [`MAGIC`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Greeting {
    /// The room that it asks for.
    pub room: String,
    /// Whatever tells `admit` who it is.
    pub token: String,
    /// A random number that is the same in all of this client's connections.
    pub session: u64,
    /// Counts those connections, so that a greeting which was held up cannot displace a later one.
    pub attempt: u64,
    /// The [run](Welcome::run) of its last welcome, or 0.
    pub run: u64,
    /// For each output of that welcome, how many [`Down::Event`] and [`Down::Missed`] it has had in this session.
    pub heard: Vec<(String, u64)>,
}

/// What a client sends after its welcome.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Up<'a> {
    /// It has all the views up to this number.
    Seen(u64),
    /// It has taken in this many events of an output, and has room for more.
    Heard {
        /// Its place in the welcome's list.
        output: u32,
        /// Counted as in [`Greeting::heard`].
        count: u64,
    },
    /// One value for some steps in a row.
    Control {
        /// That of the newest timing.
        branch: u64,
        /// The first step.
        step: u64,
        /// How many steps.
        count: u64,
        /// As frameloop-value writes it, or as JSON.
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
    },
    /// A message, which it sends again in each connection until it is accepted.
    Message {
        /// It rises through the session.
        number: u64,
        /// Its place in the welcome's list.
        input: u32,
        /// The simulated time that the client was showing.
        seen_us: u64,
        /// The branch and the step that it is addressed to, if any.
        step: Option<(u64, u64)>,
        /// As frameloop-value writes it, or as JSON.
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
    },
    /// The player goes, and gives up the seat.
    Leave,
}

/// What a server sends.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Down<'a> {
    /// The connection ends. This packet is the same in all versions of the format.
    Close {
        /// What the client should make of it.
        why: Why,
        /// For people to read.
        reason: &'a str,
    },
    /// The connection ends, and the client should ask another node.
    Redirect {
        /// Where that is.
        address: &'a str,
        /// The room to ask for there.
        room: &'a str,
    },
    /// The addresses to try if this server goes away.
    Nodes(Vec<&'a str>),
    /// The client is in a room. Only the packets above can come before it.
    Welcome(Welcome),
    /// A view.
    View {
        /// It counts from 1 in each connection.
        number: u64,
        /// The view that it is a difference from, or 0. In this version that is the one before.
        baseline: u64,
        /// When it was made.
        stamp: Stamp,
        /// For a [`ViewDecoder`].
        #[serde(with = "serde_bytes")]
        bits: &'a [u8],
    },
    /// For the client's pacer.
    Timing(Timing),
    /// How the match runs from now on. Until the first, it is not paused and has speed 1.
    Pace(Pace),
    /// The client's message of this number is with the game, and so are the earlier ones to the same input.
    Accepted(u64),
    /// An event.
    Event {
        /// Its place in the welcome's list.
        output: u32,
        /// As frameloop-value writes it.
        #[serde(with = "serde_bytes")]
        value: &'a [u8],
    },
    /// Events of this output may have been missed here.
    Missed {
        /// Its place in the welcome's list.
        output: u32,
    },
}

/// What a client is told on entering a room.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Welcome {
    /// The room's name.
    pub room: String,
    /// Who the client is, unless it is a watcher.
    pub player: Option<u64>,
    /// A random number for this stretch of the match, from its spawn or restore on. It is never 0.
    pub run: u64,
    /// The match does not go on from where this client left it, so it must not send again what it has sent before.
    pub is_lost: bool,
    /// Whether it may send controls.
    pub has_controls: bool,
    /// The inputs that it may send messages to.
    pub inputs: Vec<String>,
    /// The outputs whose events it gets.
    pub outputs: Vec<String>,
}

/// The moment that a view shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp {
    /// The match's timeline.
    pub branch: u64,
    /// Its simulated time.
    pub elapsed_us: u64,
    /// The last step of the controls' schedule, or 0.
    pub step: u64,
}

impl Stamp {
    /// Whether the match has gone back between `earlier` and this.
    pub fn breaks_with(self, earlier: Self) -> bool {
        self.branch != earlier.branch || self.elapsed_us < earlier.elapsed_us
    }
}

/// How a match runs.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pace {
    /// Whether it stands still.
    pub is_paused: bool,
    /// Simulated seconds per real second, when it does not.
    pub speed: f64,
}

impl Default for Pace {
    fn default() -> Self {
        Self { is_paused: false, speed: 1.0 }
    }
}

/// Why a server closes a connection. All but the first are final.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Why {
    /// Connect again.
    Again,
    /// The match is over, or the client has left it.
    Over,
    /// The client is not let in, or has been turned out.
    Refused,
    /// The player has connected from another client.
    Replaced,
    /// One side has sent what the other cannot use, or the game has failed this viewer.
    Failed,
}

/// Bytes that are not a packet or a greeting of this version.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct WireError(String);

fn append(value: &impl Serialize, out: &mut Vec<u8>) {
    // These types have nothing that postcard refuses, and a `Vec` takes all.
    postcard::to_io(value, out).ok();
}

/// Reads from at most `limit` bytes, which bounds what a packet's lists can take.
fn take<'a, T: Deserialize<'a>>(bytes: &mut &'a [u8], limit: usize) -> Result<T, WireError> {
    let window = &bytes[..bytes.len().min(limit)];
    let (value, rest) =
        postcard::take_from_bytes(window).map_err(|error| WireError(format!("a packet cannot be read: {error}")))?;
    *bytes = &bytes[window.len() - rest.len()..];
    Ok(value)
}

impl Greeting {
    /// The whole message.
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = MAGIC.to_vec();
        append(self, &mut bytes);
        bytes
    }

    /// Reads a whole message.
    ///
    /// # Errors
    ///
    /// If it is no greeting, is of another version, or is over a limit.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, WireError> {
        let mut rest = match bytes.split_first_chunk() {
            Some((&MAGIC, rest)) => rest,
            Some(([b'f', b'l', version], _)) => {
                let own = MAGIC[2];
                return Err(WireError(format!(
                    "the client speaks version {version} of the format, and the server {own}"
                )));
            }
            _ => return Err(WireError("the first message is no greeting of frameloop-net".into())),
        };
        let greeting: Self = take(&mut rest, MAX_FRAME_BYTES)?;
        if !rest.is_empty() || greeting.heard.len() > MAX_LISTED {
            return Err(WireError("the greeting is too long".into()));
        }
        greeting.check()?;
        Ok(greeting)
    }

    pub(crate) fn check(&self) -> Result<(), WireError> {
        if self.token.len() > MAX_TOKEN_BYTES {
            return Err(WireError(format!(
                "the token has {} bytes, and the limit is {MAX_TOKEN_BYTES}",
                self.token.len()
            )));
        }
        if self.room.len() > MAX_NAME_BYTES || self.room.contains(char::is_control) {
            return Err(WireError(format!("a room's name has up to {MAX_NAME_BYTES} bytes, and no control character")));
        }
        Ok(())
    }
}

impl<'a> Up<'a> {
    /// Appends the packet to a message.
    pub fn write(&self, out: &mut Vec<u8>) {
        append(self, out);
    }

    /// Takes the first packet off a message.
    ///
    /// # Errors
    ///
    /// If the bytes start with none.
    pub fn take(bytes: &mut &'a [u8]) -> Result<Self, WireError> {
        take(bytes, MAX_FRAME_BYTES)
    }
}

impl<'a> Down<'a> {
    /// The first byte of a [`Self::View`], and of a [`Self::Event`].
    const VIEW: u8 = 4;
    const EVENT: u8 = 8;

    /// Appends the packet to a batch.
    pub fn write(&self, out: &mut Vec<u8>) {
        append(self, out);
    }

    /// Takes the first packet off a batch.
    ///
    /// # Errors
    ///
    /// If the bytes start with none.
    pub fn take(bytes: &mut &'a [u8]) -> Result<Self, WireError> {
        let limit = match bytes.first() {
            Some(&Self::VIEW) => MAX_BATCH_BYTES,
            Some(&Self::EVENT) => MAX_EVENT_BYTES + 16,
            _ => MAX_FRAME_BYTES,
        };
        take(bytes, limit)
    }
}
