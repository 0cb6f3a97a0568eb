//! Watch, pause and step [`frameloop`]'s loops from a browser, or over HTTP.
//!
//! An [`Inspector`] shows a host's loops or single loops, of any state type. Its page is in the binary, and needs no
//! build step and no network. [`serve`](Inspector::serve) gives it a thread of its own, so that it answers while a
//! system blocks:
//!
//! ```
//! use frameloop::{BoxError, Host, Loop};
//! use frameloop_inspect::Inspector;
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), BoxError> {
//! let host = Host::new();
//! let room = Loop::builder(0_u64).name("room-1").spawn_on(&host)?;
//!
//! let inspector = Inspector::new().host(&host).show_state::<u64>().serve(0)?;
//! println!("inspect it at {}", inspector.url());
//! # Ok(()) }
//! ```
//!
//! To mount it in a server of your own, see [`router`](Inspector::router). With the feature `cluster`,
//! `Inspector::node` shows and operates a whole `frameloop-cluster`.
//!
//! # Routes
//!
//! | route | body | answer |
//! | --- | --- | --- |
//! | `GET /` | | the page |
//! | `GET /healthz` | | 200, or 503 with the stuck loops and their systems; `ok` is also false while saves fail |
//! | `GET /api/loops?offset=&limit=&search=&only=&node=` | | a page of statuses |
//! | `GET /api/loops/{name}` | | the status |
//! | `GET /api/loops/{name}/stream` | | server-sent events: the status, and the costs of new frames |
//! | `GET /api/loops/{name}/frames?watch=&after=` | | one such event, for a client that polls |
//! | `GET /api/loops/{name}/state?first=` | | the state, if it is [shown](Inspector::show_state) |
//! | `GET /api/loops/{name}/seats?offset=&limit=&order=` | | a page of its seats, with every outcome counted |
//! | `GET /api/loops/{name}/past` | | its kept past as a recording, if that is [shown](Inspector::show_past) |
//! | `GET /api/loops/{name}/past/{frame}?offset=&limit=` | | that frame's values and commands, likewise |
//! | `POST /api/loops/{name}/pause`, `resume`, `interrupt` | | the status, once it is done |
//! | `POST /api/loops/{name}/advance` | `{"delta": "100ms"}` or `{"frames": 3}` | the same |
//! | `POST /api/loops/{name}/rate` | `{"rate": "30"}`, optionally with `"schedule"` | the same |
//! | `POST /api/loops/{name}/speed` | `{"speed": 2}` | the same |
//! | `POST /api/loops/{name}/rewind` | `{"frame": 120}`, optionally with `"compare": true` | the same, and what the frame changed |
//! | `GET /api/nodes`, `GET /api/matches?state=&after=&limit=` | | with a node: the nodes, and the matches that do not run |
//! | `POST /api/loops/{name}/move`, `revive` | `{"node": 3}` for a move | with a node: the match, once it is done |
//! | `POST /api/nodes/{id}/drain`, `/api/nodes/even-out` | | with a node: how many matches have moved |
//! | `GET /api/tickets/{number}` | | the answer to a slow command that was sent with `Prefer: respond-async` |
//!
//! A refusal is a 4xx whose JSON `error` names the cause; in a cluster, it may also be a 502 or a 503. Later versions
//! may add fields to any answer.
//!
//! # Who may use it
//!
//! Whoever sends its [`Token`], and nobody else. [`serve`](Inspector::serve) makes a random one unless you
//! [give it one](Inspector::token), and [`Server::url`] carries that, so a click opens the page. Requests from another
//! origin, or with a foreign `Host` header, are refused even with the token.
//!
//! # Limits
//!
//! A body holds 4 KiB, a page 500 loops and a state 1 MiB. There are at most 32 streams, 2 downloads of a past, and
//! 64 requests waiting for one loop, and a server of its own holds 256 connections. Over 256 loops, they are all looked
//! through at most once a second, on a blocking thread.

#![warn(missing_docs)]

mod cluster;
mod error;
mod inspector;
mod loops;
mod nodes;
mod refusal;
mod request;
mod routes;
mod server;
mod view;

pub use cluster::{Cluster, RemoteNode};
pub use error::Error;
pub use inspector::Inspector;
pub use nodes::responder::Responder;
pub use server::Server;
pub use server::token::Token;

/// Nothing guarded here is left half changed by a panic, so a poisoned lock is as good as any.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
