//! The queue behind an input, and what a loop sees of it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, SemaphorePermit};

use crate::base::fence::{self, lock};
use crate::base::inside::Inside;
use crate::base::{prefetch, woken};
use crate::model::{AnyValue, Codec, EndReason, PortKind, ReplayError};
use crate::ports::base::MAX_CAPACITY;
use crate::ports::{Counts, Encoder, Loading, Port, PortBase, PortData, Saveable, SendError, SendErrorKind};

/// Memory is taken only for the values that are waiting.
///
/// Room is counted beside the values, so that a send and its handling each take one lock and nothing more. Only while
/// senders wait does it go through the semaphore, which serves them in turn.
#[repr(C)] // What a send touches comes first.
pub(crate) struct Queue<T> {
    /// The length of the queue, for a look without the lock.
    waiting: AtomicUsize,
    /// Where the first of them was put, for the processor's cache alone.
    front_address: AtomicUsize,
    state: Mutex<State<T>>,
    pub(super) base: PortBase,
    room: Semaphore,
}

struct State<T> {
    /// Each value holds its part of its sender's share.
    values: VecDeque<(T, Option<OwnedSemaphorePermit>)>,
    gone: u64,
    watcher: Option<Arc<Notify>>,
    /// Room that the semaphore does not have. There is none while senders wait.
    spare: usize,
    waiting_senders: u32,
    is_sealed: bool,
}

/// Counts a sender among those that wait.
struct InLine<'a, T>(&'a Queue<T>);

impl<T> Drop for InLine<'_, T> {
    fn drop(&mut self) {
        lock(&self.0.state).waiting_senders -= 1;
    }
}

impl<T> State<T> {
    #[inline]
    fn tell_watcher(&mut self) {
        if let Some(watcher) = self.watcher.take() {
            watcher.notify_one();
            woken::share_if_in_system();
        }
    }

    fn counts(&self) -> Counts {
        Counts { accepted: self.gone + self.values.len() as u64, gone: self.gone }
    }
}

impl<T> Queue<T> {
    pub fn new(name: &str, capacity: usize, codec: Option<Codec>) -> Self {
        Self {
            waiting: AtomicUsize::new(0),
            front_address: AtomicUsize::new(0),
            state: Mutex::new(State {
                values: VecDeque::new(),
                gone: 0,
                watcher: None,
                spare: capacity.min(MAX_CAPACITY),
                waiting_senders: 0,
                is_sealed: false,
            }),
            room: Semaphore::new(0),
            base: PortBase::new::<T>(PortKind::Input, name, capacity, codec),
        }
    }

    #[inline]
    pub fn try_push(&self, value: T, share: Option<OwnedSemaphorePermit>) -> Result<(), SendError<T>> {
        let mut state = lock(&self.state);
        match state.spare.checked_sub(1) {
            Some(spare) => state.spare = spare,
            None if state.is_sealed || self.room.try_acquire().map(SemaphorePermit::forget).is_ok() => {}
            None => return Err(self.refuse(value, SendErrorKind::Full)),
        }
        self.push(state, value, share)
    }

    /// Waits for room.
    pub async fn push_in_turn(&self, value: T, share: Option<OwnedSemaphorePermit>) -> Result<(), SendError<T>> {
        let in_line = {
            let mut state = lock(&self.state);
            state.waiting_senders += 1;
            self.pool_room(&mut state);
            InLine(self)
        };
        // The semaphore is closed only once the queue is sealed.
        self.room.acquire().await.map(SemaphorePermit::forget).ok();
        drop(in_line);
        self.push(lock(&self.state), value, share)
    }

    #[inline]
    fn push(
        &self,
        mut state: MutexGuard<'_, State<T>>,
        value: T,
        share: Option<OwnedSemaphorePermit>,
    ) -> Result<(), SendError<T>> {
        if state.is_sealed {
            drop(state);
            return Err(self.refuse(value, SendErrorKind::Ended));
        }
        state.values.push_back((value, share));
        state.tell_watcher();
        let is_first = state.values.len() == 1;
        if is_first {
            self.front_address.store(state.values.as_slices().0.as_ptr().addr(), Ordering::Relaxed);
        }
        // Either a loop that is being spawned finds this value, or `rouse` finds that loop.
        self.waiting.store(state.values.len(), if is_first { Ordering::SeqCst } else { Ordering::Release });
        drop(state);
        if is_first {
            self.base.rouse();
        }
        Ok(())
    }

    #[inline]
    fn make_room(&self, mut state: MutexGuard<'_, State<T>>, count: usize) {
        if state.waiting_senders == 0 {
            state.spare += count;
        } else {
            drop(state);
            self.room.add_permits(count);
            woken::share_if_in_system();
        }
    }

    /// Under the lock, so that no sender finds the room in neither place. It wakes nobody: with spare room, none waits.
    fn pool_room(&self, state: &mut State<T>) {
        self.room.add_permits(std::mem::take(&mut state.spare));
    }

    fn shut(&self) {
        lock(&self.state).is_sealed = true;
        self.room.close();
    }

    pub fn is_sealed(&self) -> bool {
        lock(&self.state).is_sealed
    }

    /// The next value of those that had been accepted when `until` was set, which the first call does.
    #[inline]
    pub fn pop(&self, until: &mut Option<u64>) -> Option<T> {
        if self.waiting.load(Ordering::Acquire) == 0 {
            return None;
        }
        let mut state = lock(&self.state);
        if state.gone >= *until.get_or_insert(state.counts().accepted) {
            return None;
        }
        let (value, share) = state.values.pop_front()?;
        state.gone += 1;
        if state.values.is_empty() {
            // This puts the next values where these were, so that they take few cache lines and lie in a row.
            state.values.clear();
        }
        self.waiting.store(state.values.len(), Ordering::Release);
        self.make_room(state, 1);
        // A sender may be waiting for its share.
        if share.is_some_and(|share| share.semaphore().available_permits() == 0) {
            woken::share_if_in_system();
        }
        Some(value)
    }

    pub fn clear(&self) -> Vec<T> {
        let mut state = lock(&self.state);
        let values = std::mem::take(&mut state.values);
        state.gone += values.len() as u64;
        if !values.is_empty() {
            state.tell_watcher();
        }
        self.waiting.store(0, Ordering::Release);
        self.make_room(state, values.len());
        values.into_iter().map(|(value, _)| value).collect()
    }

    pub(super) fn refuse(&self, value: T, refusal: SendErrorKind) -> SendError<T> {
        SendError::new(&self.base, value, refusal)
    }

    pub fn is_inside_own_loop(&self) -> bool {
        self.base.loop_id().is_some_and(Inside::is)
    }
}

impl<T: Send + 'static> Port for Queue<T> {
    fn base(&self) -> &PortBase {
        &self.base
    }

    fn depth(&self) -> usize {
        self.waiting.load(Ordering::SeqCst)
    }

    fn prefetch(&self) {
        let bytes = self.waiting.load(Ordering::Relaxed) * size_of::<(T, Option<OwnedSemaphorePermit>)>();
        prefetch::bytes(self.front_address.load(Ordering::Relaxed), bytes);
    }

    fn counts(&self) -> Counts {
        lock(&self.state).counts()
    }

    fn seal(&self, _: EndReason) {
        self.shut();
    }

    fn close(&self) {
        self.shut();
        fence::discard_all(self.clear());
    }
}

impl<T: Send + 'static> Saveable for Queue<T> {
    fn watch(&self, changed: &Arc<Notify>) {
        lock(&self.state).watcher = Some(changed.clone());
    }

    /// Each value is noted with its number. The lock is held for one at a time, so that senders can go on.
    fn save(&self, saved: &mut PortData, encode: &mut Encoder<'_>) -> Result<(), ReplayError> {
        let Counts { accepted, gone } = self.counts();
        saved.values.retain(|([number, _], _)| *number >= gone);
        for number in saved.values.last().map_or(gone, |([number, _], _)| number + 1)..accepted {
            let state = lock(&self.state);
            if let Some((value, _)) = number.checked_sub(state.gone).and_then(|index| state.values.get(index as usize))
            {
                saved.values.push(([number, 0], encode(value)?));
            }
        }
        Ok(())
    }

    fn seal_if_saved(&self, saved: &PortData, others: &mut dyn FnMut() -> bool) -> bool {
        let mut state = lock(&self.state);
        let same_start = saved.values.first().is_none_or(|([number, _], _)| *number == state.gone);
        let sealed = same_start && saved.values.len() == state.values.len() && others();
        if sealed {
            state.is_sealed = true;
            self.room.close();
        }
        sealed
    }

    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError> {
        let values = data.values.into_iter().filter_map(|(_, value)| Some(*value.downcast().ok()?));
        let values: Vec<T> = values.collect();
        let no_room = format!("the input {:?} has no room for the values that were waiting in it", self.base.name);
        let count = values.len().try_into().unwrap_or(u32::MAX);
        self.pool_room(&mut lock(&self.state));
        self.room.try_acquire_many(count).map_err(|_| ReplayError::mismatch(no_room))?.forget();
        let loaded = Loaded { room: values.len(), values, queue: self };
        Ok(Box::new(move || loaded.put_in_front()))
    }
}

/// Saved values, with the room that is held for them until they are queued or dropped.
struct Loaded<T> {
    queue: Arc<Queue<T>>,
    values: Vec<T>,
    room: usize,
}

impl<T> Loaded<T> {
    fn put_in_front(mut self) {
        let mut state = lock(&self.queue.state);
        self.room -= self.values.len();
        for value in self.values.drain(..).rev() {
            state.values.push_front((value, None));
        }
        self.queue.waiting.store(state.values.len(), Ordering::Release);
    }
}

impl<T> Drop for Loaded<T> {
    fn drop(&mut self) {
        self.queue.room.add_permits(self.room);
    }
}
