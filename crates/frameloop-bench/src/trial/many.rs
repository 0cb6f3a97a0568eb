//! Trials of many loops. The main thread starts them and then sleeps, which leaves every core to the runtime.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cpu_time::ProcessTime;
use frameloop::Rate;
use tokio::runtime::Handle;

use super::{Readings, WARM_UP};
use crate::fleet::{Spawner, Starts, Watched};
use crate::os;
use crate::probe::{Probe, lateness_us, micros};
use crate::stats::percentile;
use crate::work::{Heavy, RATE, State, Trivial, Work};

/// How long after the window its last frames may still end. Those that have not are this late at least.
pub const LAST_FRAMES: Duration = Duration::from_millis(50);

pub const LIGHT_LOOPS: usize = 1_000;

/// A run of 6 ms on every core: longer than the lateness allowed, and about a third of the period.
pub const HEAVY_PER_CORE: usize = 12;

pub fn lateness<W: Work>(spawner: &Spawner, loops: usize, window: Duration) -> Result<Readings> {
    let fleet = ManuallyDrop::new(spawner.fleet::<W>(loops, Starts::Spread, || Some(Probe::timing(RATE, window)))?);
    let [p50, p99] = p50_and_p99(&fleet.watched, &watch(window))?;
    Readings::new([("p50_us", p50), ("p99_us", p99)])
}

pub fn mixed(spawner: &Spawner, window: Duration) -> Result<Readings> {
    let probe = || Some(Probe::timing(RATE, window));
    let light = ManuallyDrop::new(spawner.fleet::<Trivial>(LIGHT_LOOPS, Starts::Spread, probe)?);
    let heavy = ManuallyDrop::new(spawner.fleet::<Heavy>(HEAVY_PER_CORE * os::cores(), Starts::Together, probe)?);
    let window = watch(window);
    let ([_, light], [_, heavy]) = (p50_and_p99(&light.watched, &window)?, p50_and_p99(&heavy.watched, &window)?);
    Readings::new([("light_p99_us", light), ("heavy_p99_us", heavy)])
}

/// Sleeps through the warm-up and the window, and returns the window.
fn watch(window: Duration) -> Range<Instant> {
    let start = Instant::now() + WARM_UP;
    thread::sleep(WARM_UP + window + LAST_FRAMES);
    start..start + window
}

pub fn p50_and_p99(watched: &[Watched], window: &Range<Instant>) -> Result<[f64; 2]> {
    let of_loop = |one: &Watched| lateness_us(&one.probe.marks(), one.origin, RATE, window, Instant::now());
    let all: Vec<_> = watched.iter().flat_map(of_loop).collect();
    let at = |percent| percentile(&all, percent).context("no deadline fell in the window");
    Ok([at(50)?, at(99)?])
}

/// The whole process's CPU time, over the frames that really ran: merging frames does not make them look cheap.
pub fn cpu<W: Work>(spawner: &Spawner, loops: usize, window: Duration) -> Result<Readings> {
    let fleet = ManuallyDrop::new(spawner.fleet::<W>(loops, Starts::Spread, || Some(Probe::counting()))?);
    let sampled = || fleet.watched.iter().map(|one| one.probe.frames()).sum::<u64>();
    thread::sleep(WARM_UP);

    let (before, started, cpu) = (sampled(), Instant::now(), ProcessTime::now());
    thread::sleep(window);
    let (cpu, elapsed) = (cpu.elapsed(), started.elapsed());
    let per_loop = (sampled() - before) as f64 / fleet.watched.len() as f64;
    Readings::new([
        ("frame_us", micros(cpu) / (per_loop * loops as f64)),
        ("frames_run_percent", 100.0 * per_loop / (elapsed.as_secs_f64() * RATE.as_hz())),
    ])
}

/// The growth of resident memory, so the allocator's overhead and the owner's handles count.
pub fn memory(spawner: &Spawner, loops: usize) -> Result<Readings> {
    let grow = |loops| -> Result<f64> {
        let _running = ManuallyDrop::new(spawner.fleet::<Trivial>(loops, Starts::Spread, || None)?);
        thread::sleep(WARM_UP / 2);
        os::resident_kib()
    };
    // The first few page the code in.
    let before = grow(10)?;
    Readings::new([("loop_kib", (grow(loops)? - before) / loops as f64)])
}

#[cfg(feature = "bevy")]
pub fn bevy_memory(loops: usize) -> Result<Readings> {
    let app = |_| {
        let mut app = crate::bevy::Stepped::new();
        app.advance(10);
        app
    };
    let _first = app(0);
    let before = os::resident_kib()?;
    let _others: Vec<_> = (0..loops).map(app).collect();
    Readings::new([("loop_kib", (os::resident_kib()? - before) / loops as f64)])
}

/// Counts wake-ups in the kernel: a thread that wakes for any reason goes to sleep again, or else burns CPU.
pub fn paused(spawner: &Spawner, loops: usize, window: Duration) -> Result<Readings> {
    let at_first = os::sleeps_of_other_threads()?;
    let fleet = ManuallyDrop::new(spawner.fleet::<Trivial>(loops, Starts::Spread, || None)?);
    let pause_all = async move {
        for running in &fleet.loops {
            running.pause().await?;
        }
        anyhow::Ok(())
    };
    Handle::current().block_on(tokio::spawn(pause_all))??;
    thread::sleep(WARM_UP);

    let before = os::sleeps_of_other_threads()?;
    ensure!(before > at_first, "this kernel counted no context switch while the loops ran, so a zero would be void");
    let (cpu, own_cpu) = (ProcessTime::now(), cpu_time::ThreadTime::now());
    thread::sleep(window);
    let busy = cpu.elapsed().saturating_sub(own_cpu.elapsed());
    ensure!(busy < window / 100, "the paused loops used {busy:?} of CPU in {window:?}");
    Readings::new([("wakeups_per_s", (os::sleeps_of_other_threads()? - before) / window.as_secs_f64())])
}

/// Spawns a loop and waits for its state to come back, again and again.
pub fn churn(spawner: &Spawner, others: usize, window: Duration) -> Result<Readings> {
    // The others wait for deadlines but run no frame, so the figure is the bookkeeping and not the queue for a core.
    let waiting = |index| {
        let rate = Rate::try_every(Duration::from_secs(3_600) + Duration::from_micros(index as u64))?;
        spawner.spawn(State::new(Trivial::new(0), None), rate)
    };
    let _others = ManuallyDrop::new((0..others).map(waiting).collect::<Result<Vec<_>>>()?);

    let cycle_us = |duration| {
        let spawner = spawner.clone();
        Handle::current().block_on(tokio::spawn(async move {
            let (started, mut cycles) = (Instant::now(), 0.0);
            while started.elapsed() < duration {
                spawner.spawn(State::new(Trivial::new(0), None), RATE)?.0.shutdown().await?;
                cycles += 1.0;
            }
            anyhow::Ok(micros(started.elapsed()) / cycles)
        }))?
    };
    cycle_us(WARM_UP)?;
    Readings::new([("cycle_us", cycle_us(window)?)])
}
