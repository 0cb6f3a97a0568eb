//! How long values take to reach the server.
//!
//! A *delay* here is the server's clock at a value's first arrival, less the client's when it was made. It includes the
//! difference of the two clocks, which never has to be known. It does not depend on what the pacer or the schedule do,
//! so a pause or a new speed leaves it valid, and correcting the lead cannot make it swing.

use std::collections::VecDeque;
use std::ops::Range;

use crate::Timing;

/// The round trip that is assumed until a value has arrived.
const GUESSED_SECS: f64 = 0.1;

/// A round trip that seems longer than this means that one of the clocks has jumped.
const MAX_ROUND_TRIP_SECS: f64 = 5.0;

/// How many steps are remembered until their arrival is heard of.
const MAX_UNANSWERED: usize = 1_024;

/// How many of the latest delays are watched for a change of the link.
const RECENT: usize = 18;

/// The usual delay is a mean of about this many.
const MEAN_OF: f64 = 200.0;

/// The margin comes from this many: half a minute at 60 Hz.
const HISTORY: usize = 2_048;

/// The share of values that the margin leaves to its padding.
const TAIL: f64 = 0.005;

/// Values that were made over this long, and over as many steps as a packet repeats, and yet arrive together, were
/// held up by a stall.
const BUNCH_SECS: f64 = 0.075;
const BUNCH_STEPS: u64 = 5;
const TOGETHER_SECS: f64 = 0.002;

/// No margin is worth a delay that is this much beyond twice the present one.
const OUTAGE_SECS: f64 = 0.05;

#[derive(Clone, Debug, Default)]
pub(super) struct Uplink {
    /// Steps in rising order, each with the time at which it was made.
    unanswered: VecDeque<(u64, f64)>,
    delay: f64,
    /// How many delays that is a mean of.
    weight: f64,
    recent: VecDeque<f64>,
    /// By how much earlier delays were above the usual one of their time.
    excesses: VecDeque<f64>,
    /// The width of their middle half, and the most of them but for the tail.
    jitter: f64,
    spread: f64,
    /// The server's clock in a timing, less the client's when it came.
    way_back: f64,
}

impl Uplink {
    pub fn delay(&self) -> f64 {
        self.delay
    }

    /// What to allow beyond the usual delay. It is wider while few values have been seen.
    pub fn margin(&self) -> f64 {
        let doubt = 10.0 / (self.excesses.len() as f64 + 10.0);
        self.spread * (1.0 + doubt) + (0.0025 + self.spread / 4.0).min(0.007)
    }

    pub fn is_guessing(&self) -> bool {
        self.excesses.is_empty()
    }

    pub fn round_trip(&self) -> Option<f64> {
        (self.weight > 0.0).then(|| (self.delay - self.way_back).max(0.0))
    }

    /// By how much a timing that came at `now` took longer than most.
    pub fn held_up(&self, now: f64, timing: &Timing) -> f64 {
        (self.way_back - (timing.at() - now)).max(0.0)
    }

    pub fn made(&mut self, steps: Range<u64>, now: f64) {
        self.unanswered.extend(steps.map(|step| (step, now)));
        self.unanswered.drain(..self.unanswered.len().saturating_sub(MAX_UNANSWERED));
    }

    pub fn forget_unanswered(&mut self) {
        self.unanswered.clear();
    }

    pub fn observe(&mut self, now: f64, timing: &Timing) {
        let way_back = timing.at() - now;
        if !(-GUESSED_SECS..MAX_ROUND_TRIP_SECS).contains(&(self.delay - way_back)) {
            *self = Self::default();
        }
        if self.weight == 0.0 {
            (self.delay, self.way_back) = (way_back + GUESSED_SECS, way_back);
        }
        self.way_back += (way_back - self.way_back).max(-GUESSED_SECS) / 8.0;

        let answer = |(step, arrived): (u64, f64)| {
            let index = self.unanswered.binary_search_by_key(&step, |(step, _)| *step).ok()?;
            Some((step, self.unanswered.remove(index)?.1, arrived))
        };
        let answers: Vec<_> = timing.arrivals().filter_map(answer).collect();
        for bunch in answers.chunk_by(|(_, _, a), (_, _, b)| (a - b).abs() <= TOGETHER_SECS) {
            let ((first, first_made, _), (last, last_made, _)) = (bunch[0], bunch[bunch.len() - 1]);
            if last - first < BUNCH_STEPS || last_made - first_made < BUNCH_SECS {
                // One that arrived before it can have was made in an earlier branch.
                let delays = bunch.iter().map(|(_, made, arrived)| arrived - made);
                delays.filter(|delay| *delay >= way_back - TOGETHER_SECS).for_each(|delay| self.add(delay));
            }
        }
        if !answers.is_empty() && self.weight > 0.0 {
            self.measure();
        }
    }

    fn add(&mut self, delay: f64) {
        let most = if self.is_guessing() { f64::INFINITY } else { self.jitter + 0.002 };
        self.weight = (self.weight + 1.0).min(MEAN_OF);
        self.delay += (delay - self.delay).clamp(-most, most) / self.weight;
        self.recent.push_back(delay);
        if self.recent.len() <= RECENT {
            return;
        }

        if !self.is_guessing() && (median(self.recent.iter()) - self.delay).abs() > most {
            // The link has changed, and the newer half is all that is known of it.
            (self.delay, self.weight) = (median(self.recent.iter().skip(RECENT / 2)), (RECENT / 2) as f64);
            self.recent.clear();
        } else if let Some(excess) = self.recent.pop_front().map(|delay| delay - self.delay)
            && excess <= 2.0 * self.spread + OUTAGE_SECS
        {
            self.excesses.push_back(excess);
            self.excesses.drain(..self.excesses.len().saturating_sub(HISTORY));
        }
    }

    fn measure(&mut self) {
        let mut excesses = Vec::from(self.excesses.clone());
        if excesses.len() < RECENT {
            excesses.extend(self.recent.iter().map(|delay| delay - self.delay));
        }
        if !excesses.is_empty() {
            self.jitter = exceeded_by(0.25, &mut excesses) - exceeded_by(0.75, &mut excesses);
            self.spread = exceeded_by(TAIL, &mut excesses).max(0.0);
        }
    }
}

fn median<'a>(values: impl Iterator<Item = &'a f64>) -> f64 {
    exceeded_by(0.5, &mut values.copied().collect::<Vec<_>>())
}

/// The one of these values that this share of them is above. There must be one.
fn exceeded_by(share: f64, values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by((values.len() as f64 * share) as usize, |a, b| b.total_cmp(a)).1
}
