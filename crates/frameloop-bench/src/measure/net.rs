//! Measures of frameloop-net.

use anyhow::Result;

use super::Effort;
use crate::contender::Contender::{Colyseus, Host};
use crate::report::Figure;
use crate::trial::{Job, NetScene, Views};

pub fn views(effort: Effort) -> Result<Vec<Figure>> {
    let compare = |views| effort.compare(&[Host, Colyseus], Job::Net(NetScene::Views(views)), 1.0);
    let plain = Views { entities: 1_000, viewers: 1, seen: 1_000, moving: 1_000, turns: false, is_exact: false };
    let smooth = compare(plain)?;
    let erratic = compare(Views { turns: true, ..plain })?;
    let exact = compare(Views { is_exact: true, ..plain })?;
    let exact_erratic = compare(Views { turns: true, is_exact: true, ..plain })?;
    let many = compare(Views { viewers: 100, seen: 100, ..plain })?;
    let still = compare(Views { moving: 10, ..plain })?;
    let figures = [
        smooth.figure("entity_bytes", "An entity with x and y to 1 cm, in smooth motion", "bytes")?,
        erratic.figure("entity_bytes", "The same with a new heading in each view", "bytes")?,
        exact.figure("entity_bytes", "As exact f32s, in smooth motion", "bytes")?,
        exact_erratic.figure("entity_bytes", "As exact f32s, with a new heading in each view", "bytes")?,
        smooth.figure("round_us", "Making and encoding a view of 1,000 moving entities", "µs")?,
        many.figure("round_us", "100 views of 100 entities each", "µs")?,
        still.figure("round_us", "1,000 entities of which 1% move", "µs")?,
        still.figure("view_bytes", "That view", "bytes")?,
    ];
    Ok(figures.map(|figure| figure.against(Colyseus)).into())
}

pub fn players(effort: Effort) -> Result<Vec<Figure>> {
    let (count, moves) = if effort.quick { (40, 20) } else { (2_000, 200) };
    let once = Effort { rounds: 1, ..effort };
    let mut figures = Vec::new();
    for (control_period_ms, packets) in [(0, 60), (33, 30)] {
        let play = once.compare(&[Host], Job::Net(NetScene::Players { count, control_period_ms }), 10.0)?;
        let title = format!(
            "Time dropped with {count} WebSocket players in rooms of 8, each sending {packets} packets a second"
        );
        figures.extend([
            play.figure("dropped_s", title, "s")?,
            play.figure("playing", "Those still playing", "players")?,
            play.figure("missed_percent", "Steps without their control", "%")?,
            play.figure("server_cores", "The server's CPU, beside the bots'", "cores")?,
        ]);
    }
    let memory = |reads| once.compare(&[Host], Job::Net(NetScene::Memory { count: count / 2, reads }), 8.0);
    let moved = once.compare(&[Host], Job::Net(NetScene::Moves { count: moves }), 0.0)?;
    figures.extend([
        memory(true)?.figure("connection_kib", "Memory for a connection, with its part of the room", "KiB")?,
        memory(false)?.figure("connection_kib", "The same for one that never reads", "KiB")?,
        moved.figure("gap_p50_ms", "The gap in a client's views when its match moves, p50", "ms")?,
        moved.figure("gap_p99_ms", "The same, p99", "ms")?,
    ]);
    Ok(figures)
}
