//! All the checks of one seed.

use crate::coverage::{Coverage, Seen};
use crate::dice::Dice;
use crate::journal::{Entry, Event, same};
use crate::plan::Trick;
use crate::play::{Life, Run, on_paused_runtime, play};
use crate::script::Script;
use crate::{files, log, model, refusals, replay, stores};

/// The recorder's thread can change when a pause or a join answers, so the run that the model checks has none.
pub fn check(seed: u64, coverage: &mut Coverage) -> Result<(), String> {
    let script = Script::of(seed);
    let Run { loops } = play(&script, false)?;
    coverage.count_if(log::take_panics() > 0, Seen::LogPanicked);
    for (index, lives) in loops.iter().enumerate() {
        let mut legacy = model::Legacy::default();
        for (number, life) in lives.iter().enumerate() {
            let checked = model::check(&life.game.plan, &life.journal, legacy, coverage);
            legacy = checked.map_err(|broken| format!("loop {index}, after {number} restores: {broken}"))?;
        }
    }

    // These wait for other threads at each step, so that few seeds can afford them.
    match seed % 8 {
        0 | 4 => stores::check(seed, coverage)?,
        2 => refusals::check(seed, coverage)?,
        6 if seed % 16 == 6 => files::check(seed, coverage)?,
        _ => {}
    }

    let alone = play(&script, true)?.loops.swap_remove(0);
    // An answer that comes in the instant of a frame races it.
    if script.loops[0].job.is_none() {
        same("a loop runs the same without its neighbours, and while it is recorded", runs(&loops[0]), runs(&alone))?;
        let mut neighbours = loops[1..].iter().flatten().flat_map(|life| &life.journal);
        coverage.count_if(neighbours.any(is_fault), Seen::SameBesideFaultyNeighbour);
    }

    if alone.iter().all(|life| life.takes.is_empty()) {
        return Ok(());
    }
    on_paused_runtime(false, async {
        let dice = &mut Dice(!seed);
        for (number, life) in alone.iter().enumerate() {
            for (index, take) in life.takes.iter().enumerate() {
                replay::check(life, take, dice, coverage).await.map_err(|broken| {
                    let plan = &life.game.plan;
                    format!("after {number} restores, recording {index} replays to the same state: {broken}\n{plan:?}")
                })?;
            }
        }
        Ok(())
    })
}

fn is_fault((_, event): &Entry) -> bool {
    matches!(event, Event::Ran { trick: Trick::Panic | Trick::Fail, .. } | Event::Woke { dropped: true })
}

/// What the systems did, and when.
fn runs(lives: &[Life]) -> impl Iterator<Item = Entry> {
    lives.iter().flat_map(|life| &life.journal).filter_map(|(ms, event)| match *event {
        // A background task that ends in a frame's instant races it, so whether there was room for another may differ.
        Event::Ran { system, reading, alpha, trick: trick @ Trick::Spawn(_), .. } => {
            Some((*ms, Event::Ran { system, reading, alpha, trick, worked: true }))
        }
        _ => event.is_of_a_system().then(|| (*ms, event.clone())),
    })
}
