//! The client's side: which steps to produce now.

mod downlink;
mod margin;
mod spacing;
mod uplink;

use std::ops::Range;
use std::time::Duration;

use self::spacing::Spacing;
use self::uplink::Uplink;
use crate::Timing;

/// With no newer timing for this many seconds, the server may have stopped.
const STALE_SECS: f64 = 0.5;

/// How much faster or slower than the server it runs, to change its lead.
const MAX_SLEW: f64 = 0.1;

/// A larger change of the lead, in seconds, is made at once.
const FAR_SECS: f64 = 0.06;

/// A client that is further behind, in seconds, skips the steps that could no longer arrive in time.
const MAX_BEHIND_SECS: f64 = 0.25;

/// The most steps that one call gives.
const MAX_DUE: u64 = 1_024;

/// For how many steps a client may go on repeating a value.
const REPEATED_STEPS: f64 = 5.0;

/// A margin is at most this long, and at most this many steps unless those take under 100 ms. On a link that has become
/// calm, a wider one would put every value beyond the 64 steps that a seat takes by default.
const MAX_MARGIN_SECS: f64 = 0.5;
const MAX_MARGIN_STEPS: f64 = 48.0;

/// A server whose steps went back is believed once it has been heard over this many seconds, so that one stray timing
/// cannot make the pacer give steps twice.
const RESTART_SECS: Range<f64> = 0.05..5.0;

/// The longest time between calls that the lead allows for, and how fast that allowance follows them.
const MAX_POLL_SECS: f64 = 0.25;

/// Tells a client which steps to produce, so that their values reach the server just in time.
///
/// It reads no clock and has no transport. Hand it each [`Timing`] as it comes, and ask what is [`due`](Self::due) as
/// often as you like; every `now` is a reading of any one clock.
///
/// It learns how long values take to arrive, and leads the server by that, plus a margin for about 199 of 200 of them,
/// plus the time between your calls. The margin is at most 500 ms, and at most 48 steps unless those take under 100 ms.
/// Slower values come late.
///
/// Whatever happens to the server's pace, the link or your clock, a player has control again within a round trip plus a
/// second of timings flowing, but for [the limits below](#limits).
///
/// ```
/// use std::time::Instant;
/// # let (timings, send) = (std::sync::mpsc::channel().1, |_: u64| ());
///
/// let (mut pacer, start) = (frameloop_core::Pacer::new(), Instant::now());
/// // In each drawn frame:
/// for timing in timings.try_iter() {
///     pacer.observe(start.elapsed(), timing);
/// }
/// for step in pacer.due(start.elapsed()) {
///     send(step);
/// }
/// ```
///
/// # What it follows
///
/// | when | the pacer |
/// | --- | --- |
/// | its lead is up to 60 ms off | runs up to 10% fast or slow |
/// | it is further off | jumps ahead, or waits |
/// | the loop is paused or hangs, or the newest timing is 500 ms old | stands still |
/// | the speed or the schedule's rate changes | follows, and widens its margin if steps are now further apart |
/// | the server is overloaded | follows [the pace that the server achieves](Timing::steps_per_second) |
/// | the link gets rough | widens its margin in about a second, and narrows it within 10 s of calm |
/// | the link's delay changes, or your clock leaps | finds the beat again |
/// | the match is handed to another process | goes on, and gives no step twice |
/// | a new [branch](Timing::branch) starts, or the server starts the match afresh | goes back to the match's step |
///
/// When it goes back, drop your predictions and stop repeating the old values.
///
/// # Limits
///
/// A client hears of a change only after it has happened, and the pacer never takes back a step that it has given. It
/// remembers the last 1,024 of those.
///
/// - When the uplink gets slower, values are late for a round trip plus the new delay. They still steer, but on an
///   uplink of over about 700 ms they are not fresh within the second. The same goes for a clock that runs several
///   percent slow.
/// - When the uplink gets over a second faster, a seat hands back the values that are then more than 64 steps ahead,
///   and their steps go without. For a fall of 2 s that is 4 steps, or about 60 on a link that keeps packets in order.
///   `StepInput::with_max_ahead` makes room for them.
/// - When the match suddenly slows down, the steps that were already given still come first, so the player's next move
///   waits for them. That is about ten steps after `set_speed`, and a few dozen at the onset of a heavy overload.
/// - A lost value is sent again in the next step's packet, so the margin has to grow with the time between steps. After
///   a slower stretch it stays wider for up to 2,048 steps. Far below 60 steps a second, send packets more often than
///   steps.
/// - At a few steps a second, finding a new delay takes about four steps, which can be over a second.
#[derive(Clone, Debug, Default)]
pub struct Pacer {
    /// With the time at which it came, or would have if it had not been held up.
    newest: Option<(Timing, f64)>,
    /// The server's clock that was in use before that timing's.
    former_clock: Option<u32>,
    uplink: Uplink,
    spacing: Spacing,
    /// Add it to the client's clock to get the time, on the server's, for which to produce now.
    offset: f64,
    last_call: Option<f64>,
    /// The usual time between calls.
    poll: f64,
    /// The last step given in this branch.
    given: u64,
    /// When it heard of this branch, and the last step given in the earlier one.
    branched: Option<(f64, u64)>,
    restart: Option<Restart>,
}

/// Another server has the branch's number, at an earlier step. A hand-over never goes back, so it has started afresh.
#[derive(Clone, Copy, Debug)]
struct Restart {
    /// The last step that was heard of before.
    from_step: u64,
    /// The new server's clock in its first timing.
    at: f64,
}

impl Pacer {
    /// A pacer that gives no step until it has a timing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes in a timing. One that is older than the newest, or that no server can have made, is ignored.
    pub fn observe(&mut self, now: Duration, timing: Timing) {
        let now = now.as_secs_f64();
        if !timing.is_possible() || self.is_outdated(now, &timing) {
            return;
        }
        self.notice_gap(now);
        if let Some((before, _)) = self.newest {
            if before.clock != timing.clock {
                self.former_clock = Some(before.clock);
                self.uplink.forget_clocks();
                let from_step = self.restart.map_or(before.step(), |restart| restart.from_step);
                self.restart = Some(Restart { from_step, at: timing.at() });
            }
            if before.branch() != timing.branch() || self.has_restarted(&timing) {
                self.branched = Some((now, self.given));
                self.given = 0;
                self.restart = None;
                self.uplink.forget_unanswered();
            }
        }
        self.uplink.observe(now, &timing);
        self.spacing.observe(timing.steps_per_second());
        self.newest = Some((timing, now - self.uplink.held_up(now, &timing)));
        if self.uplink.is_guessing() || (self.wanted_offset() - self.offset).abs() > FAR_SECS {
            self.offset = self.wanted_offset();
        }
    }

    fn has_restarted(&mut self, timing: &Timing) -> bool {
        self.restart.take_if(|restart| timing.step() >= restart.from_step);
        let Some(restart) = &mut self.restart else { return false };
        let heard_for = timing.at() - restart.at;
        if heard_for >= RESTART_SECS.end {
            restart.at = timing.at();
        }
        RESTART_SECS.contains(&heard_for)
    }

    fn is_outdated(&self, now: f64, timing: &Timing) -> bool {
        let Some((newest, heard)) = &self.newest else { return false };
        if timing.clock == newest.clock {
            (timing.branch(), timing.at()) < (newest.branch(), newest.at()) || timing == newest
        } else {
            (now - heard).abs() < STALE_SECS
                && (Some(timing.clock) == self.former_clock || timing.branch() < newest.branch())
        }
    }

    /// The steps to produce a value for, and to send, now: mostly none or one, and never over 1,024.
    ///
    /// It gives no step twice, unless the match has gone back. It gives none in a pause, or once its newest timing is
    /// 500 ms old.
    pub fn due(&mut self, now: Duration) -> Range<u64> {
        self.follow_calls(now.as_secs_f64());
        let next = self.given + 1;
        let Some(((timing, _), position)) = self.newest.zip(self.position(now)) else { return next..next };
        let last = (position as u64).min(u64::MAX / 2);
        let rate = timing.steps_per_second();
        if last < next {
            return next..next;
        }
        let is_far = (last - next) as f64 > (MAX_BEHIND_SECS + self.poll) * rate;
        let in_time = last.saturating_sub(((self.margin() + self.poll) * rate) as u64);
        let first = if is_far { next.max(in_time) } else { next }.max(last.saturating_sub(MAX_DUE - 1));
        self.given = last;
        self.restart = None;
        let now = now.as_secs_f64();
        if !self.may_be_mistaken(last, now, rate) {
            self.uplink.made(first..last + 1, now);
            self.spacing.made((last + 1 - first) as usize, rate);
        }
        first..last + 1
    }

    /// While the earlier branch's last values are on their way, the server cannot tell them from this branch's for the
    /// same steps, and what it reports of their arrivals is worthless.
    fn may_be_mistaken(&self, step: u64, now: f64, rate: f64) -> bool {
        let Some((heard, given)) = self.branched else { return false };
        let mixed_secs = self.uplink.round_trip().unwrap_or(0.0) + self.margin() + REPEATED_STEPS / rate;
        (heard..heard + mixed_secs).contains(&now) && step as f64 + (mixed_secs + STALE_SECS) * rate >= given as f64
    }

    /// A client that was itself held up, or whose clock has leapt, can learn nothing from the values that it sent before.
    fn notice_gap(&mut self, now: f64) {
        if self.last_call.is_some_and(|last| now - last > 3.0 * self.poll + 0.03) {
            self.uplink.forget_unanswered();
        }
    }

    fn follow_calls(&mut self, now: f64) {
        self.notice_gap(now);
        let passed = (now - self.last_call.replace(now).unwrap_or(now)).max(0.0);
        let usual = passed.min(2.0 * self.poll + 0.004).min(MAX_POLL_SECS);
        self.poll += (usual - self.poll) * (usual.max(passed.min(0.02)) / MAX_POLL_SECS);
        let most = MAX_SLEW * passed;
        self.offset += (self.wanted_offset() - self.offset).clamp(-most, most);
    }

    fn wanted_offset(&self) -> f64 {
        let margin = self.margin();
        self.uplink.delay() + margin + self.spacing.extra(margin) + self.poll
    }

    fn margin(&self) -> f64 {
        let rate = self.newest.map_or(0.0, |(timing, _)| timing.steps_per_second());
        self.uplink.margin().min(MAX_MARGIN_SECS).min((MAX_MARGIN_STEPS / rate).max(0.1))
    }

    /// The step that the client is at, with the fraction of the next, to draw between the two; or `None` while it
    /// stands still.
    pub fn position(&self, now: Duration) -> Option<f64> {
        let now = now.as_secs_f64();
        let (timing, heard) = self.newest.as_ref()?;
        (now - heard < STALE_SECS && timing.steps_per_second() > 0.0).then(|| timing.position(now + self.offset))
    }

    /// How long before its step's frame a value is produced, if the link takes as long each way. `None` until one has
    /// arrived.
    pub fn lead(&self) -> Option<Duration> {
        let lead = self.offset - self.uplink.delay() + self.uplink.round_trip()? / 2.0;
        Duration::try_from_secs_f64(lead.max(0.0)).ok()
    }

    /// How long a value usually takes to the server, and a timing back. `None` until a value has arrived.
    pub fn round_trip(&self) -> Option<Duration> {
        Duration::try_from_secs_f64(self.uplink.round_trip()?).ok()
    }
}
