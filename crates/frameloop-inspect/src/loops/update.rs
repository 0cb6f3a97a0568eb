//! What a watcher is told: the status, the waiting commands, and the costs of the frames that are new to it.

use std::time::Duration;

use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use frameloop::{AnyHandle, FrameProfile, Stage, Status};
use futures_util::Stream;
use serde::Serialize;

use super::app::App;
use super::census::Found;
use super::waiting::CommandView;
use crate::view::{StatusView, ns};

/// Between two updates of a stream. It is live to the eye, and the profile's 240 frames leave no gap up to 2,400 Hz.
pub(crate) const PERIOD: Duration = Duration::from_millis(100);

#[derive(Serialize)]
pub(crate) struct Update {
    status: StatusView,
    systems: Vec<SystemView>,
    frames: Vec<FrameView>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting: Vec<CommandView>,
}

#[derive(Serialize)]
struct SystemView {
    name: String,
    stage: String,
    schedule: Option<String>,
}

#[derive(Serialize)]
struct FrameView {
    frame: u64,
    delta_ns: u64,
    lateness_ns: Option<u64>,
    stages_ns: [u64; 4],
    systems_ns: Vec<u64>,
    steps: Vec<u64>,
}

impl FrameView {
    fn new(frame: &FrameProfile) -> Self {
        Self {
            frame: frame.frame(),
            delta_ns: ns(frame.delta()),
            lateness_ns: frame.lateness().map(ns),
            stages_ns: Stage::ALL.map(|stage| ns(frame.stage_cost(stage))),
            systems_ns: frame.system_costs().iter().copied().map(ns).collect(),
            steps: frame.steps().into(),
        }
    }
}

/// The frames that no branch has dropped, the newest first.
fn on_branch<'a>(frames: &'a [FrameProfile], status: &Status) -> impl Iterator<Item = &'a FrameProfile> {
    let mut highest = status.past().map_or(u64::MAX, |past| *past.end());
    frames.iter().rev().filter(move |frame| {
        let is_kept = frame.frame() <= highest;
        highest = highest.min(frame.frame().saturating_sub(1));
        is_kept
    })
}

impl Update {
    /// Holds the profile's frames that follow frame `after`, or all of them if that one is not among them.
    pub fn new(app: &App, handle: &AnyHandle, status: &Status, after: Option<u64>) -> Self {
        let profile = handle.profile();
        let mut frames: Vec<_> =
            on_branch(profile.frames(), status).take_while(|frame| Some(frame.frame()) != after).collect();
        frames.reverse();
        let systems = profile.systems().iter().map(|system| SystemView {
            name: system.name().into(),
            stage: system.place().stage().to_string(),
            schedule: system.place().schedule().map(Into::into),
        });
        Self {
            status: app.view(handle, status),
            systems: systems.collect(),
            frames: frames.into_iter().map(FrameView::new).collect(),
            waiting: app.waiting.commands(handle.name()),
        }
    }

    /// For a loop of which its host remembers nothing else.
    pub fn of_status(app: &App, found: &Found) -> Self {
        Self { status: app.view_now(found), systems: Vec::new(), frames: Vec::new(), waiting: Vec::new() }
    }

    pub fn last_frame(&self) -> Option<u64> {
        self.frames.last().map(|frame| frame.frame)
    }
}

pub(crate) fn respond(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Response {
    // Without this header, nginx holds events back until its buffer is full.
    ([("x-accel-buffering", "no")], Sse::new(events)).into_response()
}
