//! Measures of CPU and memory.

use anyhow::Result;

use super::Effort;
use crate::contender::Contender::{Bevy, HandWritten, Host, Ring, Spawn};
use crate::report::{Figure, Row};
use crate::trial::{INPUTS_PER_FRAME, Job, LIVE_MATCHES, Load};

pub fn frame(effort: Effort) -> Result<Vec<Figure>> {
    let series = effort.compare(&[Host, Spawn, Ring, Bevy], Job::FlatOut, 0.5)?;
    let figure = series.figure("frame_us", "One frame of four trivial systems, flat out", "µs")?.against(Ring);
    Ok(vec![figure.charted()])
}

pub fn cpu(effort: Effort) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (loops, count) in [(100, "100"), (1_000, "1,000"), (5_000, "5,000"), (10_000, "10,000")] {
        let series = effort.compare(&[Host, Spawn, HandWritten], Job::Cpu { load: Load::Trivial, loops }, 1.5)?;
        let figure = series.figure("frame_us", format!("CPU per frame at {count} loops"), "µs")?;
        let figure = figure.against(HandWritten);
        if loops == 10_000 {
            figures.extend([figure.charted(), series.figure("frames_run_percent", "Frames run, of those due", "%")?]);
        } else {
            figures.push(figure);
        }
    }
    Ok(figures)
}

pub fn fed(effort: Effort) -> Result<Vec<Figure>> {
    let mut figures = Vec::new();
    for (yields, system) in [(false, "is ready"), (true, "yields once")] {
        let series = effort.compare(&[Host, Spawn, HandWritten], Job::Fed { loops: 5_000, yields }, 2.0)?;
        let title = format!("CPU per frame with {INPUTS_PER_FRAME} inputs and an async system that {system}");
        let figure = series.figure("frame_us", title, "µs")?.against(HandWritten);
        figures.extend([
            figure.charted(),
            series.figure("frames_run_percent", "Frames run by those 5,000 loops, of those due", "%")?,
        ]);
    }
    Ok(figures)
}

pub fn memory(effort: Effort) -> Result<Vec<Figure>> {
    let counts = [(Host, 10_000), (Spawn, 10_000), (HandWritten, 10_000), (Bevy, 300)];
    let series = effort.interleave(counts.map(|(who, loops)| effort.trial(who, Job::Memory { loops }, 0.0)))?;
    let figure = series.figure("loop_kib", "Memory per loop", "KiB")?;
    Ok(vec![figure.against(HandWritten).charted()])
}

pub fn churn(effort: Effort) -> Result<Vec<Figure>> {
    let counts = [(Host, 100), (Spawn, 100), (HandWritten, 100), (Host, 100_000), (HandWritten, 100_000)];
    let series = effort.interleave(counts.map(|(who, others)| effort.trial(who, Job::Churn { others }, 0.4)))?;
    let mut few = series.figure("cycle_us", "Spawning and ending a loop among 100 others", "µs")?;
    let many = Figure::new("Spawning and ending a loop among 100,000 others", "µs", few.rows.split_off(3));
    let growth = |row: &Row| Some(Row::new(row.contender, row.value / few.value(row.contender)?));
    let growth =
        Figure::new("Cost among 100,000 over that among 100", "×", many.rows.iter().filter_map(growth).collect());
    let few = few.against(HandWritten);
    Ok(vec![few, many.against(HandWritten), growth])
}

pub fn recording(effort: Effort) -> Result<Vec<Figure>> {
    let ways = [
        (Spawn, Job::RecordingFlatOut, 1.5, "flat out".to_owned()),
        (Host, Job::RecordingLive, 6.0, format!("{LIVE_MATCHES} live matches")),
    ];
    let mut figures = Vec::new();
    for (ours, job, secs, way) in ways {
        let series = effort.compare(&[ours], job, secs)?;
        figures.extend([
            series.figure("plain_us", format!("CPU per arena frame, {way}"), "µs")?,
            series.figure("recorded_us", "The same when recorded, writer included", "µs")?,
            series.figure("added_percent", format!("What recording adds, {way}"), "%")?,
        ]);
    }
    Ok(figures)
}

pub fn seats(effort: Effort) -> Result<Vec<Figure>> {
    let series = effort.compare(&[Spawn], Job::Seats { seats: 100 }, 1.0)?;
    Ok(vec![
        series.figure("step_us", "A step with a fresh value in each of 100 seats", "µs")?,
        series.figure("send_us", "Sending one such value", "µs")?,
    ])
}
