//! Bounds on the requests that wait for a loop's actors: how many, and for how long.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Mutex;
use std::time::Duration;

use axum::http::StatusCode;
use frameloop::{AnyHandle, Error};

use crate::lock;
use crate::refusal::Refusal;

/// As many as a loop's own queue of commands holds.
const MAX_WAITING: usize = 64;

/// However tight the limit for health is, a busy machine needs this long to answer.
const MIN_PATIENCE: Duration = Duration::from_secs(1);

pub(crate) struct Waiting {
    stuck_after: Duration,
    counts: Mutex<HashMap<String, usize>>,
}

impl Waiting {
    pub fn new(stuck_after: Duration) -> Self {
        Self { stuck_after, counts: Mutex::default() }
    }

    pub fn patience(&self) -> Duration {
        self.stuck_after.max(MIN_PATIENCE)
    }

    /// Waits for as long as the loop makes progress, so that a long advance gets its answer.
    pub async fn ask<T>(&self, handle: &AnyHandle, ask: impl Future<Output = Result<T, Error>>) -> Result<T, Refusal> {
        let health = handle.health();
        if health.is_stuck(self.stuck_after) {
            return Err(Refusal::conflict(format_args!("the loop is stuck {health}, so nothing was sent to it")));
        }
        let _place = self.enter(handle.name())?;
        let mut ask = pin!(ask);
        loop {
            let before = progress(handle);
            match tokio::time::timeout(self.patience(), &mut ask).await {
                Ok(answer) => return Ok(answer?),
                Err(_) if progress(handle) == before => return Err(self.gave_up(handle)),
                Err(_) => {}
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

    fn enter<'a>(&'a self, name: &'a str) -> Result<Place<'a>, Refusal> {
        let mut counts = lock(&self.counts);
        let count = counts.entry(name.into()).or_default();
        if *count == MAX_WAITING {
            let cause = format!("{MAX_WAITING} requests are waiting for this loop already: wait, or interrupt it");
            return Err(Refusal::new(StatusCode::TOO_MANY_REQUESTS, cause));
        }
        *count += 1;
        Ok(Place { waiting: self, name })
    }
}

fn progress(handle: &AnyHandle) -> (u64, Duration) {
    let status = handle.status();
    (status.frame(), status.elapsed())
}

struct Place<'a> {
    waiting: &'a Waiting,
    name: &'a str,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut counts = lock(&self.waiting.counts);
        match counts.get_mut(self.name) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(counts.remove(self.name)),
        }
    }
}
