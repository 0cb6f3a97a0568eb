//! Meets a deadline in three moves: a long sleep, short naps, and a spin.
//!
//! A core that has slept for milliseconds wakes up to hundreds of microseconds late, which is too much to spin away. From
//! a nap it wakes within tens.

use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use super::fine::FineTimer;
use crate::base::time::{Origin, time_is_paused};
use crate::model::Error;

/// The range of a margin. Below it a wake-up is always late; above it the machine is too busy for any to help.
const MIN_MARGIN_NS: u64 = 20_000;
const MAX_MARGIN_NS: u64 = 400_000;

/// The naps, and the spin, take at most one part in this many of the time since the last deadline.
const NAP_SHARE: u64 = 20;
const SPIN_SHARE: u64 = 70;

/// A shorter nap would cost as much as spinning through it, and a longer one lets the core fall asleep.
const MIN_NAP_NS: u64 = 10_000;
const MAX_NAP_NS: u64 = 200_000;

/// Deadlines that are closer together keep the core awake by themselves.
const NAP_AFTER_NS: u64 = 2_000_000;

pub(super) struct Precise {
    origin: Origin,
    timer: FineTimer,
    /// The deadline that the timer was set for, and whether a spin may precede it.
    wanted: Option<(u64, bool)>,
    /// When the timer should ring, and whether that is the end of a nap.
    ring_ns: u64,
    is_napping: bool,
    after_sleep: Margin,
    after_nap: Margin,
    last_deadline_ns: u64,
}

impl Precise {
    pub fn new(origin: Origin) -> Result<Self, Error> {
        Ok(Self {
            origin,
            timer: FineTimer::new()?,
            wanted: None,
            ring_ns: 0,
            is_napping: false,
            after_sleep: Margin(MAX_MARGIN_NS),
            after_nap: Margin(2 * MIN_MARGIN_NS),
            last_deadline_ns: 0,
        })
    }

    pub fn set(&mut self, deadline_ns: Option<u64>, may_spin: bool) {
        let wanted = deadline_ns.map(|deadline_ns| (deadline_ns, may_spin));
        if std::mem::replace(&mut self.wanted, wanted) == wanted {
            return;
        }
        let Some(deadline_ns) = deadline_ns.filter(|_| !time_is_paused()) else { return self.timer.set(None) };
        let share =
            if deadline_ns.saturating_sub(self.last_deadline_ns) > NAP_AFTER_NS { NAP_SHARE } else { SPIN_SHARE };
        let margin_ns = if may_spin { self.after_sleep.0.min(self.part(deadline_ns, share)) } else { 0 };
        self.ring_at(deadline_ns - margin_ns, self.origin.now_ns(), false);
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        loop {
            ready!(self.timer.poll(cx));
            // Time can be paused at any moment, and from then on only tokio's timer may wake the clock.
            let Some((deadline_ns, may_spin)) = self.wanted.take().filter(|_| !time_is_paused()) else {
                return Poll::Pending;
            };
            if !may_spin {
                return Poll::Ready(());
            }
            let now_ns = self.origin.now_ns();
            let margin = if self.is_napping { &mut self.after_nap } else { &mut self.after_sleep };
            margin.learn(now_ns.saturating_sub(self.ring_ns));

            let spin_from_ns = deadline_ns - self.after_nap.0.min(self.part(deadline_ns, SPIN_SHARE));
            let nap_ns = spin_from_ns.saturating_sub(now_ns).min(MAX_NAP_NS);
            if nap_ns >= MIN_NAP_NS {
                self.wanted = Some((deadline_ns, may_spin));
                self.ring_at(now_ns + nap_ns, now_ns, true);
                continue;
            }
            // Bounded on the system's clock, in case tokio's stops or has fallen behind.
            let began = Instant::now();
            let limit = Duration::from_nanos(deadline_ns.saturating_sub(self.ring_ns));
            while self.origin.now_ns() < deadline_ns && began.elapsed() < limit {
                std::hint::spin_loop();
            }
            self.last_deadline_ns = deadline_ns;
            return Poll::Ready(());
        }
    }

    fn part(&self, deadline_ns: u64, share: u64) -> u64 {
        deadline_ns.saturating_sub(self.last_deadline_ns) / share
    }

    fn ring_at(&mut self, ring_ns: u64, now_ns: u64, is_napping: bool) {
        self.ring_ns = ring_ns;
        self.is_napping = is_napping;
        self.timer.set(Some(Duration::from_nanos(ring_ns.saturating_sub(now_ns))));
    }
}

/// How late nearly all wake-ups of one kind are at most, in nanoseconds.
struct Margin(u64);

impl Margin {
    /// A big step up for each miss and a small one down for each hit settle where about one wake-up in 400 misses.
    fn learn(&mut self, late_ns: u64) {
        let margin_ns = if late_ns > self.0 { self.0 + self.0 / 2 } else { self.0 - self.0 / 1_024 };
        self.0 = margin_ns.clamp(MIN_MARGIN_NS, MAX_MARGIN_NS);
    }
}
