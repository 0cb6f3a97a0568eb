//! The JavaScript client's files, from the binary, so that a page needs no npm.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! files {
    ($($name:literal),+) => {
        &[$((concat!("/js/", $name), include_str!(concat!("../../js/", $name)))),+]
    };
}

const FILES: &[(&str, &str)] = files![
    "bytes.js",
    "error.js",
    "event.js",
    "frameloop.js",
    "inbox.js",
    "json.js",
    "line.js",
    "outbox.js",
    "pacer/downlink.js",
    "pacer/margin.js",
    "pacer/pacer.js",
    "pacer/uplink.js",
    "playback.js",
    "room.js",
    "route.js",
    "session.js",
    "steering.js",
    "view/bits.js",
    "view/blend.js",
    "view/decoder.js",
    "view/node.js",
    "view/numeric.js",
    "view/word.js",
    "wire.js"
];

pub(super) fn routes<T: Clone + Send + Sync + 'static>() -> Router<T> {
    let headers = [
        (header::CONTENT_TYPE, "text/javascript; charset=utf-8"),
        // A deploy may bring another version.
        (header::CACHE_CONTROL, "no-cache"),
        // The game's page may be on another site, and a module is fetched with CORS.
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
    ];
    let mut router = Router::new();
    for &(path, text) in FILES {
        router = router.route(path, get((headers.clone(), text)));
    }
    router
}
