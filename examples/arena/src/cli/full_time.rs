//! `--duration`: ends the run at an exact simulated time, however time is cut into frames.
//!
//! A frame can be cut short only at a step. So a system pauses the loop at the last physics step that fits, and an
//! advance covers what is left. It pauses rather than stops, because `--save` needs the loop alive.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use arena::room::{Match, PHYSICS_RATE};
use frameloop::{Handle, Tick, WeakHandle};
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct FullTime {
    end: Duration,
    stop: CancellationToken,
    game: Arc<OnceLock<WeakHandle<Match>>>,
    /// The time at the whistle, and whether the match was paused before it.
    blown: Arc<OnceLock<(Duration, bool)>>,
}

impl FullTime {
    /// Cancels `stop` when the time is up.
    pub fn new(end: Duration, stop: &CancellationToken) -> Self {
        Self { end, stop: stop.clone(), game: Arc::default(), blown: Arc::default() }
    }

    /// The system, for the physics schedule.
    pub fn whistle(&self, tick: &mut Tick) {
        if self.is_last(tick.elapsed(), tick.delta()) {
            tick.pause();
            self.blow(tick.elapsed());
        }
    }

    /// Call it before the first frame. A run that is shorter than a step is over at once.
    pub fn start(&self, game: &Handle<Match>) {
        self.game.get_or_init(|| game.downgrade());
        let elapsed = game.status().elapsed();
        if self.is_last(elapsed, PHYSICS_RATE.periods(1)) {
            self.blow(elapsed);
        }
    }

    /// If the whistle has gone, plays the rest, and says whether the match was paused before it.
    pub async fn finish(&self, game: &Handle<Match>) -> Result<Option<bool>, frameloop::Error> {
        let Some(&(reached, was_paused)) = self.blown.get() else { return Ok(None) };
        if reached < self.end {
            game.advance(self.end - reached).await?;
        }
        Ok(Some(was_paused))
    }

    fn is_last(&self, now: Duration, step: Duration) -> bool {
        // Steps differ in length by a nanosecond, and the next may be the shorter one.
        self.end.saturating_sub(now) < step.saturating_sub(Duration::from_nanos(1))
    }

    fn blow(&self, now: Duration) {
        let game = self.game.get().and_then(WeakHandle::upgrade);
        self.blown.get_or_init(|| (now, game.is_some_and(|game| game.status().is_paused())));
        self.stop.cancel();
    }
}
