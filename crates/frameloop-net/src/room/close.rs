//! Why connections are closed.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::time::Duration;

use frameloop::EndReason;
use tokio::time::Instant;

use crate::tools::{lock, one_line};
use crate::wire::Why;

/// How many ended rooms a server remembers.
const MAX_ENDINGS: usize = 4_096;

/// For this long, the name of a match that has gone on elsewhere is not given to a new one.
const RESERVED_FOR: Duration = Duration::from_secs(60);

/// The last that a client is told.
#[derive(Clone, Debug)]
pub(crate) struct Close {
    pub why: Why,
    /// Of RFC 6455, or of its registry.
    pub code: u16,
    pub reason: String,
}

impl Close {
    fn new(why: Why, code: u16, reason: impl ToString) -> Self {
        Self { why, code, reason: one_line(&reason.to_string()) }
    }

    pub fn over(reason: impl ToString) -> Self {
        Self::new(Why::Over, 1000, reason)
    }

    pub fn going_away(reason: impl ToString) -> Self {
        Self::new(Why::Again, 1001, reason)
    }

    pub fn malformed(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1002, reason)
    }

    pub fn text() -> Self {
        Self::new(Why::Failed, 1003, "frameloop-net takes binary messages, not text")
    }

    pub fn wrong_type(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1007, reason)
    }

    pub fn refused(reason: impl ToString) -> Self {
        Self::new(Why::Refused, 1008, reason)
    }

    pub fn not_offered(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1008, reason)
    }

    /// For what a bad link can bring about too.
    pub fn over_limit(reason: impl ToString) -> Self {
        Self::new(Why::Again, 1008, reason)
    }

    pub fn replaced() -> Self {
        Self::new(Why::Replaced, 1008, "the player has connected from elsewhere")
    }

    pub fn reconnected() -> Self {
        Self::later("this client has made a later connection")
    }

    pub fn too_large(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1009, reason)
    }

    pub fn failed(reason: impl ToString) -> Self {
        Self::new(Why::Failed, 1011, reason)
    }

    pub fn later(reason: impl ToString) -> Self {
        Self::new(Why::Again, 1013, reason)
    }
}

/// The rooms of one server that have ended lately, for clients that come back to them.
#[derive(Default)]
pub(crate) struct Endings(Mutex<VecDeque<Ended>>);

struct Ended {
    run: u64,
    name: String,
    reason: EndReason,
    at: Instant,
}

impl Endings {
    pub(super) fn note(&self, run: u64, name: String, reason: EndReason) {
        let mut list = lock(&self.0);
        if list.len() >= MAX_ENDINGS {
            list.pop_back();
        }
        list.push_front(Ended { run, name, reason, at: Instant::now() });
    }

    pub fn of_run(&self, run: u64) -> Option<EndReason> {
        lock(&self.0).iter().find(|ended| ended.run == run).map(|ended| ended.reason)
    }

    /// Whether the match that this client was in, or the last of this name, has gone on elsewhere.
    pub fn has_moved(&self, name: &str, run: u64) -> bool {
        lock(&self.0).iter().any(|ended| {
            matches!(ended.reason, EndReason::HandedOver | EndReason::Abandoned)
                && ended.name == name
                && (ended.run == run || ended.at.elapsed() < RESERVED_FOR)
        })
    }
}
