use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::model::{Error, Rate, Tick};

/// How many timers one queue can hold. Players can cause timers, so their number needs a limit.
const MAX_TIMERS: usize = 1 << 20;

/// How early a timer may fire, rather than a step late. A delta is rounded to a nanosecond, so a multiple of one can end just
/// after the step that it stands for.
#[derive(Clone, Copy)]
pub(crate) struct TimerSlack(pub Duration);

impl Default for TimerSlack {
    fn default() -> Self {
        Self(Duration::from_micros(1))
    }
}

/// Whether a timer that is due at this simulated time fires in this frame or step.
fn fires_in(tick: &Tick, due: Duration) -> bool {
    let TimerSlack(slack) = tick.timer_slack();
    // At the highest rates, a timer that is due at the next step still waits for it.
    let slack = if tick.delta().is_zero() { slack } else { slack.min(tick.delta() / 2) };
    due.saturating_sub(tick.elapsed()) <= slack
}

/// Events that fall due in simulated time. A plain value to keep in the state, so it follows pause, speed and advance.
///
/// Events come out in the order of their due times, and ties in the order in which their timers were set. The event
/// type must be `Clone`, since a repeating timer hands out copies.
///
/// ```
/// use std::time::Duration;
/// use frameloop::{Rate, Tick, TimerQueue};
///
/// let step = |number| Tick::step(number, Rate::hz(1));
/// let mut timers = TimerQueue::new();
/// timers.after(&step(1), Duration::from_secs(3), "respawn")?;
///
/// assert_eq!(timers.pop_due(&step(3)), None);
/// assert_eq!(timers.pop_due(&step(4)), Some("respawn"));
/// # Ok::<(), frameloop::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TimerQueue<E> {
    // The names, the order and the types of these fields are part of users' snapshots.
    timers: BTreeMap<TimerId, Pending<E>>,
    order: BTreeSet<(Duration, TimerId)>,
    last_id: u64,
}

/// Names one timer of a [`TimerQueue`], to cancel it. A queue never reuses one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TimerId(u64);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Pending<E> {
    due: Duration,
    repeat: Option<Repeat>,
    event: E,
}

/// Each time is counted from the start, so that no error adds up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Repeat {
    start: Duration,
    rate: Rate,
    count: u64,
}

impl Repeat {
    fn next_due(&mut self) -> Duration {
        self.count = self.count.saturating_add(1);
        self.start.saturating_add(self.rate.periods(self.count))
    }
}

impl<E> TimerQueue<E> {
    /// An empty queue.
    pub const fn new() -> Self {
        Self { timers: BTreeMap::new(), order: BTreeSet::new(), last_id: 0 }
    }

    /// Sets a timer for this simulated time.
    ///
    /// # Errors
    ///
    /// [`Error::Full`] if the queue holds 1,048,576 timers.
    pub fn at(&mut self, elapsed: Duration, event: E) -> Result<TimerId, Error> {
        self.insert(Pending { due: elapsed, repeat: None, event })
    }

    /// Sets a timer for `delay` after this tick.
    ///
    /// # Errors
    ///
    /// As [`at`](Self::at).
    pub fn after(&mut self, tick: &Tick, delay: Duration, event: E) -> Result<TimerId, Error> {
        self.at(tick.elapsed().saturating_add(delay), event)
    }

    /// Sets a timer that repeats at this rate until it is cancelled, first one period after this tick. No repeat is
    /// skipped, however long a frame is.
    ///
    /// # Errors
    ///
    /// As [`at`](Self::at).
    pub fn every(&mut self, tick: &Tick, rate: Rate, event: E) -> Result<TimerId, Error> {
        let mut repeat = Repeat { start: tick.elapsed(), rate, count: 0 };
        self.insert(Pending { due: repeat.next_due(), repeat: Some(repeat), event })
    }

    fn insert(&mut self, timer: Pending<E>) -> Result<TimerId, Error> {
        if self.len() >= MAX_TIMERS {
            return Err(Error::Full { what: "timers", limit: MAX_TIMERS });
        }
        self.last_id = self.last_id.wrapping_add(1);
        let id = TimerId(self.last_id);
        self.order.insert((timer.due, id));
        self.timers.insert(id, timer);
        Ok(id)
    }

    /// Cancels a timer and returns its event, unless it has fired or been cancelled already.
    pub fn cancel(&mut self, id: TimerId) -> Option<E> {
        let timer = self.timers.remove(&id)?;
        self.order.remove(&(timer.due, id));
        Some(timer.event)
    }

    /// When this timer is next due, unless it has fired or been cancelled.
    pub fn due(&self, id: TimerId) -> Option<Duration> {
        self.timers.get(&id).map(|timer| timer.due)
    }

    /// When the first timer is due. An on-demand loop passes this to [`Tick::wake_at`].
    pub fn next_due(&self) -> Option<Duration> {
        self.order.first().map(|(due, _)| *due)
    }

    /// How many timers are set.
    pub fn len(&self) -> usize {
        self.timers.len()
    }

    /// Whether no timer is set.
    pub fn is_empty(&self) -> bool {
        self.timers.is_empty()
    }
}

impl<E: Clone> TimerQueue<E> {
    /// Takes the first event that is due by this tick. Call it in a `while let` loop.
    ///
    /// One that is due within 1 µs after the tick counts, or within half a step if that is less. So a timer set for
    /// `tick.delta() * 6` fires six steps later, whichever way that delta was rounded.
    pub fn pop_due(&mut self, tick: &Tick) -> Option<E> {
        self.next_due().filter(|due| fires_in(tick, *due))?;
        let (_, id) = self.order.pop_first()?;
        let timer = self.timers.get_mut(&id)?;
        let Some(repeat) = &mut timer.repeat else { return self.cancel(id) };
        timer.due = repeat.next_due();
        self.order.insert((timer.due, id));
        Some(timer.event.clone())
    }
}

impl<E> Default for TimerQueue<E> {
    fn default() -> Self {
        Self::new()
    }
}
