//! One loop's status and frames, as server-sent events. An event is made only when the client has room for it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use frameloop::{AnyHandle, FrameProfile, Mode, Stage};
use serde::Serialize;
use tokio::sync::OwnedSemaphorePermit;

use crate::app::{App, MAX_STREAMS};
use crate::census::Found;
use crate::profiling::Profiling;
use crate::refusal::Refusal;
use crate::view::{StatusView, ns};

/// Live to the eye, and the profile's 240 frames leave no gap up to 2,400 Hz.
const PERIOD: Duration = Duration::from_millis(100);

#[derive(Serialize)]
struct Update<'a> {
    status: StatusView,
    systems: Vec<SystemView<'a>>,
    frames: Vec<FrameView<'a>>,
}

#[derive(Serialize)]
struct SystemView<'a> {
    name: &'a str,
    stage: String,
    schedule: Option<&'a str>,
}

#[derive(Serialize)]
struct FrameView<'a> {
    frame: u64,
    delta_ns: u64,
    lateness_ns: Option<u64>,
    stages_ns: [u64; 4],
    systems_ns: Vec<u64>,
    steps: &'a [u64],
}

impl<'a> FrameView<'a> {
    fn new(frame: &'a FrameProfile) -> Self {
        Self {
            frame: frame.frame(),
            delta_ns: ns(frame.delta()),
            lateness_ns: frame.lateness().map(ns),
            stages_ns: Stage::ALL.map(|stage| ns(frame.stage_cost(stage))),
            systems_ns: frame.system_costs().iter().copied().map(ns).collect(),
            steps: frame.steps(),
        }
    }
}

struct Watcher {
    app: Arc<App>,
    profiling: Profiling,
    last_frame_sent: Option<u64>,
    phase: Phase,
    _place: OwnedSemaphorePermit,
}

enum Phase {
    New,
    Live,
    Ended,
}

pub(crate) async fn open(State(app): State<Arc<App>>, found: Found) -> Result<Response, Refusal> {
    let Found::Loop(handle) = &found else {
        let last = Update { status: app.view_now(&found), systems: Vec::new(), frames: Vec::new() };
        return Ok(Sse::new(futures_util::stream::iter([Event::default().json_data(last)])).into_response());
    };
    let place = app.streams.clone().try_acquire_owned().map_err(|_| {
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, format_args!("{MAX_STREAMS} streams are open already: close one"))
    })?;
    let profiling = Profiling::start(handle);
    let watcher = Watcher { app, profiling, last_frame_sent: None, phase: Phase::New, _place: place };
    let events = futures_util::stream::unfold(watcher, |mut watcher| async { Some((watcher.next().await?, watcher)) });
    // Without this header, nginx holds events back until its buffer is full.
    Ok(([("x-accel-buffering", "no")], Sse::new(events)).into_response())
}

impl Watcher {
    async fn next(&mut self) -> Option<Result<Event, axum::Error>> {
        match self.phase {
            Phase::New => self.phase = Phase::Live,
            Phase::Live => self.app.cancel.run_until_cancelled(tokio::time::sleep(PERIOD)).await?,
            Phase::Ended => return None,
        }
        Some(self.update(&self.profiling.handle()?))
    }

    fn update(&mut self, handle: &AnyHandle) -> Result<Event, axum::Error> {
        let (status, profile) = (handle.status(), handle.profile());
        if status.mode() == Mode::Ended {
            self.phase = Phase::Ended;
        }
        let sent = profile.frames().iter().rposition(|frame| Some(frame.frame()) == self.last_frame_sent);
        let frames = &profile.frames()[sent.map_or(0, |index| index + 1)..];
        self.last_frame_sent = profile.frames().last().map(FrameProfile::frame);
        let systems = profile.systems().iter().map(|system| SystemView {
            name: system.name(),
            stage: system.place().stage().to_string(),
            schedule: system.place().schedule(),
        });
        let (systems, frames) = (systems.collect(), frames.iter().map(FrameView::new).collect());
        Event::default().json_data(Update { status: self.app.view(handle, &status), systems, frames })
    }
}
