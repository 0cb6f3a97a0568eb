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
//! | let clients predict, and judge shots by what they saw | [`StepInput`], [`Pacer`], [`History`] |
//! | give a match phases, and order its parts | [`Builder::run_if`], [`Root::after`] |
//! | show the state, and tell of events | [`Builder::publish`], [`Output`] |
//! | ask a database, or compute off the frame | [`Job`] |
//! | do something later in simulated time | [`TimerQueue`], [`Handle::sleep`] |
//! | decide what a panic or an error does | [`FaultPolicy`], [`Fault`] |
//! | end a match and keep its state | [`Loop`], [`Builder::on_end`] |
//! | list, limit and end many loops together, or pace one tightly | [`Host`], [`Pacing`] |
//! | connect players over WebSocket | the crate `frameloop-net`, which is built on [`Attachment`] |
//! | move matches between machines | the crate `frameloop-cluster`, which is built on [`Gate`] |
//! | keep time with no runtime | the crate `frameloop-core` |
//!
//! # Do not block
//!
//! Systems run on tokio's worker threads. One that blocks costs a worker for as long as it does, and the other loops go
//! on only if the runtime has another; [`Host`] has the details. Await in an async [`System`], hand slow work to a
//! [`Job`], or say that the loop [`may_block`](Builder::may_block).
//!
//! # Features
//!
//! | feature | adds |
//! | --- | --- |
//! | `timerfd` (default) | on Linux, a timerfd behind [`Pacing::Precise`] |
//! | `serde` | `Serialize` and `Deserialize` for [`Buttons`], [`TimerQueue`], [`History`], [`Timing`], [`Control`], [`Cursor`], [`JobError`], [`PortKind`], and the settings [`Rate`], [`CatchUp`], [`FaultPolicy`] and [`Pacing`] |
//! | `replay` | recordings, replays, snapshots and rewinds, in the module `replay` |
//! | `metrics` | counters, gauges and histograms through the crate `metrics`, which is re-exported |
//!
//! # Logs
//!
//! Logs go through `tracing`, and names and messages from the game are escaped. Each frame and stage has a span.
//! Background work has the span `task`, with the loop and the frame that started it. A disabled span costs one
//! comparison.
//!
//! | what | level |
//! | --- | --- |
//! | a fault; a failed background task, end hook, recording or save | error |
//! | dropped time; a system that blocks; what an upgrade drops; a root with a schedule of its own | warn |
//! | a command that changes a setting; the spans, under the target `frameloop::span` | info |
//! | an advance, `with`, `update`; a loop's start and end | debug |
//!
//! In each second, a loop logs at most one line about dropped time, one about gaps in its recording, and five about
//! faults that it survives. The loops of one clock log at most ten about dropped time together. The [`Status`] counts
//! every fault, and all dropped time.
//!
//! # Metrics
//!
//! With the feature `metrics`, these go to the installed recorder of `metrics` 0.25, each with a help text and a unit.
//!
//! | `frameloop_` + | kind | what |
//! | --- | --- | --- |
//! | `frames_total`, `steps_total`, `faults_total` | counters | |
//! | `saves_total`, `failed_saves_total` | counters | the saves that loops make by themselves, once there is such a loop |
//! | `lateness_seconds` | histogram | as [`HostStats::lateness`] |
//! | `dropped_seconds` | histogram | simulated time dropped, by each frame that dropped some; `_sum` is the total |
//! | `port_depth` | gauge, by `kind` and `port` | as of the loop's last frame, or an input's last refusal |
//! | `port_refusals_total` | counter, by `kind` and `port` | as [`PortStatus::refused`] |
//! | `seat_outcomes_total` | counter, by `port` and `outcome` | the counts of [`SeatStatus`], over all seats |
//!
//! Loops add up unless a builder says `label_metrics()`, and so do ports of one name. A recorder that is installed
//! after a loop has started counts from then on, and sees a port once its depth changes. A local recorder hears its own
//! thread only.

#![warn(missing_docs)]
// Without the feature, nothing plugs into the seams.
#![cfg_attr(not(feature = "replay"), allow(dead_code, unused_imports))]
#![cfg_attr(docsrs, feature(doc_cfg))]

// Each module imports only from those above it in this list, which `tests/tests/imports.rs` checks.
mod base;

mod model;

mod ports;

mod sim;

mod link;

mod driver;

mod actors;

#[cfg(feature = "replay")]
mod storage;

mod api;

#[cfg(feature = "replay")]
pub mod replay;

pub use async_trait::async_trait;
/// The version of the crate that frameloop reports through. A recorder for another version hears nothing.
#[cfg(feature = "metrics")]
#[doc(no_inline)]
pub use metrics;
#[doc(no_inline)]
pub use tokio_util::sync::CancellationToken;

pub use self::api::{
    AnyHandle, Attachment, Builder, EndError, Handle, Host, HostBuilder, Loop, Outline, Report, Root, SpawnError,
    WeakHandle,
};
pub use self::link::{Gate, Presence};
pub use self::model::{
    BoxError, Buttons, ButtonsNow, CatchUp, Cause, Control, CutBy, EndReason, Ending, Error, Fault, FaultPolicy,
    FrameProfile, FrameTick, Health, History, HostStats, JobError, Mode, Pacer, Pacing, Percentiles, Place, PortKind,
    PortStatus, Profile, Rate, ScheduleStatus, SeatStatus, Stage, Status, System, SystemInfo, Tick, TimeError, TimerId,
    TimerQueue, Timing,
};
pub use self::ports::{
    Cursor, Event, EventReader, Input, Job, Output, ParseCursorError, RecvError, Seat, SendError, SendErrorKind,
    StepInput,
};
