//! The queue behind an input, and what a loop sees of it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use super::send_error::{Refusal, SendError};
use crate::base::guard::{self, Inside, lock};
use crate::link::shared::Shared;
use crate::model::error::check_range;
use crate::{Error, InputStatus, link::metrics};

/// Far more than a frame can handle. Memory is taken only for the values that are waiting.
const MAX_CAPACITY: usize = 1 << 24;

/// An input without the type of its values.
pub(crate) trait Queue: Send + Sync {
    fn name(&self) -> &str;
    fn check(&self) -> Result<(), Error>;
    fn status(&self) -> InputStatus;
    fn is_waiting(&self) -> bool;
    fn counts(&self) -> Counts;
    /// Ties the input to the one loop that handles it.
    fn claim(&self, shared: &Arc<Shared>) -> Result<(), Error>;
    /// Undoes this loop's claim, if it has one.
    fn release(&self, loop_id: u64);
    /// Takes no more values.
    fn seal(&self);
    /// Takes no more values, and drops those that are waiting.
    fn close(&self);
    #[cfg(feature = "replay")]
    fn codec(&self) -> Option<crate::replay::Codec>;
    #[cfg(feature = "replay")]
    fn visit_waiting(&self, visit: &mut dyn FnMut(&dyn std::any::Any));
    /// Queues values ahead of those that are waiting. Without room for all, it queues none and returns `false`.
    #[cfg(feature = "replay")]
    fn put_back(&self, values: Vec<Box<crate::model::system::AnyState>>) -> bool;
}

pub(crate) struct Counts {
    pub accepted: u64,
    /// Handled or cleared.
    pub gone: u64,
}

pub(super) struct Inner<T> {
    /// The length of the queue, for a look without the lock.
    waiting: AtomicUsize,
    state: Mutex<State<T>>,
    pub room: Semaphore,
    refused: AtomicU64,
    capacity: usize,
    pub name: Arc<str>,
    #[cfg(feature = "replay")]
    pub codec: std::sync::OnceLock<crate::replay::Codec>,
}

struct State<T> {
    /// Each value holds its part of its sender's share.
    values: VecDeque<(T, Option<OwnedSemaphorePermit>)>,
    gone: u64,
    owner: Option<Owner>,
}

struct Owner {
    id: u64,
    on_demand: bool,
    shared: Weak<Shared>,
}

impl<T> Inner<T> {
    pub fn new(name: &str, capacity: usize) -> Self {
        Self {
            waiting: AtomicUsize::new(0),
            state: Mutex::new(State { values: VecDeque::new(), gone: 0, owner: None }),
            room: Semaphore::new(capacity.min(MAX_CAPACITY)),
            refused: AtomicU64::new(0),
            capacity,
            name: name.into(),
            #[cfg(feature = "replay")]
            codec: std::sync::OnceLock::new(),
        }
    }

    pub fn push(
        &self,
        value: T,
        room: SemaphorePermit,
        share: Option<OwnedSemaphorePermit>,
    ) -> Result<(), SendError<T>> {
        let mut state = lock(&self.state);
        if self.room.is_closed() {
            return Err(self.refuse(value, Refusal::Ended));
        }
        room.forget();
        state.values.push_back((value, share));
        self.waiting.store(state.values.len(), Ordering::Release);
        // A loop that finds values left over after a frame asks for the next by itself.
        let sleeping = state.owner.as_ref().filter(|owner| owner.on_demand && state.values.len() == 1);
        let sleeping = sleeping.and_then(|owner| owner.shared.upgrade());
        drop(state);
        if let Some(shared) = sleeping {
            shared.signal();
        }
        Ok(())
    }

    /// The next value, if it is among the first `until` that were accepted.
    pub fn pop(&self, until: u64) -> Option<T> {
        let mut state = lock(&self.state);
        let (value, _share) = (state.gone < until).then(|| state.values.pop_front())??;
        state.gone += 1;
        self.waiting.store(state.values.len(), Ordering::Release);
        drop(state);
        self.room.add_permits(1);
        Some(value)
    }

    pub fn clear(&self) -> Vec<T> {
        let mut state = lock(&self.state);
        let values = std::mem::take(&mut state.values);
        state.gone += values.len() as u64;
        self.waiting.store(0, Ordering::Release);
        drop(state);
        self.room.add_permits(values.len());
        values.into_iter().map(|(value, _)| value).collect()
    }

    pub fn refuse(&self, value: T, refusal: Refusal) -> SendError<T> {
        SendError { value: Mutex::new(value), input: self.name.clone(), refusal }
    }

    pub fn count_refusal(&self) {
        self.refused.fetch_add(1, Ordering::Relaxed);
        if cfg!(feature = "metrics") {
            let shared = lock(&self.state).owner.as_ref().and_then(|owner| owner.shared.upgrade());
            metrics::count_refusal(shared.as_ref().map(|shared| &shared.about));
        }
    }

    pub fn is_inside_own_loop(&self) -> bool {
        lock(&self.state).owner.as_ref().is_some_and(|owner| Inside::is(owner.id))
    }
}

impl<T: Send + 'static> Queue for Inner<T> {
    fn name(&self) -> &str {
        &self.name
    }

    fn check(&self) -> Result<(), Error> {
        check_range(format_args!("the capacity of the input {:?}", self.name), self.capacity, 1, MAX_CAPACITY)
    }

    fn status(&self) -> InputStatus {
        let (waiting, refused) = (self.waiting.load(Ordering::Acquire), self.refused.load(Ordering::Relaxed));
        InputStatus { name: self.name.clone(), capacity: self.capacity, waiting, refused }
    }

    #[inline]
    fn is_waiting(&self) -> bool {
        self.waiting.load(Ordering::Acquire) > 0
    }

    fn counts(&self) -> Counts {
        let state = lock(&self.state);
        Counts { accepted: state.gone + state.values.len() as u64, gone: state.gone }
    }

    fn claim(&self, shared: &Arc<Shared>) -> Result<(), Error> {
        let mut state = lock(&self.state);
        if state.owner.is_some() {
            return Err(Error::InputInUse { name: self.name.to_string() });
        }
        let (id, on_demand) = (shared.about.id, shared.about.on_demand);
        state.owner = Some(Owner { id, on_demand, shared: Arc::downgrade(shared) });
        Ok(())
    }

    fn release(&self, loop_id: u64) {
        lock(&self.state).owner.take_if(|owner| owner.id == loop_id);
    }

    fn seal(&self) {
        // Under the lock, so that no push is half way through.
        let _state = lock(&self.state);
        self.room.close();
    }

    fn close(&self) {
        self.seal();
        for value in self.clear() {
            guard::discard(|| drop(value));
        }
    }

    #[cfg(feature = "replay")]
    fn codec(&self) -> Option<crate::replay::Codec> {
        self.codec.get().copied()
    }

    #[cfg(feature = "replay")]
    fn visit_waiting(&self, visit: &mut dyn FnMut(&dyn std::any::Any)) {
        lock(&self.state).values.iter().for_each(|(value, _)| visit(value));
    }

    #[cfg(feature = "replay")]
    fn put_back(&self, values: Vec<Box<crate::model::system::AnyState>>) -> bool {
        let Ok(room) = self.room.try_acquire_many(values.len().try_into().unwrap_or(u32::MAX)) else { return false };
        room.forget();
        let mut state = lock(&self.state);
        for value in values.into_iter().rev().filter_map(|value| value.downcast().ok()) {
            state.values.push_front((*value, None));
        }
        self.waiting.store(state.values.len(), Ordering::Release);
        true
    }
}
