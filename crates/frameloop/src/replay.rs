//! Recordings, replays and snapshots.
//!
//! A loop knows everything that moves its simulation: each frame's times, each input, each command. A [`Recorder`]
//! writes that down, and the same builder plays it back:
//!
//! ```
//! use std::time::Duration;
//! use frameloop::replay::{Recorder, Recording};
//! use frameloop::{BoxError, Builder, Input, Loop, Stage};
//!
//! fn game(bets: &Input<u64>) -> Builder<u64> {
//!     Loop::builder(0_u64)
//!         .game_version("casino 1")
//!         .checksum(60, |pot| *pot)
//!         .on_input(Stage::Fixed, bets, |pot, bet, tick| *pot += bet * tick.number())
//! }
//!
//! # #[tokio::main(flavor = "current_thread", start_paused = true)]
//! # async fn main() -> Result<(), BoxError> {
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("match.rec");
//! let bets = Input::serializable("bets", 16);
//! let recorder = Recorder::create(&path)?;
//! let live = game(&bets).record(&recorder).spawn()?;
//! tokio::time::sleep(Duration::from_millis(110)).await;
//! bets.send(5).await?;
//! tokio::time::sleep(Duration::from_secs(1)).await;
//! assert_eq!(live.shutdown().await?, 35);
//! recorder.result()?;
//!
//! let mut replay = game(&Input::serializable("bets", 16)).replay(Recording::open(&path)?)?;
//! replay.run().await?;
//! assert_eq!(replay.into_loop().shutdown().await?, 35);
//! # Ok(()) }
//! ```
//!
//! A [`Snapshot`] holds a loop as it stands between two frames, so that another process can go on with it, also with
//! a [new version](crate::Builder::upgrade_from) of the game.
//!
//! A loop that [keeps its past](crate::Builder::keep_past) has a recording in memory, and can be
//! [rewound](crate::Handle::rewind_to) or [start a file](crate::Handle::start_recording) after the fact.
//!
#![doc = include_str!("replay/format.md")]

// rustdoc lists the methods of `Builder` and `Handle` in this order.
mod saving;

mod hand_over;

mod upgrades;

mod recording;

mod past;

mod rewind;

mod check;
mod ports;
mod rerun;
mod run;
mod seek;

pub use self::run::Replay;
pub use crate::model::{Encoding, ReplayError};
pub use crate::storage::past::frame::{PastFrame, PastValue};
pub use crate::storage::recording::reader::Recording;
pub use crate::storage::recording::recorder::Recorder;
pub use crate::storage::saving::keeper::Keeper;
pub use crate::storage::saving::snapshot::Snapshot;
