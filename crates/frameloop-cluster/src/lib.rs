//! Matches that outlive machines. Nodes that share a database move [`frameloop`]'s running loops between them without losing
//! a step, and take over those of a node that has died.
//!
//! ```
//! use frameloop::{BoxError, Host, Loop, Rate};
//! use frameloop_cluster::{Node, Store};
//!
//! async fn join(url: &str, address: &str) -> Result<Node, BoxError> {
//!     let node = Node::builder(Store::connect(url).await?, &Host::new()).address(address).kind("race", |start| {
//!         let speed: f64 = start.params()?;
//!         let race = Loop::builder(0.0).schedule("physics", Rate::hz(60));
//!         Ok(race.system("physics", "run", move |distance, tick| *distance += speed * tick.delta_secs()))
//!     });
//!     Ok(node.join().await?)
//! }
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), BoxError> {
//! # let folder = tempfile::tempdir()?;
//! # let url = &format!("sqlite:{}", folder.path().join("cluster.db").display());
//! let old = join(url, "10.0.0.1:7000").await?;
//! old.spawn("race", "final", &8.5).await?;
//!
//! let new = join(url, "10.0.0.2:7000").await?;
//! assert_eq!(old.drain().await?.moved, 1);
//! assert_eq!(new.find("final").await?.and_then(|race| race.address).as_deref(), Some("10.0.0.2:7000"));
//! assert!(new.remote("final").pause().await?.is_paused);
//! # Ok(()) }
//! ```
//!
//! # What holds
//!
//! - **The database decides who owns a match.** A node holds one lease. A match's row holds its owner, its epoch and its
//!   checkpoint, and every write names the owner and the epoch.
//! - **A node that may have lost its lease starts no frame.** Its loops are [gated](frameloop::Mode::Gated), which is not a
//!   pause. They go on if it gets the lease back, and end unsaved if another node has them.
//! - **A move loses no step and no accepted value.** A crash loses what came after the last checkpoint, and the match goes
//!   on in a new [branch](frameloop::Status::branch).
//! - **Failing checkpoints show.** A loop's [`saved_frame`](frameloop::Status::saved_frame) is in the database, and
//!   [`MatchInfo::problem`] tells every node why a later one is not.
//! - **A match goes only to a node that can restore it,** so a rolling deploy can
//!   [upgrade](frameloop::Builder::upgrade_from) live matches. A drain keeps those that the others cannot, and
//!   [`rehearse`](NodeBuilder::rehearse) finds them beforehand.
//! - **A result is stored, and then delivered.** [`on_finished`](NodeBuilder::on_finished) gets each match's final state until
//!   it succeeds, always the same, under an id that no other has.
//! - **A sleeping match costs a row.** With [`sleep_after`](NodeBuilder::sleep_after), a match that has nothing to do leaves
//!   its node until its next wake time, a command or [`open`](Node::open).
//! - **A command runs at most once,** and where that is unknown the error says so.
//!
//! | to | see |
//! | --- | --- |
//! | choose a database | [`Store::connect`] |
//! | say what a node runs, and tune it | [`NodeBuilder`], [`Start`] |
//! | create, open, move and drain | [`Node`] |
//! | operate the cluster | [`Node::nodes`], [`Node::drain_node`], [`Node::even_out`] |
//! | pause or step a match from any node | [`Remote`] |
//! | set up PostgreSQL, with TLS and a standby | [`Store`] |
//!
#![doc = include_str!("operations.md")]
#![warn(missing_docs)]
// A library that takes a `Node` leaves the choice of database to the program, so it is built with none.
#![cfg_attr(not(any(feature = "postgres", feature = "sqlite")), allow(unused))]

// Each folder imports only from those above it in this list.
mod base;

mod model;

mod store;

mod mail;

mod local;

mod matches;

mod tasks;

mod api;

pub use self::api::builder::NodeBuilder;
pub use self::api::node::Node;
pub use self::api::remote::Remote;
pub use self::local::finished::Finished;
pub use self::local::start::{Ownership, Start};
pub use self::matches::drain::Drained;
pub use self::matches::open::Opened;
pub use self::model::error::Error;
pub use self::model::info::{Delivery, MatchInfo, MatchState, NodeId, NodeInfo, NodeState};
pub use self::model::status::MatchStatus;
pub use self::store::Store;
