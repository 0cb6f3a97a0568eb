//! Measures of how many loops a machine holds.

use anyhow::Result;

use super::{Effort, HELD_WITHIN_US};
use crate::contender::Contender::{self, HandWritten, Host, Spawn};
use crate::os;
use crate::report::{Figure, Row};
use crate::search::Search;
use crate::trial::{Job, Load};
use crate::work::RATE;

/// A start only saves trials: the search goes up or down from it as far as it must.
struct Entry {
    contender: Contender,
    start: usize,
    resolution: f64,
}

pub fn loops(effort: Effort) -> Result<Vec<Figure>> {
    let entry = |contender, per_core: usize, resolution| Entry { contender, start: per_core * os::cores(), resolution };
    let entries = [entry(Host, 30_000, 0.07), entry(Spawn, 30_000, 0.14), entry(HandWritten, 5_000, 0.07)];
    let rows = search(effort, Load::Trivial, &entries)?;
    let figure = Figure::new("60 Hz loops held, p99 lateness within 5 ms", "loops", rows).against(HandWritten);
    Ok(vec![figure.charted()])
}

pub fn matches(effort: Effort) -> Result<Vec<Figure>> {
    let pilot = effort.trial(HandWritten, Job::Cpu { load: Load::Arena, loops: 100 }, 0.5).run_in_child()?;
    let every_core_full = os::cores() as f64 * 1e6 / (pilot.get("frame_us")? * RATE.as_hz());
    let entry = |contender, resolution| Entry { contender, start: (every_core_full * 0.6) as usize, resolution };
    // The contenders can be close, so the steps must be fine.
    let rows = search(effort, Load::Arena, &[entry(Host, 0.032), entry(Spawn, 0.13), entry(HandWritten, 0.032)])?;
    let figure = Figure::new("Arena matches held, p99 lateness within 5 ms", "matches", rows).against(HandWritten);
    Ok(vec![figure.charted()])
}

/// Runs the searches side by side, one trial of each in turn.
fn search(effort: Effort, load: Load, entries: &[Entry]) -> Result<Vec<Row>> {
    let begin = |entry: &Entry| match effort.quick {
        true => (entry.contender, Search::new(entry.start, 0.5, 1)),
        false => (entry.contender, Search::new(entry.start, entry.resolution, 2)),
    };
    let mut searches: Vec<_> = entries.iter().map(begin).collect();
    while searches.iter().any(|(_, search)| search.count().is_some()) {
        for (contender, search) in &mut searches {
            if let Some(loops) = search.count() {
                let readings = effort.trial(*contender, Job::Lateness { load, loops }, 1.0).run_in_child()?;
                search.vote(readings.get("p99_us")? <= HELD_WITHIN_US);
            }
        }
    }
    let row =
        |(contender, search): (_, Search)| Row { not_held: search.lost(), ..Row::new(contender, search.held() as f64) };
    Ok(searches.into_iter().map(row).collect())
}
