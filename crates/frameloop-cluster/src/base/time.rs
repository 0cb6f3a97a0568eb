//! What differs when the machine has been suspended, or tokio's time is paused.

use std::sync::{LazyLock, mpsc};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

/// How long one piece of work on another thread can keep paused time from running ahead. After that, its time limit does.
const MAX_HOLD: Duration = Duration::from_secs(10);

/// A point in time from which a suspend of the machine counts too. tokio's clock leaves that out, and the date does not.
#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub instant: Instant,
    steady: std::time::Instant,
    date: SystemTime,
}

impl Moment {
    pub fn now() -> Self {
        // In this order here and the opposite one below, so that a delay between two readings never looks like a suspend.
        Self { instant: Instant::now(), steady: std::time::Instant::now(), date: SystemTime::now() }
    }

    /// When `time` will have passed since this moment, on tokio's clock.
    pub fn after(&self, time: Duration) -> Instant {
        let by_date = self.date.elapsed().unwrap_or_default();
        let suspended = by_date.saturating_sub(self.steady.elapsed());
        self.instant + time.saturating_sub(suspended)
    }
}

/// Whether the current runtime's time is paused. Its clock then stands still while the system's moves.
pub(crate) fn is_paused() -> bool {
    let before = Instant::now();
    let real = std::time::Instant::now();
    while std::time::Instant::now() == real {
        std::hint::spin_loop();
    }
    Instant::now() == before
}

/// Under paused time: the milliseconds since 1970, by a date that moves with tokio's clock.
pub(crate) fn paused_date_ms() -> Option<u128> {
    static START: LazyLock<(Instant, Duration)> =
        LazyLock::new(|| (std::time::Instant::now().into(), SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()));
    is_paused().then(|| {
        let now = Instant::now();
        let (start, date) = *START;
        (date + now.saturating_duration_since(start)).saturating_sub(start.saturating_duration_since(now)).as_millis()
    })
}

/// While the result lives, paused time does not run ahead. Hold one while waiting for another thread.
pub(crate) fn hold_if_paused() -> Option<mpsc::Sender<()>> {
    is_paused().then(|| {
        // tokio holds its clock while a blocking task runs.
        let (hold, released) = mpsc::channel();
        tokio::task::spawn_blocking(move || released.recv_timeout(MAX_HOLD));
        hold
    })
}
