//! Trials of snapshots and recordings at scale.

use std::fs::{self, File};
use std::io::Write;
use std::mem::ManuallyDrop;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use frameloop::replay::{Recorder, Snapshot};
use frameloop::{Builder, Host, Loop, Stage};
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;

use super::many::{LAST_FRAMES, LIGHT_LOOPS, p50_and_p99};
use super::recording::CHECKSUM_EVERY;
use super::{Readings, WARM_UP};
use crate::contender::Contender;
use crate::fleet::{Spawner, Starts};
use crate::os;
use crate::phases::Phases;
use crate::probe::Probe;
use crate::work::{RATE, State, Trivial, Work};

/// So many make a file of about 4 KB.
const UNITS: usize = 150;

#[derive(Clone, Serialize, Deserialize)]
struct Unit {
    id: u32,
    position: [f32; 2],
    velocity: [f32; 2],
}

fn game(units: usize) -> Builder<Vec<Unit>> {
    let unit = |id| Unit { id, position: [id as f32; 2], velocity: [0.5; 2] };
    Loop::builder(Vec::from_iter((0..units as u32).map(unit))).system(Stage::Fixed, "none", |_, _| {})
}

/// Saves running loops by shutting their host down, and restores them; or only writes and reads such files.
pub fn many(contender: Contender, loops: usize) -> Result<Readings> {
    let (runtime, folder) = (Handle::current(), tempfile::tempdir()?);
    let paths = Vec::from_iter((0..loops).map(|number| folder.path().join(format!("{number}.snap"))));
    let mut file = Vec::new();
    runtime.block_on(game(UNITS).spawn()?.handle().snapshot())?.write(&mut file)?;

    let (save_s, restore_s) = if contender == Contender::PlainFiles {
        let write =
            |path: &Path| File::create(path).and_then(|mut out| out.write_all(&file).and_then(|()| out.sync_all()));
        let save_s = seconds(|| Ok(paths.iter().try_for_each(|path| write(path))?))?;
        (save_s, seconds(|| Ok(paths.iter().try_for_each(|path| fs::read(path).map(drop))?))?)
    } else {
        let (old, new, mut games) = (Host::new(), Host::new(), ManuallyDrop::new(Vec::new()));
        for path in &paths {
            games.push(game(UNITS).save_on_end(path).spawn_on(&old)?);
        }
        thread::sleep(WARM_UP);
        let save_s = seconds(|| Ok(runtime.block_on(old.shutdown())?))?;
        let restore = |path| anyhow::Ok(game(0).restore(Snapshot::load(path)?).spawn_on(&new)?);
        (save_s, seconds(|| paths.iter().try_for_each(|path| restore(path).map(|game| games.push(game))))?)
    };
    Readings::new([("save_s", save_s), ("restore_s", restore_s), ("file_bytes", file.len() as f64)])
}

fn seconds(work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let started = Instant::now();
    work().map(|()| started.elapsed().as_secs_f64())
}

/// The lateness of light loops while one large neighbour is saved again and again.
pub fn large(megabytes: usize, window: Duration) -> Result<Readings> {
    let (runtime, folder, host) = (Handle::current(), tempfile::tempdir()?, Host::new());
    let path = folder.path().join("large.snap");
    // A unit takes 31 bytes.
    let large = ManuallyDrop::new(game(megabytes * 1_000_000 / 31).paused().spawn_on(&host)?);
    let probe = || Some(Probe::timing(RATE, window * 4));
    let light = ManuallyDrop::new(Spawner::Host(host).fleet::<Trivial>(LIGHT_LOOPS, Starts::Spread, probe)?);
    thread::sleep(WARM_UP);

    let (started, mut saves) = (Instant::now(), 0.0);
    while started.elapsed() < window {
        runtime.block_on(large.handle().snapshot())?.save(&path)?;
        saves += 1.0;
    }
    let window = started..Instant::now();
    thread::sleep(LAST_FRAMES);
    let file_mb = fs::metadata(&path)?.len() as f64 / 1e6;
    ensure!(file_mb > megabytes as f64 * 0.95, "the file has only {file_mb} MB");
    let [_, p99] = p50_and_p99(&light.watched, &window)?;
    Readings::new([("p99_us", p99), ("save_s", (window.end - started).as_secs_f64() / saves)])
}

/// Trivial loops that are each recorded to a file.
pub fn recorded(loops: usize, window: Duration) -> Result<Readings> {
    let (folder, host) = (tempfile::tempdir()?, Host::new());
    let recorder = |number| Recorder::create(folder.path().join(format!("{number}.rec")));
    let recorders = (0..loops).map(recorder).collect::<Result<Vec<_>, _>>()?;
    let (mut games, mut phases) = (ManuallyDrop::new(Vec::new()), Phases::new(loops, RATE.period()));
    for recorder in &recorders {
        phases.wait();
        let game = State::new(Trivial::new(0), None).into_builder(RATE);
        games.push(game.checksum(CHECKSUM_EVERY, |state| state.work.runs[0]).record(recorder).spawn_on(&host)?);
    }
    thread::sleep(WARM_UP);

    let (before, started) = (host.stats(), Instant::now());
    thread::sleep(window);
    let (stats, due) = (host.stats().since(&before), started.elapsed().as_secs_f64() * RATE.as_hz() * loops as f64);
    let threads = os::number("/proc/self/status", "Threads")?;
    Handle::current().block_on(host.shutdown())?;
    recorders.iter().try_for_each(Recorder::result)?;
    Readings::new([
        ("frames_run_percent", 100.0 * stats.frames() as f64 / due),
        ("dropped_s", stats.dropped().as_secs_f64()),
        ("threads", threads),
    ])
}
