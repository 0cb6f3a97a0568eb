//! A multiplayer ball game, served by frameloop.
//!
//! | part | knows about |
//! | --- | --- |
//! | [`game`] | the rules and the physics, and neither clock nor network |
//! | [`room`] | how a loop runs the game: start here |
//! | [`cluster`] | how rooms move between processes, and where each is |
//! | [`net`] | the page, WebSockets, the inspector and metrics |
//!
//! The command line is the binary, in `src/main.rs` and `src/cli`.

pub mod cluster;
pub mod game;
pub mod net;
pub mod room;
