//! Spreads the starts of a fleet evenly over the period, however long each start takes.
//!
//! A starter that fell behind and simply went on would wrap round, and put twice the load on one part of the period.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};
use std::{hint, thread};

/// How late a start may be. A phase that has been missed by more waits for the next period.
const TOLERANCE_NS: u64 = 200_000;

/// A sleep may overshoot by this much, so the rest of a wait is spun.
const SLEEP_MARGIN: Duration = Duration::from_micros(150);

#[derive(Debug)]
pub struct Phases {
    first: Instant,
    period_ns: u64,
    free_ns: BTreeSet<u64>,
}

impl Phases {
    /// There must be no more than one for each nanosecond.
    pub fn new(count: usize, period: Duration) -> Self {
        let (count, period_ns) = (count as u64, period.as_nanos() as u64);
        let free_ns = (0..count).map(|index| period_ns * index / count).collect();
        Self { first: Instant::now(), period_ns, free_ns }
    }

    /// Blocks until a free phase has come, and takes it.
    pub fn wait(&mut self) {
        while let Some(next_ns) = self.take_or_wait(self.first.elapsed().as_nanos() as u64) {
            wait_until(self.first + Duration::from_nanos(next_ns));
        }
    }

    /// Takes a phase that has just come, or else says when the next one will.
    fn take_or_wait(&mut self, now_ns: u64) -> Option<u64> {
        let earliest_ns = now_ns.saturating_sub(TOLERANCE_NS);
        let into_period_ns = earliest_ns % self.period_ns;
        let phase_ns = *self.free_ns.range(into_period_ns..).next().or(self.free_ns.first())?;
        let due_ns = earliest_ns + (phase_ns + self.period_ns - into_period_ns) % self.period_ns;
        if due_ns > now_ns {
            return Some(due_ns);
        }
        self.free_ns.remove(&phase_ns);
        None
    }
}

pub fn wait_until(instant: Instant) {
    thread::sleep(instant.saturating_duration_since(Instant::now() + SLEEP_MARGIN));
    while Instant::now() < instant {
        hint::spin_loop();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many of 1,000 starts fall in each quarter of a 20 ms period, if each takes this long.
    fn quarters(start_takes_ns: impl Fn(usize) -> u64) -> [usize; 4] {
        let (mut phases, mut now_ns, mut quarters) = (Phases::new(1_000, Duration::from_millis(20)), 0, [0; 4]);
        for index in 0..1_000 {
            while let Some(next_ns) = phases.take_or_wait(now_ns) {
                now_ns = next_ns;
            }
            quarters[(now_ns / 5_000_000 % 4) as usize] += 1;
            now_ns += start_takes_ns(index);
        }
        assert!(phases.free_ns.is_empty());
        quarters
    }

    #[test]
    fn quick_starts_fall_exactly_on_their_phases() {
        assert_eq!(quarters(|_| 1_000), [250; 4]);
    }

    #[test]
    fn slow_or_stalled_starts_are_even_within_the_tolerance() {
        let stalled = quarters(|index| if index == 100 { 7_000_000 } else { 1_000 });
        for quarters in [quarters(|_| 27_000), quarters(|_| 900_000), stalled] {
            assert!(quarters.iter().all(|count| (240..=260).contains(count)), "{quarters:?}");
        }
    }
}
