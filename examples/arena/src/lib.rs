//! A multiplayer ball game, served by frameloop.
//!
//! [`game`] has the rules and the physics, and knows neither clock nor network. [`room`] runs that on a loop and says what
//! players see: start there. [`web`] lets them in. The command line is the binary, in `src/main.rs` and `src/cli`.

pub mod game;
pub mod room;
pub mod web;
