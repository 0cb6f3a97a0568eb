//! What the clock reports about finished frames: the host's statistics, metrics, and the log of dropped time.

use std::sync::Arc;
use std::time::Duration;

use crate::api::host::Tally;
use crate::base::throttle::Throttle;
use crate::body::{Body, Report};
use crate::link::metrics;

pub(super) struct Meter {
    tally: Option<Arc<Tally>>,
    /// The frames of one tick, each with whether its metrics have been counted apart.
    reports: Vec<(Report, bool)>,
    /// Overload makes every loop drop time at once, and a line for each would add to it.
    drop_log: Throttle<10>,
}

impl Meter {
    pub fn new(tally: Option<Arc<Tally>>) -> Self {
        Self { tally, reports: Vec::new(), drop_log: Throttle::default() }
    }

    pub fn count_wakeup(&mut self) {
        if let Some(tally) = &self.tally {
            tally.count_wakeup();
        }
    }

    #[inline]
    pub fn count_frame(&mut self, body: &mut Body, report: Report, now_ns: u64) {
        // The rest of a last frame counts as dropped too, but is no cause for a warning.
        if report.dropped_ns > 0
            && !body.is_stopped()
            && body.cold.drop_log.allows(now_ns)
            && self.drop_log.allows(now_ns)
        {
            let (timer, dropped) = (&body.tick.timer, Duration::from_nanos(report.dropped_ns));
            let (frame, total) = (timer.frame(), timer.dropped());
            tracing::warn!("loop" = body.name(), frame, ?dropped, ?total, "dropped simulated time");
        }
        let apart = cfg!(feature = "metrics") && body.labels_metrics;
        if apart {
            metrics::count_frames(Some(&body.shared.about), [&report].into_iter());
        }
        if cfg!(feature = "metrics") || self.tally.is_some() {
            self.reports.push((report, apart));
        }
    }

    #[inline]
    pub fn flush(&mut self) {
        if let Some(tally) = &self.tally {
            tally.count_frames(self.reports.iter().map(|(report, _)| report));
        }
        metrics::count_frames(None, self.reports.iter().filter(|(_, apart)| !apart).map(|(report, _)| report));
        self.reports.clear();
    }
}
