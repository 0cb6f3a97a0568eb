//! What recording adds to an arena frame. Two loops play the same match in turns, and one of them records it.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use arena::game::{Action, PlayerId, World};
use cpu_time::{ProcessTime, ThreadTime};
use frameloop::replay::Recorder;
use frameloop::{Builder, Handle, Input, Stage};
use tokio::runtime;

use super::{Readings, WARM_UP};
use crate::probe::micros;
use crate::work::{RATE, State, Work};

/// A second of play. Each turn ends with a flush, so the writer works as often per frame as in a live match.
const TURN_FRAMES: u64 = 60;

const CHECKSUM_EVERY: u64 = 60;
const PLAYER: PlayerId = PlayerId(1);

type Match = State<World>;

pub fn run(window: Duration) -> Result<Readings> {
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(async {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("match.rec");
        let recorder = Recorder::create(&path)?;
        let plain = game()?.spawn()?;
        let recorded = game()?.checksum(CHECKSUM_EVERY, |state| state.work.checksum()).record(&recorder).spawn()?;

        take_turns(&plain.handle(), &recorded.handle(), WARM_UP).await?;
        let [plain_us, recorded_us] = take_turns(&plain.handle(), &recorded.handle(), window).await?;

        let frames = recorded.handle().status().frame();
        let (plain, recorded) = (plain.shutdown().await?.work, recorded.shutdown().await?.work);
        recorder.result()?;
        ensure!(plain.checksum() == recorded.checksum(), "the two loops played different matches");
        Readings::new([
            ("plain_us", plain_us),
            ("recorded_us", recorded_us),
            ("added_percent", (recorded_us / plain_us - 1.0) * 100.0),
            ("frame_bytes", fs::metadata(&path)?.len() as f64 / frames as f64),
        ])
    })
}

/// A match with a human who steers in every frame.
fn game() -> Result<Builder<Match>> {
    let mut world = <World as Work>::new(1);
    world.apply(Action::Join { player: PLAYER, name: "Player".into() })?;
    let actions = Input::serializable("actions", 16);
    Ok(State::new(world, None)
        .into_builder(RATE)
        .paused()
        .on_input("physics", &actions, |state, action, _| state.work.apply(action).expect("the player has joined"))
        .try_system(Stage::Early, "player", move |_, tick| {
            let (x, y) = (tick.number() as f32 / 50.0).sin_cos();
            Ok(actions.try_send(Action::Steer { player: PLAYER, x, y })?)
        }))
}

/// The CPU per frame, in µs, of the plain loop and of the recorded one.
async fn take_turns(plain: &Handle<Match>, recorded: &Handle<Match>, duration: Duration) -> Result<[f64; 2]> {
    let (started, process, thread) = (Instant::now(), ProcessTime::now(), ThreadTime::now());
    let (mut spent, mut frames) = ([Duration::ZERO; 2], 0);
    while started.elapsed() < duration {
        // Whoever goes second finds the processor trained on this very play, so each does in turn.
        for arm in [0, 1, 1, 0] {
            let (handle, cpu) = ([plain, recorded][arm], ThreadTime::now());
            handle.advance_frames(TURN_FRAMES).await?;
            handle.pause().await?;
            spent[arm] += cpu.elapsed();
        }
        frames += 2 * TURN_FRAMES;
    }
    // Every other thread works for the recording, whenever it runs.
    let this_thread = thread.elapsed();
    spent[1] += process.elapsed().saturating_sub(this_thread);
    Ok(spent.map(|cpu| micros(cpu) / frames as f64))
}
