//! A loop's status as JSON. These field names are public API.

use std::fmt::Display;
use std::num::NonZeroU64;
use std::time::Duration;

use frameloop::{EndReason, Fault, Health, Mode, Status};
use serde::Serialize;

/// A frame that is overdue by less is within what a busy machine does to any timer.
const LATE_AFTER: Duration = Duration::from_millis(100);

/// How much of a loop may be seen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shown {
    Nothing,
    /// A view of the state, which its past would get round.
    View,
    All,
}

/// A loop's health in one word, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Condition {
    /// In one system or closure for the limit or longer.
    Stuck,
    /// Overdue by the limit, in no long system of its own.
    Stalled,
    /// Its gate is shut. A restart would not open it, so this does not fail `/healthz`.
    Gated,
    Faulted,
    /// Its latest save has failed.
    Unsaved,
    Late,
    Ok,
}

impl Condition {
    /// A loop that is gone has no `health`.
    pub fn of(status: &Status, health: Option<&Health>, limit: Duration) -> Self {
        let overdue = health.map(Health::overdue).filter(|overdue| !overdue.is_zero());
        if health.is_some_and(|health| health.is_stuck(limit)) {
            Self::Stuck
        } else if overdue >= Some(limit) {
            Self::Stalled
        } else if status.mode() == Mode::Gated {
            Self::Gated
        } else if status.faults() > 0 {
            Self::Faulted
        } else if status.save_error().is_some() {
            Self::Unsaved
        } else if overdue >= Some(LATE_AFTER) {
            Self::Late
        } else {
            Self::Ok
        }
    }

    pub fn fails_healthz(self) -> bool {
        matches!(self, Self::Stuck | Self::Stalled)
    }
}

/// One of the library's phrases, such as "on demand", as a word of the API.
pub(crate) fn word(phrase: impl Display) -> String {
    phrase.to_string().replace(' ', "_")
}

pub(crate) fn ns(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

#[derive(Clone, Serialize)]
pub(crate) struct StatusView {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<String>,
    mode: String,
    /// How the match went on elsewhere, if that is what ended the loop.
    #[serde(skip_serializing_if = "Option::is_none")]
    left: Option<&'static str>,
    paused: bool,
    frame: u64,
    elapsed_ns: u64,
    dropped_ns: u64,
    advancing_to_ns: Option<u64>,
    rate: String,
    rate_hz: f64,
    speed: f64,
    present: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    past: Option<PastView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    branch: Option<NonZeroU64>,
    schedules: Vec<ScheduleView>,
    ports: Vec<PortView>,
    health: HealthView,
    faults: u64,
    fault: Option<FaultView>,
    #[serde(skip_serializing_if = "Option::is_none")]
    saved_frame: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    save_error: Option<String>,
    has_state: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    hides_past: bool,
}

#[derive(Clone, Serialize)]
struct PastView {
    first: u64,
    last: u64,
}

#[derive(Clone, Serialize)]
struct ScheduleView {
    name: String,
    rate: String,
    rate_hz: f64,
    steps: u64,
    enabled: bool,
}

#[derive(Clone, Serialize)]
struct PortView {
    kind: String,
    name: String,
    depth: usize,
    capacity: usize,
    refused: u64,
}

#[derive(Clone, Serialize)]
struct HealthView {
    condition: Condition,
    message: String,
    system: Option<String>,
    busy_ns: u64,
    overdue_ns: u64,
}

#[derive(Clone, Serialize)]
struct FaultView {
    system: String,
    frame: u64,
    message: String,
}

impl StatusView {
    pub fn new(status: &Status, health: Option<&Health>, stuck_after: Duration, shown: Shown) -> Self {
        let schedules = status.schedules().iter().map(|schedule| ScheduleView {
            name: schedule.name().into(),
            rate: schedule.rate().to_string(),
            rate_hz: schedule.rate().as_hz(),
            steps: schedule.steps(),
            enabled: schedule.is_enabled(),
        });
        let ports = status.ports().iter().map(|port| PortView {
            kind: word(port.kind()),
            name: port.name().into(),
            depth: port.depth(),
            capacity: port.capacity(),
            refused: port.refused(),
        });
        let fault = |fault: &Fault| FaultView {
            system: fault.system().into(),
            frame: fault.frame(),
            message: fault.to_string(),
        };
        Self {
            name: status.name().into(),
            node: None,
            mode: word(status.mode()),
            left: None,
            paused: status.is_paused(),
            frame: status.frame(),
            elapsed_ns: ns(status.elapsed()),
            dropped_ns: ns(status.dropped()),
            advancing_to_ns: status.advancing_to().map(ns),
            rate: status.rate().to_string(),
            rate_hz: status.rate().as_hz(),
            speed: status.speed(),
            present: status.present(),
            past: status.past().map(|frames| PastView { first: *frames.start(), last: *frames.end() }),
            branch: NonZeroU64::new(status.branch()),
            schedules: schedules.collect(),
            ports: ports.collect(),
            health: HealthView {
                condition: Condition::of(status, health, stuck_after),
                message: health.map_or_else(|| "ended".into(), Health::to_string),
                system: health.and_then(Health::system).map(|system| system.name().into()),
                busy_ns: health.map(Health::busy_for).map_or(0, ns),
                overdue_ns: health.map(Health::overdue).map_or(0, ns),
            },
            faults: status.faults(),
            fault: status.last_fault().map(fault),
            saved_frame: status.saved_frame(),
            save_error: status.save_error().map(ToString::to_string),
            has_state: shown != Shown::Nothing,
            hides_past: shown == Shown::View && status.past().is_some(),
        }
    }

    pub fn on(self, node: Option<String>) -> Self {
        Self { node, ..self }
    }

    pub fn ended_by(self, reason: Option<EndReason>) -> Self {
        let left = match reason {
            Some(EndReason::HandedOver) => Some("handed_over"),
            Some(EndReason::Abandoned) => Some("abandoned"),
            _ => None,
        };
        Self { left, ..self }
    }
}
