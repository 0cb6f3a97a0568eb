//! The routes, and what they share.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use frameloop::{AnyHandle, Status};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::census::{Found, Loops};
use crate::guard::{self, Guard};
use crate::refusal::Refusal;
use crate::state::{self, States};
use crate::view::StatusView;
use crate::waiting::Waiting;
use crate::{commands, list, page, stream};

pub(crate) struct App {
    pub loops: Arc<Loops>,
    pub states: States,
    pub waiting: Waiting,
    pub streams: Arc<Semaphore>,
    pub cancel: CancellationToken,
    stuck_after: Duration,
}

impl App {
    pub fn new(loops: Loops, states: States, stuck_after: Duration, cancel: CancellationToken) -> Self {
        let streams = Arc::new(Semaphore::new(stream::MAX_STREAMS));
        Self { loops: Arc::new(loops), states, waiting: Waiting::new(stuck_after), streams, cancel, stuck_after }
    }

    pub fn router(self, guard: Guard) -> Router {
        page::routes()
            .route("/healthz", get(list::healthz))
            .route("/api/loops", get(list::loops))
            .route("/api/loops/{loop_name}", get(status))
            .route("/api/loops/{loop_name}/stream", get(stream::open))
            .route("/api/loops/{loop_name}/state", get(state::read))
            .route("/api/loops/{loop_name}/pause", post(commands::pause))
            .route("/api/loops/{loop_name}/resume", post(commands::resume))
            .route("/api/loops/{loop_name}/advance", post(commands::advance))
            .route("/api/loops/{loop_name}/rate", post(commands::rate))
            .route("/api/loops/{loop_name}/speed", post(commands::speed))
            .route("/api/loops/{loop_name}/interrupt", post(commands::interrupt))
            .method_not_allowed_fallback(wrong_method)
            .fallback(no_route)
            .layer(middleware::from_fn_with_state(Arc::new(guard), guard::layer))
            .with_state(Arc::new(self))
    }

    pub fn view(&self, handle: &AnyHandle, status: &Status) -> StatusView {
        StatusView::new(status, Some(&handle.health()), self.stuck_after, self.states.shows(handle))
    }

    pub fn view_now(&self, found: &Found) -> StatusView {
        match found {
            Found::Loop(handle) => self.view(handle, &handle.status()),
            Found::Failed(status) => StatusView::new(status, None, self.stuck_after, false),
        }
    }
}

async fn status(State(app): State<Arc<App>>, found: Found) -> Json<StatusView> {
    Json(app.view_now(&found))
}

async fn wrong_method(method: Method) -> Refusal {
    let cause = format!("the method {method} is not allowed here: commands take POST, and all else GET");
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, cause)
}

async fn no_route(uri: Uri) -> Refusal {
    let cause = format!(
        "no route {:?} (known: /healthz, /api/loops, /api/loops/NAME with the name percent-encoded, and under that \
         stream, state, pause, resume, advance, rate, speed, interrupt)",
        uri.path()
    );
    Refusal::new(StatusCode::NOT_FOUND, cause)
}
