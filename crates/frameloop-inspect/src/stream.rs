//! One loop's status and frames, as server-sent events. An event is made only when the client has room for it.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use frameloop::{AnyHandle, Mode};
use futures_util::Stream;
use tokio::sync::OwnedSemaphorePermit;

use crate::app::App;
use crate::census::Found;
use crate::profiling::Profiling;
use crate::refusal::Refusal;
use crate::update::Update;

/// Live to the eye, and the profile's 240 frames leave no gap up to 2,400 Hz.
pub(crate) const PERIOD: Duration = Duration::from_millis(100);

struct Watcher {
    app: Arc<App>,
    profiling: Profiling,
    /// A number stands for one frame only within this branch.
    branch: u64,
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
        let last = Update::of_status(&app, &found);
        return Ok(Sse::new(futures_util::stream::iter([Event::default().json_data(last)])).into_response());
    };
    let place = app.enter_stream()?;
    let profiling = Profiling::start(handle);
    let watcher = Watcher { app, profiling, branch: 0, last_frame_sent: None, phase: Phase::New, _place: place };
    let events = futures_util::stream::unfold(watcher, |mut watcher| async { Some((watcher.next().await?, watcher)) });
    Ok(respond(events))
}

pub(crate) fn respond(events: impl Stream<Item = Result<Event, axum::Error>> + Send + 'static) -> Response {
    // Without this header, nginx holds events back until its buffer is full.
    ([("x-accel-buffering", "no")], Sse::new(events)).into_response()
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
        let status = handle.status();
        if status.mode() == Mode::Ended {
            self.phase = Phase::Ended;
        }
        if status.branch() != self.branch {
            (self.branch, self.last_frame_sent) = (status.branch(), None);
        }
        let update = Update::new(&self.app, handle, &status, self.last_frame_sent);
        self.last_frame_sent = update.last_frame().or(self.last_frame_sent);
        Event::default().json_data(update)
    }
}
