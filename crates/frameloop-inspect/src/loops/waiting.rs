//! The requests that wait for a loop's actors: which, how many, and for how long.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::StatusCode;
use frameloop::{AnyHandle, Error, Status};
use futures_util::future::{Either, select};
use serde::Serialize;
use tokio::time::Instant;

use super::order::Order;
use crate::lock;
use crate::refusal::Refusal;
use crate::view::ns;

/// As many as a loop's own queue of commands holds.
const MAX_WAITING: usize = 64;

/// However tight the limit for health is, a busy machine needs this long to answer.
const MIN_PATIENCE: Duration = Duration::from_secs(1);

/// A loop in a long frame is inside a system only some of the time, so it is looked at often.
const PROGRESS_POLL: Duration = Duration::from_millis(50);

pub(crate) struct Waiting {
    stuck_after: Duration,
    next_id: AtomicU64,
    /// By the loop's name.
    queues: Mutex<HashMap<String, Queue>>,
}

#[derive(Default)]
struct Queue {
    /// The oldest first.
    waiters: Vec<Waiter>,
    /// Every request passes it on its way to the loop, and one that must be alone holds it.
    gate: Arc<tokio::sync::Mutex<()>>,
}

#[derive(PartialEq)]
enum Company {
    Any,
    Alone,
}

struct Waiter {
    id: u64,
    /// `None` for a request that only reads.
    command: Option<String>,
    since: Instant,
}

#[derive(Serialize)]
pub(crate) struct CommandView {
    command: String,
    waited_ns: u64,
}

impl Waiting {
    pub fn new(stuck_after: Duration) -> Self {
        Self { stuck_after, next_id: AtomicU64::new(0), queues: Mutex::default() }
    }

    pub fn patience(&self) -> Duration {
        self.stuck_after.max(MIN_PATIENCE)
    }

    /// The commands that this loop has not answered yet.
    pub fn commands(&self, name: &str) -> Vec<CommandView> {
        let view = |waiter: &Waiter| {
            Some(CommandView { command: waiter.command.clone()?, waited_ns: ns(waiter.since.elapsed()) })
        };
        lock(&self.queues).get(name).into_iter().flat_map(|queue| &queue.waiters).filter_map(view).collect()
    }

    pub async fn command(&self, handle: &AnyHandle, order: &Order) -> Result<Status, Refusal> {
        self.wait(handle, Some(order.to_string()), Company::Any, order.give(handle)).await
    }

    /// For a command of several steps: no later request of this inspector comes between them.
    pub async fn alone<T>(
        &self,
        handle: &AnyHandle,
        command: String,
        steps: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Refusal> {
        self.wait(handle, Some(command), Company::Alone, steps).await
    }

    pub async fn read<T>(&self, handle: &AnyHandle, ask: impl Future<Output = Result<T, Error>>) -> Result<T, Refusal> {
        self.wait(handle, None, Company::Any, ask).await
    }

    /// Waits for as long as the loop makes progress, so that a long advance or a long frame ends in an answer.
    async fn wait<T>(
        &self,
        handle: &AnyHandle,
        command: Option<String>,
        company: Company,
        ask: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Refusal> {
        let health = handle.health();
        if health.is_stuck(self.stuck_after) {
            return Err(Refusal::conflict(format_args!("the loop is stuck {health}, so nothing was sent to it")));
        }
        let place = self.enter(handle.name(), command)?;
        let mut ask = pin!(async {
            let _held = Some(place.gate.lock().await).filter(|_| company == Company::Alone);
            ask.await
        });
        loop {
            match tokio::time::timeout(self.patience(), select(&mut ask, pin!(progress(handle)))).await {
                Ok(Either::Left((answer, _))) => return Ok(answer?),
                Ok(Either::Right(_)) => {}
                Err(_) => return Err(self.gave_up(handle)),
            }
        }
    }

    pub fn gave_up(&self, handle: &AnyHandle) -> Refusal {
        Refusal::conflict(format_args!(
            "the loop is stuck: it gave no answer in {:?}, and is {}; the request may still act if it recovers",
            self.patience(),
            handle.health()
        ))
    }

    fn enter<'a>(&'a self, name: &'a str, command: Option<String>) -> Result<InQueue<'a>, Refusal> {
        let mut all = lock(&self.queues);
        let Queue { waiters, gate } = all.entry(name.into()).or_default();
        if waiters.len() == MAX_WAITING {
            let cause = format!("{MAX_WAITING} requests are waiting for this loop already: wait, or interrupt it");
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, cause));
        }
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        waiters.push(Waiter { id, command, since: Instant::now() });
        Ok(InQueue { waiting: self, name, id, gate: gate.clone() })
    }
}

/// Ends once the loop's time has moved, or it has begun another system.
async fn progress(handle: &AnyHandle) {
    let time = || {
        let status = handle.status();
        (status.frame(), status.elapsed())
    };
    let before = time();
    let since = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_POLL).await;
        let waited = since.elapsed();
        let health = handle.health();
        if time() != before || (health.system().is_some() && health.busy_for() < waited) {
            return;
        }
    }
}

struct InQueue<'a> {
    waiting: &'a Waiting,
    name: &'a str,
    id: u64,
    gate: Arc<tokio::sync::Mutex<()>>,
}

impl Drop for InQueue<'_> {
    fn drop(&mut self) {
        let mut all = lock(&self.waiting.queues);
        match all.get_mut(self.name) {
            Some(Queue { waiters, .. }) if waiters.len() > 1 => waiters.retain(|waiter| waiter.id != self.id),
            _ => drop(all.remove(self.name)),
        }
    }
}
