//! A recording of either format: opened, replayed, sought in, and played on from where it ends.

#![no_main]

use std::io::Cursor;

use frameloop::replay::{Recording, ReplayError};
use frameloop::{Builder, Error};
use frameloop_fuzz::games::{self, Player, State, every_port};
use frameloop_fuzz::{Fuel, files, seed, trial};
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

/// How often a replay is asked to go on after a desync or a gap.
const RUNS: usize = 8;

fuzz_target!(init: write_seeds(), |file: &[u8]| {
    let file = files::repaired(file);
    if let Ok(recording) = Recording::read(Cursor::new(file.clone())) {
        trial(async |fuel| games::play(recording.game_version(), Replayer(file), fuel).await);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { files::mutate(data, size, max_size, seed) });

fn write_seeds() {
    files::seed_released("rec");
    for version in every_port::VERSIONS {
        seed(version, &trial(async |fuel| every_port::play_a_match(version, fuel).await).unwrap().0);
    }
}

struct Replayer(Vec<u8>);

impl Player for Replayer {
    async fn play<S: State>(&self, game: impl Fn() -> Builder<S>, _: &Fuel) {
        let Ok(mut replay) = game().replay(Recording::seekable(Cursor::new(self.0.clone())).unwrap()) else { return };
        for _ in 0..RUNS {
            let Err(Error::Replay(ReplayError::Desync { .. } | ReplayError::Gap { .. })) = replay.run().await else {
                break;
            };
        }
        let (first, last) = replay.frames().unwrap().into_inner();
        for frame in [first.midpoint(last), first, last, last.saturating_add(1)] {
            if let Ok(status) = replay.seek(frame).await {
                assert_eq!(status.frame(), frame);
            }
        }
        let game = replay.into_loop();
        every_port::use_ports(&game.handle());
        game.handle().advance_frames(2).await.ok();
        game.shutdown().await.ok();
    }
}
