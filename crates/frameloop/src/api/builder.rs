// rustdoc lists the methods in this order.
mod basics;
mod options;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::driver::EndHook;
use crate::link::Gate;
use crate::model::{FIXED, Pacing};
use crate::sim::{Declared, Rules};
#[cfg(feature = "replay")]
use crate::storage::setup::StorageSetup;

/// Long enough for a database write, and well inside the 30 s that orchestrators allow between SIGTERM and SIGKILL.
const DEFAULT_GRACE: Duration = Duration::from_secs(5);

/// Enough for a burst of saves, and few enough that a stalled database shows up as an error, not as growing memory.
const DEFAULT_MAX_TASKS: usize = 64;

/// Describes a loop. Start with [`Loop::builder`](crate::Loop::builder), and end with [`spawn`](Self::spawn), which checks it all.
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

impl<S> fmt::Debug for Builder<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = &self.settings.name;
        let Rules { rate, schedules, .. } = &*self.rules;
        let mut builder = f.debug_struct("Builder");
        builder.field("name", name).field("rate", rate).field("schedules", schedules).finish_non_exhaustive()
    }
}
