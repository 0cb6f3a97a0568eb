//! Measures of when frames run.

use anyhow::Result;

use super::Effort;
use crate::contender::Contender::{Bevy, HandWritten, Host, Precise, Spawn, SpinSleep, Timerfd};
use crate::report::Figure;
use crate::trial::{HEAVY_PER_CORE, Job, LIGHT_LOOPS, Load};
use crate::work::{Heavy, Unequal};

/// Periods in a trial. A late frame spoils two, so with 600 it takes four such frames to decide the 99th percentile.
const PERIODS: f64 = 605.0;

pub fn pacing(effort: Effort, hz: u32) -> Result<Vec<Figure>> {
    let contenders = [Precise, Spawn, HandWritten, Timerfd, SpinSleep, Bevy];
    let series = effort.compare(&contenders, Job::Pacing { hz }, PERIODS / f64::from(hz))?;
    let error = |reading, name| -> Result<Figure> {
        let figure = series.figure(reading, format!("Period error at {hz} Hz, {name}"), "µs")?;
        let best = figure.lowest_peer();
        Ok(figure.against(best))
    };
    Ok(vec![
        error("p50_us", "p50")?.charted(),
        error("p99_us", "p99")?.charted(),
        series.figure("drift_ppm", format!("Drift at {hz} Hz"), "ppm")?,
        series.figure("cpu_percent", format!("Share of a core at {hz} Hz"), "%")?,
    ])
}

pub fn paused(effort: Effort) -> Result<Vec<Figure>> {
    let series = effort.compare(&[Host, Precise, Spawn, HandWritten], Job::Paused { loops: 10_000 }, 1.0)?;
    let figure = series.figure("wakeups_per_s", "Wake-ups of 10,000 paused loops", "per s")?;
    Ok(vec![figure])
}

pub fn mixed(effort: Effort) -> Result<Vec<Figure>> {
    let series = effort.compare(&[Host, Spawn, HandWritten], Job::Mixed, 1.0)?;
    let (heavy, step) = (HEAVY_PER_CORE * crate::os::cores(), Heavy::STEP.as_micros());
    let title = format!("p99 lateness of {LIGHT_LOOPS} light loops beside {heavy} of {step} µs");
    let light = series.figure("light_p99_us", title, "µs")?;
    Ok(vec![
        light.against(HandWritten).charted(),
        series.figure("heavy_p99_us", "p99 lateness of those heavy loops", "µs")?.against(HandWritten),
    ])
}

/// Tails are noisy, so these take more trials than the rest.
pub fn unequal(effort: Effort) -> Result<Vec<Figure>> {
    let effort = if effort.quick { effort } else { Effort { rounds: effort.rounds.max(5), ..effort } };
    let figure = |percent: u32| {
        let loops = Unequal::count_for(f64::from(percent) / 100.0 * crate::os::cores() as f64);
        let series = effort.compare(&[Host, HandWritten], Job::Lateness { load: Load::Unequal, loops }, 2.0)?;
        let title = format!("p99 lateness of unequal matches at {percent}% of the cores");
        anyhow::Ok(series.figure("p99_us", title, "µs")?.against(HandWritten))
    };
    Ok(vec![figure(70)?, figure(80)?, figure(90)?.charted()])
}

pub fn neighbours(effort: Effort) -> Result<Vec<Figure>> {
    let figure = |hangs, what| {
        let series = effort.compare(&[Host, Spawn, HandWritten], Job::Blocked { hangs }, 3.0)?;
        series.figure(
            "gap_ms",
            format!("The longest gap in any of {LIGHT_LOOPS} light loops, while another {what}"),
            "ms",
        )
    };
    Ok(vec![figure(false, "blocks")?, figure(true, "hangs")?])
}
