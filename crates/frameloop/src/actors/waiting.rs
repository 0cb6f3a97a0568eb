//! The loops whose async systems a stage actor is waiting for. Each has a waker of its own, and no task.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, Wake, Waker};

use crate::base::fence::lock;

/// So many empty slots are kept, so that a system which is ready or nearly so costs no allocation here.
const SPARE_SLOTS: usize = 512;

pub(super) struct Waiting<F> {
    slots: Vec<Slot<F>>,
    free: Vec<usize>,
    /// Taken from the bell, and not yet polled.
    woken: VecDeque<usize>,
    bell: Arc<Mutex<Bell>>,
}

struct Slot<F> {
    work: Pin<Box<Option<F>>>,
    ringer: Arc<Ringer>,
    waker: Waker,
}

#[derive(Default)]
struct Bell {
    /// No slot is in it twice.
    woken: VecDeque<usize>,
    actor: Option<Waker>,
}

/// One that outlives its work only causes a needless poll.
struct Ringer {
    slot: usize,
    has_rung: AtomicBool,
    bell: Arc<Mutex<Bell>>,
}

impl Wake for Ringer {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if !self.has_rung.swap(true, Ordering::AcqRel) {
            let mut bell = lock(&self.bell);
            bell.woken.push_back(self.slot);
            let actor = bell.actor.take();
            drop(bell);
            actor.into_iter().for_each(Waker::wake);
        }
    }
}

impl<F: Future> Waiting<F> {
    pub fn new() -> Self {
        Self { slots: Vec::new(), free: Vec::new(), woken: VecDeque::new(), bell: Arc::default() }
    }

    /// Polls new work, and keeps it if it has to wait.
    #[inline]
    pub fn start(&mut self, work: impl FnOnce() -> F) -> Option<F::Output> {
        let index = self.free.pop().unwrap_or_else(|| self.add_slot());
        self.slots[index].work.set(Some(work()));
        self.poll(index)
    }

    #[cold]
    fn add_slot(&mut self) -> usize {
        let slot = self.slots.len();
        let ringer = Arc::new(Ringer { slot, has_rung: AtomicBool::new(false), bell: self.bell.clone() });
        self.slots.push(Slot { work: Box::pin(None), waker: ringer.clone().into(), ringer });
        slot
    }

    /// Whether any work has been woken. If not, the actor is woken with the next.
    #[inline]
    pub fn has_woken(&mut self, cx: &Context<'_>) -> bool {
        if self.free.len() == self.slots.len() {
            if self.slots.len() > SPARE_SLOTS {
                *self = Self::new();
            }
            return false;
        }
        if self.woken.is_empty() {
            let mut bell = lock(&self.bell);
            std::mem::swap(&mut bell.woken, &mut self.woken);
            if self.woken.is_empty() {
                bell.actor.get_or_insert_with(|| cx.waker().clone());
            }
        }
        !self.woken.is_empty()
    }

    /// Polls the work that was woken first. The outer `None` says that there is none.
    pub fn resume(&mut self) -> Option<Option<F::Output>> {
        let index = self.woken.pop_front()?;
        self.slots[index].ringer.has_rung.swap(false, Ordering::AcqRel);
        Some(self.poll(index))
    }

    #[inline]
    fn poll(&mut self, index: usize) -> Option<F::Output> {
        let Slot { work, waker, .. } = &mut self.slots[index];
        let Poll::Ready(output) = work.as_mut().as_pin_mut()?.poll(&mut Context::from_waker(waker)) else {
            return None;
        };
        work.set(None);
        self.free.push(index);
        Some(output)
    }
}
