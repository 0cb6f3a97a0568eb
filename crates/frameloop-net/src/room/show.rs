//! Making views: when, and for whom.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use frameloop::{Mode, Tick};
use tokio::time::Instant;

use super::net::{Copies, MakeView};
use super::{Close, Closing, Inner, Line, Room, Shown, Viewer, fenced};
use crate::tools::micros;
use crate::wire::Stamp;

/// Frames that are a period apart may read a little less.
const ROUNDING: Duration = Duration::from_micros(10);

/// The state that was last published.
#[derive(Default)]
pub(super) struct Moment {
    pub stamp: Stamp,
    frame: u64,
    /// The highest that this branch has reached.
    newest_frame: u64,
    /// Counts the publishes.
    pub version: u64,
    pub published_at: Option<Instant>,
    /// The loop's real time at the last round of views. Unlike the clock it has no jitter, so rounds are evenly spaced in steps.
    round_real: Duration,
    /// When the next round would be, if all had kept to the rate. It binds when frames run faster than real time.
    next_round: Option<Instant>,
}

impl Moment {
    pub fn is_in_past(&self) -> bool {
        self.frame < self.newest_frame
    }

    /// Says whether a round of views is due.
    fn advance(&mut self, tick: &Tick, period: Duration, now: Instant, awaits_frame: bool) -> bool {
        let is_new_frame = tick.frame() == self.frame + 1;
        if tick.branch() != self.stamp.branch {
            self.newest_frame = self.frame;
        }
        self.frame = tick.frame();
        self.newest_frame = self.newest_frame.max(self.frame);
        self.stamp = Stamp { branch: tick.branch(), elapsed_us: micros(tick.elapsed()), step: 0 };
        self.version += 1;
        self.published_at = Some(now);

        let is_spaced = !is_new_frame || tick.real_elapsed() + ROUNDING >= self.round_real + period;
        let is_due = !awaits_frame && is_spaced && self.next_round.is_none_or(|next| next <= now + period);
        if is_due {
            self.round_real = tick.real_elapsed();
            self.next_round = Some(self.next_round.map_or(now, |next| next.max(now)) + period);
        }
        is_due
    }
}

impl Room {
    pub(super) fn publish(&self, state: &dyn Any, tick: &Tick) {
        let now = Instant::now();
        let awaits_frame = self.is_on_demand() && self.ask_for_frame_after_update(tick);
        let mut inner = self.inner();
        if inner.restored.is_some() {
            self.take_over(&mut inner, tick);
        } else if tick.branch() != inner.moment.stamp.branch {
            inner.roster.told.forget_future();
        }
        inner.roster.told.go_to(tick.frame());
        let is_due = inner.moment.advance(tick, self.rules.view_period, now, awaits_frame);
        let is_in_past = inner.moment.is_in_past();
        self.open_branch.store(if is_in_past { u64::MAX } else { tick.branch() }, Ordering::Relaxed);
        inner.roster.settle(Some(tick.real_elapsed()), (tick.branch(), self.last_step()), &self.rules);

        let is_watched = inner.roster.lines().next().is_some();
        let is_looked_after = inner.next_look.is_some_and(|look| look <= self.refresh_time(now));
        let has_errands = || inner.roster.has_absent() || inner.roster.has_news(&self.rules);
        if inner.has_steward && !is_looked_after && (is_watched || inner.is_staying != has_errands()) {
            inner.next_look = Some(now);
            self.steward.notify_one();
        }
        if is_watched && (is_due || self.rules.turn_out.is_some()) {
            let mut round = self.round(&inner, state);
            drop(inner);
            // A look at the past changes nothing.
            round.lines.retain(|line| is_in_past || self.keeps(state, line));
            if is_due {
                round.show_to_those_with_room();
            }
        }
    }

    /// A view has its frame's time, which in an on-demand loop may be long past, and would set the clients' clocks back.
    fn ask_for_frame_after_update(&self, tick: &Tick) -> bool {
        let inner = self.inner();
        if tick.frame() != inner.moment.frame || inner.roster.lines().next().is_none() {
            return false;
        }
        drop(inner);
        let handle = self.handle().filter(|handle| handle.status().mode() == Mode::OnDemand);
        handle.inspect(|handle| handle.request_frame()).is_some()
    }

    /// If no frame has come by this time after the last, the steward makes the views that are owed.
    pub(super) fn refresh_time(&self, published_at: Instant) -> Instant {
        published_at + self.rules.view_period * 3 / 2
    }

    /// Between frames.
    pub(super) fn refresh(&self, state: &dyn Any) {
        let round = self.round(&self.inner(), state);
        round.show_to_those_with_room();
    }

    /// The last view waits for no room.
    pub(super) fn show_last(&self, state: &dyn Any) {
        let inner = self.inner();
        let mut round = self.round(&inner, state);
        if inner.life.is_closed() {
            return;
        }
        drop(inner);
        for line in std::mem::take(&mut round.lines) {
            if line.slot().version < round.version {
                round.show(&line);
            }
        }
    }

    pub(super) fn round<'a>(&'a self, inner: &Inner, state: &'a dyn Any) -> Round<'a> {
        let step = self.rules.controls.as_ref().map_or(0, |controls| controls.last_step());
        let stamp = Stamp { step, ..inner.moment.stamp };
        let lines = inner.roster.lines().cloned().collect();
        Round { room: self, state, stamp, version: inner.moment.version, lines, shared: None }
    }

    /// Why the game does not want this viewer, if it does not.
    pub(super) fn objection(&self, state: &dyn Any, viewer: Viewer) -> Option<Close> {
        let turn_out = self.rules.turn_out.as_ref()?;
        match fenced(|| turn_out(state, viewer)) {
            Ok(reason) => reason.map(Close::refused),
            Err(panic) => {
                self.note_failure(viewer, &format!("the function given to turn_out {panic}"));
                Some(Close::failed("the game panicked in judging this viewer"))
            }
        }
    }

    fn keeps(&self, state: &dyn Any, line: &Arc<Line>) -> bool {
        let Some(close) = self.objection(state, line.viewer()) else { return true };
        line.close(Closing::Now(close));
        self.remove(line, true);
        false
    }
}

/// The views of one state.
pub(super) struct Round<'a> {
    room: &'a Room,
    state: &'a dyn Any,
    stamp: Stamp,
    version: u64,
    lines: Vec<Arc<Line>>,
    shared: Option<Result<Copies, String>>,
}

impl Round<'_> {
    fn show_to_those_with_room(mut self) {
        for line in std::mem::take(&mut self.lines) {
            let mut slot = line.slot();
            if slot.version >= self.version {
                continue;
            }
            if slot.wants_view {
                drop(slot);
                self.show(&line);
            } else {
                slot.is_behind = true;
                slot.status.skipped_views += 1;
            }
        }
    }

    /// It is `None` if the game has panicked.
    pub fn make(&mut self, viewer: Viewer) -> Option<Shown> {
        let made = match &self.room.rules.view {
            MakeView::ForEach(make) => fenced(|| make(self.state, viewer)),
            MakeView::ForAll(make) => match self.shared.get_or_insert_with(|| fenced(|| make(self.state))) {
                Ok(copies) => Ok(copies()),
                Err(panic) => Err(panic.clone()),
            },
        };
        let view = made.map_err(|panic| self.room.note_failure(viewer, &format!("the view's function {panic}")));
        Some(Shown { view: view.ok()?, stamp: self.stamp })
    }

    pub fn show(&mut self, line: &Line) {
        let shown = self.make(line.viewer());
        let untaken = line.tell(|slot| {
            slot.version = self.version;
            slot.is_behind = false;
            let Some(shown) = shown else {
                slot.wants_view = false;
                slot.closing
                    .get_or_insert(Closing::Now(Close::failed("the game panicked in making this viewer's view")));
                return None;
            };
            slot.status.skipped_views += u64::from(slot.view.is_some());
            slot.view.replace(shown)
        });
        fenced(|| drop(untaken)).ok();
    }
}
