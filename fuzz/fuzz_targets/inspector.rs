//! HTTP requests, handed straight to the inspector's router. Each line is one: `METHOD URI|name:value|..|body`.
//! It is sent with the token, unless it has an `authorization` header of its own.

#![no_main]

use axum::Router;
use axum::body::Body;
use axum::http::{HeaderName, HeaderValue, Method, Request, StatusCode};
use frameloop::{Host, Loop, Stage, Tick};
use frameloop_fuzz::games::every_port::{self, Match};
use frameloop_fuzz::{ms, trial};
use frameloop_inspect::Inspector;
use futures_util::StreamExt;
use libfuzzer_sys::fuzz_target;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tower_service::Service;

const MAX_REQUESTS: usize = 12;
const TOKEN: &str = "0123456789abcdef";

fuzz_target!(|bytes: &[u8]| {
    let requests: Vec<_> = bytes.split(|byte| *byte == b'\n').filter_map(request).take(MAX_REQUESTS).collect();
    if requests.is_empty() {
        return;
    }
    trial(async |fuel| {
        let host = Host::new();
        let room = every_port::game("named", fuel).name("room").paused().keep_past(ms(1_000)).spawn_on(&host).unwrap();
        let broken = Loop::builder(()).name("broken").try_system(Stage::Late, "trade", |_, _| Err("no gold".into()));
        let slow =
            Loop::builder(()).name("slow").paused().async_fn(Stage::After, "save", async |_: &mut (), _: &mut Tick| {
                sleep(ms(60_000)).await;
                Ok(())
            });
        let _others = [broken, slow].map(|builder| builder.spawn_on(&host).unwrap());
        every_port::use_ports(&room.handle());
        room.handle().advance_frames(3).await.ok();
        every_port::use_ports(&room.handle());

        let inspector = Inspector::new().host(&host).show_state::<Match>().allow_hostname("game.test");
        let mut router = inspector.token(TOKEN).router().unwrap();
        for request in requests {
            ask(&mut router, request).await;
            sleep(ms(20)).await;
        }
        host.shutdown().await.ok();
    });
});

fn request(line: &[u8]) -> Option<Request<Body>> {
    let mut parts = line.split(|byte| *byte == b'|');
    let (method, uri) = split(parts.next()?, b' ')?;
    let body = Body::from(parts.next_back().unwrap_or_default().to_vec());
    let mut request = Request::builder().method(method).uri(uri).body(body).ok()?;
    for (name, value) in parts.filter_map(|header| split(header, b':')) {
        request.headers_mut().append(HeaderName::from_bytes(name).ok()?, HeaderValue::from_bytes(value).ok()?);
    }
    request.headers_mut().entry("host").or_insert(HeaderValue::from_static("localhost"));
    request.headers_mut().entry("authorization").or_insert(format!("Bearer {TOKEN}").parse().ok()?);
    Some(request)
}

fn split(bytes: &[u8], at: u8) -> Option<(&[u8], &[u8])> {
    bytes.iter().position(|byte| *byte == at).map(|index| (&bytes[..index], &bytes[index + 1..]))
}

async fn ask(router: &mut Router, request: Request<Body>) {
    let has_body = request.method() != Method::HEAD;
    let has_token = request.headers()["authorization"].to_str().is_ok_and(|value| value.contains(TOKEN));
    let is_page = request.uri().path() == "/" || request.uri().path().starts_with("/page/");
    let Ok(response) = router.call(request).await;
    let (status, is_json) =
        (response.status(), response.headers().get("content-type").is_some_and(|kind| kind == "application/json"));
    assert_ne!(status, StatusCode::INTERNAL_SERVER_ERROR);
    let is_turned_away = matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
    assert!(has_token || is_page || is_turned_away, "{status} without the token");

    // A stream has no end.
    let (mut chunks, mut body) = (response.into_body().into_data_stream().take(4), Vec::new());
    while let Ok(Some(chunk)) = timeout(ms(200), chunks.next()).await {
        body.extend_from_slice(&chunk.unwrap());
    }
    if has_body && (is_json || status.is_client_error()) {
        let json: Value = serde_json::from_slice(&body).expect("a refusal is JSON");
        assert!(!status.is_client_error() || json["error"].is_string(), "{status} gives no cause: {json}");
    }
}
