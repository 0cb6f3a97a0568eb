//! Measures of a cluster.

use anyhow::Result;

use super::{Effort, Series};
use crate::contender::Contender::{Host, PlainSql};
use crate::report::Figure;
use crate::trial::{Job, Scene};

pub fn cluster(effort: Effort) -> Result<Vec<Figure>> {
    let (count, matches) = if effort.quick { (20, 500) } else { (200, 10_000) };
    let moves = effort.compare(&[Host, PlainSql], Job::Cluster(Scene::Moves { count }), 0.0)?;
    let drain = effort.compare(&[Host, PlainSql], Job::Cluster(Scene::Drain { matches }), 15.0)?;
    // Nearly all of it is the lease, which does not vary.
    let kill = |matches| Effort { rounds: 1, ..effort }.compare(&[Host], Job::Cluster(Scene::Kill { matches }), 0.0);
    let ours = |series: &Series| Series(series.0[..1].to_vec());
    let (our_moves, our_drain) = (ours(&moves), ours(&drain));
    Ok(vec![
        moves.figure("move_ms", "A move of a 4 KB match, as its caller waits for it, p50", "ms")?.against(PlainSql),
        our_moves.figure("gap_p50_ms", "From its last frame to its next, one period included, p50", "ms")?,
        our_moves.figure("gap_p99_ms", "The same, p99", "ms")?,
        our_moves.figure("command_ms", "A remote command, p99", "ms")?,
        our_drain.figure("dropped_s", format!("Time dropped by {matches} live matches"), "s")?,
        drain.figure("checkpoints_per_s", "Checkpoints: theirs, and plain SQL's flat out", "a second")?,
        our_drain.figure("wal_mb_per_s", "The write-ahead log that they cause", "MB/s")?,
        drain.figure("drain_s", "Draining them", "s")?.against(PlainSql),
        our_drain.figure("gap_p99_ms", "The gap in each, p99", "ms")?,
        kill(100)?.figure("takeover_s", "From kill -9 until 100 matches run elsewhere", "s")?,
        kill(matches)?.figure("takeover_s", format!("The same for {matches}"), "s")?,
    ])
}

pub fn sleeping(effort: Effort) -> Result<Vec<Figure>> {
    let (scale, created) = if effort.quick { (100, 500) } else { (1, 10_000) };
    let mut figures = Vec::new();
    for (database, asleep, on_sqlite) in [("PostgreSQL", 1_000_000 / scale, false), ("SQLite", 100_000 / scale, true)] {
        let series = effort.compare(&[Host], Job::Cluster(Scene::Sleep { asleep, created, on_sqlite }), 10.0)?;
        for (reading, title, unit) in [
            ("memory_mib", &*format!("With {asleep} matches asleep in {database}: a node's memory"), "MiB"),
            ("alone_memory_mib", "The same with one", "MiB"),
            ("start_ms", "Its start", "ms"),
            ("alone_start_ms", "The same with one", "ms"),
            ("drain_ms", "Its drain", "ms"),
            ("alone_drain_ms", "The same with one", "ms"),
            ("open_p50_ms", "Opening a sleeping match, p50", "ms"),
            ("open_p99_ms", "The same, p99", "ms"),
            ("lateness_p99_ms", "A wake time's lateness, with 200 due each second, p99", "ms"),
            ("created_per_s", "Matches created", "a second"),
        ] {
            figures.push(series.figure(reading, title, unit)?);
        }
    }
    Ok(figures)
}
