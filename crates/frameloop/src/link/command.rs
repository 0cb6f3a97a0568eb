//! What a handle sends to the control actor.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::oneshot;

use crate::base::wait::BoxFuture;
use crate::body::Body;
use crate::{Error, Rate, Status};

pub(crate) type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub(crate) enum Command {
    /// The answer comes with what the caller must still wait for, such as a recording's flush.
    Change(Change, Reply<(Status, Option<BoxFuture<'static, ()>>)>),
    /// The number is how many interrupts the loop had seen when this was sent.
    Advance(Advance, u64, Reply<Status>),
    /// A closure over the loop, which answers by itself. The name is for the log.
    Call(&'static str, Box<dyn FnOnce(&mut Body) + Send>),
}

impl Command {
    /// Whether this cannot be served between the frames of an advance.
    pub fn waits_for_advance(&self) -> bool {
        matches!(self, Self::Advance(..) | Self::Change(Change::Pause | Change::Resume, _))
    }
}

/// The order of the variants and of their fields is part of the recording format: add new ones at the end.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "replay", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Change {
    Pause,
    Resume,
    Rate(Rate),
    Speed(f64),
    ScheduleRate(String, Rate),
    ScheduleEnabled(String, bool),
    SystemEnabled(String, bool),
    RootEnabled(String, bool),
}

pub(crate) enum Advance {
    By(Duration),
    Frames(u64),
    Steps(String, u64),
    /// This many frames, each begun by the script.
    #[cfg_attr(not(feature = "replay"), expect(dead_code))]
    Scripted(u64, Script),
}

/// Begins a frame, and returns the number of steps after which to cut it short.
pub(crate) type Script = Arc<dyn Fn(&mut Body) -> Result<Option<u64>, Error> + Send + Sync>;

impl fmt::Display for Advance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::By(delta) => write!(f, "advance({delta:?})"),
            Self::Frames(count) => write!(f, "advance_frames({count})"),
            Self::Steps(schedule, count) => write!(f, "advance_steps({schedule:?}, {count})"),
            Self::Scripted(count, _) => write!(f, "replay({count})"),
        }
    }
}
