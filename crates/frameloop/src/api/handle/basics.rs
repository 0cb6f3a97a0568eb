//! What most programs do with a handle.

use std::time::Duration;

use super::Handle;
use crate::base::shield::shield;
use crate::link::Command;
use crate::model::{Change, EndReason, Ending, Error, Rate, Status, typed};
use crate::sim::{Advance, Look, Sim};

/// # The basics
impl<S: ?Sized> Handle<S> {
    /// The status after the last frame or command. It answers even while a system is stuck, or the loop has ended, so
    /// it can be one frame behind.
    pub fn status(&self) -> Status {
        self.link().status()
    }

    /// Stops everything: once this answers, no system runs and no timer wakes. Pausing a paused loop does nothing.
    ///
    /// # Errors
    ///
    /// Those of [every command](Handle#errors).
    pub async fn pause(&self) -> Result<Status, Error> {
        self.change(Change::Pause).await
    }

    /// Goes on with the rest of the interrupted period. The paused time never shows in a delta. Resuming a running
    /// loop does nothing.
    ///
    /// # Errors
    ///
    /// Those of [every command](Handle#errors).
    pub async fn resume(&self) -> Result<Status, Error> {
        self.change(Change::Resume).await
    }

    /// Runs one frame of exactly `delta` on a paused loop, which stays paused. The delta is never scaled, clamped or
    /// dropped, and may be zero.
    ///
    /// A `Duration` cannot hold 1/60 s, so a frame that would end under a nanosecond short of a step goes on to it.
    ///
    /// A long advance takes constant memory and lets other loops run. [`Status::advancing_to`] shows its progress.
    ///
    /// # Errors
    ///
    /// [`Error::NotPaused`]; [`Error::Time`] if it would pass 500 years; [`Error::AdvanceCut`] if it was cut short;
    /// [`Error::Fault`] if a fault stopped or paused it; and those of [every command](Handle#errors).
    ///
    /// # Cancel safety
    ///
    /// This and the other advances run on if their future is dropped. Use [`interrupt`](Self::interrupt) to stop one.
    pub async fn advance(&self, delta: Duration) -> Result<Status, Error> {
        self.run_advance(Advance::By(delta)).await
    }

    /// Runs `count` frames of one period each on a paused loop, unscaled and as fast as they go.
    ///
    /// A command that arrives meanwhile is served after the frame under way, and one that was queued before the advance
    /// began after at most 256 frames. `pause`, `resume` and other advances wait for the end, and so does whatever
    /// comes after them.
    ///
    /// # Errors
    ///
    /// As [`advance`](Self::advance).
    pub async fn advance_frames(&self, count: u64) -> Result<Status, Error> {
        self.run_advance(Advance::Frames(count)).await
    }

    /// Changes the frame rate, and no schedule's.
    ///
    /// The next frame is due one new period after the last. If that has passed it is due at once, and covers the whole
    /// time since the last, so that there is no burst and no time is lost.
    ///
    /// # Errors
    ///
    /// Those of [every command](Handle#errors).
    pub async fn set_rate(&self, rate: Rate) -> Result<Status, Error> {
        self.change(Change::Rate(rate)).await
    }

    /// Changes how many steps run, never their size, from the next frame on. The speed is rounded to millionths. At
    /// speed 0, frames go on with a zero delta and no steps.
    ///
    /// # Errors
    ///
    /// If `speed` is not from 0 to 10,000; and those of [every command](Handle#errors).
    pub async fn set_speed(&self, speed: f64) -> Result<Status, Error> {
        self.change(Change::Speed(speed)).await
    }

    /// Asks the loop to end, as [`Loop::shutdown`](crate::Loop::shutdown) does, and returns at once.
    pub fn stop(&self) {
        self.link().end(EndReason::Shutdown);
    }

    /// Waits until the loop has ended, and its background tasks and end hook are through.
    ///
    /// # Errors
    ///
    /// [`Error::OwnLoop`] in one of the loop's own systems, or in its end hook.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it changes nothing.
    pub async fn ended(&self) -> Result<Ending, Error> {
        self.link().check_outside()?;
        Ok(shield(self.link().life.finished()).await)
    }
}

/// # Reading and changing the state
impl<S: Send + 'static> Handle<S> {
    /// Reads the state between frames. The closure runs on a worker thread while the loop waits, so keep it short.
    ///
    /// # Errors
    ///
    /// [`Error::Closure`] if it panics, which fails this call alone; and those of [every command](Handle#errors).
    pub async fn with<R: Send + 'static>(&self, read: impl FnOnce(&S) -> R + Send + 'static) -> Result<R, Error> {
        self.call("with", |sim, _| sim.read(|state| read(typed(state)))).await
    }

    /// Changes the state between frames. The closure runs on a worker thread while the loop waits, so keep it short.
    ///
    /// # Errors
    ///
    /// [`Error::Closure`] if it panics, which fails this call alone; and those of [every command](Handle#errors).
    pub async fn update<R: Send + 'static>(
        &self,
        change: impl FnOnce(&mut S) -> R + Send + 'static,
    ) -> Result<R, Error> {
        let update = |sim: &mut Sim, _| sim.update(|state| change(typed(state)));
        self.ask(|reply| Command::call("update", |sim| sim.is_slow(Look::Update), update, reply)).await
    }
}
