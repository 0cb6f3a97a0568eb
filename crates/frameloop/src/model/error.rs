pub(super) mod ending;
pub(super) mod fault;
pub(super) mod replay_error;

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::{Cause, EndReason, Fault, PortKind, Stage, TimeError};

/// Any error, as systems return it.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The longest name of a loop, schedule, system, root or input, in bytes. Names go into logs, URLs and files.
const MAX_NAME_BYTES: usize = 256;

/// Why a command or a spawn failed.
///
/// Variants may gain fields, so match them with braces: `Error::NotPaused { .. }`. Fields that hold a phrase are for
/// people to read, and their wording may change.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Only a paused loop can be advanced or rewound.
    #[error("the loop is not paused: pause it before advancing it, or rewinding it")]
    #[non_exhaustive]
    NotPaused {},
    /// The loop's [gate](crate::Builder::gate) was shut when an advance was to start a frame. Earlier frames stand.
    #[error("the loop's gate is shut, so no frame can start")]
    #[non_exhaustive]
    Gated {},
    /// The loop has ended, and not by a fault.
    #[error("the loop has ended: {reason}")]
    #[non_exhaustive]
    Ended {
        /// Why it ended.
        reason: EndReason,
    },
    /// A system's fault ended the loop, or paused it during the caller's advance.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// An advance stopped before its end. What it had run by then stands.
    #[error("the advance was cut short at {elapsed:?} of simulated time: {by}")]
    #[non_exhaustive]
    AdvanceCut {
        /// What cut it.
        by: CutBy,
        /// The simulated time that the loop reached.
        elapsed: Duration,
    },
    /// A system or an end hook awaited its own loop, which is waiting for it in turn.
    #[error("a system cannot wait for its own loop: use tick.pause(), tick.stop(), tick.set_speed() or tick.spawn()")]
    #[non_exhaustive]
    OwnLoop {},
    /// The closure given to [`with`](crate::Handle::with) or [`update`](crate::Handle::update) panicked. The loop
    /// goes on.
    #[error("the closure {0}")]
    Closure(#[source] Cause),
    /// The end hook failed.
    #[error("the end hook {0}")]
    EndHook(#[source] Cause),
    /// An [attachment](crate::Attachment) does not fit the loop.
    #[error("{problem}")]
    #[non_exhaustive]
    Attachment {
        /// What is wrong, and what would be right.
        problem: String,
    },
    /// A bad rate, speed, length of time or schedule name.
    #[error(transparent)]
    Time(#[from] TimeError),
    /// No system, root or port has this name.
    #[error("no {kind} named {name:?} (known: {})", known.join(", "))]
    #[non_exhaustive]
    UnknownName {
        /// What was looked for, such as "system".
        kind: &'static str,
        /// The name that was given.
        name: String,
        /// The names that exist.
        known: Vec<String>,
    },
    /// Two systems, roots or ports of one kind in a loop, or two loops on one host, have the same name.
    #[error("the {kind} name {name:?} is used twice: give each {kind} a name of its own")]
    #[non_exhaustive]
    RepeatedName {
        /// What has the name, such as "system".
        kind: &'static str,
        /// The repeated name.
        name: String,
    },
    /// A setting is outside its range.
    #[error("{setting} is {given}, but must be from {min} to {max}")]
    #[non_exhaustive]
    OutOfRange {
        /// Which setting.
        setting: String,
        /// The value that was given.
        given: usize,
        /// The least that is allowed.
        min: usize,
        /// The most that is allowed.
        max: usize,
    },
    /// The port has a handler already, or belongs to another loop, which may have ended.
    #[error("the {kind} {name:?} is already in use: a port has one loop and one handler, so make a new one")]
    #[non_exhaustive]
    PortInUse {
        /// What it is.
        kind: PortKind,
        /// Its name.
        name: String,
    },
    /// A port was looked up with another type than that of its values.
    #[error("the {kind} {name:?} carries {has}, not {asked}")]
    #[non_exhaustive]
    WrongPortType {
        /// What it is.
        kind: PortKind,
        /// Its name.
        name: String,
        /// The name of its values' type.
        has: &'static str,
        /// The name of the type that was asked for.
        asked: &'static str,
    },
    /// A step input's handler was placed in a stage, where there are no steps.
    #[error("the step input {name:?} is handled in {stage}, which takes no steps: name a schedule")]
    #[non_exhaustive]
    NeedsSchedule {
        /// The step input's name.
        name: String,
        /// Where it was placed.
        stage: Stage,
    },
    /// What [`Root::after`](crate::Root::after) and [`before`](crate::Root::before) ask for cannot all hold.
    #[error("the order has a cycle: {}", cycle(names))]
    #[non_exhaustive]
    OrderCycle {
        /// Roots or systems, each of which must run before the next, and the last before the first.
        names: Vec<String>,
    },
    /// There are as many loops on the host, background tasks, sleepers, timers or seats as are allowed.
    #[error("no room: the limit of {limit} {what} is reached")]
    #[non_exhaustive]
    Full {
        /// What there are too many of.
        what: &'static str,
        /// How many are allowed.
        limit: usize,
    },
    /// The host has been shut down.
    #[error("the host has been shut down, and takes no new loops")]
    #[non_exhaustive]
    HostShutDown {},
    /// There is no tokio runtime here, or it lacks a driver.
    #[error("frameloop needs {needs}")]
    #[non_exhaustive]
    NoRuntime {
        /// What is missing.
        needs: &'static str,
    },
    /// A recording or a snapshot cannot be made, read or replayed.
    #[cfg(feature = "replay")]
    #[error(transparent)]
    Replay(#[from] super::ReplayError),
    /// A host has shut down, but these loops that were to be saved at their end were not.
    #[error("{}", not_saved(loops, *unlisted))]
    #[non_exhaustive]
    NotSaved {
        /// Each loop's name with the cause, in the order in which they ended.
        loops: Vec<(String, Error)>,
        /// How many more there were than the 65,536 that a host remembers.
        unlisted: u64,
    },
    /// The system refused a thread or a timer.
    #[error("could not {action}: {error}")]
    #[non_exhaustive]
    Io {
        /// What was tried.
        action: &'static str,
        /// What the system said.
        error: Arc<io::Error>,
    },
}

fn cycle(names: &[String]) -> String {
    names.iter().chain(names.first()).map(|name| format!("{name:?}")).collect::<Vec<_>>().join(" before ")
}

fn not_saved(loops: &[(String, Error)], unlisted: u64) -> String {
    const SHOWN: usize = 10;
    let mut shown: Vec<_> = loops.iter().take(SHOWN).map(|(name, error)| format!("{name:?} ({error})")).collect();
    let more = unlisted + loops.len().saturating_sub(SHOWN) as u64;
    shown.extend((more > 0).then(|| format!("{more} more")));
    format!("the host has shut down, but these loops were not saved: {}", shown.join(", "))
}

impl Error {
    pub(crate) fn io(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::Io { action, error: error.into() }
    }
}

pub(crate) fn check_range(setting: impl fmt::Display, given: usize, min: usize, max: usize) -> Result<(), Error> {
    if (min..=max).contains(&given) {
        Ok(())
    } else {
        Err(Error::OutOfRange { setting: setting.to_string(), given, min, max })
    }
}

pub(crate) fn check_name(kind: &str, name: &str) -> Result<(), Error> {
    check_range(format_args!("the length of the {kind}'s name in bytes"), name.len(), 1, MAX_NAME_BYTES)
}

/// What cut an advance short.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum CutBy {
    /// [`Handle::interrupt`](crate::Handle::interrupt).
    Interrupt,
    /// [`Tick::pause`](crate::Tick::pause).
    Pause,
    /// The loop is ending.
    End(EndReason),
}

impl fmt::Display for CutBy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Interrupt => f.write_str("it was interrupted"),
            Self::Pause => f.write_str("a system paused the loop"),
            Self::End(reason) => write!(f, "the loop is ending: {reason}"),
        }
    }
}
