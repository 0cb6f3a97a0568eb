//! What After reports about finished frames: the host's statistics, metrics, and the log of dropped time.

use std::sync::{Arc, Mutex};

use crate::base::fence::lock;
use crate::base::throttle::Throttle;
use crate::driver::Driver;
use crate::link::metrics;
use crate::model::{FrameReport, HostStats};

/// Where a host's rings add up its statistics, once a batch.
pub(crate) type Tally = Arc<Mutex<HostStats>>;

pub(super) struct Meter {
    tally: Option<Tally>,
    /// The frames of one batch.
    reports: Vec<FrameReport>,
    metrics: metrics::FrameCounts,
    /// Overload makes every loop drop time at once, and a line for each would add to it.
    drop_log: Arc<Mutex<Throttle<10>>>,
}

impl Meter {
    pub fn new(tally: Option<Tally>) -> Self {
        Self { tally, reports: Vec::new(), metrics: Default::default(), drop_log: Arc::default() }
    }

    /// For another ring of the same clock.
    pub fn another(&self) -> Self {
        Self { drop_log: self.drop_log.clone(), ..Self::new(self.tally.clone()) }
    }

    pub fn count_wakeup(&self) {
        if let Some(tally) = &self.tally {
            lock(tally).count_wakeup();
        }
    }

    #[inline]
    pub fn count_frame(&mut self, driver: &mut Driver, report: FrameReport, now_ns: u64) {
        if report.dropped_ns > 0 {
            driver.log_dropped(report.dropped_ns, now_ns, || lock(&self.drop_log).allows(now_ns));
        }
        self.metrics.count(driver.metric_keys(), report);
        if self.tally.is_some() {
            self.reports.push(report);
        }
    }

    #[inline]
    pub fn flush(&mut self) {
        if let Some(tally) = &self.tally {
            let mut stats = lock(tally);
            for report in self.reports.drain(..) {
                stats.count_frame(&report);
            }
        }
        self.metrics.flush();
    }
}
