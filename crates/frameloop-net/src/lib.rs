//! Connects players to frameloop's loops over WebSocket. You write the rules, a function that says who is let in, and a function
//! that says what each one sees.
//!
//! ```
//! # #[cfg(all(feature = "client", feature = "server"))]
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), frameloop::BoxError> {
//! use frameloop::{Host, Input, Loop, Stage};
//! use frameloop_net::{Admit, Client, Hello, Link, Message, Net, Refusal, Serve, Server};
//!
//! let host = Host::new();
//! let bids = Input::<Message<u32>>::new("bids", 64);
//! let _auction = Loop::builder(0_u32)
//!     .name("auction")
//!     .serve(Net::view(|best: &u32, _viewer| *best).messages(&bids))
//!     .on_input(Stage::Early, &bids, |best, bid, _| *best = (*best).max(*bid.value()))
//!     .spawn_on(&host)?;
//! let server = Server::new(&host, |hello: Hello| async move {
//!     if hello.token() == "secret" { Ok(Admit::player(1)) } else { Err(Refusal::new("that token is unknown")) }
//! });
//!
//! // A real client is given a URL, where `server.router()` is mounted.
//! let mut client = Client::<u32>::connect(&Link::to(&server), Hello::new("auction", "secret")).await?;
//! client.send("bids", &30_u32)?;
//! assert_eq!(*client.changed().await?, 30);
//! # Ok(()) }
//! # #[cfg(not(all(feature = "client", feature = "server")))]
//! # fn main() {}
//! ```
//!
//! A **room** is a loop that clients connect to, and a **viewer** is a player or a watcher in it. A **view** is what one viewer may
//! see: any `Serialize` value, made by a plain function of the state. Each is sent as its difference from the last. Joining,
//! reconnecting, a move to another machine, an upgrade and a rewind are one operation, which the client does by itself.
//!
//! | to | see |
//! | --- | --- |
//! | say what clients see and may send | [`Net`], [`Serve`], [`Message`], [`Arrival`] |
//! | make motion cheap, and smooth it rightly | [`Quantized`], [`Angle`], [`Discrete`], [`Teleports`] |
//! | let clients in | [`Server`], [`Admit`], [`Refusal`], [`listen`] |
//! | write a bot or a native game | [`Client`], or without tokio [`ClientCore`] |
//! | test a whole game under paused time | [`Link`] |
//! | see who is connected | [`RoomStatus`] |
//! | write a client in another language | [`wire`] |
//!
//! # When a connection ends
//!
//! A client reconnects at once when its connection closes, and after 5 s of silence. It gets a whole view, and its messages and
//! events resume where they stood. The JavaScript client does the same.
//!
//! - **After a lost connection, a hand-over, an upgrade, or a save by a host that shuts down,** no message is lost or doubled.
//!   Nor is an event, as long as its output still keeps it.
//! - **A rewind** counts in [`ClientStatus::times_gone_back`]. Messages that the abandoned frames handled are not sent again, and
//!   events go on.
//! - **A crash** counts there too. Messages that were sent before it are not sent again, and count in
//!   [`ClientStatus::dropped_messages`] if they were never confirmed. Events go on with those of the new branch, perhaps after
//!   [`Error::Missed`].
//! - **When the match stops itself, is stopped, or ends in a fault,** the client gets the last events, and ends with
//!   [`Error::Over`].
//! - **When the player connects from elsewhere,** the earlier client ends with [`Error::Replaced`].
//! - **A control or a message of the wrong type** ends its client with [`Error::Failed`].
//!
//! # Features
//!
//! | feature | adds |
//! | --- | --- |
//! | none | [`ClientCore`] and [`wire`], which do no I/O |
//! | `client` (default) | [`Client`], on tokio, with `ws` and `wss` |
//! | `server` (default) | [`Net`] and [`Server`]; with `client`, also [`Link`] |
//! | `cluster` | `Server::on_node`, for rooms on a node of `frameloop-cluster` |

#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module imports only from those above it in this list. The exception is `client::driver`, which can dial a link.
mod tools;

mod view;

pub mod wire;

mod hello;

mod client;

#[cfg(all(feature = "client", feature = "server"))]
mod pipe;

#[cfg(feature = "server")]
mod room;

#[cfg(feature = "server")]
mod server;

#[cfg(all(feature = "client", feature = "server"))]
mod link;

pub use self::client::{Action, ClientCore, ClientState, ClientStatus, Error, Predicted};
#[cfg(feature = "client")]
pub use self::client::{Client, ClientBuilder, Target};
pub use self::hello::Hello;
#[cfg(all(feature = "client", feature = "server"))]
pub use self::link::Link;
#[cfg(all(feature = "client", feature = "server"))]
pub use self::pipe::Pipe;
#[cfg(feature = "server")]
pub use self::room::{Arrival, ConnectionStatus, Message, Net, RoomStatus, Serve, Viewer};
#[cfg(feature = "server")]
pub use self::server::{Admit, Refusal, Server, listen, stop_signal};
pub use self::view::{Angle, Discrete, Quantized, Teleports};
