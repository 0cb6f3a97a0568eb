//! How the work itself notes when its frames end, in the same way under every contender.
//!
//! A probe belongs to one loop, so frames contend for nothing, and all arithmetic waits until the trial is over.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use frameloop::Rate;

/// The end of a frame.
#[derive(Clone, Copy, Debug)]
pub struct Mark {
    /// The number of the last deadline that the frame served; the first is one period after the start.
    pub served: u64,
    pub ended: Instant,
}

#[derive(Debug)]
pub enum Probe {
    /// Counts frames and reads no clock, for measures of CPU.
    Count(AtomicU64),
    Time(Mutex<Vec<Mark>>),
}

impl Probe {
    pub fn counting() -> Arc<Self> {
        Arc::new(Self::Count(AtomicU64::new(0)))
    }

    /// Has room for the window and the seconds before it, so that it does not grow during the measuring.
    pub fn timing(rate: Rate, window: Duration) -> Arc<Self> {
        let frames = (window.as_secs_f64() + 5.0) * rate.as_hz();
        Arc::new(Self::Time(Mutex::new(Vec::with_capacity(frames as usize))))
    }

    #[inline]
    pub fn end_frame(&self, served: impl FnOnce() -> u64) {
        match self {
            Self::Count(frames) => frames.store(frames.load(Ordering::Relaxed) + 1, Ordering::Relaxed),
            Self::Time(marks) => {
                let ended = Instant::now();
                lock(marks).push(Mark { served: served(), ended });
            }
        }
    }

    pub fn frames(&self) -> u64 {
        match self {
            Self::Count(frames) => frames.load(Ordering::Relaxed),
            Self::Time(marks) => lock(marks).len() as u64,
        }
    }

    pub fn marks(&self) -> Vec<Mark> {
        match self {
            Self::Count(_) => Vec::new(),
            Self::Time(marks) => lock(marks).clone(),
        }
    }
}

fn lock(marks: &Mutex<Vec<Mark>>) -> MutexGuard<'_, Vec<Mark>> {
    marks.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The lateness in µs of every deadline in `window`, of a loop that started at `origin`.
///
/// It goes by deadlines, not by frames. One that was dropped or merged waits for the frame that passed it, which makes
/// it a period late or more; one that no frame has reached waits until `now`.
pub fn lateness_us(marks: &[Mark], origin: Instant, rate: Rate, window: &Range<Instant>, now: Instant) -> Vec<f64> {
    let deadlines = (1..).map(|number| (number, origin + rate.periods(number)));
    deadlines
        .skip_while(|(_, due)| *due < window.start)
        .take_while(|(_, due)| *due < window.end)
        .map(|(number, due)| {
            let ended = marks.get(marks.partition_point(|mark| mark.served < number)).map_or(now, |mark| mark.ended);
            micros(ended.saturating_duration_since(due))
        })
        .collect()
}

/// How far in µs each gap between two frames is from one period.
pub fn period_errors_us(marks: &[Mark], rate: Rate) -> Vec<f64> {
    marks.windows(2).map(|pair| micros((pair[1].ended - pair[0].ended).abs_diff(rate.period()))).collect()
}

/// By how many parts in a million the frames fall behind their deadlines.
pub fn drift_ppm(marks: &[Mark], rate: Rate) -> Option<f64> {
    let first = marks.first()?;
    let behind = |mark: &Mark| {
        let due = micros(rate.periods(mark.served - first.served));
        (due, (micros(mark.ended - first.ended) - due) * 1e6)
    };
    crate::stats::slope(&marks.iter().map(behind).collect::<Vec<_>>())
}

pub fn micros(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e3
}

#[cfg(test)]
mod tests {
    use super::*;

    const RATE: Rate = Rate::hz(100);

    fn marks(origin: Instant, frames: &[(u64, u64)]) -> Vec<Mark> {
        frames.iter().map(|&(served, us)| Mark { served, ended: origin + Duration::from_micros(us) }).collect()
    }

    fn lateness(frames: &[(u64, u64)], window_ms: Range<u64>) -> Vec<f64> {
        let origin = Instant::now();
        let at = |ms| origin + Duration::from_millis(ms);
        lateness_us(&marks(origin, frames), origin, RATE, &(at(window_ms.start)..at(window_ms.end)), at(100))
    }

    #[test]
    fn only_deadlines_in_the_window_count() {
        assert_eq!(lateness(&[(1, 19_000), (2, 20_100), (3, 30_200), (4, 49_000)], 15..35), [100.0, 200.0]);
    }

    #[test]
    fn deadlines_merged_into_a_later_frame_are_late() {
        assert_eq!(lateness(&[(1, 10_100), (4, 40_100)], 0..45), [100.0, 20_100.0, 10_100.0, 100.0]);
    }

    #[test]
    fn a_loop_that_has_stopped_is_late_until_now() {
        assert_eq!(lateness(&[(1, 10_100)], 0..35), [100.0, 80_000.0, 70_000.0]);
    }

    #[test]
    fn one_late_frame_spoils_two_periods() {
        let marks = marks(Instant::now(), &[(1, 10_000), (2, 20_300), (3, 30_000), (4, 40_000)]);
        assert_eq!(period_errors_us(&marks, RATE), [300.0, 300.0, 0.0]);
    }

    #[test]
    fn steady_lateness_is_no_drift_but_long_periods_are() {
        let drift = |ended: fn(u64) -> u64| {
            let frames: Vec<_> = (1..=40).map(|number| (number, ended(number))).collect();
            drift_ppm(&marks(Instant::now(), &frames), RATE)
        };
        assert_eq!(drift(|number| number * 10_000 + 900), Some(0.0));
        assert_eq!(drift(|number| number * 10_100), Some(10_000.0));
    }
}
