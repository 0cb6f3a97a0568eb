//! Recordings, replays and snapshots, through the public API.

mod autosave;
mod damage;
mod desync;
mod formats;
mod game;
mod hand_over;
mod neighbours;
mod ports;
mod replaying;
mod seats;
mod snapshots;
mod types;
mod upgrades;
mod writer;
