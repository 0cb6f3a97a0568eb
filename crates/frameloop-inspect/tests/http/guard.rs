use std::net::SocketAddr;

use axum::body::Body;
use axum::extract::ConnectInfo;
use axum::http::{Request, Version};
use frameloop_inspect::{Error, Inspector};

use crate::util::*;

fn list() -> Request<Body> {
    request("GET", "/api/loops", "")
}

/// Only the request says where it is from. Nothing connects to this address.
fn from_peer(mut request: Request<Body>, peer: &str) -> Request<Body> {
    request.extensions_mut().insert(ConnectInfo(peer.parse::<SocketAddr>().unwrap()));
    request
}

fn signed(request: Request<Body>) -> Request<Body> {
    with_header(request, "authorization", &format!("Bearer {TOKEN}"))
}

#[tokio::test]
async fn without_a_token_only_a_peer_known_to_be_on_loopback_gets_in() {
    let client = Client::new(Inspector::new());
    for peer in ["127.0.0.2:1", "[::1]:1", "[::ffff:127.0.0.1]:1"] {
        client.send(from_peer(list(), peer)).await.ok();
    }
    for path in ["/", "/healthz", "/api/loops", "/nowhere"] {
        client.send(from_peer(request("GET", path, ""), "192.0.2.1:1")).await.refused(403, "loopback only");
    }
    let mut unknown = list();
    unknown.extensions_mut().clear();
    client.send(unknown).await.refused(403, "into_make_service_with_connect_info");
    for header in ["forwarded", "via", "x-forwarded-for", "x-real-ip"] {
        client.send(with_header(list(), header, "192.0.2.1")).await.refused(403, "through a proxy");
    }
}

#[tokio::test]
async fn a_proxy_that_adds_no_forwarding_header_is_known_by_its_connection_header() {
    let asking = |version, connection: Option<&str>| {
        let mut request = connection.into_iter().fold(list(), |list, value| with_header(list, "connection", value));
        *request.version_mut() = version;
        request
    };
    let (open, guarded) = (Client::new(Inspector::new()), Client::new(Inspector::new().token(TOKEN)));
    for (version, connection) in [(Version::HTTP_10, "close"), (Version::HTTP_11, "Upgrade")] {
        open.send(asking(version, Some(connection))).await.refused(403, "through a proxy");
        guarded.send(signed(asking(version, Some(connection)))).await.ok();
    }
    open.send(asking(Version::HTTP_10, None)).await.ok();
    for connection in ["close", "keep-alive", "Upgrade, HTTP2-Settings"] {
        open.send(asking(Version::HTTP_11, Some(connection))).await.ok();
    }
}

#[tokio::test]
async fn a_foreign_host_header_is_refused() {
    let client = Client::new(Inspector::new().allow_hostname("ops.example"));
    for host in ["localhost", "LOCALHOST:80", "[::1]:7879", "127.0.0.1", "Ops.Example:8443"] {
        client.send(with_header(list(), "host", host)).await.ok();
    }
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "a.example@localhost", "192.0.2.1", ""] {
        client.send(with_header(list(), "host", host)).await.refused(403, "is foreign");
    }
    client.get("http://other.example/api/loops").await.refused(403, "is foreign");
    let mut nameless = list();
    nameless.headers_mut().clear();
    client.send(nameless).await.refused(403, "no Host header");
}

#[tokio::test(start_paused = true)]
async fn another_origin_cannot_command_or_read() {
    let game = room("room").spawn().unwrap();
    let client = Client::of_loop(&game);
    let pause = || request("POST", "/api/loops/room/pause", "");
    for origin in ["http://other.example", "http://127.0.0.1:7878", "http://127.0.0.1:7879.example", "null"] {
        client.send(with_header(pause(), "origin", origin)).await.refused(403, "another origin");
    }
    for site in ["cross-site", "same-site"] {
        client.send(with_header(list(), "sec-fetch-site", site)).await.refused(403, "another origin");
    }
    assert!(!game.handle().status().is_paused());

    assert_eq!(client.send(with_header(pause(), "origin", "http://127.0.0.1:7879")).await.ok()["paused"], true);
    let link = with_header(request("GET", "/", ""), "sec-fetch-site", "cross-site");
    assert_eq!(client.raw(link).await.status(), 200);
}

#[tokio::test]
async fn with_a_token_everything_but_the_page_needs_it() {
    let client = Client::new(Inspector::new().token(TOKEN));
    for path in ["/api/loops", "/healthz", "/api/loops/room/stream", &format!("/api/loops?token={TOKEN}")] {
        client.get(path).await.refused(401, "a token is needed");
    }
    for wrong in [&TOKEN[1..], &TOKEN[..15], &format!("{TOKEN}0"), &TOKEN.to_uppercase()] {
        let request = with_header(list(), "authorization", &format!("Bearer {wrong}"));
        client.send(request).await.refused(401, "the token is wrong");
    }
    assert_eq!(client.raw(list()).await.headers()["www-authenticate"], "Bearer");
    for path in ["/", "/page/main.js"] {
        assert_eq!(client.raw(request("GET", path, "")).await.status(), 200);
    }
}

#[tokio::test]
async fn a_token_lets_in_any_peer_but_no_foreign_host_or_origin() {
    let client = Client::new(Inspector::new().token(TOKEN));
    let remote = with_header(from_peer(list(), "192.0.2.1:1"), "host", "192.0.2.2:7879");
    client.send(signed(with_header(remote, "x-forwarded-for", "192.0.2.3"))).await.ok();
    client.send(signed(with_header(list(), "host", "other.example"))).await.refused(403, "is foreign");
    client.send(signed(with_header(list(), "origin", "http://other.example"))).await.refused(403, "another origin");
}

#[test]
fn bad_settings_are_refused_and_the_token_is_never_shown() {
    for token in ["", &TOKEN[1..], "with a space in the middle", "ünïcödé-is-not-for-headers"] {
        assert!(matches!(Inspector::new().token(token).router(), Err(Error::BadToken { .. })), "{token}");
    }
    for name in ["", "http://ops.example", "ops.example:80", "ops.example/x"] {
        assert!(matches!(Inspector::new().allow_hostname(name).router(), Err(Error::BadHostname { .. })), "{name}");
    }
    let inspector = Inspector::new().token(TOKEN);
    assert!(!format!("{inspector:?}").contains(TOKEN));
    assert!(!format!("{:?}", inspector.router()).contains(TOKEN));
}

#[tokio::test]
async fn pages_and_refusals_alike_confine_the_browser() {
    let client = Client::new(Inspector::new());
    for request in [request("GET", "/", ""), request("GET", "/nowhere", ""), with_header(list(), "origin", "null")] {
        let response = client.raw(request).await;
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        assert!(policy.starts_with("default-src 'none'; script-src 'self';"), "{policy}");
        assert!(policy.contains("frame-ancestors 'none'") && !policy.contains("unsafe"), "{policy}");
        assert_eq!(response.headers()["x-content-type-options"], "nosniff");
    }
}
