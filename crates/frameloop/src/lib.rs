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
mod api;
mod base;
mod body;
mod link;
mod model;
mod ports;
#[cfg(feature = "replay")]
pub mod replay;

pub use async_trait::async_trait;
pub use frameloop_core::{CatchUp, Rate, TimeError};
use frameloop_core::{Schedule, Step, Timer};
#[doc(no_inline)]
pub use tokio_util::sync::CancellationToken;

pub use actors::Pacing;
pub use api::builder::Builder;
pub use api::game_loop::{EndError, Loop};
pub use api::handle::{AnyHandle, Handle, WeakHandle};
pub use api::host::{Host, HostBuilder, HostStats, Percentiles};
pub use api::root::Root;
pub use link::presence::Presence;
pub use model::buttons::{Buttons, ButtonsNow};
pub use model::ending::{EndReason, Ending};
pub use model::error::{BoxError, CutBy, Error};
pub use model::fault::{Cause, Fault, FaultPolicy};
pub use model::frame_tick::FrameTick;
pub use model::health::Health;
pub use model::place::{Place, Stage};
pub use model::profile::{FrameProfile, Profile};
pub use model::status::{InputStatus, Mode, ScheduleStatus, Status};
pub use model::system::{System, SystemInfo};
pub use model::tick::Tick;
pub use model::timer_queue::{TimerId, TimerQueue};
pub use ports::input::{Input, SendError};
