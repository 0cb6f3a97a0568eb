//! What every loop needs: systems, ports, rates, and its start.

use std::time::Duration;

use super::Builder;
use crate::api::launch::launch;
use crate::api::systems::{common_system_methods, further_system_methods};
use crate::api::{Host, Loop, Root, SpawnError};
use crate::model::{BoxError, Control, FIXED, JobError, Place, Rate, SendFn, Stage, System, Tick, typed};
use crate::ports::{Input, Job, Output, StepInput};
use crate::sim::{Condition, Declared, Run};

/// # The basics
impl<S: Send + 'static> Builder<S> {
    common_system_methods!();

    /// Names the loop, for logs and for [`Host::find`]. The default is `loop-1`, `loop-2` and so on.
    pub fn name(self, name: impl AsRef<str>) -> Self {
        self.set(|settings| settings.name = Some(name.as_ref().into()))
    }

    /// Sets the frame rate. The default is 60 Hz.
    ///
    /// Frame n is due n / rate after [`spawn`](Self::spawn). A delta comes from these deadlines and not from wake-ups,
    /// so a schedule at the frame rate takes exactly one step in every frame that is on time, also after a pause, a
    /// stall or an advance.
    pub fn rate(self, rate: Rate) -> Self {
        self.rule(|rules| rules.rate = rate)
    }

    /// Declares a schedule, whose step n is due at n / rate of simulated time.
    ///
    /// Schedules interleave by due time, and steps that are due at the same time run in the order declared. The
    /// sequence of steps is therefore the same however time was cut into frames.
    ///
    /// The schedule "fixed" needs no declaration: it exists, at the builder's rate, from where a system first uses it,
    /// or if there is no other.
    pub fn schedule(self, name: impl AsRef<str>, rate: Rate) -> Self {
        self.rule(|rules| rules.schedules.push((name.as_ref().into(), rate)))
    }

    /// Starts the loop paused.
    pub fn paused(self) -> Self {
        self.rule(|rules| rules.paused = true)
    }

    /// Starts the loop. Its first frame is due one period from now.
    ///
    /// The plain loops of one runtime share actors as a [`Host`]'s do, and those exit with the last of them.
    ///
    /// # Errors
    ///
    /// If a name is unknown, repeated, empty or over 256 bytes, the order has a cycle, a port is already in use,
    /// a setting is out of range, or there is no tokio runtime with timers. The builder's inputs then keep their
    /// values, and can be used again. The error [holds the state](SpawnError::into_state), and `?` converts it to an
    /// [`Error`](crate::Error).
    pub fn spawn(self) -> Result<Loop<S>, SpawnError<S>> {
        launch(self, None)
    }

    /// Starts the loop on a host's shared actors.
    ///
    /// # Errors
    ///
    /// As [`spawn`](Self::spawn); and if the host is full or shut down, or has a loop of this name.
    pub fn spawn_on(self, host: &Host) -> Result<Loop<S>, SpawnError<S>> {
        launch(self, Some(host))
    }
}

/// # More systems and ports
impl<S: Send + 'static> Builder<S> {
    further_system_methods!();

    /// Adds a root's systems, which work on the part of the state that `part` picks.
    ///
    /// Those in [`Stage::Fixed`] run on the schedule "fixed". If the game's own schedules are all named, that makes one
    /// more, with a warning in the log: see [`mount_on`](Self::mount_on).
    pub fn mount<T: Send + 'static>(
        self,
        root: Root<T>,
        part: impl Fn(&mut S) -> &mut T + Clone + Send + 'static,
    ) -> Self {
        self.mount_on(FIXED, root, part)
    }

    /// Like [`mount`](Self::mount), and puts the root's systems in [`Stage::Fixed`] on this schedule.
    pub fn mount_on<T: Send + 'static>(
        mut self,
        schedule: impl AsRef<str>,
        root: Root<T>,
        part: impl Fn(&mut S) -> &mut T + Clone + Send + 'static,
    ) -> Self {
        for system in root.mount(&mut self.rules, schedule.as_ref(), part) {
            self = self.declare(system);
        }
        self
    }
}
