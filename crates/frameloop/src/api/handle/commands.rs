//! The commands that change a setting.

use super::Handle;
use crate::link::Command;
use crate::model::{CatchUp, Change, Error, Rate, SavedCatchUp, Status};

/// # Further settings
impl<S: ?Sized> Handle<S> {
    pub(super) async fn change(&self, change: Change) -> Result<Status, Error> {
        let (status, flush) = self.ask(|reply| Command::Change { change, reply }).await?;
        if let Some(flush) = flush {
            flush.await;
        }
        Ok(status)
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

    /// Switches a schedule on or off. It keeps its beat, and the steps that fall due while it is off are neither run
    /// nor made up.
    ///
    /// # Errors
    ///
    /// If there is no such schedule; and those of [every command](Handle#errors).
    pub async fn set_schedule_enabled(&self, schedule: impl AsRef<str>, enabled: bool) -> Result<Status, Error> {
        self.change(Change::ScheduleEnabled(schedule.as_ref().into(), enabled)).await
    }

    /// Switches a system on or off. A port's handler is a system too, with [a name](crate::SystemInfo::name) such as
    /// `input:moves`. An input's values wait while its handler is off.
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
