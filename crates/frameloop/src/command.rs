//! What a handle sends to the control actor.

use std::time::Duration;

use tokio::sync::oneshot;

use crate::body::Body;
use crate::wait::BoxFuture;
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

#[derive(Clone, Debug, PartialEq)]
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

#[derive(Debug)]
pub(crate) enum Advance {
    By(Duration),
    Frames(u64),
    Steps(String, u64),
    /// This many frames, each begun by the function. It returns the number of steps after which to cut the frame.
    #[cfg_attr(not(feature = "replay"), expect(dead_code))]
    Scripted(u64, fn(&mut Body) -> Result<Option<u64>, Error>),
}
