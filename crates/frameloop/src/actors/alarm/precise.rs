//! Wakes a little early on a fine timer, and spins the rest of the way.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::fine::FineTimer;
use crate::base::time::{Origin, time_is_paused};
use crate::model::Error;

/// The range of the margin. Below it a wake-up is always late; above it the machine is too busy for spinning to help.
const MIN_MARGIN_NS: u64 = 20_000;
const MAX_MARGIN_NS: u64 = 400_000;

/// A spin takes at most one part in this many of the time since the last.
const SPIN_SHARE: u64 = 60;

pub(super) struct Precise {
    origin: Origin,
    timer: FineTimer,
    /// The deadline that the timer was set for, and whether a spin may precede it.
    wanted: Option<(u64, bool)>,
    /// When the timer should ring.
    ring_ns: u64,
    /// How late nearly all wake-ups are at most.
    margin_ns: u64,
    last_spin_ns: u64,
}

impl Precise {
    pub fn new(origin: Origin) -> Result<Self, Error> {
        let timer = FineTimer::new()?;
        Ok(Self { origin, timer, wanted: None, ring_ns: 0, margin_ns: MAX_MARGIN_NS / 2, last_spin_ns: 0 })
    }

    pub fn set(&mut self, deadline_ns: Option<u64>, may_spin: bool) {
        let wanted = deadline_ns.map(|deadline_ns| (deadline_ns, may_spin));
        if std::mem::replace(&mut self.wanted, wanted) == wanted {
            return;
        }
        let Some(deadline_ns) = deadline_ns.filter(|_| !time_is_paused()) else { return self.timer.set(None) };
        let affordable_ns = deadline_ns.saturating_sub(self.last_spin_ns) / SPIN_SHARE;
        self.ring_ns = deadline_ns - if may_spin { self.margin_ns.min(affordable_ns) } else { 0 };
        self.timer.set(Some(Duration::from_nanos(self.ring_ns.saturating_sub(self.origin.now_ns()))));
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        ready!(self.timer.poll(cx));
        // Time can be paused at any moment, and from then on only tokio's timer may wake the clock.
        let Some((deadline_ns, may_spin)) = self.wanted.take().filter(|_| !time_is_paused()) else {
            return Poll::Pending;
        };
        let now_ns = self.origin.now_ns();
        self.learn(now_ns.saturating_sub(self.ring_ns));
        if may_spin && now_ns < deadline_ns {
            // Bounded on the system's clock, in case tokio's stops or has fallen behind.
            let (began, limit) = (Instant::now(), Duration::from_nanos(deadline_ns - self.ring_ns));
            while self.origin.now_ns() < deadline_ns && began.elapsed() < limit {
                std::hint::spin_loop();
            }
            self.last_spin_ns = deadline_ns;
        }
        Poll::Ready(())
    }

    /// A big step up for each miss and a small one down for each hit settle where about one wake-up in 400 misses.
    fn learn(&mut self, late_ns: u64) {
        let margin_ns = self.margin_ns;
        let margin_ns = if late_ns > margin_ns { margin_ns + margin_ns / 2 } else { margin_ns - margin_ns / 1_024 };
        self.margin_ns = margin_ns.clamp(MIN_MARGIN_NS, MAX_MARGIN_NS);
    }
}
