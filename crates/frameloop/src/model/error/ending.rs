use std::fmt;
use std::sync::Arc;

use crate::model::{Error, Fault};

/// What first asked a loop to end.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum EndReason {
    /// [`Loop::shutdown`](crate::Loop::shutdown), [`Handle::stop`](crate::Handle::stop) or
    /// [`Host::shutdown`](crate::Host::shutdown).
    Shutdown,
    /// Its [`CancellationToken`](crate::Builder::cancel_on).
    Cancelled,
    /// A system's [`Tick::stop`](crate::Tick::stop), or [`Builder::stop_at`](crate::Builder::stop_at).
    Finished,
    /// The match goes on elsewhere: `Handle::snapshot_and_stop`, or the shutdown of the host of a loop that has a keeper.
    HandedOver,
    /// The [`Loop`](crate::Loop) and all its handles were dropped.
    Dropped,
    /// A system's fault.
    Fault,
    /// The tokio runtime shut down, and took the state with it. A loop that saves itself has done so first.
    RuntimeGone,
    /// One of its actors panicked, which is a bug in frameloop, and ends all the loops that share its clock. No end
    /// hook has run, and nothing has been saved, but [`join`](crate::Loop::join) hands the state back. The next spawn
    /// starts new actors, and a host's `shutdown` still returns.
    ActorPanicked,
    /// [`Handle::abandon`](crate::Handle::abandon): the match goes on elsewhere from an earlier point, so this state is
    /// not to be kept.
    Abandoned,
    /// It had finished or been stopped, but its keeper, such as a cluster's node, could not store its final state. So the match
    /// has no result.
    NotSaved,
}

impl fmt::Display for EndReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Shutdown => "it was shut down",
            Self::Cancelled => "its token was cancelled",
            Self::Finished => "it stopped itself",
            Self::HandedOver => "it was handed over in a snapshot",
            Self::Abandoned => "it was abandoned, and the match goes on elsewhere",
            Self::NotSaved => "its final state was not saved",
            Self::Dropped => "all its handles were dropped",
            Self::Fault => "a system had a fault",
            Self::ActorPanicked => "one of its actors panicked",
            Self::RuntimeGone => "its runtime shut down",
        })
    }
}

/// How a loop ended.
#[derive(Clone, Debug)]
pub struct Ending {
    pub(crate) reason: EndReason,
    pub(crate) fault: Option<Fault>,
    pub(crate) half_updated: bool,
    pub(crate) hook_error: Option<Arc<Error>>,
}

impl Ending {
    pub(crate) fn new(reason: EndReason, fault: Option<Fault>, half_updated: bool) -> Self {
        Self { reason, fault, half_updated, hook_error: None }
    }

    /// What first asked the loop to end; or, if it has a keeper, what that says has become of the match.
    pub fn reason(&self) -> EndReason {
        self.reason
    }

    /// The fault that broke off the last frame. A loop that was ending for another reason can have one too.
    pub fn fault(&self) -> Option<&Fault> {
        self.fault.as_ref()
    }

    /// Whether any code ever stopped half way through changing the state: a fault under any
    /// [`FaultPolicy`](crate::FaultPolicy), or a panic in an [`update`](crate::Handle::update).
    pub fn may_be_half_updated(&self) -> bool {
        self.half_updated
    }

    /// The first of its end hooks that has failed, panicked or been cancelled. The hooks themselves see none.
    pub fn hook_error(&self) -> Option<&Error> {
        self.hook_error.as_deref()
    }

    /// What a command to the ended loop is told.
    pub(crate) fn error(&self) -> Error {
        self.fault.clone().map_or(Error::Ended { reason: self.reason }, Error::Fault)
    }
}
