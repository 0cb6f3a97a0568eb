//! A snapshot of any format: read, restored, played on and rewound. What that loop saves must come back.

#![no_main]

use frameloop::replay::{ReplayError, Snapshot};
use frameloop::{Builder, Error, Handle, Rate, Status};
use frameloop_fuzz::games::{self, Player, State, every_port};
use frameloop_fuzz::{Fuel, files, ms, seed, trial};
use futures_util::FutureExt;
use libfuzzer_sys::{fuzz_mutator, fuzz_target};

fuzz_target!(init: write_seeds(), |file: &[u8]| {
    if let Ok(snapshot) = Snapshot::read(&files::repaired(file)[..]) {
        _ = (snapshot.elapsed(), snapshot.end_reason(), snapshot.state::<serde_json::Value>());
        trial(async |fuel| games::play(snapshot.game_version(), Restorer(written_anew(&snapshot)), fuel).await);
    }
});

fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| { files::mutate(data, size, max_size, seed) });

fn write_seeds() {
    files::seed_released("snap");
    for version in every_port::VERSIONS {
        seed(version, &bytes_of(&trial(async |fuel| every_port::play_a_match(version, fuel).await).unwrap().1));
    }
}

fn bytes_of(snapshot: &Snapshot) -> Vec<u8> {
    let mut bytes = Vec::new();
    snapshot.write(&mut bytes).unwrap();
    bytes
}

fn written_anew(snapshot: &Snapshot) -> Snapshot {
    Snapshot::read(&bytes_of(snapshot)[..]).unwrap()
}

struct Restorer(Snapshot);

impl Player for Restorer {
    async fn play<S: State>(&self, game: impl Fn() -> Builder<S>, fuel: &Fuel) {
        let Ok(live) = game().keep_past(ms(1_000)).restore(self.0.clone()).spawn() else { return };
        match play_on(&live.handle()).await {
            _ if fuel.is_spent() || counts_past_belief(&live.handle().status()) => {}
            Ok(saved) if saved.is_finished() => {}
            Ok(saved) => drop(game().restore(written_anew(&saved)).spawn().expect("its own snapshot is refused")),
            Err(error @ Error::Replay(ReplayError::Desync { .. })) => panic!("{error}"),
            Err(_) => {}
        }
        live.shutdown().await.ok();
    }
}

/// A file may count to just under 2^62, which no match lives to see, and its loop then counts on past that.
fn counts_past_belief(status: &Status) -> bool {
    let steps = ["fixed", "physics", "ai"].into_iter().filter_map(|schedule| status.steps(schedule));
    steps.chain([status.frame()]).any(|count| count >= 1 << 62)
}

async fn play_on<S: State>(handle: &Handle<S>) -> Result<Snapshot, Error> {
    every_port::use_ports(handle);
    handle.resume().await?;
    tokio::time::sleep(ms(80)).await;
    for output in ["kills", "steps"].into_iter().filter_map(|name| handle.output::<u64>(name).ok()) {
        let mut reader = output.read_from(1);
        for _ in 0..5 {
            reader.recv().now_or_never();
        }
    }
    handle.set_rate(Rate::hz(45)).await?;
    handle.set_speed(0.7).await?;
    let frame = handle.pause().await?.frame();
    handle.advance(ms(30)).await?;
    handle.past_frame(frame + 1).await?;
    handle.rewind_to(frame).await?;
    every_port::use_ports(handle);
    handle.advance(ms(30)).await?;
    handle.snapshot_and_stop().await
}
