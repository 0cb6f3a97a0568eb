use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::base::fence::{self, Panic};
use crate::base::log::OneLine;
use crate::model::{BoxError, Place, SystemInfo};

/// What a loop does when one of its systems panics, fails or times out. The fault is logged in any case, and never
/// touches another loop.
///
/// With the feature `serde`, it reads from `"stop"`, `"pause"` or `"continue"`, in any letter case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultPolicy {
    /// End the loop there. No further system runs, since the state may be half updated.
    #[default]
    Stop,
    /// Finish the frame and pause, as [`Tick::pause`](crate::Tick::pause) does, so that the state can be inspected.
    Pause,
    /// Go on with the next system.
    Continue,
}

crate::model::choices!(FaultPolicy, r#"a fault policy: "stop", "pause" or "continue""#, { Stop: "stop", Pause: "pause", Continue: "continue" });

/// A system's panic, error or timeout.
///
/// Panics are caught only with `panic = "unwind"`, which is Rust's default. A panic in other code that the application
/// supplies is no fault, and costs no loop a step. That covers a `tracing` subscriber (the stock one panics when its
/// disk is full), a metrics recorder, a waker and a destructor. A log line that a system writes itself is part of that
/// system.
#[derive(Clone, Debug)]
pub struct Fault(Arc<Details>);

#[derive(Debug)]
struct Details {
    system: SystemInfo,
    frame: u64,
    step: Option<u64>,
    cause: Cause,
}

/// The last copy of a fault can be dropped anywhere, also in an actor, and a system's error has a foreign destructor.
impl Drop for Details {
    fn drop(&mut self) {
        fence::discard(std::mem::replace(&mut self.cause, Cause::Timeout(Duration::ZERO)));
    }
}

impl Fault {
    pub(crate) fn new(system: SystemInfo, frame: u64, step: Option<u64>, cause: Cause) -> Self {
        Self(Arc::new(Details { system, frame, step, cause }))
    }

    /// The system's name.
    pub fn system(&self) -> &str {
        self.0.system.name()
    }

    /// Its stage or schedule.
    pub fn place(&self) -> &Place {
        self.0.system.place()
    }

    /// The frame in which it happened.
    pub fn frame(&self) -> u64 {
        self.0.frame
    }

    /// The step in which it happened, for a system on a schedule.
    pub fn step(&self) -> Option<u64> {
        self.0.step
    }

    /// What went wrong.
    pub fn cause(&self) -> &Cause {
        &self.0.cause
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "system {:?} ({}, ", self.system(), self.place())?;
        if let Some(step) = self.step() {
            write!(f, "step {step}, ")?;
        }
        write!(f, "frame {}) {}", self.frame(), self.cause())
    }
}

/// The source is the error that the system returned, if it did.
impl std::error::Error for Fault {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.cause().source()
    }
}

/// How a user's code went wrong. It displays on one line, with control characters escaped, and with up to 2,000
/// characters of the message.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Cause {
    /// It panicked with this message.
    Panic(String),
    /// It returned this error.
    Error(Arc<dyn std::error::Error + Send + Sync>),
    /// It was still waiting after its timeout, and was cancelled.
    Timeout(Duration),
    /// The loop was ending, and it was still waiting after this grace period, so it was cancelled.
    Cancelled(Duration),
}

impl Cause {
    pub(crate) fn from_error(error: BoxError) -> Self {
        Self::Error(error.into())
    }

    /// What came of fenced code that can also fail.
    pub(crate) fn of(result: Result<Result<(), BoxError>, Panic>) -> Result<(), Self> {
        result?.map_err(Self::from_error)
    }
}

impl std::error::Error for Cause {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        if let Self::Error(error) = self { Some(&**error) } else { None }
    }
}

impl From<Panic> for Cause {
    fn from(Panic(message): Panic) -> Self {
        Self::Panic(message)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panic(message) => write!(f, "panicked: {}", OneLine(message)),
            Self::Error(error) => write!(f, "failed: {}", OneLine(&message_of(error.as_ref()))),
            Self::Timeout(limit) => write!(f, "timed out after {limit:?}"),
            Self::Cancelled(grace) => write!(f, "was cancelled, still waiting after the grace period of {grace:?}"),
        }
    }
}

/// Why a [`Job`](crate::Job)'s work gave no result. It is plain data, so that a replay's handler gets the same. A
/// message is one line, of up to 2,000 characters.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum JobError {
    // The variants are part of the file format.
    /// It returned an error with this message.
    #[error("the job failed: {0}")]
    Failed(String),
    /// It panicked with this message.
    #[error("the job panicked: {0}")]
    Panicked(String),
    /// It was not done after [its timeout](crate::Job::with_timeout).
    #[error("the job timed out after {0:?}")]
    TimedOut(Duration),
}

impl JobError {
    pub(crate) fn of(cause: Cause) -> Self {
        let error = match &cause {
            Cause::Error(error) => Self::Failed(OneLine(&message_of(error.as_ref())).to_string()),
            Cause::Panic(message) => Self::Panicked(OneLine(message).to_string()),
            Cause::Timeout(limit) | Cause::Cancelled(limit) => Self::TimedOut(*limit),
        };
        fence::discard(cause);
        error
    }
}

fn message_of(error: &(dyn std::error::Error + 'static)) -> String {
    fence::catch(|| with_sources(error)).unwrap_or_else(|_| "(an error that cannot be shown)".into())
}

fn with_sources(error: &(dyn std::error::Error + 'static)) -> String {
    const MAX_SOURCES: usize = 8;
    let mut message = error.to_string();
    for source in std::iter::successors(error.source(), |&error| error.source()).take(MAX_SOURCES) {
        let text = source.to_string();
        if !message.contains(&text) {
            message = format!("{message}: {text}");
        }
    }
    message
}
