//! The tasks that wait in [`Handle::sleep`](crate::Handle::sleep).

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Link, Reply};
use crate::base::fence::lock;
use crate::model::Error;

/// How many tasks may sleep on one loop: one for each of far more connections than a match has.
const MAX_SLEEPERS: usize = 65_536;

/// The simulated time that a sleep ends at, and the order of its arrival.
type Key = (Duration, u64);

type Waiting = Mutex<BTreeMap<Key, Reply<()>>>;

/// The loop's side. Dropping it tells every sleeper that the loop has ended.
#[derive(Default)]
pub(crate) struct Sleepers {
    waiting: Arc<Waiting>,
    added: u64,
}

/// One task's side. Dropping it takes the sleep back, so that a cancelled one costs the loop nothing.
pub(crate) struct Sleeper {
    woken: Option<oneshot::Receiver<Result<(), Error>>>,
    key: Key,
    waiting: Weak<Waiting>,
    link: Arc<Link>,
}

impl Sleepers {
    pub fn is_empty(&self) -> bool {
        lock(&self.waiting).is_empty()
    }

    pub fn add(&mut self, link: &Arc<Link>, until: Duration) -> Result<Sleeper, Error> {
        let mut waiting = lock(&self.waiting);
        if waiting.len() >= MAX_SLEEPERS {
            return Err(Error::Full { what: "sleeping tasks", limit: MAX_SLEEPERS });
        }
        self.added += 1;
        let key = (until, self.added);
        let (wake, woken) = oneshot::channel();
        waiting.insert(key, wake);
        link.sleeping.fetch_add(1, Ordering::AcqRel);
        Ok(Sleeper { woken: Some(woken), key, waiting: Arc::downgrade(&self.waiting), link: link.clone() })
    }

    pub fn wake(&self, elapsed: Duration) {
        let next =
            || lock(&self.waiting).first_entry().filter(|first| first.key().0 <= elapsed).map(|due| due.remove());
        while let Some(sleeper) = next() {
            drop(sleeper.send(Ok(())));
        }
    }

    /// The first time after `elapsed` that someone is waiting for.
    pub fn next_after(&self, elapsed: Duration) -> Option<Duration> {
        let later = (Bound::Excluded((elapsed, u64::MAX)), Bound::Unbounded);
        lock(&self.waiting).range(later).next().map(|((until, _), _)| *until)
    }
}

impl Sleeper {
    pub async fn woken(mut self) -> Result<(), Error> {
        let Some(woken) = self.woken.take() else { return Ok(()) };
        self.link.answer(woken).await
    }
}

impl Drop for Sleeper {
    fn drop(&mut self) {
        self.link.sleeping.fetch_sub(1, Ordering::AcqRel);
        let cancelled = self.waiting.upgrade().and_then(|waiting| lock(&waiting).remove(&self.key));
        // An on-demand loop would otherwise run a frame for it.
        if cancelled.is_some() && self.link.about.on_demand {
            self.link.mailbox.signal();
        }
    }
}
