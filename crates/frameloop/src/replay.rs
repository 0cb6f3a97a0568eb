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

mod autosave;
mod blocks;
mod builder;
mod capture;
mod check;
mod checksum;
mod claims;
mod codec;
mod destination;
mod draft;
mod event;
mod flight;
mod format;
mod hand_over;
mod install;
mod journal;
mod keyframe;
mod landing;
mod last_save;
mod live;
mod own_thread;
mod past;
mod past_frame;
mod pipe;
mod player;
mod ports;
mod recorder;
mod recording;
mod rerun;
mod restore;
mod rewind;
mod run;
mod save_file;
mod save_rules;
mod seek;
mod shared_file;
mod snapshot;
mod spare;
mod stamp;
mod upgrade;
mod value;
mod writers;

pub use self::checksum::checksum;
pub use self::past_frame::{PastFrame, PastValue};
pub use self::recorder::Recorder;
pub use self::recording::Recording;
pub use self::run::Replay;
pub use self::snapshot::Snapshot;
pub use crate::model::{Encoding, ReplayError};
