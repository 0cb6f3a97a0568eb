//! tokio's clock, read as nanoseconds; and what differs when it is paused.

use std::cell::RefCell;
use std::sync::{Arc, LazyLock, OnceLock, Weak, mpsc};
use std::time::{Duration, SystemTime};

pub(crate) use frameloop_core::nanos;
use tokio::runtime;
use tokio::time::Instant;

/// The zero of a clock that counts nanoseconds. Each clock actor has its own.
#[derive(Clone, Copy)]
pub(crate) struct Origin(Instant);

impl Origin {
    pub fn now() -> Self {
        Self(Instant::now())
    }

    #[inline]
    pub fn now_ns(self) -> u64 {
        self.ns_at(Instant::now())
    }

    #[inline]
    pub fn ns_at(self, instant: Instant) -> u64 {
        nanos(instant.saturating_duration_since(self.0))
    }

    pub fn instant(self, time_ns: u64) -> Option<Instant> {
        self.0.checked_add(Duration::from_nanos(time_ns))
    }
}

/// Whether the current runtime's time is paused. tokio has no call for this, but its clock then stands still
/// while the system's moves.
pub(crate) fn time_is_paused() -> bool {
    let before = Instant::now();
    let real = std::time::Instant::now();
    while std::time::Instant::now() == real {
        std::hint::spin_loop();
    }
    Instant::now() == before
}

/// While this lives, the current runtime's paused time does not run ahead. Hold one to wait for another thread.
///
/// tokio holds its clock while a blocking task runs, so all who wait on one runtime share such a task.
pub(crate) fn hold_paused_time() -> Option<Arc<mpsc::Sender<()>>> {
    thread_local! {
        static HOLD: RefCell<Option<(runtime::Id, Weak<mpsc::Sender<()>>)>> = const { RefCell::new(None) };
    }
    let runtime = runtime::Handle::try_current().ok().filter(|_| time_is_paused())?;
    HOLD.with_borrow_mut(|shared| {
        shared.as_ref().filter(|(id, _)| *id == runtime.id()).and_then(|(_, hold)| hold.upgrade()).or_else(|| {
            let (hold, released) = mpsc::channel();
            runtime.spawn_blocking(move || released.recv());
            let hold = Arc::new(hold);
            *shared = Some((runtime.id(), Arc::downgrade(&hold)));
            Some(hold)
        })
    })
}

/// The date, as the time since 1970. Under paused time it moves with tokio's clock.
pub(crate) fn wall_clock() -> Duration {
    static START: LazyLock<(Instant, Duration)> = LazyLock::new(|| (std::time::Instant::now().into(), system_date()));
    fn system_date() -> Duration {
        SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
    }
    if !time_is_paused() {
        return system_date();
    }
    let now = Instant::now();
    let (start, date) = *START;
    (date + now.saturating_duration_since(start)).saturating_sub(start.saturating_duration_since(now))
}

/// How far the date is ahead of the system's steady clock, which grows while the machine is suspended. A delay between the two
/// readings makes this too small.
#[inline]
pub(crate) fn date_lead_at_least_ns() -> i64 {
    let date = SystemTime::now();
    date_lead_ns(date, std::time::Instant::now())
}

/// The same, where such a delay makes it too large.
pub(crate) fn date_lead_at_most_ns() -> i64 {
    let steady = std::time::Instant::now();
    date_lead_ns(SystemTime::now(), steady)
}

#[inline]
fn date_lead_ns(date: SystemTime, steady: std::time::Instant) -> i64 {
    static START: OnceLock<std::time::Instant> = OnceLock::new();
    let start = *START.get_or_init(|| steady);
    let date = date.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    let since_start =
        (date + start.saturating_duration_since(steady)).saturating_sub(steady.saturating_duration_since(start));
    nanos(since_start).cast_signed()
}
