//! The commands that change a setting or reach the state.

use super::Handle;
use crate::link::Command;
use crate::model::{CatchUp, Change, Error, Rate, SavedCatchUp, Status, typed};
use crate::sim::{Look, Sim};

impl<S: ?Sized> Handle<S> {
    async fn change(&self, change: Change) -> Result<Status, Error> {
        let (status, rest) = self.ask(|reply| Command::Change(change, reply)).await?;
        for rest in rest {
            rest.await;
        }
        Ok(status)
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

    /// Changes how many steps run, never their size, from the next frame on. At speed 0, frames go on with a zero
    /// delta and no steps.
    ///
    /// # Errors
    ///
    /// If `speed` is not from 0 to 10,000; and those of [every command](Handle#errors).
    pub async fn set_speed(&self, speed: f64) -> Result<Status, Error> {
        self.change(Change::Speed(speed)).await
    }

    /// Changes what a late frame does, from the next frame on. A snapshot keeps the change.
    ///
    /// # Errors
    ///
    /// Those of [every command](Handle#errors).
    pub async fn set_catch_up(&self, catch_up: CatchUp) -> Result<Status, Error> {
        self.change(Change::CatchUp(SavedCatchUp::of(catch_up))).await
    }

    /// Changes one schedule's rate. Its next step is due one new period after its last, or at once if that has passed.
    ///
    /// # Errors
    ///
    /// If there is no such schedule; and those of [every command](Handle#errors).
    pub async fn set_schedule_rate(&self, schedule: impl AsRef<str>, rate: Rate) -> Result<Status, Error> {
        self.change(Change::ScheduleRate(schedule.as_ref().into(), rate)).await
    }

    /// Switches a schedule on or off. The steps that fall due while it is off are neither run nor made up.
    ///
    /// # Errors
    ///
    /// If there is no such schedule; and those of [every command](Handle#errors).
    pub async fn set_schedule_enabled(&self, schedule: impl AsRef<str>, enabled: bool) -> Result<Status, Error> {
        self.change(Change::ScheduleEnabled(schedule.as_ref().into(), enabled)).await
    }

    /// Switches a system on or off. An input's handler is named `input:NAME`, and its values wait while it is off.
    ///
    /// # Errors
    ///
    /// If there is no such system; and those of [every command](Handle#errors).
    pub async fn set_system_enabled(&self, system: impl AsRef<str>, enabled: bool) -> Result<Status, Error> {
        self.change(Change::SystemEnabled(system.as_ref().into(), enabled)).await
    }

    /// Switches a [`Root`](crate::Root) on or off. Its systems keep their own switches.
    ///
    /// # Errors
    ///
    /// If there is no such root; and those of [every command](Handle#errors).
    pub async fn set_root_enabled(&self, root: impl AsRef<str>, enabled: bool) -> Result<Status, Error> {
        self.change(Change::RootEnabled(root.as_ref().into(), enabled)).await
    }
}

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
        self.ask(|reply| Command::call("update", |sim| sim.has_slow_listener(Look::Update), update, reply)).await
    }
}
