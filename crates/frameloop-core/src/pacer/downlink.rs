//! How long timings take to reach the client.
//!
//! The *way back* is the server's clock in a timing, less the client's when it came. Like the uplink's delay, it includes
//! the difference of the two clocks. So it falls when the link gets slower, and also when the client's clock leaps ahead.

/// A way back that is this far from the usual one is no jitter.
const CHANGE_SECS: f64 = 0.15;

/// Timings that were held up come all at once. Those that stay slow for this long show a lasting change.
const LASTING_SECS: f64 = 0.15;

/// A smaller leap does no harm: values are early by that much until their arrivals are heard of.
const LEAP_SECS: f64 = 0.4;

#[derive(Clone, Debug, Default)]
pub(super) struct Downlink {
    way_back: f64,
    /// Since when every timing has been slow.
    slow_since: Option<f64>,
}

impl Downlink {
    pub fn new(way_back: f64) -> Self {
        Self { way_back, slow_since: None }
    }

    /// The usual one.
    pub fn way_back(&self) -> f64 {
        self.way_back
    }

    /// Takes the way back of a timing that came at `now`. Says whether it has fallen so far, and for so long, that a
    /// clock may have leapt.
    pub fn observe(&mut self, now: f64, way_back: f64) -> bool {
        let held_up = self.way_back - way_back;
        if held_up.abs() < CHANGE_SECS {
            *self = Self::new(self.way_back - held_up / 8.0);
            return false;
        }
        if held_up > 0.0 && (now - *self.slow_since.get_or_insert(now)).abs() < LASTING_SECS {
            return false;
        }
        *self = Self::new(way_back);
        held_up > LEAP_SECS
    }
}
