//! Whose pages may talk to this server. Browsers let any page open a WebSocket to any server, and only say where it
//! came from.

use axum::extract::{Request, State};
use axum::http::{HeaderMap, HeaderValue, header};
use axum::middleware::Next;
use axum::response::Response;

use super::lobby::Lobby;

/// Whether a request is from this server's own page, from that of a node of its cluster, or from no page.
pub async fn is_welcome(lobby: &Lobby, headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let Some(origin) = text(header::ORIGIN) else { return true };
    match lobby.cluster() {
        _ if origin.split_once("://").map(|(_, host)| host) == text(header::HOST) => true,
        Some(cluster) => cluster.has_served(origin).await,
        None => false,
    }
}

/// Lets the page of another node read the answer.
pub async fn share(State(lobby): State<Lobby>, request: Request, next: Next) -> Response {
    let origin = request.headers().get(header::ORIGIN).cloned();
    let is_welcome = is_welcome(&lobby, request.headers()).await;
    let mut response = next.run(request).await;
    // A page that is turned away may read why.
    let may_read = is_welcome || response.status() == axum::http::StatusCode::FORBIDDEN;
    let headers = response.headers_mut();
    headers.insert(header::VARY, HeaderValue::from_static("origin"));
    headers.extend(origin.filter(|_| may_read).map(|origin| (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin)));
    response
}
