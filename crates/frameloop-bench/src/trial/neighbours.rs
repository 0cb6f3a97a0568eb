//! Trials of how a host looks after itself.

use std::mem::ManuallyDrop;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::Handle;

use super::many::{LAST_FRAMES, LIGHT_LOOPS};
use super::{Readings, WARM_UP};
use crate::fleet::{Spawner, Starts};
use crate::os;
use crate::probe::{Probe, lateness_us};
use crate::work::{Blocker, Heavy, RATE, State, Trivial, Work};

/// Together they take three quarters of each core, and so more than any one.
const HEAVY_PER_CORE: usize = 25;

/// How many light loops stall beside one that blocks once a second, from its third block on.
pub fn blocked(spawner: &Spawner, window: Duration) -> Result<Readings> {
    let light =
        ManuallyDrop::new(spawner.fleet::<Trivial>(LIGHT_LOOPS, Starts::Spread, || Some(Probe::timing(RATE, window)))?);
    let (_blocker, origin) = spawner.spawn(State::new(Blocker::new(0), None), RATE)?;
    let start = origin + Duration::from_millis(2_750);
    thread::sleep((start + window + Blocker::BLOCK + LAST_FRAMES).saturating_duration_since(Instant::now()));
    let worst_us = |one: &crate::fleet::Watched| {
        lateness_us(&one.probe.marks(), one.origin, RATE, &(start..start + window), Instant::now())
            .into_iter()
            .fold(0.0, f64::max)
    };
    let stalled = light.watched.iter().filter(|one| worst_us(one) > Blocker::BLOCK.as_micros() as f64 / 2.0).count();
    Readings::new([("stalled_percent", 100.0 * stalled as f64 / light.watched.len() as f64)])
}

/// Paused loops are dealt out in turn, so each n-th is on the same actors. Those are heavy, and the others end.
pub fn lopsided(spawner: &Spawner, window: Duration) -> Result<Readings> {
    let Spawner::Host(host) = spawner else { anyhow::bail!("only a host has sets of actors") };
    let (mut heavy, mut light) = (ManuallyDrop::new(Vec::new()), Vec::new());
    for _ in 0..HEAVY_PER_CORE * os::cores() {
        heavy.push(State::new(Heavy, None).into_builder(RATE).paused().spawn_on(host)?);
        for _ in 1..os::cores() {
            light.push(State::new(Trivial::new(0), None).into_builder(RATE).paused().spawn_on(host)?);
        }
    }
    thread::sleep(WARM_UP);
    drop(light);
    Handle::current().block_on(host.resume_all())?;
    thread::sleep(Duration::from_secs(2));

    let (before, started) = (host.stats(), Instant::now());
    thread::sleep(window);
    let (frames, due) = (host.stats().since(&before).frames(), started.elapsed().as_secs_f64() * RATE.as_hz());
    Readings::new([("frames_run_percent", 100.0 * frames as f64 / (due * heavy.len() as f64))])
}
