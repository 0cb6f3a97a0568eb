//! Measures of when frames run.

use anyhow::Result;

use super::{Effort, HELD_WITHIN_US};
use crate::contender::Contender::{Bevy, HandWritten, Host, Precise, Spawn, SpinSleep, Timerfd};
use crate::report::Bound::{AtLeast, AtMost, RatioAtMost};
use crate::report::Figure;
use crate::trial::{HEAVY_PER_CORE, Job, LIGHT_LOOPS};
use crate::work::Heavy;

/// Periods in a trial. A late frame spoils two, so with 600 it takes four such frames to decide the 99th percentile.
const PERIODS: f64 = 605.0;

/// About the least that a few seconds of precise frames can tell from none; a millisecond timer's jitter alone reads as
/// a few hundred. Sleeping a period after each frame drifts by thousands.
const NO_DRIFT_PPM: f64 = 100.0;

pub fn pacing(effort: Effort, hz: u32) -> Result<Vec<Figure>> {
    let contenders = [Precise, Spawn, HandWritten, Timerfd, SpinSleep, Bevy];
    let series = effort.compare(&contenders, Job::Pacing { hz }, PERIODS / f64::from(hz))?;
    let error = |reading, name| -> Result<Figure> {
        let figure = series.figure(reading, format!("Period error at {hz} Hz, {name}"), "µs")?;
        let best = figure.lowest_peer();
        Ok(figure.against(best).target(Precise, RatioAtMost(0.5, best)))
    };
    Ok(vec![
        error("p50_us", "p50")?.charted(),
        error("p99_us", "p99")?.target(Precise, RatioAtMost(0.1, HandWritten)).charted(),
        series.figure("drift_ppm", format!("Drift at {hz} Hz"), "ppm")?.target(Precise, AtMost(NO_DRIFT_PPM)),
        series.figure("cpu_percent", format!("Share of a core at {hz} Hz"), "%")?.target(Precise, AtMost(3.0)),
    ])
}

pub fn paused(effort: Effort) -> Result<Vec<Figure>> {
    let series = effort.compare(&[Host, Precise, Spawn, HandWritten], Job::Paused { loops: 10_000 }, 1.0)?;
    let figure = series.figure("wakeups_per_s", "Wake-ups of 10,000 paused loops", "per s")?;
    Ok(vec![[Host, Precise, Spawn].into_iter().fold(figure, |figure, ours| figure.target(ours, AtMost(0.0)))])
}

pub fn mixed(effort: Effort) -> Result<Vec<Figure>> {
    let series = effort.compare(&[Host, Spawn, HandWritten], Job::Mixed, 1.0)?;
    let (heavy, step) = (HEAVY_PER_CORE * crate::os::cores(), Heavy::STEP.as_micros());
    let title = format!("p99 lateness of {LIGHT_LOOPS} light loops beside {heavy} of {step} µs");
    let light = series.figure("light_p99_us", title, "µs")?;
    Ok(vec![
        light.against(HandWritten).target(Host, AtMost(HELD_WITHIN_US)).charted(),
        series.figure("heavy_p99_us", "p99 lateness of those heavy loops", "µs")?.against(HandWritten),
    ])
}

pub fn neighbours(effort: Effort) -> Result<Vec<Figure>> {
    let blocked = effort.compare(&[Host, Spawn, HandWritten], Job::Blocked, 4.0)?;
    let lopsided = effort.compare(&[Host], Job::Lopsided, 2.0)?;
    let title = format!("Of {LIGHT_LOOPS} light loops, those that stall from a neighbour's third block on");
    let run = lopsided.figure("frames_run_percent", "Frames run, 2 s after one set of actors got all the load", "%")?;
    Ok(vec![blocked.figure("stalled_percent", title, "%")?.target(Host, AtMost(0.0)), run.target(Host, AtLeast(99.0))])
}
