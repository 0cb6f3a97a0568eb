use std::fmt;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use fastrand::Rng;
use tokio::time::Instant;

use crate::Server;
use crate::pipe::{Conditions, Lanes, Medium, Pipe};
use crate::tools::lock;

/// Longer times are taken as this, which no test outlasts and any clock can add.
const LONGEST: Duration = Duration::from_secs(365 * 24 * 60 * 60);

/// Joins real [`Client`](crate::Client)s to a real [`Server`] in memory, so that a whole game can be tested under paused time.
///
/// Like TCP, it keeps messages in order and loses none, until it is [cut](Self::cut). Its jitter is seeded, so a test runs the
/// same each time. Clones are the same link.
#[derive(Clone)]
pub struct Link(Arc<Inner>);

struct Inner {
    medium: Arc<Medium>,
    server: Mutex<Server>,
    connections: Mutex<Vec<Weak<Lanes>>>,
}

impl Link {
    /// A link with no delay.
    pub fn to(server: &Server) -> Self {
        let conditions =
            Conditions { delay: Duration::ZERO, jitter: Duration::ZERO, dice: Rng::with_seed(0), stalled_until: None };
        let medium = Arc::new(Medium { conditions: Mutex::new(conditions), bytes: Default::default() });
        Self(Arc::new(Inner { medium, server: Mutex::new(server.clone()), connections: Mutex::default() }))
    }

    /// Sets how long a message takes, each way.
    #[must_use]
    pub fn delay(self, delay: Duration) -> Self {
        lock(&self.0.medium.conditions).delay = delay.min(LONGEST);
        self
    }

    /// Lets each message take up to this much more or less.
    #[must_use]
    pub fn jitter(self, jitter: Duration) -> Self {
        lock(&self.0.medium.conditions).jitter = jitter.min(LONGEST);
        self
    }

    /// Seeds the jitter, and the waits of its clients between their tries. The default is 0.
    #[must_use]
    pub fn seed(self, seed: u64) -> Self {
        lock(&self.0.medium.conditions).dice.seed(seed);
        self
    }

    /// Sends new connections to another server. The present ones stay where they are.
    pub fn point_to(&self, server: &Server) {
        *lock(&self.0.server) = server.clone();
    }

    /// Drops the present connections, with all that is under way in them, and lets new ones through.
    pub fn cut(&self) {
        for lanes in lock(&self.0.connections).drain(..).filter_map(|lanes| lanes.upgrade()) {
            lanes.cut();
        }
    }

    /// Holds back all messages, of new connections too, for this long from now.
    pub fn stall(&self, time: Duration) {
        let mut conditions = lock(&self.0.medium.conditions);
        conditions.stalled_until = conditions.stalled_until.max(Some(Instant::now() + time.min(LONGEST)));
    }

    /// How many bytes clients have sent, without WebSocket's framing.
    pub fn bytes_up(&self) -> u64 {
        self.0.medium.bytes[0].load(Ordering::Relaxed)
    }

    /// How many bytes servers have sent, without WebSocket's framing.
    pub fn bytes_down(&self) -> u64 {
        self.0.medium.bytes[1].load(Ordering::Relaxed)
    }

    /// Opens a bare connection, to drive a [`ClientCore`](crate::ClientCore) by hand or to play a bad client.
    ///
    /// # Panics
    ///
    /// Outside a tokio runtime.
    pub fn open(&self) -> Pipe {
        let lanes = Arc::new(Lanes::default());
        let mut connections = lock(&self.0.connections);
        connections.retain(|lanes| lanes.strong_count() > 0);
        connections.push(Arc::downgrade(&lanes));
        let [client, server] = Pipe::pair(&self.0.medium, &lanes);
        lock(&self.0.server).accept_pipe(server);
        client
    }

    pub(crate) fn next_seed(&self) -> u64 {
        lock(&self.0.medium.conditions).dice.u64(..)
    }
}

impl fmt::Debug for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut link = f.debug_struct("Link");
        link.field("bytes_up", &self.bytes_up()).field("bytes_down", &self.bytes_down()).finish_non_exhaustive()
    }
}
