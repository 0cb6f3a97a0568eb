use axum::Router;
use axum::body::Body;
use axum::http::Request;
use axum::routing::get;
use frameloop_inspect::{Error, Inspector, Token};

use crate::util::*;

fn list() -> Request<Body> {
    request("GET", "/api/loops", "")
}

#[test]
fn a_router_needs_a_token() {
    let error = Inspector::new().router().unwrap_err();
    assert!(matches!(error, Error::NeedsToken { .. }), "{error}");
    assert!(error.to_string().contains("call Inspector::token"), "{error}");
}

#[tokio::test]
async fn a_foreign_host_header_is_refused() {
    let client = Client::new(Inspector::new().allow_hostname("ops.example"));
    for host in ["localhost", "LOCALHOST:80", "[::1]:7879", "127.0.0.1", "192.0.2.1:7879", "Ops.Example:8443"] {
        client.send(with_header(list(), "host", host)).await.ok();
    }
    for host in ["other.example", "localhost.example", "127.0.0.1.example", "a.example@localhost", ""] {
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

#[tokio::test(start_paused = true)]
async fn without_the_token_no_route_reads_or_commands() {
    let game = room("room").keep_past(ms(1_000)).spawn().unwrap();
    let client = Client::new(Inspector::new().single(&game.handle()).show_state::<u64>());
    let mut paths = Vec::from(["/healthz", "/api/loops", "/api/tickets/1", "/nowhere", "/page/"].map(String::from));
    paths.push(format!("/api/loops?token={TOKEN}"));
    paths.push("/page/main.js/../../api/loops".into());
    let reads = ["", "/stream", "/frames", "/state", "/seats", "/past", "/past/0"];
    let commands = ["/pause", "/resume", "/advance", "/rate", "/speed", "/rewind", "/interrupt"];
    for route in reads.into_iter().chain(commands) {
        paths.push(format!("/api/loops/room{route}"));
        paths.push(format!("/api/loops/unknown{route}"));
    }
    for path in &paths {
        for method in ["GET", "POST", "OPTIONS", "DELETE"] {
            client.send(unsigned(method, path, "")).await.refused(401, "a token is needed");
        }
        assert_eq!(client.raw(unsigned("HEAD", path, "")).await.status(), 401);
    }
    assert!(!game.handle().status().is_paused() && !game.handle().is_profiling());
    for path in ["/", "/page/main.js"] {
        assert_eq!(client.raw(unsigned("GET", path, "")).await.status(), 200);
    }
}

#[tokio::test]
async fn only_the_whole_token_as_a_bearer_gets_in() {
    let client = Client::new(Inspector::new());
    let sending = |value: &str| with_header(list(), "authorization", value);
    for wrong in ["", " ", &TOKEN[1..], &TOKEN[..15], &format!("{TOKEN}0"), &TOKEN.to_uppercase()] {
        client.send(sending(&format!("Bearer {wrong}"))).await.refused(401, "the token is wrong");
    }
    for other in ["", "Bearer", TOKEN, &format!("Basic {TOKEN}")] {
        client.send(sending(other)).await.refused(401, "a token is needed");
    }
    assert_eq!(client.raw(sending("")).await.headers()["www-authenticate"], "Bearer");
    client.send(sending(&format!("bearer {TOKEN}"))).await.ok();
}

#[tokio::test]
async fn a_token_guards_a_route_of_the_users_under_any_name_and_no_other_route() {
    let token = Token::new(TOKEN).unwrap();
    let client = Client(Router::new().route("/metrics", token.guard(get("players 3"))).route("/", get("the game")));
    for method in ["GET", "POST"] {
        client.send(unsigned(method, "/metrics", "")).await.refused(401, "a token is needed");
    }
    let scrape = with_header(request("GET", "/metrics", ""), "host", "game.internal:7878");
    assert_eq!(text(client.raw(scrape).await).await, "players 3");
    assert_eq!(text(client.raw(unsigned("GET", "/", "")).await).await, "the game");
    assert_eq!(client.raw(unsigned("GET", "/nowhere", "")).await.status(), 404);
}

#[test]
fn bad_settings_are_refused_and_the_token_is_never_shown() {
    let (blank, with_newline) = (" ".repeat(32), format!("{TOKEN}\n"));
    for token in ["", &blank, &with_newline, &TOKEN[1..], "with a space in the middle", "ünïcödé-is-not-for-headers"]
    {
        assert!(matches!(Inspector::new().token(token).router(), Err(Error::BadToken { .. })), "{token}");
        assert!(matches!(Inspector::new().token(token).serve(0), Err(Error::BadToken { .. })), "{token}");
    }
    for name in ["", "http://ops.example", "ops.example:80", "ops.example/x"] {
        let refused = Inspector::new().token(TOKEN).allow_hostname(name).router();
        assert!(matches!(refused, Err(Error::BadHostname { .. })), "{name}");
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
