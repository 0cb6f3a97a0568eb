//! What to allow beyond the usual delay.
//!
//! It is learnt from *excesses*: by how much each value's delay was above the usual one of its time. A long memory knows
//! the link's rare losses. Two short ones widen the margin as soon as the link gets rough, and narrow it once it is calm.

use std::collections::VecDeque;

/// The margin comes from this many: half a minute at 60 Hz.
const HISTORY: usize = 2_048;

/// The share of values that the margin leaves to its padding.
const TAIL: f64 = 0.005;

/// No margin is worth a delay that is this much beyond twice the present one.
const OUTAGE_SECS: f64 = 0.05;

/// The margin covers at most a quarter more than the link has shown for this long, in at least this many values.
const CALM_SECS: f64 = 8.0;
const CALM_VALUES: usize = 240;
const CALM_ROOM: f64 = 1.25;

/// The time in which no values were made shows no calm, so one value counts for at most this long.
const MAX_APART_SECS: f64 = 0.04;

/// If this many times more earlier values are above all of those than chance would have it, that was a rough spell.
const SPELL_RATIO: usize = 10;

/// Of this many of the latest values, the margin covers all but these few, as far as this.
const ROUGH_VALUES: usize = 60;
const ROUGH_MISSES: usize = 3;
const MAX_ROUGH_SECS: f64 = 0.3;

/// With fewer excesses than this, the pending ones count as well.
const FEW: usize = 18;

#[derive(Clone, Debug, Default)]
pub(super) struct Margin {
    /// Each with the time at which its value was made, on a clock of their own that never leaps.
    excesses: VecDeque<(f64, f64)>,
    /// The width of their middle half, and the most of them but for the tail.
    jitter: f64,
    spread: f64,
}

impl Margin {
    /// In seconds. It is wider while few values have been seen.
    pub fn secs(&self) -> f64 {
        let doubt = 10.0 / (self.excesses.len() as f64 + 10.0);
        self.spread * (1.0 + doubt) + (0.0025 + self.spread / 4.0).min(0.008)
    }

    pub fn jitter(&self) -> f64 {
        self.jitter
    }

    pub fn is_empty(&self) -> bool {
        self.excesses.is_empty()
    }

    /// Takes the excess of a value that was made this many seconds after the one before it.
    pub fn add(&mut self, after: f64, excess: f64) {
        if excess <= 2.0 * self.spread + OUTAGE_SECS {
            let before = self.excesses.back().map_or(0.0, |(time, _)| *time);
            self.excesses.push_back((before + after.clamp(0.0, MAX_APART_SECS), excess));
            self.excesses.drain(..self.excesses.len().saturating_sub(HISTORY));
        }
    }

    /// Works the margin out anew. `pending` are the latest excesses, which may yet turn out to be a new usual delay.
    pub fn measure(&mut self, pending: &[f64]) {
        let calm = self.forget_rough_spell();
        let mut all: Vec<f64> = self.excesses.iter().map(|(_, excess)| *excess).collect();
        let mut latest = [&all[all.len().saturating_sub(ROUGH_VALUES - pending.len())..], pending].concat();
        if all.len() < FEW {
            all.extend(pending);
        }
        if all.is_empty() {
            return;
        }
        self.jitter = middle_half(&mut all);
        self.spread = exceeded_by(TAIL, &mut all).min(calm * CALM_ROOM).max(0.0);
        if latest.len() > ROUGH_MISSES {
            self.spread = self.spread.max(highest_but(ROUGH_MISSES, &mut latest).min(MAX_ROUGH_SECS));
        }
    }

    /// Returns the highest excess of late, or infinity if all are of late.
    fn forget_rough_spell(&mut self) -> f64 {
        let newest = self.excesses.back().map_or(0.0, |(time, _)| *time);
        let earlier = self.excesses.partition_point(|(time, _)| *time < newest - CALM_SECS);
        let earlier = earlier.min(self.excesses.len().saturating_sub(CALM_VALUES));
        if earlier == 0 {
            return f64::INFINITY;
        }
        let calm = self.excesses.range(earlier..).map(|(_, excess)| *excess).fold(0.0, f64::max);
        let above = self.excesses.range(..earlier).filter(|(_, excess)| *excess > calm).count();
        if above > 2 + SPELL_RATIO * earlier / (self.excesses.len() - earlier) {
            self.excesses.drain(..earlier);
        }
        calm
    }
}

/// The width of the middle half of these values. There must be one.
pub(super) fn middle_half(values: &mut [f64]) -> f64 {
    exceeded_by(0.25, values) - exceeded_by(0.75, values)
}

/// The one of these values that this share of them is above. There must be one.
pub(super) fn exceeded_by(share: f64, values: &mut [f64]) -> f64 {
    highest_but((values.len() as f64 * share) as usize, values)
}

fn highest_but(count: usize, values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(count, |a, b| b.total_cmp(a)).1
}
