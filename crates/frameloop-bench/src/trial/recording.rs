//! What recording adds to an arena frame. Two arms play the same matches in turns, and one records them to files.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use anyhow::{Result, ensure};
use arena::game::{Action, PlayerId, World};
use cpu_time::{ProcessTime, ThreadTime};
use frameloop::replay::Recorder;
use frameloop::{Builder, Handle, Host, Input, Stage};
use tokio::runtime;

use super::{Readings, WARM_UP};
use crate::phases::wait_until;
use crate::probe::micros;
use crate::work::{RATE, State, Work};

/// Enough that frames outweigh the runtime's waking, which would flatter the recording; and far from overload.
pub const LIVE_MATCHES: u32 = 100;

/// Whoever goes second finds the processor trained on this very play, so each arm does in turn. 1 is the costlier one.
pub const TURNS: [usize; 4] = [0, 1, 1, 0];

/// A few milliseconds of work, so that a noisy spell falls on both arms.
const FLAT_OUT_TURN_FRAMES: u64 = 300;

/// Holds several of the writer's batches, and begins well after the resume and between two of them.
const LIVE_TURN: Duration = Duration::from_millis(800);
const LIVE_SETTLE: Duration = Duration::from_millis(130);

pub const CHECKSUM_EVERY: u64 = 60;
const PLAYER: PlayerId = PlayerId(1);

type Match = State<World>;

/// One match in each arm, advanced on one thread: the cheapest frames, but the writer wakes least per frame.
pub async fn flat_out(window: Duration) -> Result<Readings> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("match.rec");
    let (recorded, recorder) = recorded_game(1, &path)?;
    let (plain, recorded) = (game(1)?.paused().spawn()?, recorded.paused().spawn()?);

    let arms = [plain.handle(), recorded.handle()];
    advance_in_turns(&arms, WARM_UP).await?;
    let [plain_us, recorded_us] = advance_in_turns(&arms, window).await?;

    let frames = recorded.handle().status().frame();
    let (plain, recorded) = (plain.shutdown().await?.work, recorded.shutdown().await?.work);
    recorder.result()?;
    ensure!(plain.checksum() == recorded.checksum(), "the two loops played different matches");
    readings(plain_us, recorded_us, fs::metadata(&path)?.len() as f64 / frames as f64)
}

/// The CPU per frame of each arm, in µs.
async fn advance_in_turns(arms: &[Handle<Match>; 2], duration: Duration) -> Result<[f64; 2]> {
    let (started, process, thread) = (Instant::now(), ProcessTime::now(), ThreadTime::now());
    let (mut spent, mut frames) = ([Duration::ZERO; 2], 0);
    while started.elapsed() < duration {
        for arm in TURNS {
            let cpu = ThreadTime::now();
            arms[arm].advance_frames(FLAT_OUT_TURN_FRAMES).await?;
            spent[arm] += cpu.elapsed();
        }
        frames += 2 * FLAT_OUT_TURN_FRAMES;
    }
    // A pause flushes the recording. Every other thread works for it, whenever it runs.
    arms[1].pause().await?;
    let this_thread = thread.elapsed();
    spent[1] += process.elapsed().saturating_sub(this_thread);
    Ok(spent.map(|cpu| micros(cpu) / frames as f64))
}

/// A host of matches in each arm, in real time, as a server records them. The arm that waits is paused.
pub fn live(window: Duration) -> Result<Readings> {
    let (runtime, folder) = (runtime::Handle::current(), tempfile::tempdir()?);
    let hosts = [Host::builder().build()?, Host::builder().build()?];
    let (mut games, mut recorders, first) = (Vec::new(), Vec::new(), Instant::now());
    for index in 0..LIVE_MATCHES {
        let (seed, path) = (u64::from(index), folder.path().join(format!("{index}.rec")));
        let (plain, (recorded, recorder)) = (game(seed)?, recorded_game(seed, &path)?);
        // Eleven periods leave time for the files and threads, and still give each match a phase of its own.
        wait_until(first + RATE.periods(11) * index / LIVE_MATCHES);
        games.extend([plain.spawn_on(&hosts[0])?, recorded.spawn_on(&hosts[1])?]);
        recorders.push(recorder);
    }
    thread::sleep(WARM_UP);
    for host in &hosts {
        runtime.block_on(host.pause_all())?;
    }

    let frames_of = |host: &Host| host.loops().iter().map(|game| game.status().frame()).sum::<u64>();
    let (started, mut spent, mut frames) = (Instant::now(), [Duration::ZERO; 2], [0; 2]);
    while started.elapsed() < window {
        for arm in TURNS {
            runtime.block_on(hosts[arm].resume_all())?;
            thread::sleep(LIVE_SETTLE);
            let (before, cpu) = (frames_of(&hosts[arm]), ProcessTime::now());
            thread::sleep(LIVE_TURN);
            spent[arm] += cpu.elapsed();
            frames[arm] += frames_of(&hosts[arm]) - before;
            runtime.block_on(hosts[arm].pause_all())?;
        }
    }

    let recorded_frames = frames_of(&hosts[1]);
    for game in games {
        runtime.block_on(game.shutdown())?;
    }
    recorders.iter().try_for_each(Recorder::result)?;
    let bytes = fs::read_dir(folder.path())?.map(|file| Ok(file?.metadata()?.len())).sum::<Result<u64>>()?;
    let [plain_us, recorded_us] = [0, 1].map(|arm| micros(spent[arm]) / frames[arm] as f64);
    readings(plain_us, recorded_us, bytes as f64 / recorded_frames as f64)
}

fn readings(plain_us: f64, recorded_us: f64, frame_bytes: f64) -> Result<Readings> {
    Readings::new([
        ("plain_us", plain_us),
        ("recorded_us", recorded_us),
        ("added_percent", (recorded_us / plain_us - 1.0) * 100.0),
        ("frame_bytes", frame_bytes),
    ])
}

fn recorded_game(seed: u64, path: &Path) -> Result<(Builder<Match>, Recorder)> {
    let recorder = Recorder::create(path)?;
    Ok((game(seed)?.checksum(CHECKSUM_EVERY, |state| state.work.checksum()).record(&recorder), recorder))
}

/// A match with a human who steers in every frame.
fn game(seed: u64) -> Result<Builder<Match>> {
    let mut world = <World as Work>::new(seed);
    world.apply(Action::Join { player: PLAYER, name: "Player".into() })?;
    let actions = Input::serializable("actions", 16);
    Ok(State::new(world, None)
        .into_builder(RATE)
        .on_input("physics", &actions, |state, action, _| state.work.apply(action).expect("the player has joined"))
        .try_system(Stage::Early, "player", move |_, tick| {
            let (x, y) = (tick.number() as f32 / 50.0).sin_cos();
            Ok(actions.try_send(Action::Steer { player: PLAYER, x, y })?)
        }))
}
