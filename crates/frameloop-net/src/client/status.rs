use std::time::Duration;

use super::Error;

/// What a client is doing, in terms that a game can show.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ClientState {
    /// It has no view yet.
    Connecting,
    /// It is in its room, and the match runs.
    Playing,
    /// It is in its room, and the match stands still.
    Paused,
    /// It has lost its connection, or the match is moving, and it keeps trying. Its view is the last that it had.
    Reconnecting,
    /// It will not connect again.
    Ended(Error),
}

/// A client at one moment.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ClientStatus {
    /// What it is doing.
    pub state: ClientState,
    /// Why its last connection or try failed, until it has a view again.
    pub problem: Option<String>,
    /// The room that it is in, which the server may have chosen.
    pub room: String,
    /// The match's speed.
    pub speed: f64,
    /// The simulated time of the newest view.
    pub elapsed: Duration,
    /// The last step of the controls' schedule in the newest view.
    pub step: u64,
    /// How long a control takes to the server and a timing back, once that is known.
    pub round_trip: Option<Duration>,
    /// How often the match has gone back, in a rewind or after a crash. When this rises, drop what you have shown ahead of the view.
    pub times_gone_back: u64,
    /// How many messages have yet to reach the game.
    pub waiting_messages: usize,
    /// How many messages it has given up: those that were on their way to a server that crashed, and those for an input that an
    /// upgrade has removed.
    pub dropped_messages: u64,
}
