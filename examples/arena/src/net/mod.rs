//! The server: the page at `/`, its WebSocket at `/ws`, the inspector at `/inspect/` and metrics at `/metrics`.

mod client;
mod guest;
mod http;
mod identity;
mod keys;
mod name;
mod page;
mod prometheus;
mod protocol;
mod ticket;

use std::sync::Arc;

use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::{Query, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use frameloop::Host;
use frameloop_inspect::Inspector;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio::sync::Semaphore;

pub use self::http::serve;
pub use self::identity::skip_used_ids;
pub use self::prometheus::install_metrics;
use self::ticket::Ticket;
use crate::room::{Match, Room};

/// Players and watchers of all rooms together: one full match, and as many again.
const MAX_CLIENTS: usize = 512;

struct Lobby {
    rooms: Vec<Room>,
    places: Arc<Semaphore>,
}

/// The inspector of a host's rooms. Without a token, it answers on loopback only. A proxy passes on the
/// name that the browser used, which must be among `hostnames`.
///
/// # Errors
///
/// If the token is short enough to guess, or a name is not a bare hostname.
pub fn inspector(host: &Host, token: Option<&str>, hostnames: &[String]) -> Result<Router, frameloop_inspect::Error> {
    let inspector = Inspector::new().host(host).show_state_with(|state: &Match| state.world.view());
    let inspector = hostnames.iter().fold(inspector, Inspector::allow_hostname);
    token.into_iter().fold(inspector, Inspector::token).router()
}

/// Every route. A client that names no room gets the first.
pub fn router(rooms: Vec<Room>, inspector: Router, metrics: PrometheusHandle) -> Router {
    Router::new()
        .nest_service("/inspect", inspector)
        .route("/ws", get(connect))
        .route("/rooms", get(room_names))
        .route("/metrics", get(async move || metrics.render()))
        .with_state(Arc::new(Lobby { rooms, places: Arc::new(Semaphore::new(MAX_CLIENTS)) }))
        .merge(page::router())
}

async fn room_names(State(lobby): State<Arc<Lobby>>) -> Json<Vec<String>> {
    Json(lobby.rooms.iter().map(|room| room.handle.name().to_owned()).collect())
}

const OTHER_SITE: &str = "another site's page cannot connect: open this server's own. \
                          A proxy must pass on the Host header as it came";
const NO_UPGRADE: &str = "this is a WebSocket. A proxy must speak HTTP/1.1, and pass on the Upgrade header";

/// A script is not told why its WebSocket was refused, so a plain request gets the same refusal.
async fn connect(
    State(lobby): State<Arc<Lobby>>,
    Query(query): Query<Vec<(String, String)>>,
    headers: HeaderMap,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
) -> Result<Response, (StatusCode, String)> {
    if is_from_another_site(&headers) {
        return Err((StatusCode::FORBIDDEN, OTHER_SITE.into()));
    }
    let ticket = Ticket::read(&query).map_err(|cause| (StatusCode::BAD_REQUEST, cause.into()))?;
    let wanted = |room: &&Room| ticket.room.as_ref().is_none_or(|name| name == room.handle.name());
    let Some(room) = lobby.rooms.iter().find(wanted).cloned() else {
        return Err((StatusCode::NOT_FOUND, "there is no room of that name: /rooms lists them".into()));
    };
    let Ok(place) = lobby.places.clone().try_acquire_owned() else {
        return Err((
            StatusCode::SERVICE_UNAVAILABLE,
            format!("the server is full ({MAX_CLIENTS} clients): try later"),
        ));
    };
    let upgrade = upgrade.map_err(|_| (StatusCode::BAD_REQUEST, NO_UPGRADE.into()))?;
    let limit = client::Limits::of(&ticket.role).message_bytes;
    Ok(upgrade.read_buffer_size(limit).max_frame_size(limit).max_message_size(limit).on_upgrade(async move |socket| {
        client::serve(socket, room, ticket).await;
        drop(place);
    }))
}

/// Browsers let any page open a WebSocket to any server, and only say where it came from.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    text(header::ORIGIN).is_some_and(|origin| origin.split_once("://").map(|(_, host)| host) != text(header::HOST))
}
