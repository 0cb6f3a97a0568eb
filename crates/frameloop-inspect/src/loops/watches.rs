//! The loops that are profiled for those who poll.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::AnyHandle;
use tokio::time::Instant;

use super::profiling::Profiling;
use super::serial::Serial;
use crate::lock;

/// How long a loop stays profiled after the last request: a busy browser can miss a second or two.
const LEASE: Duration = Duration::from_secs(5);

/// How many loops are profiled for pollers. Going down the list leaves a trail of them, so the oldest makes room.
const MAX_WATCHES: usize = 32;

#[derive(Default)]
pub(crate) struct Watches(Arc<Mutex<Open>>);

#[derive(Default)]
struct Open {
    numbers: Serial,
    /// The next to lapse comes first. While there is any, one task is waiting for that.
    watches: Vec<Watch>,
}

/// An unbroken stretch of profiling of one loop. Its number tells it from that of a later loop of the same name.
struct Watch {
    number: u64,
    profiling: Profiling,
    until: Instant,
}

impl Watches {
    pub fn renew(&self, handle: &AnyHandle) -> u64 {
        let Open { numbers, watches } = &mut *lock(&self.0);
        if watches.is_empty() {
            tokio::spawn(lapse(self.0.clone()));
        }
        let until = Instant::now() + LEASE;
        let watch = match watches.iter().position(|watch| watch.profiling.handle().as_ref() == Some(handle)) {
            Some(index) => Watch { until, ..watches.remove(index) },
            None => Watch { number: numbers.next(), profiling: Profiling::start(handle), until },
        };
        if watches.len() == MAX_WATCHES {
            watches.remove(0);
        }
        let number = watch.number;
        watches.push(watch);
        number
    }
}

async fn lapse(open: Arc<Mutex<Open>>) {
    let next = || {
        let watches = &mut lock(&open).watches;
        watches.retain(|watch| watch.until > Instant::now());
        watches.first().map(|watch| watch.until)
    };
    while let Some(until) = next() {
        tokio::time::sleep_until(until).await;
    }
}
