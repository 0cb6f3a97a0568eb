//! One loop's status and frames, as server-sent events. An event is made only when the client has room for it.

use std::sync::Arc;

use axum::extract::State;
use axum::response::sse::{Event, Sse};
use axum::response::{IntoResponse, Response};
use frameloop::{AnyHandle, Mode};
use tokio::sync::OwnedSemaphorePermit;

use crate::loops::app::App;
use crate::loops::census::Found;
use crate::loops::profiling::Profiling;
use crate::loops::update::{PERIOD, Update, respond};
use crate::refusal::Refusal;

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
            self.branch = status.branch();
            self.last_frame_sent = None;
        }
        let update = Update::new(&self.app, handle, &status, self.last_frame_sent);
        self.last_frame_sent = update.last_frame().or(self.last_frame_sent);
        Event::default().json_data(update)
    }
}
