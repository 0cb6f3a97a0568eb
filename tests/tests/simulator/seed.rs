//! All the checks of one seed.

use std::io::{self, Cursor, Write};
use std::sync::{Arc, Mutex};

use frameloop::replay::{Recorder, Recording, ReplayError};
use frameloop::{EndError, EndReason, Error};
use tokio::time::Instant;

use crate::coverage::{Coverage, Seen};
use crate::game::Game;
use crate::journal::{Entry, Event, Journal, Reading};
use crate::model;
use crate::plan::{LoopPlan, Trick};
use crate::play::{on_paused_runtime, play};
use crate::script::Script;

/// The recorder's thread can change when a pause or a join answers, so the run that the model checks has none.
pub fn check(seed: u64, coverage: &mut Coverage) -> Result<(), String> {
    let script = Script::of(seed);
    let journals = play(&script, None)?;
    for (index, (plan, journal)) in script.loops.iter().zip(&journals).enumerate() {
        model::check(plan, journal, coverage).map_err(|broken| format!("loop {index}: {broken}"))?;
    }

    let tape = Tape::default();
    let recorder = Recorder::new(tape.clone());
    let alone = play(&script, Some(&recorder))?.swap_remove(0);
    recorder.result().map_err(|error| format!("a recording is written whole: {error}"))?;
    same("a loop runs the same without its neighbours", runs(&journals[0]), runs(&alone))?;
    coverage.count_if(journals[1..].iter().flatten().any(is_fault), Seen::SameBesideFaultyNeighbour);

    let bytes = std::mem::take(&mut *tape.0.lock().unwrap());
    check_replay(&script.loops[0], &alone, bytes, coverage)
        .map_err(|broken| format!("a recording replays to the same state: {broken}\n{:?}", script.loops[0]))
}

fn check_replay(plan: &LoopPlan, live: &[Entry], bytes: Vec<u8>, coverage: &mut Coverage) -> Result<(), String> {
    let (journal, digest, faulted) = on_paused_runtime(async {
        let game = Game::new(plan, Journal::new(Instant::now()));
        let recording = Recording::read(Cursor::new(bytes)).map_err(|error| error.to_string())?;
        let mut replay = game.builder().replay(recording).map_err(|error| error.to_string())?;
        let faulted = match replay.run().await {
            Err(Error::Replay(ReplayError::Gap { .. })) if was_cancelled(live) => false,
            Ok(_) if replay.is_finished() && !replay.is_cut_off() && !was_cancelled(live) => false,
            Err(Error::Fault(_)) if !was_cancelled(live) => true,
            other => return Err(format!("it ended with {other:?}")),
        };
        let world = replay.into_loop().shutdown().await.map_or_else(EndError::into_state, Some);
        Ok((game.journal.clone(), world.map(|world| world.digest()), faulted))
    })?;

    if was_cancelled(live) {
        let replayed = journal.entries();
        let count = ticks(&replayed).count();
        return same("its systems run as they did live", ticks(live).take(count), ticks(&replayed));
    }
    same("its systems run as they did live", ticks(live), ticks(&journal.entries()))?;
    let end = live.iter().find_map(|(_, event)| match event {
        Event::HookRan { digest, reason, .. } => Some((*digest, *reason)),
        _ => None,
    });
    if digest != end.map(|(digest, _)| digest) || (end.is_some_and(|(_, why)| why == EndReason::Fault) && !faulted) {
        return Err(format!("it ended in {digest:?} (by a fault: {faulted}), and the live loop in {end:?}"));
    }
    coverage.count(if faulted { Seen::ReplayedToFault } else { Seen::Replayed });
    Ok(())
}

/// Whether the grace period broke off the last frame. Its replay must then stop before that frame, with a gap.
fn was_cancelled(journal: &[Entry]) -> bool {
    // The subject's timeouts are longer than any wait that ends by itself.
    let runs: Vec<_> = runs(journal).map(|(_, event)| event).collect();
    matches!(runs[..], [.., Event::Ran { trick: Trick::Wait(Some(_)), .. }, Event::Woke { dropped: true }])
}

fn is_fault((_, event): &Entry) -> bool {
    matches!(event, Event::Ran { trick: Trick::Panic | Trick::Fail, .. } | Event::Woke { dropped: true })
}

/// What the systems did, and when.
fn runs(journal: &[Entry]) -> impl Iterator<Item = Entry> {
    journal.iter().filter_map(|(ms, event)| match *event {
        // A background task that ends in a frame's instant races it, so whether there was room for another may differ.
        Event::Ran { system, reading, alpha, trick: trick @ Trick::Spawn(_), .. } => {
            Some((*ms, Event::Ran { system, reading, alpha, trick, worked: true }))
        }
        Event::Ran { .. } | Event::Handled { .. } | Event::Woke { .. } => Some((*ms, event.clone())),
        _ => None,
    })
}

/// What the systems were told and given.
fn ticks(journal: &[Entry]) -> impl Iterator<Item = (usize, Reading, Option<u64>)> {
    journal.iter().filter_map(|(_, event)| match *event {
        Event::Ran { system, reading, .. } => Some((system, reading, None)),
        Event::Handled { system, reading, value } => Some((system, reading, Some(value))),
        _ => None,
    })
}

fn same<T: PartialEq + std::fmt::Debug>(
    rule: &str,
    mut first: impl Iterator<Item = T>,
    mut second: impl Iterator<Item = T>,
) -> Result<(), String> {
    loop {
        match (first.next(), second.next()) {
            (None, None) => return Ok(()),
            (a, b) if a != b => return Err(format!("{rule}:\n  first  {a:?}\n  second {b:?}")),
            _ => {}
        }
    }
}

#[derive(Clone, Default)]
struct Tape(Arc<Mutex<Vec<u8>>>);

impl Write for Tape {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
