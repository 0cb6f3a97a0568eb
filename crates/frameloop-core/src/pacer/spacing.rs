//! How far apart the steps were from which the margin has been learnt.
//!
//! A lost value comes again with the next step's, so a margin that covers loss is too small once steps are further
//! apart. The uplink would learn that only by missing many of them.

use std::collections::VecDeque;

/// As many steps as the uplink's margin comes from.
const HISTORY: usize = 2_048;

/// About the margin of a link with neither jitter nor loss, which needs no more at any rate.
const CLEAN_MARGIN_SECS: f64 = 0.004;

/// No margin is worth waiting for a repeat that is more than this many times further off.
const MAX_RATIO: f64 = 4.0;

/// A margin covers one or two losses in a row, and only the wait for those gets longer.
const MAX_LOSSES: f64 = 1.5;

#[derive(Clone, Debug, Default)]
pub(super) struct Spacing {
    /// The seconds between steps, for each of the latest.
    periods: VecDeque<f64>,
    /// The share by which the margin is too small, and the most that this can come to, in seconds.
    shortfall: f64,
    most: f64,
}

impl Spacing {
    pub fn made(&mut self, steps: usize, rate: f64) {
        self.periods.extend(std::iter::repeat_n(1.0 / rate, steps));
        self.periods.drain(..self.periods.len().saturating_sub(HISTORY));
    }

    /// Takes the steps per second that are to come.
    pub fn observe(&mut self, rate: f64) {
        let period = 1.0 / rate;
        let total = self.periods.iter().sum::<f64>();
        let learnt = total / self.periods.len().max(1) as f64;
        let ratio = if rate > 0.0 && total > 0.0 && period > learnt { (period / learnt).min(MAX_RATIO) } else { 1.0 };
        // Part of a margin is for jitter, which stays as it is. The power 3/4 fits links that have both. For the same
        // reason, steps that come closer together take nothing off: the margin may be all jitter.
        self.shortfall = (ratio * ratio.sqrt()).sqrt() - 1.0;
        self.most = if ratio > 1.0 { MAX_LOSSES * (ratio - 1.0) * learnt } else { 0.0 };
    }

    /// What to add to this margin.
    pub fn extra(&self, margin: f64) -> f64 {
        ((margin - CLEAN_MARGIN_SECS).max(0.0) * self.shortfall).min(self.most)
    }
}
