//! Measures of the kept past, rewinds and seeks.

use anyhow::Result;

use super::Effort;
use crate::contender::Contender::Spawn;
use crate::report::Figure;
use crate::trial::Job;

pub fn past(effort: Effort) -> Result<Vec<Figure>> {
    let (count, minutes) = if effort.quick { (100, 2) } else { (10_000, 60) };
    let keeping = effort.compare(&[Spawn], Job::KeepPast, 2.0)?;
    // Each of these is hundreds of readings in itself.
    let once = Effort { rounds: 1, ..effort };
    let rewinds = once.compare(&[Spawn], Job::Rewinds { count }, 0.0)?;
    let seeks = once.compare(&[Spawn], Job::Seeks { minutes }, 0.0)?;
    Ok(vec![
        keeping.figure("plain_us", "CPU per frame of an arena room, flat out", "µs")?,
        keeping.figure("added_percent", "What keeping 60 s adds", "%")?,
        keeping.figure("added_mb", "Memory that it adds to a match", "MB")?,
        rewinds.figure("step_back_ms", "A step back in a live match, p99", "ms")?,
        rewinds.figure("mismatches", format!("Mismatches in {count} rewinds"), "frames")?,
        seeks.figure("seek_ms", format!("The slowest seek in {minutes} minutes"), "ms")?,
        seeks.figure("first_percent", "The first seek, of playing there", "%")?,
        seeks.figure("file_mb", "That recording", "MB")?,
    ])
}
