//! The page's files, which are in the binary.

use axum::Router;
use axum::http::header;
use axum::routing::get;

macro_rules! scripts {
    ($folder:literal: $($name:literal),*) => {
        [$((concat!("/", $name), "text/javascript; charset=utf-8", include_str!(concat!($folder, $name)))),*]
    };
}

/// A cluster's page follows its room to nodes that do not exist yet, so it cannot be told where it may connect.
pub fn router<S: Clone + Send + Sync + 'static>(is_in_cluster: bool) -> Router<S> {
    let policy = if is_in_cluster {
        "default-src 'self'; img-src data:; connect-src http: https: ws: wss:"
    } else {
        "default-src 'self'; img-src data:"
    };
    let pacer = scripts!["../../../../clients/js/src/pacer/": "downlink.js", "margin.js", "pacer.js", "uplink.js"];
    let scripts = scripts!["../../page/":
        "address.js",
        "controls.js",
        "delay.js",
        "goals.js",
        "identity.js",
        "keys.js",
        "link.js",
        "main.js",
        "nodes.js",
        "pilot.js",
        "pitch.js",
        "playback.js",
        "prediction.js",
        "session.js",
        "status.js",
        "touch.js"
    ];
    let others = [
        ("/", "text/html; charset=utf-8", include_str!("../../page/index.html")),
        ("/style.css", "text/css; charset=utf-8", include_str!("../../page/style.css")),
    ];
    let mut router = Router::new();
    for (path, kind, body) in others.into_iter().chain(scripts).chain(pacer) {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "no-cache"),
            (header::CONTENT_SECURITY_POLICY, policy),
        ];
        router = router.route(path, get((headers, body)));
    }
    router
}
