//! The page's files, from the binary.

use axum::Router;
use axum::extract::OriginalUri;
use axum::http::header;
use axum::response::Html;
use axum::routing::get;

const INDEX: &str = include_str!("../../page/index.html");

macro_rules! files {
    ($($kind:literal: $($name:literal),+;)+) => {
        &[$($((concat!("/page/", $name), $kind, include_str!(concat!("../../page/", $name)))),+),+]
    };
}

/// Each file's path, content type and text.
const FILES: &[(&str, &str, &str)] = files! {
    "image/svg+xml": "icon.svg";
    "text/css; charset=utf-8": "base.css", "cluster.css", "layout.css", "past.css";
    "text/javascript; charset=utf-8": "api.js", "commands.js", "connection.js", "controls.js", "costs.js",
        "detail.js", "dom.js", "download.js", "format.js", "frame.js", "json.js", "keys.js", "list.js", "load.js",
        "main.js", "nodes.js", "operate.js", "overload.js", "rows.js", "scrubber.js", "seats.js", "state.js", "stopped.js", "tickets.js", "timeline.js", "trouble.js",
        "watch.js";
};

pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let mut router = Router::new().route("/", get(index));
    for &(path, kind, text) in FILES {
        router = router.route(path, get(move || async move { ([(header::CONTENT_TYPE, kind)], text) }));
    }
    router
}

pub(crate) fn is_file(path: &str) -> bool {
    path == "/" || FILES.iter().any(|(known, ..)| *known == path)
}

/// Links are relative, so that they hold under any prefix. At `/inspect`, without the slash, a browser resolves them
/// against the parent, so they must repeat the last segment. A redirect would not do: `nest` serves only one of the two.
async fn index(OriginalUri(uri): OriginalUri) -> Html<String> {
    match uri.path().rsplit('/').next().unwrap_or_default() {
        "" => Html(INDEX.into()),
        segment => {
            let segment = segment.replace('&', "&amp;").replace('"', "&quot;");
            Html(INDEX.replace("=\"./page/", &format!("=\"./{segment}/page/")))
        }
    }
}
