//! The server: the page at `/`, its WebSocket at `/ws`, the inspector at `/inspect/` and metrics at `/metrics`.

mod client;
mod guest;
mod http;
mod identity;
mod keys;
mod lobby;
mod name;
mod origin;
mod page;
mod prometheus;
mod protocol;
mod ticket;

use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::{Path, Query, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router, middleware};
use frameloop::Host;
use frameloop_inspect::{Inspector, Token};
use metrics_exporter_prometheus::PrometheusHandle;

pub use self::http::serve;
pub use self::identity::{skip_used_ids, use_ids_of_node};
pub use self::lobby::Lobby;
use self::lobby::MAX_CLIENTS;
pub use self::prometheus::install_metrics;
use self::ticket::Ticket;
use crate::cluster::{Absence, Cluster, Place};
use crate::room::Match;

/// The inspector of a host's rooms. A proxy passes on the name that the browser used, which must be among `hostnames`.
pub fn inspector(host: &Host, token: &Token, hostnames: &[String]) -> Inspector {
    let mut inspector = Inspector::new()
        .host(host)
        .token(token)
        .show_state_with(|state: &Match| state.world.view())
        .show_past::<Match>();
    for name in hostnames {
        inspector = inspector.allow_hostname(name);
    }
    inspector
}

/// Every route. A client that names no room gets the first. The metrics need the token.
pub fn router(rooms: impl Into<Lobby>, inspector: Router, metrics: PrometheusHandle, token: &Token) -> Router {
    let lobby = rooms.into();
    let mut routes = Router::new().route("/ws", get(connect)).route("/rooms", get(room_names));
    if let Some(cluster) = lobby.cluster() {
        routes = routes
            .route("/rooms/{name}", get(room_place).with_state(cluster.clone()))
            .route_layer(middleware::from_fn_with_state(lobby.clone(), origin::share));
    }
    let scrape = get(async move || ([(header::CONTENT_TYPE, prometheus::CONTENT_TYPE)], metrics.render()));
    routes
        .nest_service("/inspect", inspector)
        .route("/readyz", get(readiness))
        .route("/metrics", token.guard(scrape))
        .merge(page::router(lobby.cluster().is_some()))
        .with_state(lobby)
}

async fn room_names(State(lobby): State<Lobby>) -> Json<Vec<String>> {
    Json(lobby.names().await)
}

async fn room_place(
    State(cluster): State<Cluster>,
    Path(name): Path<String>,
) -> Result<Json<Place>, (StatusCode, Json<serde_json::Value>)> {
    let refuse = |absence| (code_of(&absence), Json(serde_json::json!({ "error": absence.to_string() })));
    cluster.locate(&name).await.map(Json).map_err(refuse)
}

fn code_of(absence: &Absence) -> StatusCode {
    match absence {
        Absence::Unknown | Absence::Stopped(_) => StatusCode::NOT_FOUND,
        Absence::Waiting(_) | Absence::Unserved | Absence::NoAnswer(_) => StatusCode::SERVICE_UNAVAILABLE,
    }
}

/// Saves that fail are told of and leave the code at 200, since turning the players away would save nothing.
async fn readiness(State(lobby): State<Lobby>) -> (StatusCode, String) {
    if lobby.cluster().is_some_and(|cluster| !cluster.node().is_ready()) {
        return (StatusCode::SERVICE_UNAVAILABLE, "this node is draining, or cannot renew its lease".into());
    }
    match lobby.unsaved_rooms() {
        0 => (StatusCode::OK, "ready".into()),
        count => (StatusCode::OK, format!("serving, but rooms are NOT SAVED: {count}")),
    }
}

const OTHER_SITE: &str = "another site's page cannot connect: open this server's own. \
                          A proxy must pass on the Host header as it came";
const NO_UPGRADE: &str = "this is a WebSocket. A proxy must speak HTTP/1.1, and pass on the Upgrade header";

/// A script is not told why its WebSocket was refused, so a plain request gets the same refusal.
async fn connect(
    State(lobby): State<Lobby>,
    Query(query): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, (StatusCode, String)> {
    if !origin::is_welcome(&lobby, &headers).await {
        return Err((StatusCode::FORBIDDEN, OTHER_SITE.into()));
    }
    let ticket = Ticket::read(&query).map_err(|cause| (StatusCode::BAD_REQUEST, cause.into()))?;
    let room = lobby.find(ticket.room.as_deref()).await.map_err(|absence| (code_of(&absence), absence.to_string()))?;
    let Some(place) = lobby.enter() else {
        return Err((
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the server is full ({MAX_CLIENTS} clients): try later"),
        ));
    };
    let upgrade = upgrade.map_err(|_| (StatusCode::BAD_REQUEST, NO_UPGRADE.into()))?;
    let limit = client::Limits::of(&ticket.role).message_bytes;
    Ok(upgrade.read_buffer_size(limit).max_frame_size(limit).max_message_size(limit).on_upgrade(async move |socket| {
        client::serve(socket, room, ticket, lobby.cluster()).await;
        drop(place);
    }))
}
