//! The real-time side of a timer: when frames are due, and how much simulated time each is worth.
//!
//! Times here are on the *running clock*, which starts at zero and stands still while the timer is paused or idle.

use crate::exact::Exact;
use crate::speed::Speed;
use crate::{CatchUp, Rate};

#[derive(Clone, Debug)]
pub(crate) struct Pace {
    /// The real time that frames have covered.
    pub last: Exact,
    /// The next deadline; on demand, the earliest that is allowed.
    pub next: Exact,
    period: Exact,
    /// One period of simulated time, at the current speed.
    stride: Exact,
    /// The caller's clock and the running clock, as they stood when the latter last stopped or started.
    anchor_ns: (u64, u64),
    pub paused: bool,
    pub idle: bool,
    /// Whether `next` is exactly one period after `last`.
    pub regular: bool,
    pub demand: Option<Box<Demand>>,
    pub rate: Rate,
    pub speed: Speed,
    pub catch_up: CatchUp,
}

/// Why an on-demand timer would run a frame.
#[derive(Clone, Debug)]
pub(crate) struct Demand {
    pub requested_at: Option<Exact>,
    /// In simulated time.
    pub wake_at: Option<Exact>,
    /// Simulated time that passed at an earlier speed, and that no frame has covered yet.
    pub banked: Exact,
    /// The real time up to which it passed.
    pub banked_until: Exact,
}

impl Demand {
    pub const NONE: Self = Self { requested_at: None, wake_at: None, banked: Exact::ZERO, banked_until: Exact::ZERO };
}

/// The simulated time that a due frame covers, and what it leaves out.
pub(crate) struct Covered {
    pub delta: Exact,
    pub dropped: Option<Exact>,
}

impl Pace {
    pub fn new(rate: Rate) -> Self {
        let period = rate.exact_period();
        Self {
            last: Exact::ZERO,
            next: period,
            period,
            stride: period,
            anchor_ns: (0, 0),
            paused: false,
            idle: false,
            regular: true,
            demand: None,
            rate,
            speed: Speed::NORMAL,
            catch_up: CatchUp::default(),
        }
    }

    pub fn period(&self) -> Exact {
        self.period
    }

    #[inline]
    pub fn is_held(&self) -> bool {
        self.paused || self.idle
    }

    /// The running clock when the caller's reads `now_ns`.
    #[inline]
    pub fn running_ns(&self, now_ns: u64) -> u64 {
        let (outer, running) = self.anchor_ns;
        if self.is_held() { running } else { running.saturating_add(now_ns.saturating_sub(outer)) }
    }

    /// A time on the running clock as seconds on the caller's, if nothing holds the timer in between.
    pub fn outer_secs(&self, running: Exact) -> f64 {
        let (outer_ns, running_ns) = self.anchor_ns;
        (outer_ns as f64 - running_ns as f64) / 1e9 + running.as_secs_f64()
    }

    /// From when on simulated time passes at the present speed without a frame, and how much had passed by then.
    pub fn uncovered_since(&self) -> (Exact, Exact) {
        let Some(demand) = &self.demand else { return (self.last, Exact::ZERO) };
        let since = self.last.max(demand.banked_until);
        let since = if self.is_held() { since.max(Exact::from_ns(self.anchor_ns.1)) } else { since };
        (since, self.gap_until(since).unwrap_or(Exact::ZERO))
    }

    /// The most periods that a late frame covers.
    pub fn max_periods(&self) -> u64 {
        self.catch_up.max_periods(self.period, self.stride)
    }

    pub fn set_anchor(&mut self, now_ns: u64, running_ns: u64) {
        self.anchor_ns = (now_ns, running_ns);
    }

    /// Forgets the time that has passed since the last frame. A request for the next one stands.
    pub fn restart(&mut self, now_ns: u64) {
        self.last = Exact::from_ns(self.last.floor_ns());
        self.next = self.last + self.period;
        self.regular = true;
        self.set_anchor(now_ns, self.last.floor_ns());
        if let Some(demand) = &mut self.demand {
            **demand = Demand { requested_at: demand.requested_at.and(Some(self.last)), ..Demand::NONE };
        }
    }

    pub fn hold(&mut self, now_ns: u64, paused: bool, idle: bool) {
        let was_held = self.is_held();
        let running_ns = self.running_ns(now_ns);
        self.paused = paused;
        self.idle = idle;
        if was_held != self.is_held() {
            self.set_anchor(now_ns, running_ns);
        }
    }

    /// When the next frame is due on the caller's clock.
    #[inline]
    pub fn deadline_ns(&self, elapsed: Exact) -> Option<u64> {
        let (outer, running) = self.anchor_ns;
        self.due(elapsed).map(|due| outer.saturating_add(due.ceil_ns().saturating_sub(running)))
    }

    #[inline]
    fn due(&self, elapsed: Exact) -> Option<Exact> {
        match &self.demand {
            _ if self.is_held() => None,
            None => Some(self.next),
            Some(demand) => self.demanded(demand, elapsed).map(|time| time.max(self.next).max(demand.banked_until)),
        }
    }

    fn demanded(&self, demand: &Demand, elapsed: Exact) -> Option<Exact> {
        let woken = demand.wake_at.and_then(|time| self.speed.real(time - elapsed - demand.banked));
        woken.map(|wait| self.last.max(demand.banked_until) + wait).into_iter().chain(demand.requested_at).min()
    }

    /// The simulated time that has passed since the last on-demand frame.
    pub fn gap(&self, now_ns: u64) -> Exact {
        self.gap_until(Exact::from_ns(self.running_ns(now_ns))).unwrap_or(Exact::ZERO)
    }

    fn gap_until(&self, time: Exact) -> Option<Exact> {
        let demand = self.demand.as_ref()?;
        Some(demand.banked + self.speed.simulated(time - self.last.max(demand.banked_until)))
    }

    pub fn set_rate(&mut self, now_ns: u64, rate: Rate) {
        self.rate = rate;
        self.period = rate.exact_period();
        self.stride = self.speed.simulated(self.period);
        // Time past the old deadline is ordinary lateness, and stays subject to the catch-up limit.
        let at_once = Exact::from_ns(self.running_ns(now_ns)).min(self.next);
        let regular = self.last + self.period;
        self.next = regular.max(at_once);
        self.regular = regular >= at_once;
    }

    pub fn set_speed(&mut self, now_ns: u64, speed: Speed) {
        // The gap between on-demand frames can be hours long, so its past must keep the speed that it had.
        let gap = self.gap(now_ns);
        let now = Exact::from_ns(self.running_ns(now_ns));
        if let Some(demand) = &mut self.demand {
            demand.banked = gap;
            demand.banked_until = now;
        }
        self.speed = speed;
        self.stride = speed.simulated(self.period);
    }

    /// Makes an on-demand frame due at once that covers the longest of these times that is at most a period away.
    pub fn hurry(&mut self, now_ns: u64, wanted: impl Iterator<Item = Exact>) -> bool {
        let gap = self.gap(now_ns);
        let now = Exact::from_ns(self.running_ns(now_ns));
        let least = wanted.filter(|wanted| !self.is_held() && *wanted <= gap + self.stride).max();
        let Some((demand, least)) = self.demand.as_mut().zip(least) else { return false };
        demand.requested_at = Some(now);
        demand.banked = gap.max(least);
        demand.banked_until = now;
        self.next = now;
        self.regular = false;
        true
    }

    /// Takes the frame that is due, if one is.
    #[inline]
    pub fn take(&mut self, now_ns: u64, elapsed: Exact) -> Option<Covered> {
        let now = Exact::from_ns(self.running_ns(now_ns));
        let due = self.due(elapsed).filter(|due| *due <= now)?;
        let following = due + self.period;
        if self.regular && self.demand.is_none() && now < following {
            self.last = due;
            self.next = following;
            return Some(Covered { delta: self.stride, dropped: None });
        }
        Some(self.take_uneven(now, due))
    }

    fn take_uneven(&mut self, now: Exact, due: Exact) -> Covered {
        let missed = (now - due).periods(self.period);
        let paced = || if self.regular { self.stride } else { self.speed.simulated(due - self.last) };
        let first = self.gap_until(due).unwrap_or_else(paced);
        let mut covered = missed.min(self.max_periods() - 1);
        if let Some(demand) = &mut self.demand {
            covered = missed;
            **demand = Demand { wake_at: demand.wake_at, ..Demand::NONE };
        }
        let passed = if self.catch_up == CatchUp::All { covered } else { missed };
        self.last = due + self.period.times(passed);
        self.next = self.last + self.period;
        self.regular = true;
        let dropped = (passed > covered).then(|| self.stride.times(passed - covered));
        Covered { delta: first + self.stride.times(covered), dropped }
    }
}
