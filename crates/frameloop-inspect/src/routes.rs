//! Which request goes where.

mod commands;
mod compare;
mod delta;
mod list;
#[cfg(feature = "cluster")]
pub(crate) mod operate;
mod past;
mod poll;
mod seats;
mod state;
mod stream;

use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, StatusCode, Uri};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};

use crate::loops::app::App;
use crate::loops::census::Found;
use crate::nodes::forward;
use crate::refusal::Refusal;
use crate::server::guard::{self, Guard};
use crate::server::page;
use crate::view::StatusView;

/// With no guard, and for this node's loops alone unless a request carries `Others`.
pub(crate) fn unguarded(app: Arc<App>) -> Router {
    Router::new()
        .route("/api/loops/{loop_name}", get(status))
        .route("/api/loops/{loop_name}/stream", get(stream::open))
        .route("/api/loops/{loop_name}/frames", get(poll::frames))
        .route("/api/loops/{loop_name}/state", get(state::read))
        .route("/api/loops/{loop_name}/seats", get(seats::list))
        .route("/api/loops/{loop_name}/past", get(past::download))
        .route("/api/loops/{loop_name}/past/{frame_number}", get(past::frame))
        .route("/api/loops/{loop_name}/pause", post(commands::pause))
        .route("/api/loops/{loop_name}/resume", post(commands::resume))
        .route("/api/loops/{loop_name}/advance", post(commands::advance))
        .route("/api/loops/{loop_name}/rate", post(commands::rate))
        .route("/api/loops/{loop_name}/speed", post(commands::speed))
        .route("/api/loops/{loop_name}/rewind", post(commands::rewind))
        .route("/api/loops/{loop_name}/interrupt", post(commands::interrupt))
        .route_layer(middleware::from_fn_with_state(app.clone(), forward::layer))
        .merge(page::routes())
        .route("/healthz", get(list::healthz))
        .route("/api/loops", get(list::loops))
        .route("/api/tickets/{ticket_number}", get(commands::redeem))
        .method_not_allowed_fallback(wrong_method)
        .fallback(no_route)
        .with_state(app)
}

pub(crate) fn guarded(routes: Router, guard: Guard) -> Router {
    routes.layer(middleware::from_fn_with_state(Arc::new(guard), guard::layer))
}

async fn status(State(app): State<Arc<App>>, found: Found) -> Json<StatusView> {
    Json(app.view_now(&found))
}

pub(crate) async fn wrong_method(method: Method) -> Refusal {
    let cause = format!("the method {method} is not allowed here: commands take POST, and all else GET");
    Refusal::new(StatusCode::METHOD_NOT_ALLOWED, cause)
}

async fn no_route(uri: Uri) -> Refusal {
    let cause = format!(
        "no route {:?} (known: /healthz, /api/tickets/NUMBER, /api/loops, /api/loops/NAME with the name \
         percent-encoded, and under that stream, frames, state, seats, past, past/FRAME, pause, resume, advance, rate, \
         speed, rewind, interrupt; with Inspector::node also move, revive, /api/nodes and /api/matches)",
        uri.path()
    );
    Refusal::new(StatusCode::NOT_FOUND, cause)
}
