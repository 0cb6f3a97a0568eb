//! Trials of frameloop-net.

mod moves;
mod players;
mod server;
mod views;

use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

pub use self::server::serve_rooms;
pub use self::views::Views;
use super::Readings;
use crate::contender::Contender;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum NetScene {
    /// Making and encoding views, with no I/O.
    Views(Views),
    /// Bots in this process play on a server in another. A period of 0 is a packet of controls for each step.
    Players { count: u64, control_period_ms: u64 },
    /// What players add to that server's memory.
    Memory { count: u64, reads: bool },
    /// A match moves to and fro between two nodes.
    Moves { count: usize },
}

pub fn run(contender: Contender, scene: NetScene, window: Duration) -> Result<Readings> {
    let runtime = || tokio::runtime::Runtime::new().map(|runtime| &*Box::leak(Box::new(runtime)));
    match scene {
        NetScene::Views(views) if contender == Contender::Colyseus => views.run_colyseus(window),
        NetScene::Views(views) => views.run(window),
        NetScene::Players { count, control_period_ms } => {
            runtime()?.block_on(players::play(count, Duration::from_millis(control_period_ms), window))
        }
        NetScene::Memory { count, reads } => runtime()?.block_on(players::memory(count, reads, window)),
        NetScene::Moves { count } => runtime()?.block_on(moves::run(count)),
    }
}
