use std::fmt;
use std::time::Duration;

/// Each power of two is split into this many buckets, so a percentile is at most 1/16 too high.
const BUCKETS_PER_OCTAVE: u64 = 16;

/// Longer times, of over 18 minutes, count as this.
const MAX_NS: u64 = (1 << 40) - 1;

const BUCKETS: usize = bucket(MAX_NS) + 1;

/// What all the loops of a host have done, from [`Host::stats`](crate::Host::stats).
///
/// Everything counts from the host's start. For a recent stretch, keep a reading and use [`since`](Self::since).
#[derive(Clone, Debug, Default)]
pub struct HostStats {
    frames: u64,
    steps: u64,
    wakeups: u64,
    dropped: Duration,
    lateness: Percentiles,
    frame_cost: Percentiles,
}

impl HostStats {
    /// How many frames have finished.
    pub fn frames(&self) -> u64 {
        self.frames
    }

    /// How many steps they took.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// How many times a timer has woken the host's clocks.
    pub fn wakeups(&self) -> u64 {
        self.wakeups
    }

    /// The simulated time that all loops together have dropped.
    pub fn dropped(&self) -> Duration {
        self.dropped
    }

    /// The time from a frame's deadline to the end of its After, over all frames but advances.
    pub fn lateness(&self) -> &Percentiles {
        &self.lateness
    }

    /// What a frame's systems cost together, without their waiting, over one frame in 17 of each loop.
    pub fn frame_cost(&self) -> &Percentiles {
        &self.frame_cost
    }

    /// What has been added since an earlier reading of the same host.
    #[must_use]
    pub fn since(&self, earlier: &Self) -> Self {
        Self {
            frames: self.frames.saturating_sub(earlier.frames),
            steps: self.steps.saturating_sub(earlier.steps),
            wakeups: self.wakeups.saturating_sub(earlier.wakeups),
            dropped: self.dropped.saturating_sub(earlier.dropped),
            lateness: self.lateness.since(&earlier.lateness),
            frame_cost: self.frame_cost.since(&earlier.frame_cost),
        }
    }
}

/// A distribution of times. Each answer is the top of a bucket: never too low, and at most 1/16 too high.
#[derive(Clone)]
pub struct Percentiles(Box<[u64]>);

impl Percentiles {
    /// How many times were recorded.
    pub fn count(&self) -> u64 {
        self.0.iter().sum()
    }

    /// The time that `percent` of all are at or under, from 0 to 100; zero if there are none.
    pub fn percentile(&self, percent: f64) -> Duration {
        let count = self.count();
        let rank = ((count as f64 * percent / 100.0).ceil() as u64).max(1).min(count);
        let mut seen = 0;
        let index = self.0.iter().position(|times| {
            seen += times;
            seen >= rank
        });
        Duration::from_nanos(index.map_or(0, top_ns))
    }

    /// The longest time.
    pub fn max(&self) -> Duration {
        self.percentile(100.0)
    }

    #[inline]
    fn record(&mut self, time_ns: u64) {
        self.0[bucket(time_ns.min(MAX_NS))] += 1;
    }

    fn since(&self, earlier: &Self) -> Self {
        Self(self.0.iter().zip(&earlier.0).map(|(now, then)| now.saturating_sub(*then)).collect())
    }
}

impl Default for Percentiles {
    fn default() -> Self {
        Self(vec![0; BUCKETS].into())
    }
}

impl fmt::Debug for Percentiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut all = f.debug_struct("Percentiles");
        all.field("count", &self.count()).field("p50", &self.percentile(50.0)).field("p99", &self.percentile(99.0));
        all.field("max", &self.max()).finish()
    }
}

#[inline]
const fn bucket(time_ns: u64) -> usize {
    let shift = (time_ns | BUCKETS_PER_OCTAVE).ilog2() - BUCKETS_PER_OCTAVE.ilog2();
    (shift as u64 * BUCKETS_PER_OCTAVE + (time_ns >> shift)) as usize
}

fn top_ns(bucket: usize) -> u64 {
    let shift = (bucket as u64 / BUCKETS_PER_OCTAVE).saturating_sub(1);
    ((bucket as u64 - shift * BUCKETS_PER_OCTAVE + 1) << shift) - 1
}

/// What a finished frame adds to the statistics.
#[derive(Clone, Copy)]
pub(crate) struct FrameReport {
    /// From the deadline to the end of After. An advance has none.
    pub lateness_ns: Option<u64>,
    /// What its systems cost, if the frame was a sample.
    pub cost_ns: Option<u64>,
    pub steps: u64,
    pub dropped_ns: u64,
}

impl HostStats {
    pub(crate) fn count_wakeup(&mut self) {
        self.wakeups += 1;
    }

    #[inline]
    pub(crate) fn count_frame(&mut self, report: &FrameReport) {
        self.frames += 1;
        self.steps = self.steps.saturating_add(report.steps);
        if report.dropped_ns > 0 {
            self.dropped = self.dropped.saturating_add(Duration::from_nanos(report.dropped_ns));
        }
        if let Some(lateness_ns) = report.lateness_ns {
            self.lateness.record(lateness_ns);
        }
        if let Some(cost_ns) = report.cost_ns {
            self.frame_cost.record(cost_ns);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_never_under_its_times_nor_a_sixteenth_over() {
        for time_ns in (0..5_000).chain((12..40).flat_map(|bits| [(1 << bits) - 1, 1 << bits, 3 << (bits - 1)])) {
            let top = top_ns(bucket(time_ns));
            assert!((time_ns..=time_ns + time_ns / 16).contains(&top), "{time_ns} is reported as {top}");
        }
    }

    #[test]
    fn percentiles_go_by_rank() {
        let mut times = Percentiles::default();
        assert_eq!(times.max(), Duration::ZERO);
        for time_ns in 1..=10 {
            times.record(time_ns);
        }
        let answers = [-1.0, 50.0, 51.0, 100.0, 900.0, f64::NAN].map(|percent| times.percentile(percent).as_nanos());
        assert_eq!(answers, [1, 5, 6, 10, 10, 1]);
    }
}
