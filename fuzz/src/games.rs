//! The games whose files are fuzzed. Their systems bear any state, so that each panic is the library's.

pub mod every_port;
pub mod released;

use frameloop::Builder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Fuel;

pub trait State: Serialize + DeserializeOwned + Send + 'static {}

impl<S: Serialize + DeserializeOwned + Send + 'static> State for S {}

/// What a target does with a file and a game.
pub trait Player {
    fn play<S: State>(&self, game: impl Fn() -> Builder<S>, fuel: &Fuel) -> impl Future<Output = ()>;
}

/// Hands the player each game that may take a file of this version.
pub async fn play(version: &str, player: impl Player, fuel: &Fuel) {
    match version {
        "test 1" => player.play(|| released::eventful(fuel), fuel).await,
        "fuses 1" => player.play(|| released::fuses(fuel), fuel).await,
        "v1" => {
            player.play(|| released::ladder(fuel), fuel).await;
            player.play(|| released::seats(fuel), fuel).await;
        }
        _ => {}
    }
    player.play(|| every_port::game(version, fuel), fuel).await;
}
