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
#![doc = include_str!("http.md")]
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
