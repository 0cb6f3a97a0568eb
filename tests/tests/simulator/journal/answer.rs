//! What a loop tells its callers, in the terms that the model predicts.

use frameloop::replay::ReplayError;
use frameloop::{Cause, CutBy, EndReason, Error, Fault, Rate, Status, TimeError};

use crate::plan::LoopPlan;

/// The part of a status that the model predicts.
#[derive(Clone, Debug, PartialEq)]
pub struct Facts {
    pub frame: u64,
    pub branch: u64,
    pub elapsed_ns: u64,
    pub dropped_ns: u64,
    pub rate: Rate,
    pub speed: i64,
    pub paused: bool,
    /// Left out for a loop with a gate, whose mode depends on when it has last looked at that.
    pub idle: bool,
    pub faults: u64,
    /// Steps, rate and switch.
    pub schedules: Vec<(u64, Rate, bool)>,
}

impl Facts {
    pub fn of(status: &Status, plan: &LoopPlan) -> Box<Self> {
        Box::new(Self {
            frame: status.frame(),
            branch: status.branch(),
            elapsed_ns: status.elapsed().as_nanos() as u64,
            dropped_ns: status.dropped().as_nanos() as u64,
            rate: status.rate(),
            speed: (status.speed() * 1e3).round() as i64,
            paused: status.is_paused(),
            idle: status.is_idle() && !plan.has_gate,
            faults: status.faults(),
            schedules: status.schedules().iter().map(|s| (s.steps(), s.rate(), s.is_enabled())).collect(),
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Why {
    Panic,
    Error,
    Timeout,
    Cancelled,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Status(Box<Facts>),
    Digest(u64),
    Slept,
    /// The caller dropped its future.
    GaveUp,
    NotPaused,
    Gated,
    BadSpeed,
    UnknownName,
    DisabledSchedule,
    TooLong,
    ClosurePanicked,
    HookFailed,
    NotKept,
    Desync,
    Unsaveable,
    Cut {
        by: CutBy,
        elapsed_ns: u64,
    },
    Fault {
        system: String,
        frame: u64,
        step: Option<u64>,
        why: Why,
    },
    Ended(EndReason),
    Unexpected(String),
}

impl From<Error> for Answer {
    fn from(error: Error) -> Self {
        match error {
            Error::NotPaused { .. } => Self::NotPaused,
            Error::Gated { .. } => Self::Gated,
            Error::Time(TimeError::SpeedOutOfRange { .. }) => Self::BadSpeed,
            Error::Time(TimeError::UnknownSchedule { .. }) | Error::UnknownName { .. } => Self::UnknownName,
            Error::Time(TimeError::DisabledSchedule { .. }) => Self::DisabledSchedule,
            Error::Time(TimeError::TooLong { .. }) => Self::TooLong,
            Error::Closure(Cause::Panic(_)) => Self::ClosurePanicked,
            Error::EndHook(_) => Self::HookFailed,
            Error::Replay(ReplayError::NotKept { .. } | ReplayError::Misuse { .. }) => Self::NotKept,
            Error::Replay(ReplayError::Desync { .. }) => Self::Desync,
            Error::Replay(ReplayError::Unsaveable { .. }) => Self::Unsaveable,
            Error::AdvanceCut { by, elapsed, .. } => Self::Cut { by, elapsed_ns: elapsed.as_nanos() as u64 },
            Error::Fault(fault) => fault.into(),
            Error::Ended { reason, .. } => Self::Ended(reason),
            other => Self::Unexpected(other.to_string()),
        }
    }
}

impl From<Fault> for Answer {
    fn from(fault: Fault) -> Self {
        let why = match fault.cause() {
            Cause::Panic(_) => Why::Panic,
            Cause::Error(_) => Why::Error,
            Cause::Timeout(_) => Why::Timeout,
            Cause::Cancelled(_) => Why::Cancelled,
            other => return Self::Unexpected(other.to_string()),
        };
        Self::Fault { system: fault.system().into(), frame: fault.frame(), step: fault.step(), why }
    }
}
