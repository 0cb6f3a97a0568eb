//! Measures of snapshots and recordings at scale.

use anyhow::Result;

use super::{Effort, HELD_WITHIN_US};
use crate::contender::Contender::{Host, PlainFiles};
use crate::report::Bound::AtMost;
use crate::report::Figure;
use crate::trial::{Job, LIGHT_LOOPS};

pub fn saving(effort: Effort) -> Result<Vec<Figure>> {
    let many = effort.compare(&[Host, PlainFiles], Job::SaveMany { loops: 10_000 }, 0.0)?;
    let large = effort.compare(&[Host], Job::SaveLarge { megabytes: 100 }, 3.0)?;
    let recorded = effort.compare(&[Host], Job::RecordingMany { loops: 10_000 }, 3.0)?;
    let late = format!("p99 lateness of {LIGHT_LOOPS} light loops while a 100 MB state is saved");
    Ok(vec![
        beside_plain_files(many.figure("save_s", "Saving 10,000 running loops of 4 KB", "s")?),
        beside_plain_files(many.figure("restore_s", "Restoring them", "s")?),
        large.figure("p99_us", late, "µs")?.target(Host, AtMost(HELD_WITHIN_US)),
        large.figure("save_s", "Each such save", "s")?,
        recorded.figure("frames_run_percent", "Frames run by 10,000 recorded loops, of those due", "%")?,
        recorded.figure("dropped_s", "Time that they dropped", "s")?.target(Host, AtMost(0.0)),
        recorded.figure("threads", "Threads in that process", "threads")?,
    ])
}

/// The target is 5 s, or 1.5 times what the disk needs for the same files if that is more.
fn beside_plain_files(figure: Figure) -> Figure {
    let limit = figure.value(PlainFiles).map_or(5.0, |plain| (plain * 1.5).floor().max(5.0));
    figure.against(PlainFiles).target(Host, AtMost(limit))
}
