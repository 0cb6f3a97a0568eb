//! The one thread of a process that wakes a clock which is overdue.
//!
//! A clock cannot rely on its own timer for that. tokio's timers are driven by one worker at a time, and if a system then
//! blocks that worker, the others may sleep on. Waking any task from outside makes one of them take over.
//!
//! While tasks of frameloop's are being polled, the thread also looks for a poll that is stuck, and then wakes the tasks that may
//! have been left with its worker. Otherwise it sleeps until the first clock would be overdue. It ends with the last clock. A
//! runtime with one thread has no use for it, so there is none under paused time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use tokio::sync::mpsc::UnboundedSender;

use super::clock::Message;
use super::polls::{self, Polling};
use super::sleepers::Sleepers;
use crate::base::fence::lock;
use crate::base::time::{Origin, nanos};
use crate::model::Error;

/// How late a batch or an alarm may be. A loop at 60 Hz that is held up for this long has a gap of under 30 ms.
pub(super) const OVERDUE_NS: u64 = 10_000_000;

/// The watchdog stays alert for this long after a poll, so that a loop's every frame need not wake it.
const LINGER_NS: u64 = 30_000_000;

/// The watchdog's times are nanoseconds since then.
static START: LazyLock<Instant> = LazyLock::new(Instant::now);

/// The clocks; or `None` while there is no thread.
static WATCHED: Mutex<Option<Vec<Arc<Watched>>>> = Mutex::new(None);
static LOOK_SOONER: Condvar = Condvar::new();

/// When the thread will wake by itself. It is `u64::MAX` while the thread is looking.
static WAKES_NS: AtomicU64 = AtomicU64::new(u64::MAX);

/// Whether it will wake soon enough to find a poll that is stuck.
static IS_ALERT: AtomicBool = AtomicBool::new(false);

struct Watched {
    /// When the clock is overdue, or `u64::MAX`.
    overdue_ns: AtomicU64,
    /// A call is on its way to it.
    is_called: AtomicBool,
    clock: UnboundedSender<Message>,
    sleepers: Sleepers,
}

/// A clock's place with the watchdog.
pub(super) struct Watch {
    watched: Arc<Watched>,
    /// How far the watchdog's time is ahead of the clock's.
    ahead_ns: u64,
}

fn now_ns() -> u64 {
    nanos(START.elapsed())
}

impl Watch {
    pub fn new(origin: Origin, clock: UnboundedSender<Message>, sleepers: Sleepers) -> Result<Self, Error> {
        let watched = Arc::new(Watched {
            overdue_ns: AtomicU64::new(u64::MAX),
            is_called: AtomicBool::new(false),
            clock,
            sleepers,
        });
        let mut all = lock(&WATCHED);
        if all.is_none() {
            let thread = std::thread::Builder::new().name("frameloop-watchdog".into());
            thread.spawn(keep_watch).map_err(Error::io("start a thread"))?;
        }
        all.get_or_insert_default().push(watched.clone());
        let own_ns = origin.now_ns();
        Ok(Self { watched, ahead_ns: now_ns().saturating_sub(own_ns) })
    }

    /// Says when the clock should next hear from its alarm or a ring, if at all.
    #[inline]
    pub fn expect_by(&self, time_ns: Option<u64>) {
        let overdue_ns = time_ns.map_or(u64::MAX, |time_ns| time_ns.saturating_add(self.ahead_ns + OVERDUE_NS));
        if self.watched.overdue_ns.swap(overdue_ns, SeqCst) > overdue_ns && overdue_ns < WAKES_NS.load(SeqCst) {
            look_sooner();
        }
    }

    /// Lets the next call through.
    pub fn has_looked(&self) {
        self.watched.is_called.store(false, SeqCst);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if let Some(all) = &mut *lock(&WATCHED) {
            all.retain(|other| !Arc::ptr_eq(other, &self.watched));
        }
        LOOK_SOONER.notify_one();
    }
}

/// Has the watchdog look after the poll that this thread begins.
#[inline]
pub(super) fn watch_poll() -> Polling {
    let polling = Polling::begin();
    if !IS_ALERT.load(SeqCst) && !IS_ALERT.swap(true, SeqCst) {
        look_sooner();
    }
    polling
}

/// The lock makes sure that the thread is waiting by then.
fn look_sooner() {
    drop(lock(&WATCHED));
    LOOK_SOONER.notify_one();
}

fn keep_watch() {
    let (mut all, mut busy_ns) = (lock(&WATCHED), 0);
    while let Some(clocks) = all.as_ref().filter(|clocks| !clocks.is_empty()) {
        WAKES_NS.store(u64::MAX, SeqCst);
        let (now_ns, mut wakes_ns) = (now_ns(), u64::MAX);
        let mut polls = polls::survey(now_ns, OVERDUE_NS);
        if polls.found_stuck {
            clocks.iter().for_each(|watched| watched.sleepers.wake_all());
        }
        if !polls.is_busy && now_ns - busy_ns >= LINGER_NS {
            // A poll that has begun since the survey may have counted on the alert.
            IS_ALERT.store(false, SeqCst);
            polls = polls::survey(now_ns, OVERDUE_NS);
        }
        if polls.is_busy {
            busy_ns = now_ns;
        }
        if now_ns - busy_ns < LINGER_NS {
            IS_ALERT.store(true, SeqCst);
            wakes_ns = now_ns + OVERDUE_NS;
        }
        for watched in clocks {
            let mut overdue_ns = watched.overdue_ns.load(SeqCst);
            if overdue_ns <= now_ns {
                if !watched.is_called.swap(true, SeqCst) {
                    drop(watched.clock.send(Message::Look));
                }
                overdue_ns = now_ns + OVERDUE_NS;
            }
            wakes_ns = wakes_ns.min(overdue_ns);
        }
        WAKES_NS.store(wakes_ns, SeqCst);
        let wait = Duration::from_nanos(wakes_ns - now_ns);
        all = LOOK_SOONER.wait_timeout(all, wait).unwrap_or_else(PoisonError::into_inner).0;
    }
    IS_ALERT.store(false, SeqCst);
    *all = None;
}
