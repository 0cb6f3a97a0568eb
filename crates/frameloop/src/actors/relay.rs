//! Keeps a short chain of actors on one thread.
//!
//! tokio runs a task that another has woken next, on the same worker. After three such in a row it wakes a second worker,
//! which costs more than a whole light frame. A task that has spent its budget starts that count anew, and the task that it
//! woke goes to the back of the worker's queue, as the fourth would. Only speed depends on this.

use std::task::{Context, Poll};

use tokio::runtime::Handle;
use tokio::task::coop;

/// More than tokio gives a task.
const MAX_BUDGET: u32 = 256;

pub(super) struct Relay {
    has_other_workers: bool,
    has_handed_on: bool,
}

impl Relay {
    pub fn new() -> Self {
        Self { has_other_workers: Handle::current().metrics().num_workers() > 1, has_handed_on: false }
    }

    /// Says whether the actor has just woken the next task of a chain.
    #[inline]
    pub fn hand_on(&mut self, has_woken: bool) {
        self.has_handed_on = has_woken && self.has_other_workers;
    }

    /// Call it with the result of the actor's last poll, since any later one would find no budget.
    #[inline]
    pub fn after<T>(&mut self, poll: Poll<T>, cx: &mut Context<'_>) -> Poll<T> {
        if poll.is_pending() && std::mem::take(&mut self.has_handed_on) {
            for _ in (0..MAX_BUDGET).take_while(|_| coop::has_budget_remaining()) {
                if let Poll::Ready(unit) = coop::poll_proceed(cx) {
                    unit.made_progress();
                }
            }
        }
        poll
    }
}
