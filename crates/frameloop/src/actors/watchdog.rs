//! The one thread of a process that notices a task of frameloop's which is stuck, or a clock which is overdue.
//!
//! A clock cannot rely on its own timer for that. tokio's timers are driven by one worker at a time, and if a system then
//! blocks that worker, the others may sleep on. Waking any task from outside makes one of them take over.
//!
//! The thread looks regularly while those tasks are being polled. Otherwise it sleeps until the first clock would be overdue,
//! and it ends with the last clock. A runtime with one thread has no use for it, so there is none under paused time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, Condvar, LazyLock, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};

use tokio::sync::Notify;
use tokio::sync::mpsc::UnboundedSender;

use super::clock::Message;
use crate::base::fence::lock;
use crate::base::time::{Origin, nanos};
use crate::model::Error;

/// How long a poll may take, and how late a batch or an alarm may be.
pub(super) const OVERDUE_NS: u64 = 10_000_000;

/// A loop at 60 Hz that is held up for this long has a gap of 33 ms. Each look costs about as much as a frame of a lone loop.
const LOOK_EVERY_NS: u64 = 16_000_000;

/// The thread stays alert for this long after a poll began, so that a loop's every frame need not wake it.
const LINGER_NS: u64 = 30_000_000;

static WATCHED: Mutex<Watched> = Mutex::new(Watched { has_thread: false, clocks: Vec::new(), threads: Vec::new() });
static LOOK_NOW: Condvar = Condvar::new();

/// Whether the thread will wake soon enough to find a poll that is stuck.
static IS_ALERT: AtomicBool = AtomicBool::new(false);

thread_local! {
    /// When this thread's latest poll began. The lowest bit is set while that is under way.
    static POLL: Arc<AtomicU64> = {
        let poll = Arc::default();
        lock(&WATCHED).threads.push(WatchedThread { poll: Arc::downgrade(&poll), reported_ns: 0 });
        poll
    };
}

struct Watched {
    has_thread: bool,
    clocks: Vec<Weak<Watch>>,
    threads: Vec<WatchedThread>,
}

struct WatchedThread {
    poll: Weak<AtomicU64>,
    /// When it was last found stuck.
    reported_ns: u64,
}

/// What the watchdog knows of a clock: its deadline, and how to wake it.
pub(super) struct Watch {
    /// When the clock is overdue, or `u64::MAX`.
    overdue_ns: AtomicU64,
    /// How far the watchdog's time is ahead of the clock's.
    ahead_ns: u64,
    /// Set from a call to the clock until that has looked, so that its mailbox holds one at most.
    pub is_called: AtomicBool,
    clock: UnboundedSender<Message>,
    wake_all: Arc<Notify>,
}

fn now_ns() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    nanos(START.elapsed())
}

impl Watch {
    pub fn new(origin: Origin, clock: UnboundedSender<Message>, wake_all: Arc<Notify>) -> Result<Arc<Self>, Error> {
        let own_ns = origin.now_ns();
        let ahead_ns = now_ns().saturating_sub(own_ns);
        let watch = Arc::new(Self { overdue_ns: u64::MAX.into(), ahead_ns, is_called: false.into(), clock, wake_all });
        let mut all = lock(&WATCHED);
        if !all.has_thread {
            let thread = std::thread::Builder::new().name("frameloop-watchdog".into());
            thread.spawn(keep_watch).map_err(Error::io("start a thread"))?;
            all.has_thread = true;
        }
        all.clocks.push(Arc::downgrade(&watch));
        Ok(watch)
    }

    /// Says when the clock should next hear from its alarm or a ring, if at all. Its poll has made the thread alert.
    #[inline]
    pub fn expect_by(&self, time_ns: Option<u64>) {
        self.overdue_ns.store(time_ns.unwrap_or(u64::MAX).saturating_add(self.ahead_ns + OVERDUE_NS), Relaxed);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        LOOK_NOW.notify_one();
    }
}

/// Runs one poll of a task where the watchdog can see it.
#[inline]
pub(super) fn watch_poll<T>(poll: impl FnOnce() -> T) -> T {
    POLL.try_with(|mark| mark.store(now_ns() | 1, SeqCst)).ok();
    if !IS_ALERT.load(SeqCst) && !IS_ALERT.swap(true, SeqCst) {
        // The lock makes sure that the thread is waiting by then.
        drop(lock(&WATCHED));
        LOOK_NOW.notify_one();
    }
    let polled = poll();
    POLL.try_with(|mark| mark.store(mark.load(Relaxed) & !1, Relaxed)).ok();
    polled
}

fn keep_watch() {
    let mut all = lock(&WATCHED);
    loop {
        let wait_ns = look(&mut all, now_ns());
        if all.clocks.iter().all(|clock| clock.strong_count() == 0) {
            break;
        }
        all = LOOK_NOW.wait_timeout(all, Duration::from_nanos(wait_ns)).unwrap_or_else(PoisonError::into_inner).0;
    }
    all.has_thread = false;
}

/// Returns how long the thread may sleep.
fn look(all: &mut Watched, now_ns: u64) -> u64 {
    IS_ALERT.store(false, SeqCst);
    let mut is_alert = false;
    let mut found_stuck = false;
    let mut next_ns = u64::MAX;
    all.threads.retain_mut(|thread| {
        let Some(began_ns) = thread.poll.upgrade().map(|poll| poll.load(SeqCst)) else { return false };
        is_alert |= now_ns < began_ns + LINGER_NS;
        if began_ns % 2 == 1 {
            // A poll that stays stuck is reported again, each time after twice as long.
            let report_ns = |last_ns: u64| began_ns + OVERDUE_NS.max(2 * last_ns.saturating_sub(began_ns));
            if report_ns(thread.reported_ns) <= now_ns {
                found_stuck = true;
                thread.reported_ns = now_ns;
            }
            next_ns = next_ns.min(report_ns(thread.reported_ns));
        }
        true
    });
    all.clocks.retain(|clock| {
        let Some(watch) = clock.upgrade() else { return false };
        let overdue_ns = watch.overdue_ns.load(Relaxed);
        if found_stuck {
            watch.wake_all.notify_waiters();
        }
        if (found_stuck || overdue_ns <= now_ns) && !watch.is_called.swap(true, SeqCst) {
            drop(watch.clock.send(Message::Look));
        }
        next_ns = next_ns.min(overdue_ns.max(now_ns + LOOK_EVERY_NS));
        true
    });
    if is_alert {
        IS_ALERT.store(true, SeqCst);
        next_ns = next_ns.min(now_ns + LOOK_EVERY_NS);
    }
    next_ns - now_ns
}
