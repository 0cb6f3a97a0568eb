//! The arithmetic of time behind frameloop: exact rates, one timer, and any number of
//! fixed schedules.
//!
//! This crate has no runtime and reads no clock. A [`Timer`] is handed the time, and answers with what to run and
//! when to come back:
//!
//! ```
//! use std::time::Duration;
//! use frameloop_core::{Rate, Timer};
//!
//! let mut timer = Timer::new(Rate::hz(60));
//! let physics = timer.add_schedule("physics", Rate::hz(120))?;
//!
//! let mut steps = 0;
//! while timer.elapsed() < Duration::from_secs(1) {
//!     // A real program would sleep until this deadline, and read its clock.
//!     let now = timer.next_deadline().expect("the timer is running");
//!     if timer.begin_frame(now) {
//!         while let Some(step) = timer.next_step() {
//!             assert_eq!(step.schedule(), physics);
//!             steps += 1;
//!         }
//!         timer.end_frame();
//!     }
//! }
//! assert_eq!((timer.frame(), steps), (60, 120));
//! # Ok::<(), frameloop_core::TimeError>(())
//! ```
//!
//! A game's client needs only [`Timing`] and [`Pacer`], which keep it in step with its server. The crate builds for
//! wasm32. Its feature `serde` lets a [`Timing`] travel, and a [`Rate`] or a [`CatchUp`] be read from settings.

#![forbid(unsafe_code)]
#![warn(missing_docs)]
#![cfg_attr(docsrs, feature(doc_cfg))]

mod catch_up;
mod error;
mod exact;
mod pace;
mod pacer;
mod rate;
mod schedule;
#[cfg(feature = "serde")]
mod settings;
mod speed;
mod timer;
mod timing;

pub use catch_up::CatchUp;
pub use error::TimeError;
#[doc(hidden)]
pub use exact::nanos;
pub use pacer::Pacer;
pub use rate::Rate;
#[doc(hidden)]
pub use schedule::Moment;
pub use schedule::{Schedule, Step};
pub use timer::Timer;
#[doc(hidden)]
pub use timer::beat::Beat;
#[cfg(feature = "serde")]
#[doc(hidden)]
pub use timer::saved::{SavedFrame, SavedTimer};
#[doc(hidden)]
pub use timing::Arrivals;
#[doc(hidden)]
pub use timing::Progress;
pub use timing::Timing;
