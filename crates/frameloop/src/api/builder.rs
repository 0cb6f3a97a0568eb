use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::launch::launch;
use super::systems::{common_system_methods, further_system_methods};
use super::{Host, Loop, Root, SpawnError};
use crate::driver::EndHook;
use crate::link::Gate;
use crate::model::{BoxError, Control, FIXED, JobError, Pacing, Place, Rate, SendFn, Stage, System, Tick, typed};
use crate::ports::{Input, Job, Output, StepInput};
use crate::sim::{Condition, Declared, Rules, Run};
#[cfg(feature = "replay")]
use crate::storage::setup::StorageSetup;

/// Long enough for a database write, and well inside the 30 s that orchestrators allow between SIGTERM and SIGKILL.
const DEFAULT_GRACE: Duration = Duration::from_secs(5);

/// Enough for a burst of saves, and few enough that a stalled database shows up as an error, not as growing memory.
const DEFAULT_MAX_TASKS: usize = 64;

/// Describes a loop. Start with [`Loop::builder`], and end with [`spawn`](Self::spawn), which checks it all.
///
/// The methods are listed by task, and most loops need only [the first few](#the-basics). The others are for
/// [further kinds of system](#more-systems-and-ports), [time](#time), [faults and the end](#faults-and-the-end),
/// [threads](#threads-and-pacing) and [measuring](#measuring). The feature `replay` adds saving, upgrading, recording and the past.
#[must_use = "a builder does nothing until it is spawned"]
pub struct Builder<S> {
    pub(crate) state: S,
    pub(super) systems: Vec<Declared>,
    /// Boxed, since each method moves the builder.
    pub(crate) rules: Box<Rules>,
    pub(crate) settings: Box<RunSettings>,
}

/// How a loop is run, as opposed to what it computes.
pub(crate) struct RunSettings {
    pub name: Option<Arc<str>>,
    pub own_thread: bool,
    pub may_block: bool,
    pub pacing: Option<Pacing>,
    pub profile: bool,
    pub label_metrics: bool,
    pub gate: Option<Gate>,
    pub grace: Duration,
    pub max_tasks: usize,
    pub token: Option<CancellationToken>,
    pub on_end: Vec<EndHook>,
    #[cfg(feature = "replay")]
    pub storage: Option<Box<StorageSetup>>,
}

impl<S: Send + 'static> Builder<S> {
    pub(super) fn new(state: S) -> Self {
        let settings = RunSettings {
            name: None,
            own_thread: false,
            may_block: false,
            pacing: None,
            profile: false,
            label_metrics: false,
            gate: None,
            grace: DEFAULT_GRACE,
            max_tasks: DEFAULT_MAX_TASKS,
            token: None,
            on_end: Vec::new(),
            #[cfg(feature = "replay")]
            storage: None,
        };
        Self { state, systems: Vec::new(), rules: Box::default(), settings: Box::new(settings) }
    }

    fn set(mut self, change: impl FnOnce(&mut RunSettings)) -> Self {
        change(&mut self.settings);
        self
    }

    #[cfg(feature = "replay")]
    pub(crate) fn storage(mut self, change: impl FnOnce(&mut StorageSetup)) -> Self {
        change(self.settings.storage.get_or_insert_default());
        self
    }

    fn rule(mut self, change: impl FnOnce(&mut Rules)) -> Self {
        change(&mut self.rules);
        self
    }

    pub(super) fn declare(mut self, system: Declared) -> Self {
        if system.info.place().schedule() == Some(FIXED) {
            self.rules.fixed_position.get_or_insert(self.rules.schedules.len());
        }
        self.systems.push(system);
        self
    }
}

/// # The basics
impl<S: Send + 'static> Builder<S> {
    common_system_methods!();

    /// Names the loop, for logs and for [`Host::find`]. The default is `loop-1`, `loop-2` and so on.
    pub fn name(self, name: impl AsRef<str>) -> Self {
        self.set(|settings| settings.name = Some(name.as_ref().into()))
    }

    /// Sets the frame rate. The default is 60 Hz.
    pub fn rate(self, rate: Rate) -> Self {
        self.rule(|rules| rules.rate = rate)
    }

    /// Declares a schedule. Steps that are due at the same time run in the order declared.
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

// rustdoc lists methods in the order of the source.
mod options;

impl<S> fmt::Debug for Builder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.settings.name;
        let Rules { rate, schedules, .. } = &*self.rules;
        let mut builder = f.debug_struct("Builder");
        builder.field("name", name).field("rate", rate).field("schedules", schedules).finish_non_exhaustive()
    }
}
