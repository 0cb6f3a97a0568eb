use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::Error;
use crate::link::command::Reply;

/// How many tasks may sleep on one loop: one for each of far more connections than a match has.
const MAX_SLEEPERS: usize = 65_536;

/// The tasks that wait in [`Handle::sleep`](crate::Handle::sleep), by simulated time and then by arrival.
#[derive(Default)]
pub(crate) struct Sleepers {
    waiting: BTreeMap<(Duration, u64), Reply<()>>,
    added: u64,
    /// The size at which to look for sleeps that were cancelled.
    sweep_at: usize,
}

impl Sleepers {
    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn add(&mut self, until: Duration) -> Result<oneshot::Receiver<Result<(), Error>>, Error> {
        if self.waiting.len() >= self.sweep_at {
            self.waiting.retain(|_, sleeper| !sleeper.is_closed());
            self.sweep_at = (self.waiting.len() * 2).min(MAX_SLEEPERS);
        }
        if self.waiting.len() >= MAX_SLEEPERS {
            return Err(Error::Full { what: "sleeping tasks", limit: MAX_SLEEPERS });
        }
        let (wake, woken) = oneshot::channel();
        self.added += 1;
        self.waiting.insert((until, self.added), wake);
        Ok(woken)
    }

    pub fn wake(&mut self, elapsed: Duration) {
        while let Some(first) = self.waiting.first_entry().filter(|first| first.key().0 <= elapsed) {
            drop(first.remove().send(Ok(())));
        }
    }

    /// The first time after `elapsed` that someone is still waiting for.
    pub fn next_after(&self, elapsed: Duration) -> Option<Duration> {
        let mut later = self.waiting.range((Bound::Excluded((elapsed, u64::MAX)), Bound::Unbounded));
        later.find(|(_, sleeper)| !sleeper.is_closed()).map(|((until, _), _)| *until)
    }
}
