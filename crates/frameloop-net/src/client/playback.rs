//! The last few views, and the slightly late clock by which they are shown.

use std::collections::VecDeque;
use std::time::Duration;

use crate::view::{MAX_VIEW_BYTES, Picture};

/// How many views are kept. Older ones also go while all take more than the largest view may.
const MAX_VIEWS: usize = 64;

/// Views that are further apart, in real seconds, show no motion.
const MAX_GAP_SECS: f64 = 1.1;

/// If a view is this much earlier or later than the others, in real seconds, the clock is set anew.
const FAR_SECS: f64 = 0.25;

/// The weight of one view in the averages.
const WEIGHT: f64 = 0.05;

/// For this long after a smoothed view was asked for, it is what the player is taken to see.
const SHOWN_FOR: Duration = Duration::from_millis(250);

/// Times are simulated seconds, but for `now`.
#[derive(Debug, Default)]
pub(super) struct Playback {
    views: VecDeque<(f64, Picture)>,
    speed: f64,
    /// Add it to `now` times the speed to get the time of a view that arrives then, on average.
    offset: f64,
    /// The mean distance from that.
    jitter: f64,
    /// The time between views. It rises at once, and falls slowly.
    gap: f64,
    /// When a smoothed view was last asked for, and its time. A client that never asks keeps one view.
    shown: Option<(Duration, f64)>,
}

impl Playback {
    pub fn clear(&mut self) {
        self.views.clear();
        if let Some((_, time)) = &mut self.shown {
            *time = 0.0;
        }
    }

    pub fn push(&mut self, now: Duration, elapsed: Duration, speed: f64, picture: Picture) {
        let time = elapsed.as_secs_f64();
        let offset = time - now.as_secs_f64() * speed;
        let gap = self.views.back().map(|(last, _)| time - last).filter(|gap| *gap <= MAX_GAP_SECS * speed);
        let error = offset - self.offset;
        if gap.is_none() || speed != self.speed || error.abs() > FAR_SECS * speed {
            self.offset = offset;
            self.jitter = 0.0;
        } else {
            self.offset += error * WEIGHT;
            self.jitter += (error.abs() - self.jitter) * WEIGHT;
        }
        self.speed = speed;
        match gap {
            Some(gap) if gap > 0.0 => self.gap = gap.max(self.gap + (gap - self.gap) * WEIGHT),
            Some(_) => drop(self.views.pop_back()),
            None => {
                self.views.clear();
                self.gap = 0.0;
            }
        }
        self.views.push_back((time, picture));

        let limit = if self.shown.is_some() { MAX_VIEWS } else { 1 };
        let bytes = |views: &VecDeque<(f64, Picture)>| views.iter().map(|(_, view)| view.size_bytes()).sum::<usize>();
        while self.views.len() > limit || self.views.len() > 2 && bytes(&self.views) > MAX_VIEW_BYTES {
            self.views.pop_front();
        }
    }

    /// The view to show now; and the next with the fraction of the way there, unless it is the newest.
    pub fn show(&mut self, now: Duration) -> Option<(Picture, Option<(Picture, f64)>)> {
        let newest = self.views.back()?.0;
        let delay = 1.25 * self.gap + 3.0 * self.jitter;
        let wanted = if self.speed > 0.0 { now.as_secs_f64() * self.speed + self.offset - delay } else { newest };
        let time = wanted.max(self.shown.map_or(0.0, |(_, shown)| shown)).max(self.views[0].0).min(newest);
        self.shown = Some((now, time));
        while self.views.get(1).is_some_and(|(next, _)| *next <= time) {
            self.views.pop_front();
        }
        let (from, picture) = &self.views[0];
        let later = self.views.get(1).map(|(to, later)| (later.clone(), (time - from) / (to - from)));
        Some((picture.clone(), later))
    }

    /// The time of the smoothed view, if the player is looking at one.
    pub fn showing(&self, now: Duration) -> Option<Duration> {
        let (_, time) = self.shown.filter(|(at, time)| now.saturating_sub(*at) <= SHOWN_FOR && *time > 0.0)?;
        Duration::try_from_secs_f64(time).ok()
    }
}
