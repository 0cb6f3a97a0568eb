//! An exact, controllable game loop for servers, on tokio.
//!
//! A **loop** is one simulation: a state, its systems and one timer. Each **frame** passes through the stages Early,
//! Fixed, Late and After. Inside Fixed, any number of **schedules** take **steps** at fixed rates of their own.
//!
//! ```
//! use std::time::Duration;
//! use frameloop::{BoxError, Input, Loop, Rate};
//!
//! #[derive(Default)]
//! struct Ship { position: f64, velocity: f64 }
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> Result<(), BoxError> {
//! let throttle = Input::<f64>::new("throttle", 64);
//! let game = Loop::builder(Ship::default())
//!     .paused()
//!     .schedule("physics", Rate::hz(128))
//!     .on_input("physics", &throttle, |ship, velocity, _| ship.velocity = velocity)
//!     .system("physics", "move", |ship, tick| ship.position += ship.velocity * tick.delta_secs())
//!     .spawn()?;
//!
//! throttle.send(3.0).await?;
//! game.handle().advance(Duration::from_secs(2)).await?;
//! assert_eq!(game.shutdown().await?.position, 6.0);
//! # Ok(()) }
//! ```
//!
//! # Where to look
//!
//! | to | see |
//! | --- | --- |
//! | declare schedules and systems | [`Builder`], [`System`], [`Root`] |
//! | read the time in a system | [`Tick`] |
//! | pause, step, retune or inspect from another task | [`Handle`], [`Status`], [`Health`], [`Profile`] |
//! | feed players' messages in | [`Input`], [`Buttons`] |
//! | do something later in simulated time | [`TimerQueue`], [`Handle::sleep`] |
//! | decide what a panic or an error does | [`FaultPolicy`], [`Fault`] |
//! | end a match and keep its state | [`Loop`], [`Builder::on_end`] |
//! | run thousands of loops, or pace one tightly | [`Host`], [`Pacing`] |
//! | keep time with no runtime | the crate `frameloop-core` |
//!
//! # Do not block
//!
//! Systems run on tokio's worker threads. One that blocks its thread stalls every loop on the same actors, and can
//! stall tokio's timers and I/O. Await in a [`System`], hand slow work to [`Tick::spawn`], or give the loop its
//! [`own_thread`](Builder::own_thread).
//!
//! # Features
//!
//! | feature | adds |
//! | --- | --- |
//! | `timerfd` (default) | on Linux, a timerfd behind [`Pacing::Precise`] |
//! | `serde` | `Serialize` and `Deserialize` for [`Rate`], [`Buttons`] and [`TimerQueue`] |
//! | `replay` | recordings, replays and snapshots, in the module `replay` |
//! | `metrics` | counters and histograms through the `metrics` crate |

#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod actors;
mod body;
mod builder;
mod buttons;
mod command;
mod ending;
mod error;
mod fault;
mod frame_tick;
mod game_loop;
mod guard;
mod handle;
mod health;
mod host;
mod input;
mod launch;
mod metrics;
mod observer;
mod place;
mod prefetch;
mod presence;
mod profile;
#[cfg(feature = "replay")]
pub mod replay;
mod root;
mod shared;
mod sleepers;
mod status;
mod system;
mod tasks;
mod throttle;
mod tick;
mod timer_queue;
mod wait;

pub use async_trait::async_trait;
pub use frameloop_core::{CatchUp, Rate, TimeError};
use frameloop_core::{Schedule, Step, Timer};
#[doc(no_inline)]
pub use tokio_util::sync::CancellationToken;

pub use actors::Pacing;
pub use builder::Builder;
pub use buttons::{Buttons, ButtonsNow};
pub use ending::{EndReason, Ending};
pub use error::{BoxError, CutBy, Error};
pub use fault::{Cause, Fault, FaultPolicy};
pub use frame_tick::FrameTick;
pub use game_loop::{EndError, Loop};
pub use handle::{AnyHandle, Handle, WeakHandle};
pub use health::Health;
pub use host::{Host, HostBuilder, HostStats, Percentiles};
pub use input::{Input, SendError};
pub use place::{Place, Stage};
pub use presence::Presence;
pub use profile::{FrameProfile, Profile};
pub use root::Root;
pub use status::{InputStatus, Mode, ScheduleStatus, Status};
pub use system::{System, SystemInfo};
pub use tick::Tick;
pub use timer_queue::{TimerId, TimerQueue};
