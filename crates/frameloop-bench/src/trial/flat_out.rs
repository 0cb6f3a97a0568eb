//! What one frame costs when frames run back to back on one thread.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use cpu_time::ProcessTime;
use frameloop::Host;
use tokio::runtime;

use super::{Readings, WARM_UP};
use crate::contender::Contender;
use crate::probe::micros;
use crate::ring::Ring;
use crate::work::{RATE, State, Trivial, Work};

/// Enough that the call and the clock readings around a batch vanish in it.
const BATCH_FRAMES: u64 = 5_000;

pub fn run(contender: Contender, window: Duration) -> Result<Readings> {
    let (timed, runs) = match contender {
        Contender::Spawn | Contender::Host => {
            let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
            let builder = State::new(Trivial::new(0), None).into_builder(RATE).paused();
            let game = runtime.block_on(async {
                if contender == Contender::Host { builder.spawn_on(&Host::new()) } else { builder.spawn() }
            })?;
            let handle = game.handle();
            let timed = time(window, || Ok(runtime.block_on(handle.advance_frames(BATCH_FRAMES)).map(drop)?))?;
            (timed, runtime.block_on(game.shutdown())?.work.runs)
        }
        Contender::Ring => {
            let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
            let mut ring = Some(runtime.block_on(async { Ring::start() }));
            let timed = time(window, || {
                let advance = ring.take().context("the ring is lost")?.advance(BATCH_FRAMES);
                ring = Some(runtime.block_on(runtime.spawn(advance))??);
                Ok(())
            })?;
            (timed, ring.context("the ring is lost")?.work.runs)
        }
        #[cfg(feature = "bevy")]
        Contender::Bevy => {
            let mut app = crate::bevy::Stepped::new();
            let timed = time(window, || {
                app.advance(BATCH_FRAMES);
                Ok(())
            });
            (timed?, app.runs())
        }
        _ => bail!("{} does not run flat out: choose spawn, host, ring or bevy", contender.label()),
    };
    ensure!(runs == [timed.all_frames; 4], "{} frames ran the four systems {runs:?} times", timed.all_frames);
    Readings::new([("frame_us", timed.frame_us), ("frames", timed.all_frames as f64)])
}

struct Timed {
    frame_us: f64,
    /// With those of the warm-up.
    all_frames: u64,
}

/// Goes by CPU time, which other programs disturb less than the wall clock.
fn time(window: Duration, mut batch: impl FnMut() -> Result<()>) -> Result<Timed> {
    let mut run_for = |duration| -> Result<u64> {
        let (started, mut frames) = (Instant::now(), 0);
        while started.elapsed() < duration {
            batch()?;
            frames += BATCH_FRAMES;
        }
        Ok(frames)
    };
    let warm_up = run_for(WARM_UP)?;
    let cpu = ProcessTime::now();
    let frames = run_for(window)?;
    Ok(Timed { frame_us: micros(cpu.elapsed()) / frames as f64, all_frames: warm_up + frames })
}
