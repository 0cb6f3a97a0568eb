use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use super::Link;
use crate::base::fence::lock;
use crate::base::numbers::ByNumber;
use crate::model::{Error, Status};

/// How many loops that ended in a fault a host remembers: enough for an operator to see what is going wrong.
const FAILED_KEPT: usize = 64;

/// How many loops that were not saved a host can name. The rest are counted.
const UNSAVED_KEPT: usize = 65_536;

/// The loops of one host, from their spawn to the end of their end hooks.
pub(crate) struct Registry {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    loops: ByNumber<Arc<Link>>,
    names: HashMap<Arc<str>, u64>,
    failed: VecDeque<Status>,
    unsaved: Vec<(String, Error)>,
    unsaved_unlisted: u64,
    closed: bool,
}

impl Registry {
    pub fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default() }
    }

    pub fn admit(&self, link: &Arc<Link>) -> Result<(), Error> {
        let mut state = lock(&self.state);
        let about = &link.about;
        if state.closed {
            return Err(Error::HostShutDown {});
        }
        if state.loops.len() >= self.limit {
            return Err(Error::Full { what: "loops on this host", limit: self.limit });
        }
        // A loop that is ending gives up its name, so that the next match in a room need not wait for a save.
        if state.find(&about.name).is_some_and(|other| !other.life.is_ending()) {
            return Err(Error::RepeatedName { kind: "loop", name: about.name.to_string() });
        }
        state.names.insert(about.name.clone(), about.id);
        state.loops.insert(about.id, link.clone());
        Ok(())
    }

    /// `failed` is its last status, if a fault ended it.
    pub(super) fn remove(&self, link: &Link, failed: Option<Status>) {
        let mut state = lock(&self.state);
        let about = &link.about;
        state.loops.remove(&about.id);
        if state.names.get(&about.name) == Some(&about.id) {
            state.names.remove(&about.name);
        }
        state.failed.extend(failed);
        let oldest = (state.failed.len() > FAILED_KEPT).then(|| state.failed.pop_front());
        // It holds a user's error, whose destructor must not run under the lock.
        drop(state);
        drop(oldest);
    }

    pub fn note_unsaved(&self, name: &str, cause: &Error) {
        let mut state = lock(&self.state);
        if state.unsaved.len() < UNSAVED_KEPT {
            state.unsaved.push((name.into(), cause.clone()));
        } else {
            state.unsaved_unlisted += 1;
        }
    }

    pub fn check_saved(&self) -> Result<(), Error> {
        match &*lock(&self.state) {
            State { unsaved, .. } if unsaved.is_empty() => Ok(()),
            state => Err(Error::NotSaved { loops: state.unsaved.clone(), unlisted: state.unsaved_unlisted }),
        }
    }

    pub fn failed(&self) -> Vec<Status> {
        lock(&self.state).failed.iter().cloned().collect()
    }

    pub fn find(&self, name: &str) -> Option<Arc<Link>> {
        lock(&self.state).find(name).cloned()
    }

    /// Oldest first.
    pub fn all(&self) -> Vec<Arc<Link>> {
        let mut loops: Vec<_> = lock(&self.state).loops.iter().map(|(id, link)| (*id, link.clone())).collect();
        loops.sort_unstable_by_key(|(id, _)| *id);
        loops.into_iter().map(|(_, link)| link).collect()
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
    fn find(&self, name: &str) -> Option<&Arc<Link>> {
        self.loops.get(self.names.get(name)?)
    }
}
