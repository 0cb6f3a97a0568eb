use std::fmt;
use std::time::Duration;

use crate::model::{Error, SystemInfo};

/// What a loop is doing right now, from [`Handle::health`](crate::Handle::health).
///
/// It is read without asking any actor, so it answers while a system hangs or blocks its thread. It displays as a
/// sentence, such as `in system "save" (stage After) for 3.2s`.
#[derive(Clone, Debug)]
pub struct Health {
    pub(crate) busy: Option<Busy>,
    pub(crate) busy_for: Duration,
    pub(crate) overdue: Duration,
    pub(crate) blocker: Option<SystemInfo>,
    pub(crate) save_error: Option<Error>,
}

#[derive(Clone, Debug)]
pub(crate) enum Busy {
    System(SystemInfo),
    Closure,
}

impl Health {
    /// The system that is running or waiting.
    pub fn system(&self) -> Option<&SystemInfo> {
        match &self.busy {
            Some(Busy::System(system)) => Some(system),
            _ => None,
        }
    }

    /// How long that system, or a closure given to `with` or `update`, has been at it.
    ///
    /// To spare quick systems a reading of the clock each, the count for one of them may start with its frame.
    pub fn busy_for(&self) -> Duration {
        self.busy_for
    }

    /// How long the unfinished frame has been due. It also grows while no worker thread is free.
    pub fn overdue(&self) -> Duration {
        self.overdue
    }

    /// The system that has lately blocked its thread, while the loop's frames run on other threads for that reason.
    pub fn blocker(&self) -> Option<&SystemInfo> {
        self.blocker.as_ref()
    }

    /// Why the loop's latest save did not land; see [`Status::save_error`](crate::Status::save_error).
    pub fn save_error(&self) -> Option<&Error> {
        self.save_error.as_ref()
    }

    /// Whether the loop has been in one system or closure for `limit` or longer.
    pub fn is_stuck(&self, limit: Duration) -> bool {
        self.busy.is_some() && self.busy_for >= limit
    }
}

impl fmt::Display for Health {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.busy {
            Some(Busy::System(system)) => {
                write!(f, "in system {:?} ({}) for {:.1?}", system.name(), system.place(), self.busy_for)
            }
            Some(Busy::Closure) => write!(f, "in a closure given to with or update for {:.1?}", self.busy_for),
            None if self.overdue.is_zero() => f.write_str("between frames"),
            None => write!(f, "waiting for its actors, {:.1?} overdue", self.overdue),
        }?;
        if let Some(system) = &self.blocker {
            write!(f, "; on other threads, since system {:?} blocks", system.name())?;
        }
        if let Some(error) = &self.save_error {
            write!(f, "; not saved: {error}")?;
        }
        Ok(())
    }
}
