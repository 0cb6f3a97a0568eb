//! Measures of snapshots and recordings at scale.

use anyhow::Result;

use super::Effort;
use crate::contender::Contender::{Host, PlainFiles};
use crate::report::Figure;
use crate::trial::{Job, LIGHT_LOOPS};

pub fn saving(effort: Effort) -> Result<Vec<Figure>> {
    let many = effort.compare(&[Host, PlainFiles], Job::SaveMany { loops: 10_000 }, 0.0)?;
    let large = effort.compare(&[Host], Job::SaveLarge { megabytes: 100 }, 3.0)?;
    let recorded = effort.compare(&[Host], Job::RecordingMany { loops: 10_000 }, 3.0)?;
    let late = format!("p99 lateness of {LIGHT_LOOPS} light loops while a 100 MB state is saved");
    Ok(vec![
        many.figure("save_s", "Saving 10,000 running loops of 4 KB", "s")?.against(PlainFiles),
        many.figure("restore_s", "Restoring them", "s")?.against(PlainFiles),
        large.figure("p99_us", late, "µs")?,
        large.figure("save_s", "Each such save", "s")?,
        recorded.figure("frames_run_percent", "Frames run by 10,000 recorded loops, of those due", "%")?,
        recorded.figure("dropped_s", "Time that they dropped", "s")?,
        recorded.figure("threads", "Threads in that process", "threads")?,
    ])
}
