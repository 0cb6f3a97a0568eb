//! A client with a pacer plays over a simulated link, under paused time. With `--nocapture`, it prints the figures.

mod control;
#[expect(dead_code, reason = "shared with the simulator")]
#[path = "../simulator/dice.rs"]
mod dice;
mod link;
mod overload;
mod pacer;
mod recovery;
mod steady;
