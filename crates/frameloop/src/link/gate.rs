use std::fmt;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use tokio::time::Instant;

use super::Link;
use crate::base::fence::lock;
use crate::base::numbers::ByNumber;
use crate::base::prefetch;
use crate::base::time::{self, Origin};

/// Says whether any number of loops may start a frame; see [`Builder::gate`](crate::Builder::gate).
///
/// It is for a right to run that can lapse, such as a lease. Each loop reads the clock at each frame's start, so the gate
/// shuts on time even in a process that was stopped, and has run no timer. Clones are the same gate.
///
/// ```
/// use std::time::Duration;
/// use frameloop::{Gate, Loop, Mode};
/// use tokio::time::{Instant, sleep};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), frameloop::Error> {
/// let gate = Gate::new();
/// gate.open_until(Instant::now() + Duration::from_millis(1_010));
/// let game = Loop::builder(()).gate(&gate).spawn()?;
/// sleep(Duration::from_secs(5)).await;
/// assert_eq!((game.handle().status().frame(), game.handle().status().mode()), (60, Mode::Gated));
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct Gate(Arc<Inner>);

struct Inner {
    origin: Origin,
    /// It is open before this time.
    until_ns: AtomicU64,
    /// How far the date was ahead of the steady clock when that was set. A suspend since then adds to it.
    date_lead_ns: AtomicI64,
    /// The loops that have found it shut, by their ids.
    waiting: Mutex<ByNumber<Weak<Link>>>,
}

impl Gate {
    /// A gate that is shut.
    pub fn new() -> Self {
        Self(Arc::new(Inner {
            origin: Origin::now(),
            until_ns: AtomicU64::new(0),
            date_lead_ns: AtomicI64::new(0),
            waiting: Mutex::default(),
        }))
    }

    /// Opens it until it is told otherwise.
    pub fn open(&self) {
        self.set(u64::MAX);
    }

    /// Opens it until this time, and no longer, whatever it was told before.
    ///
    /// Time in which the machine is suspended counts, although tokio's clock leaves it out. So does a leap of the date forward.
    pub fn open_until(&self, deadline: Instant) {
        self.set(self.0.origin.ns_at(deadline));
    }

    /// Shuts it. Frames that have begun are finished.
    pub fn shut(&self) {
        self.set(0);
    }

    /// Whether a frame could start now.
    #[inline]
    pub fn is_open(&self) -> bool {
        // In the opposite order to `set`, so that no old deadline is taken without the suspend that has come after it.
        let lead_ns = self.0.date_lead_ns.load(Ordering::Acquire);
        match self.0.until_ns.load(Ordering::Acquire) {
            0 => false,
            u64::MAX => true,
            until_ns => {
                let suspended_ns = time::date_lead_at_least_ns().saturating_sub(lead_ns).max(0).unsigned_abs();
                self.0.origin.now_ns().saturating_add(suspended_ns) < until_ns
            }
        }
    }

    fn set(&self, until_ns: u64) {
        let lead_ns = time::date_lead_at_most_ns();
        self.0.until_ns.store(until_ns, Ordering::Release);
        self.0.date_lead_ns.store(lead_ns, Ordering::Release);
        if self.is_open() {
            let waiting = std::mem::take(&mut *lock(&self.0.waiting));
            for link in waiting.values().filter_map(Weak::upgrade) {
                link.mailbox.signal();
            }
        }
    }

    /// Whether it is shut. If so, this loop is signalled when it opens.
    pub(crate) fn holds(&self, link: &Arc<Link>) -> bool {
        !self.is_open() && {
            lock(&self.0.waiting).insert(link.about.id, Arc::downgrade(link));
            !self.is_open()
        }
    }

    #[inline]
    pub(crate) fn prefetch(&self) {
        prefetch::value(&*self.0);
    }

    pub(crate) fn forget(&self, link: &Link) {
        lock(&self.0.waiting).remove(&link.about.id);
    }
}

impl Default for Gate {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate").field("is_open", &self.is_open()).finish()
    }
}
