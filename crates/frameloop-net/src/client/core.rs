mod game;
mod receive;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::Error;
use super::inbox::Inbox;
use super::outbox::Outbox;
use super::playback::Playback;
use super::route::Route;
use super::steering::Steering;
use crate::Hello;
use crate::tools::{one_line, random_id};
use crate::view::ViewDecoder;
use crate::wire::{Greeting, HEARTBEAT, Pace, Stamp, Up};

/// A connection that is silent for this long is given up, and so is a try to make one.
pub(super) const SILENCE: Duration = Duration::from_secs(5);

/// A client that has not got into its room in this time gives up. One that has been in keeps trying.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);

/// The least time between two messages to the server, but for controls, which keep their own.
const SPACING: Duration = Duration::from_millis(4);

/// An acknowledgement waits for a control that is due this soon.
const SHARING: Duration = Duration::from_millis(34);

/// What a [`ClientCore`] wants of its transport.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Open a WebSocket, and call [`opened`](ClientCore::opened) or [`closed`](ClientCore::closed). It is for the address of
    /// another node, or with `None` for the one that you began with.
    Connect(Option<String>),
    /// Send one binary message.
    Send(Vec<u8>),
    /// Close the WebSocket or stop opening it, and report nothing more of it.
    Close,
}

#[derive(Debug)]
enum Phase {
    Waiting { until: Duration },
    Dialling { since: Duration },
    Connected(Box<Connection>),
    Ended(Error),
}

/// What lasts as long as one WebSocket.
#[derive(Debug, Default)]
struct Connection {
    greeting: Option<Vec<u8>>,
    heard_at: Duration,
    sent_at: Duration,
    welcomed_at: Option<Duration>,
    /// Of a batch that is not yet whole.
    parts: Vec<u8>,
    decoder: ViewDecoder,
    last_view: u64,
    /// The last view that the server knows to have come.
    told_view: u64,
}

#[derive(Clone, Copy, Debug)]
struct Leaving {
    until: Duration,
    gives_up_seat: bool,
}

/// A client with no I/O and no clock, for an engine that has its own. [`Client`](crate::Client) drives one on tokio.
///
/// Call [`poll`](Self::poll) until it has nothing more to do: at the start, after any other call, and at its
/// [`deadline`](Self::deadline). Every `now` is a reading of any one clock that does not go back.
pub struct ClientCore<V> {
    /// Its `heard` is filled in for each connection.
    greeting: Greeting,
    phase: Phase,
    must_close: bool,
    leaving: Option<Leaving>,
    started_at: Duration,
    has_ever_opened: bool,
    problem: Option<String>,
    player: Option<u64>,
    has_controls: bool,
    view: Option<(Arc<V>, Stamp)>,
    views: u64,
    pace: Pace,
    times_gone_back: u64,
    /// The last welcome has said that the match went back, so the next view is no news.
    is_lost: bool,
    /// The match stands in its past, so its next branch is no news.
    is_behind: bool,
    /// The time from which it went back, and to which it may return.
    present_us: u64,
    route: Route,
    outbox: Outbox,
    inbox: Inbox,
    steering: Steering,
    playback: Playback,
}

/// # The transport's side
impl<V: DeserializeOwned> ClientCore<V> {
    /// A client that wants to connect.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if the room's name or the token is too long.
    pub fn new(now: Duration, hello: Hello) -> Result<Self, Error> {
        let greeting = Greeting { room: hello.room, token: hello.token, session: random_id(), ..Greeting::default() };
        greeting.check().map_err(Error::invalid)?;
        Ok(Self {
            greeting,
            phase: Phase::Waiting { until: now },
            must_close: false,
            leaving: None,
            started_at: now,
            has_ever_opened: false,
            problem: None,
            player: None,
            has_controls: false,
            view: None,
            views: 0,
            pace: Pace::default(),
            times_gone_back: 0,
            is_lost: false,
            is_behind: false,
            present_us: 0,
            route: Route::new(random_id()),
            outbox: Outbox::new(),
            inbox: Inbox::default(),
            steering: Steering::default(),
            playback: Playback::default(),
        })
    }

    /// Sets the token for the connections to come.
    pub fn set_token(&mut self, token: impl Into<String>) {
        self.greeting.token = token.into();
    }

    /// Sends controls no more often than this, for several steps at once. By default they go out once a step, and at most 250 times
    /// a second. Fewer packets cost the server less, and a control then waits up to this much longer for its step.
    pub fn set_control_period(&mut self, period: Duration) {
        self.steering.least_period = period;
    }

    /// The next thing to do, if any.
    pub fn poll(&mut self, now: Duration) -> Option<Action> {
        self.notice_time(now);
        if std::mem::take(&mut self.must_close) {
            return Some(Action::Close);
        }
        match self.phase {
            Phase::Waiting { until } if until <= now => {
                self.phase = Phase::Dialling { since: now };
                Some(Action::Connect(self.route.current()))
            }
            Phase::Connected(_) => self.transmit(now).map(Action::Send),
            _ => None,
        }
    }

    /// When to [`poll`](Self::poll) again, unless the client has ended.
    pub fn deadline(&self) -> Option<Duration> {
        let own = match &self.phase {
            Phase::Waiting { until } => *until,
            Phase::Dialling { since } => *since + SILENCE,
            Phase::Connected(connection) => self.next_send(connection).min(connection.heard_at + SILENCE),
            Phase::Ended(_) => return None,
        };
        Some(self.leaving.map_or(own, |leaving| leaving.until.min(own)))
    }

    /// The WebSocket that it asked for is open.
    pub fn opened(&mut self, now: Duration) {
        if matches!(self.phase, Phase::Dialling { .. }) {
            self.has_ever_opened = true;
            self.greeting.attempt += 1;
            self.greeting.heard = self.inbox.heard();
            let greeting = Some(self.greeting.to_bytes());
            let connection = Connection { greeting, heard_at: now, sent_at: now, ..Connection::default() };
            self.phase = Phase::Connected(Box::new(connection));
        }
    }

    /// The WebSocket has closed, or could not be opened. If the very first cannot, the client ends.
    pub fn closed(&mut self, now: Duration, cause: &str) {
        if matches!(self.phase, Phase::Dialling { .. } | Phase::Connected(_)) {
            self.retry(now, cause, true);
            self.must_close = false;
        }
    }

    fn notice_time(&mut self, now: Duration) {
        // One that is in its room still gives its seat up.
        if self.leaving.is_some_and(|leaving| leaving.until <= now) && !self.is_welcome() {
            return self.end_by_leaving();
        }
        let since = match &self.phase {
            Phase::Dialling { since } => *since,
            Phase::Connected(connection) => connection.heard_at,
            _ => return,
        };
        if since + SILENCE <= now {
            self.retry(now, "the server has been silent for 5 s", false);
        }
    }

    fn is_welcome(&self) -> bool {
        matches!(&self.phase, Phase::Connected(connection) if connection.welcomed_at.is_some())
    }

    fn retry(&mut self, now: Duration, cause: &str, has_answered: bool) {
        let welcomed_at = if let Phase::Connected(connection) = &self.phase { connection.welcomed_at } else { None };
        if welcomed_at.is_some_and(|at| at + HEARTBEAT <= now) {
            self.route.forget_failures();
        }
        let wait = self.route.fail(has_answered && welcomed_at.is_some());
        self.wait(now, wait, cause);
    }

    fn wait(&mut self, now: Duration, wait: Duration, cause: &str) {
        let cause = one_line(cause);
        if self.view.is_none() && (!self.has_ever_opened || self.started_at + FIRST_PATIENCE <= now) {
            return self.end(Error::Unreachable { cause });
        }
        self.problem = Some(cause);
        self.must_close = true;
        self.phase = Phase::Waiting { until: now + wait };
        self.steering.stand_still();
    }

    pub(super) fn end(&mut self, error: Error) {
        if !matches!(self.phase, Phase::Ended(_)) {
            self.must_close |= !matches!(self.phase, Phase::Waiting { .. });
            self.phase = Phase::Ended(error);
            self.leaving = None;
        }
    }

    fn end_by_leaving(&mut self) {
        self.end(Error::Over { reason: "the client has left".into() });
    }

    fn next_send(&self, connection: &Connection) -> Duration {
        let heartbeat = connection.sent_at + HEARTBEAT;
        if connection.welcomed_at.is_none() {
            return heartbeat;
        }
        let soon = connection.sent_at + SPACING;
        let controls = self.steering.next_at();
        let has_news = connection.last_view > connection.told_view || self.inbox.has_news();
        let news = has_news.then(|| controls.filter(|at| *at <= connection.heard_at + SHARING).unwrap_or(soon));
        let messages = self.outbox.ready_at().map(|at| at.max(soon));
        [controls, news, messages].into_iter().flatten().fold(heartbeat, Duration::min)
    }

    fn transmit(&mut self, now: Duration) -> Option<Vec<u8>> {
        let mut out = Vec::new();
        let is_done = |leaving: &Leaving| self.outbox.len() == 0 || leaving.until <= now;
        if let Some(leaving) = self.leaving.filter(|leaving| is_done(leaving) && self.is_welcome()) {
            if leaving.gives_up_seat {
                Up::Leave.write(&mut out);
            }
            self.end_by_leaving();
            return Some(out);
        }
        let is_due = matches!(&self.phase, Phase::Connected(connection) if self.next_send(connection) <= now);
        let Phase::Connected(connection) = &mut self.phase else { return None };
        if connection.greeting.is_some() || !is_due {
            return connection.greeting.take();
        }
        if connection.welcomed_at.is_some() {
            // A message for a step goes before that step's control.
            self.outbox.write(now, &mut out);
            self.steering.write(now, &mut out);
            if connection.last_view > connection.told_view {
                connection.told_view = connection.last_view;
                Up::Seen(connection.last_view).write(&mut out);
            }
            self.inbox.write(&mut out);
        }
        if out.is_empty() && now < connection.sent_at + HEARTBEAT {
            return None;
        }
        connection.sent_at = now;
        Some(out)
    }

    #[cfg(all(feature = "client", feature = "server"))]
    pub(super) fn seed_waits(&mut self, seed: u64) {
        self.route.jitter.seed(seed);
    }
}

impl<V> fmt::Debug for ClientCore<V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ClientCore")
            .field("room", &self.greeting.room)
            .field("player", &self.player)
            .finish_non_exhaustive()
    }
}
