//! How long values take to reach the server.
//!
//! A *delay* here is the server's clock at a value's first arrival, less the client's when it was made. It includes the
//! difference of the two clocks, which never has to be known. It does not depend on what the pacer or the schedule do,
//! so a pause or a new speed leaves it valid, and correcting the lead cannot make it swing.
//!
//! In doubt it takes the lower delay. Values that come late are still used, and their arrivals put it right within a
//! round trip. Steps that were given too early cannot be given again.

use std::collections::VecDeque;
use std::ops::Range;

use super::downlink::Downlink;
use super::margin::{Margin, exceeded_by, middle_half};
use crate::Timing;

/// Until a value has arrived, the round trip is taken to be the last one known, within these bounds.
const MIN_GUESS_SECS: f64 = 0.1;
const MAX_GUESS_SECS: f64 = 0.5;

/// A round trip that seems this far below zero means that one of the clocks has leapt.
const IMPOSSIBLE_SECS: f64 = 0.02;

/// How many steps are remembered until their arrival is heard of.
const MAX_UNANSWERED: usize = 1_024;

/// How many of the latest delays are watched for a change of the link.
const RECENT: usize = 18;

/// Where steps are far apart, fewer delays show a change: those of values that were made over this long.
const CHANGE_SECS: f64 = 0.15;

/// One delay that is this far below the usual one shows a change. Every value sent meanwhile may be too far ahead.
const FALL_SECS: f64 = 0.75;

/// The usual delay is a mean of about this many.
const MEAN_OF: f64 = 200.0;

/// Values that were made over this long, and over as many steps as a packet repeats, and yet arrive together, were
/// held up by a stall.
const BUNCH_SECS: f64 = 0.075;
const BUNCH_STEPS: u64 = 5;
const TOGETHER_SECS: f64 = 0.002;

/// A value that comes with one made this much later was lost in an outage, and says nothing about the link.
const REPEAT_SECS: f64 = 0.3;

/// Stalls that follow each other this closely are how the link works, and the margin must cover them.
const HABIT_SECS: f64 = 0.75;

/// A value whose arrival has been heard of.
#[derive(Clone, Copy, Debug)]
struct Answer {
    step: u64,
    made: f64,
    arrived: f64,
}

impl Answer {
    fn delay(&self) -> f64 {
        self.arrived - self.made
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Uplink {
    /// Steps in rising order, each with the time at which it was made.
    unanswered: VecDeque<(u64, f64)>,
    delay: f64,
    /// How many delays that is a mean of.
    weight: f64,
    /// The round trip before a clock last leapt.
    former_round_trip: f64,
    recent: VecDeque<Answer>,
    /// When the values of the last stall arrived.
    stalled_at: Option<f64>,
    margin: Margin,
    downlink: Downlink,
}

impl Uplink {
    pub fn delay(&self) -> f64 {
        self.delay
    }

    /// What to allow beyond the usual delay.
    pub fn margin(&self) -> f64 {
        self.margin.secs()
    }

    pub fn is_guessing(&self) -> bool {
        self.margin.is_empty() || self.weight < (RECENT / 2) as f64
    }

    pub fn round_trip(&self) -> Option<f64> {
        (self.weight > 0.0).then(|| (self.delay - self.downlink.way_back()).max(0.0))
    }

    /// By how much a timing that came at `now` took longer than most.
    pub fn held_up(&self, now: f64, timing: &Timing) -> f64 {
        (self.downlink.way_back() - (timing.at() - now)).max(0.0)
    }

    pub fn made(&mut self, steps: Range<u64>, now: f64) {
        self.unanswered.extend(steps.map(|step| (step, now)));
        self.unanswered.drain(..self.unanswered.len().saturating_sub(MAX_UNANSWERED));
    }

    pub fn forget_unanswered(&mut self) {
        self.unanswered.clear();
    }

    /// Forgets all that depends on the difference of the two clocks.
    pub fn forget_clocks(&mut self) {
        self.start_again(self.round_trip());
        self.forget_unanswered();
    }

    fn start_again(&mut self, round_trip: Option<f64>) {
        self.former_round_trip = round_trip.unwrap_or(self.former_round_trip);
        self.weight = 0.0;
        self.recent.clear();
    }

    pub fn observe(&mut self, now: f64, timing: &Timing) {
        let way_back = timing.at() - now;
        let answers = self.take_answers(timing, way_back);

        // Slow timings that tell of values which took their usual time show a slower link. A leap of the client's clock
        // leaves no such values, since it makes the pacer forget those that are on their way.
        let round_trip = self.round_trip();
        let clocks_agree = answers.iter().any(|answer| answer.delay() > self.downlink.way_back() - IMPOSSIBLE_SECS);
        let has_fallen = self.downlink.observe(now, way_back);
        if has_fallen && !clocks_agree || self.delay < way_back - IMPOSSIBLE_SECS {
            self.start_again(round_trip);
        }
        if self.weight == 0.0 {
            self.delay = way_back + self.former_round_trip.clamp(MIN_GUESS_SECS, MAX_GUESS_SECS);
            self.downlink = Downlink::new(way_back);
        }

        for bunch in answers.chunk_by(|a, b| (a.arrived - b.arrived).abs() <= TOGETHER_SECS) {
            let last = bunch[bunch.len() - 1];
            if self.is_lone_stall(bunch[0], last) {
                continue;
            }
            let most = if self.is_guessing() { BUNCH_SECS } else { REPEAT_SECS };
            for answer in bunch.iter().filter(|answer| last.made - answer.made <= most) {
                self.add(*answer);
            }
        }
        if !answers.is_empty() && self.weight > 0.0 {
            let pending: Vec<f64> = self.recent.iter().map(|answer| answer.delay() - self.delay).collect();
            self.margin.measure(&pending);
        }
    }

    /// The arrivals in this timing that are news.
    fn take_answers(&mut self, timing: &Timing, way_back: f64) -> Vec<Answer> {
        let mut answers = Vec::new();
        for (step, arrived) in timing.arrivals() {
            // One that arrived before it can have was made in an earlier branch, or before the clock went back.
            if let Ok(index) = self.unanswered.binary_search_by_key(&step, |(step, _)| *step)
                && let Some((_, made)) = self.unanswered.remove(index)
                && arrived - made >= way_back - TOGETHER_SECS
            {
                answers.push(Answer { step, made, arrived });
            }
        }
        answers
    }

    /// Takes the first and the last of some values that arrived together.
    fn is_lone_stall(&mut self, first: Answer, last: Answer) -> bool {
        if last.step - first.step < BUNCH_STEPS || last.made - first.made < BUNCH_SECS {
            return false;
        }
        self.stalled_at.replace(last.arrived).is_none_or(|before| (last.arrived - before).abs() > HABIT_SECS)
    }

    fn add(&mut self, answer: Answer) {
        let most = if self.is_guessing() { f64::INFINITY } else { self.margin.jitter() + 0.002 };
        self.weight = (self.weight + 1.0).min(MEAN_OF);
        self.delay += (answer.delay() - self.delay).clamp(-most, most) / self.weight;
        self.recent.push_back(answer);

        if let Some(delay) = self.moved_median(most).or_else(|| self.moved_few()) {
            // The link has changed. Values from before that may still arrive, and say nothing about it.
            self.delay = delay;
            self.weight = (RECENT / 2) as f64;
            self.recent.clear();
            self.unanswered.retain(|(step, _)| *step > answer.step);
        } else if self.recent.len() > RECENT {
            let oldest = self.recent[0];
            let next = self.recent[1];
            self.margin.add(next.made - oldest.made, oldest.delay() - self.delay);
            self.recent.pop_front();
        }
    }

    /// The new usual delay, if most of the recent ones are further than `most` from the old, and than from each other.
    fn moved_median(&self, most: f64) -> Option<f64> {
        if self.recent.len() <= RECENT {
            return None;
        }
        let mut all: Vec<f64> = self.recent.iter().map(Answer::delay).collect();
        let mut newer = all[RECENT / 2..].to_vec();
        let moved = (exceeded_by(0.5, &mut all) - self.delay).abs();
        (moved > most.max(middle_half(&mut newer))).then(|| exceeded_by(0.5, &mut newer))
    }

    /// The new usual delay, if the latest few are far from the old and close to each other. Those of lost values, which
    /// came with a later packet, are a step apart.
    fn moved_few(&self) -> Option<f64> {
        let newest = self.recent.back()?;
        if self.delay - newest.delay() > FALL_SECS {
            return Some(newest.delay());
        }
        let first = self.recent.iter().rposition(|answer| newest.made - answer.made >= CHANGE_SECS)?;
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        for answer in self.recent.range(first..) {
            low = low.min(answer.delay());
            high = high.max(answer.delay());
        }
        let moved = (low - self.delay).max(self.delay - high);
        let width = high - low;
        let is_clear = moved > (2.0 * width).max(self.margin.jitter() * 2.0 + 0.005) && width < CHANGE_SECS / 2.0;
        is_clear.then_some(low + width / 2.0)
    }
}
