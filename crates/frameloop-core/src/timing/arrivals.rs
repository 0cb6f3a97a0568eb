//! The server's side of a [`Timing`].

use super::{AGE_UNIT_SECS, LISTED, Timing};
use crate::Beat;

/// For how many seconds an arrival counts towards [`Timing::early_secs`].
const KEPT_SECS: f64 = 1.0;

/// For how many seconds an arrival hides those of lower steps. It may be absurd, or meant for an earlier match.
const HIDES_SECS: f64 = 0.25;

/// When one seat's latest values first arrived. Times are seconds on the server's clock.
#[doc(hidden)]
#[derive(Clone, Debug, Default)]
pub struct Arrivals {
    /// By the remainders of their steps.
    slots: [Option<Arrival>; LISTED],
    newest: Option<Arrival>,
    /// The highest step that had arrived when all were last forgotten.
    forgotten: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Arrival {
    step: u64,
    at: f64,
    early: Option<f32>,
    /// Unset if an earlier copy of it may have been forgotten, or hidden by a later step that had its slot.
    is_first: bool,
}

impl Arrivals {
    /// Notes a value for this step, whatever becomes of it.
    pub fn note(&mut self, step: u64, now: f64, beat: &Beat) {
        let gives_way = |known: Arrival| known.step < step || known.step > step && now - known.at > HIDES_SECS;
        let slot = &mut self.slots[(step % LISTED as u64) as usize];
        if slot.is_none_or(gives_way) {
            let was_listed =
                self.forgotten.and_then(|newest| newest.checked_sub(step)).is_some_and(|back| back < LISTED as u64);
            let is_first = !was_listed && slot.is_none_or(|known| known.step < step);
            let early = beat.frame_time(step).map(|time| (time - now) as f32);
            *slot = Some(Arrival { step, at: now, early, is_first });
            if self.newest.is_none_or(gives_way) {
                self.newest = *slot;
            }
        }
    }

    /// Starts afresh. Packets that are on their way repeat the latest steps, and those must not seem to be slow first
    /// arrivals, for which a client would widen its margin.
    pub fn forget(&mut self) {
        *self = Self { forgotten: self.newest.map(|newest| newest.step).or(self.forgotten), ..Self::default() };
    }

    /// See [`Timing::early_secs`].
    pub fn early(&self, now: f64) -> Option<f64> {
        let recent = self.slots.iter().flatten().filter(|arrival| now - arrival.at <= KEPT_SECS);
        recent.filter_map(|arrival| arrival.early).reduce(f32::min).map(f64::from)
    }

    /// The timing at `now`, on the clock with this number.
    pub fn timing(&self, (clock, now): (u32, f64), beat: &Beat, branch: u64) -> Timing {
        let newest = self.newest.map_or(0, |arrival| arrival.step);
        let (beyond, rate) = beat.position(now);
        let age = |back: usize| {
            let step = newest.checked_sub(back as u64)?;
            let arrival = self.slots[(step % LISTED as u64) as usize].filter(|it| it.step == step && it.is_first)?;
            u16::try_from((((now - arrival.at) / AGE_UNIT_SECS).round() as u64).saturating_add(1)).ok()
        };
        Timing {
            branch,
            clock,
            at_us: (now * 1e6).round() as u64,
            step: beat.steps,
            beyond,
            rate,
            early_us: self.early(now).map(|early| (early * 1e6).round() as i32),
            newest,
            ages: std::array::from_fn(|back| age(back).unwrap_or(0)),
        }
    }
}
