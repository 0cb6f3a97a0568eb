//! Recordings, replays and snapshots, through the public API.

mod damage;
mod desync;
mod formats;
mod game;
mod replaying;
mod snapshots;
mod writer;
