//! A bound on connections that have proved nothing yet. When it is reached, the one that has waited longest makes way, so
//! that idle connections can never keep a real one out.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use crate::tools::lock;

pub(super) struct Lobby {
    limit: usize,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    count: u64,
    /// Dropping a sender tells its connection to go.
    by_arrival: BTreeMap<u64, oneshot::Sender<()>>,
}

pub(super) struct Place {
    lobby: Arc<Lobby>,
    number: u64,
    lost: oneshot::Receiver<()>,
}

impl Lobby {
    pub fn new(limit: usize) -> Self {
        Self { limit, waiting: Mutex::default() }
    }

    pub fn enter(self: &Arc<Self>) -> Place {
        let (keep, lost) = oneshot::channel();
        let mut waiting = lock(&self.waiting);
        waiting.count += 1;
        let number = waiting.count;
        waiting.by_arrival.insert(number, keep);
        if waiting.by_arrival.len() > self.limit {
            waiting.by_arrival.pop_first();
        }
        Place { lobby: self.clone(), number, lost }
    }

    /// Says whether there was a connection to close.
    pub fn make_way(&self) -> bool {
        lock(&self.waiting).by_arrival.pop_first().is_some()
    }
}

impl Place {
    /// Waits until it has had to make way.
    pub async fn lost(&mut self) {
        (&mut self.lost).await.ok();
    }
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.lobby.waiting).by_arrival.remove(&self.number);
    }
}
