//! The game itself: plain data and plain methods, with no clock, runtime or network.
//!
//! The same seed and the same calls give the same match, bit for bit. To keep it so, draw chance from the world's
//! dice alone, iterate no `HashMap`, and leave out `sin`, `atan2`, `powf` and their like, whose rounding depends on
//! the platform.
//!
//! ```
//! use arena::game::{DEFAULT_BOTS, World};
//!
//! let mut world = World::new(1, DEFAULT_BOTS);
//! for step in 1..=120 {
//!     if world.step_physics(1.0 / 120.0) {
//!         world.kick_off();
//!     }
//!     if step % 12 == 0 {
//!         world.think();
//!     }
//! }
//! world.keep_score();
//! assert_eq!(world.view().clock_secs, 1);
//! ```

mod action;
mod bots;
mod dice;
mod guest;
mod name;
mod pitch;
mod player;
mod referee;
mod view;
mod world;

pub use action::{Action, MAX_HUMANS, MAX_NAME_CHARS, Refusal};
pub use name::Name;
pub use pitch::{BALL_RADIUS, CORNER_CUT, GOAL_DEPTH, GOAL_WIDTH, PITCH_LENGTH, PITCH_WIDTH, PLAYER_RADIUS};
pub use player::{Human, PlayerId, Team};
pub use referee::Score;
pub use view::{MEASURES, Measures, PlayerView, Point, View};
pub use world::{DEFAULT_BOTS, MAX_BOTS, World};
