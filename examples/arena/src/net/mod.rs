//! The server: the page at `/`, its WebSocket at `/ws`, the inspector at `/inspect/` and metrics at `/metrics`.

mod client;
mod http;
mod prometheus;
mod protocol;
mod seat;

use std::sync::Arc;

use axum::extract::{Query, State, WebSocketUpgrade};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use frameloop::Host;
use frameloop_inspect::Inspector;
use metrics_exporter_prometheus::PrometheusHandle;
use serde::Deserialize;
use tokio::sync::Semaphore;

pub use self::http::serve;
pub use self::prometheus::install_metrics;
use crate::room::{Match, Room};

/// Players and watchers of all rooms together: one full match, and as many again.
const MAX_CLIENTS: usize = 512;

const SCRIPT: &str = "text/javascript; charset=utf-8";
const PAGE: [(&str, &str, &str); 6] = [
    ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
    ("/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ("/main.js", SCRIPT, include_str!("../../page/main.js")),
    ("/keys.js", SCRIPT, include_str!("../../page/keys.js")),
    ("/pitch.js", SCRIPT, include_str!("../../page/pitch.js")),
    ("/playback.js", SCRIPT, include_str!("../../page/playback.js")),
];

struct Lobby {
    rooms: Vec<Room>,
    places: Arc<Semaphore>,
}

/// The inspector of a host's rooms. Without a token, it answers on loopback only.
///
/// # Errors
///
/// If the token is short enough to guess.
pub fn inspector(host: &Host, token: Option<&str>) -> Result<Router, frameloop_inspect::Error> {
    let inspector = Inspector::new().host(host).show_state_with(|state: &Match| state.world.view());
    token.into_iter().fold(inspector, Inspector::token).router()
}

/// Every route. A client that names no room gets the first.
pub fn router(rooms: Vec<Room>, inspector: Router, metrics: PrometheusHandle) -> Router {
    let mut router = Router::new()
        .nest_service("/inspect", inspector)
        .route("/ws", get(connect))
        .route("/rooms", get(room_names))
        .route("/metrics", get(async move || metrics.render()));
    for (path, kind, body) in PAGE {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "no-cache"),
            (header::CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:"),
        ];
        router = router.route(path, get((headers, body)));
    }
    router.with_state(Arc::new(Lobby { rooms, places: Arc::new(Semaphore::new(MAX_CLIENTS)) }))
}

async fn room_names(State(lobby): State<Arc<Lobby>>) -> Json<Vec<String>> {
    Json(lobby.rooms.iter().map(|room| room.handle.name().to_owned()).collect())
}

#[derive(Deserialize)]
struct Ticket {
    room: Option<String>,
    #[serde(default)]
    name: String,
    /// The number of the first goal to tell of. Without it, none is.
    goals: Option<u64>,
    watch: Option<String>,
}

async fn connect(
    State(lobby): State<Arc<Lobby>>,
    Query(ticket): Query<Ticket>,
    headers: HeaderMap,
    upgrade: WebSocketUpgrade,
) -> Result<Response, (StatusCode, String)> {
    if is_from_another_site(&headers) {
        return Err((StatusCode::FORBIDDEN, "another site's page cannot connect: open this server's own".into()));
    }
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
    // Cut here as well as in the game, because a recording keeps each action as it was sent.
    let name = ticket.watch.is_none().then(|| ticket.name.trim().chars().take(crate::game::MAX_NAME_CHARS).collect());
    let limit = client::MAX_MESSAGE_BYTES;
    Ok(upgrade.read_buffer_size(limit).max_frame_size(limit).max_message_size(limit).on_upgrade(async move |socket| {
        client::serve(socket, room, name, ticket.goals).await;
        drop(place);
    }))
}

/// Browsers let any page open a WebSocket to any server, and only say where it came from.
fn is_from_another_site(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    text(header::ORIGIN).is_some_and(|origin| origin.split_once("://").map(|(_, host)| host) != text(header::HOST))
}
