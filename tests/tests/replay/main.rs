//! Recordings, replays and snapshots, through the public API.

mod attachments;
mod autosave;
mod checked_rewinds;
mod checked_saves;
mod clocks;
mod cursors;
mod damage;
mod desync;
#[path = "../simulator/dice.rs"]
#[expect(dead_code, reason = "the simulator uses the rest")]
mod dice;
mod exits;
mod formats;
mod found;
mod game;
mod hand_over;
mod keepers;
mod late;
mod mixed;
mod neighbours;
mod overtaken;
mod paths;
mod ports;
mod replaying;
mod rewinds;
mod rewound_demand;
mod rewound_ports;
mod seats;
mod seeks;
mod snapshots;
mod types;
mod upgrades;
mod writer;
