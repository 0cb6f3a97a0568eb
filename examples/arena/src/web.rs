//! Who is let in, and the page that they play on.

use axum::Router;
use axum::http::header;
use axum::routing::get;
use frameloop_net::{Admit, Hello, Refusal, Server};
use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::room::{self, Profile};

/// Players and watchers of all rooms together: one full match, and as many again.
pub const MAX_CLIENTS: usize = 512;
/// In hexadecimal, 128 bits.
const MIN_SECRET_BYTES: usize = 32;
/// Guests' ids run from here to where JavaScript's integers end.
const FIRST_GUEST: u64 = 1 << 52;

/// A player's token, as JSON. Nobody needs an account: the secret is one that the client has made up.
#[derive(Deserialize)]
struct Ticket {
    secret: String,
    #[serde(flatten)]
    profile: Profile,
}

/// A client with no token watches, and one that names no room gets the first. The server keeps only a hash of a secret.
///
/// # Errors
///
/// If the token is no ticket, or its secret is short.
pub async fn admit(hello: Hello) -> Result<Admit, Refusal> {
    let room = if hello.room().is_empty() { room::name(1) } else { hello.room().into() };
    if hello.token().is_empty() {
        return Ok(Admit::watcher().in_room(room));
    }
    let misfit = |error| Refusal::new(format!("a token is JSON with a secret, and perhaps a name and a team: {error}"));
    let Ticket { secret, profile } = serde_json::from_str(hello.token()).map_err(misfit)?;
    if secret.len() < MIN_SECRET_BYTES {
        return Err(Refusal::new(format!("a secret has {MIN_SECRET_BYTES} bytes or more")));
    }
    let hash = Sha256::new().chain_update("arena player ").chain_update(secret).finalize();
    let number = u64::from_le_bytes(std::array::from_fn(|index| hash[index]));
    Ok(Admit::player(FIRST_GUEST + number % FIRST_GUEST).with(&profile).in_room(room))
}

macro_rules! files {
    ($($kind:literal: $($name:literal),*;)*) => {
        [$($((concat!("/", $name), concat!($kind, "; charset=utf-8"), include_str!(concat!("../page/", $name))),)*)*]
    };
}

/// The page at `/`, and its WebSocket at `/play`.
pub fn router(server: &Server) -> Router {
    let files = files! {
        "text/html": "index.html";
        "text/css": "style.css";
        "text/javascript": "address.js", "controls.js", "identity.js", "keys.js", "lag.js", "main.js", "pitch.js",
            "prediction.js", "servers.js", "status.js", "stay.js", "touch.js";
    };
    let mut router = Router::new().nest("/play", server.router());
    for (path, kind, text) in files {
        let headers = [
            (header::CONTENT_TYPE, kind),
            (header::CACHE_CONTROL, "no-cache"),
            // A page follows its room to nodes that do not exist yet.
            (header::CONTENT_SECURITY_POLICY, "default-src 'self'; img-src data:; connect-src *"),
        ];
        router = router.route(path.trim_end_matches("index.html"), get((headers, text)));
    }
    router
}
