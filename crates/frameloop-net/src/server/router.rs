//! From an HTTP request to a WebSocket.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::ws::rejection::WebSocketUpgradeRejection;
use axum::extract::{ConnectInfo, State, WebSocketUpgrade};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

use super::socket::Socket;
use super::{Server, entrance};
use crate::hello::Origin;
use crate::wire::MAX_FRAME_BYTES;

/// Room for a few controls. The default of 128 KiB would be most of a connection's memory.
const READ_BUFFER_BYTES: usize = 1 << 10;

/// A browser's are a kilobyte, or a few with cookies.
const MAX_HEADER_BYTES: usize = 16 << 10;

const NO_UPGRADE: &str = "this is a WebSocket. A proxy must speak HTTP/1.1, and pass on the Upgrade header";

pub(super) fn router<T: Clone + Send + Sync + 'static>(server: Arc<Server>) -> Router<T> {
    Router::new().route("/", get(connect)).with_state(server).merge(super::script::routes())
}

async fn connect(
    State(server): State<Arc<Server>>,
    upgrade: Result<WebSocketUpgrade, WebSocketUpgradeRejection>,
    request: Parts,
) -> Response {
    let Ok(upgrade) = upgrade else { return (StatusCode::BAD_REQUEST, NO_UPGRADE).into_response() };
    let mut headers = request.headers;
    if headers.iter().map(|(name, value)| name.as_str().len() + value.len()).sum::<usize>() > MAX_HEADER_BYTES {
        let problem = format!("the headers have over {MAX_HEADER_BYTES} bytes");
        return (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, problem).into_response();
    }
    if !is_from_own_page(&headers, &server.trusted_origins) {
        headers.remove(header::COOKIE);
        headers.remove(header::AUTHORIZATION);
    }
    let address = request.extensions.get::<ConnectInfo<SocketAddr>>().map(|info| info.0);
    let origin = Box::new(Origin { headers, address });
    upgrade
        .read_buffer_size(READ_BUFFER_BYTES)
        .write_buffer_size(0)
        .max_write_buffer_size(MAX_FRAME_BYTES)
        .max_frame_size(MAX_FRAME_BYTES)
        .max_message_size(MAX_FRAME_BYTES)
        .on_upgrade(|socket| entrance::serve(server, Socket::of_web(socket), origin))
}

/// A request that names no origin is from no page.
fn is_from_own_page(headers: &HeaderMap, trusted: &[String]) -> bool {
    let host = headers.get(header::HOST).and_then(|host| host.to_str().ok());
    headers.get_all(header::ORIGIN).iter().all(|origin| {
        let origin = origin.to_str().unwrap_or_default();
        let is_host = origin.split_once("://").zip(host).is_some_and(|((_, own), host)| own.eq_ignore_ascii_case(host));
        is_host || trusted.iter().any(|trusted| trusted.trim_end_matches('/').eq_ignore_ascii_case(origin))
    })
}
