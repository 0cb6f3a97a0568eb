use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use crate::base::guard::lock;
use crate::link::shared::Shared;
use crate::{AnyHandle, Error, Handle, Status};

/// How many loops that ended in a fault a host remembers: enough for an operator to see what is going wrong.
const FAILED_KEPT: usize = 64;

/// The loops of one host, from their spawn to the end of their end hooks.
pub(crate) struct Registry {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    loops: HashMap<u64, Arc<Shared>>,
    names: HashMap<Arc<str>, u64>,
    failed: VecDeque<Status>,
    closed: bool,
}

impl Registry {
    pub fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default() }
    }

    pub fn admit(&self, shared: &Arc<Shared>) -> Result<(), Error> {
        let (mut state, about) = (lock(&self.state), &shared.about);
        if state.closed {
            return Err(Error::HostShutDown {});
        }
        if state.loops.len() >= self.limit {
            return Err(Error::Full { what: "loops on this host", limit: self.limit });
        }
        // A loop that is ending gives up its name, so that the next match in a room need not wait for a save.
        if state.find(&about.name).is_some_and(|other| !other.is_ending()) {
            return Err(Error::RepeatedName { kind: "loop", name: about.name.to_string() });
        }
        state.names.insert(about.name.clone(), about.id);
        state.loops.insert(about.id, shared.clone());
        Ok(())
    }

    pub fn remove(&self, shared: &Shared) {
        let (mut state, about) = (lock(&self.state), &shared.about);
        state.loops.remove(&about.id);
        if state.names.get(&about.name) == Some(&about.id) {
            state.names.remove(&about.name);
        }
    }

    pub fn note_failed(&self, status: Status) {
        let mut state = lock(&self.state);
        state.failed.push_back(status);
        let oldest = (state.failed.len() > FAILED_KEPT).then(|| state.failed.pop_front());
        // It holds a user's error, whose destructor must not run under the lock.
        drop(state);
        drop(oldest);
    }

    pub fn failed(&self) -> Vec<Status> {
        lock(&self.state).failed.iter().cloned().collect()
    }

    pub fn find(&self, name: &str) -> Option<Arc<Shared>> {
        lock(&self.state).find(name).cloned()
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Shared>> {
        let mut loops: Vec<_> = lock(&self.state).loops.iter().map(|(id, shared)| (*id, shared.clone())).collect();
        loops.sort_unstable_by_key(|(id, _)| *id);
        loops.into_iter().map(|(_, shared)| shared).collect()
    }

    pub fn len(&self) -> usize {
        lock(&self.state).loops.len()
    }

    pub fn close(&self) {
        lock(&self.state).closed = true;
    }

    pub fn is_closed(&self) -> bool {
        lock(&self.state).closed
    }
}

impl State {
    fn find(&self, name: &str) -> Option<&Arc<Shared>> {
        self.loops.get(self.names.get(name)?)
    }
}

/// A handle to a loop whose spawn is through, and that someone still holds.
pub(super) fn handle(shared: &Shared) -> Option<AnyHandle> {
    shared.is_started().then(|| shared.keep.upgrade())?.map(Handle::from_keep)
}
