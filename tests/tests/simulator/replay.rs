//! A recording must play what happened live, end in the same state, and seek to any frame of its last branch.

use std::io::{self, Cursor, Write};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use frameloop::replay::{Recording, Replay, ReplayError};
use frameloop::{EndError, EndReason, Error};
use tokio::time::Instant;

use crate::coverage::{Coverage, Seen};
use crate::dice::Dice;
use crate::game::Game;
use crate::journal::{Answer, Entry, Event, Journal, Outside, Travel, same};
use crate::plan::Trick;
use crate::play::Life;
use crate::world::World;

const SEEKS: usize = 3;

#[derive(Clone, Default)]
pub struct Tape(Arc<Mutex<Vec<u8>>>);

impl Write for Tape {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub async fn check(life: &Life, dice: &mut Dice, coverage: &mut Coverage) -> Result<(), String> {
    let (recorder, tape) = life.recording.as_ref().expect("it was recorded");
    recorder.result().map_err(|error| format!("it is written whole: {error}"))?;
    let bytes = std::mem::take(&mut *tape.0.lock().unwrap());
    let (live, game) = (&life.journal[..], Game::new(&life.game.plan, Journal::new(Instant::now())));
    let recording = Recording::seekable(Cursor::new(bytes)).map_err(|error| error.to_string())?;
    let mut replay = game.builder().replay(recording).map_err(|error| error.to_string())?;

    let cancelled = was_cancelled(live);
    let faulted = match replay.run().await {
        Err(Error::Replay(ReplayError::Gap { .. })) if cancelled => false,
        Ok(_) if replay.is_finished() && !replay.is_cut_off() && !cancelled => false,
        Err(Error::Fault(_)) if !cancelled => true,
        other => return Err(format!("it ended with {other:?}")),
    };
    let replayed = game.journal.take();
    let count = if cancelled { ticks(&replayed).count() } else { usize::MAX };
    same("its systems run as they did live", ticks(live).take(count), ticks(&replayed))?;
    if replayed.iter().any(|(_, event)| matches!(event, Event::Outside(_))) {
        return Err("it starts no task and no work".into());
    }
    if game.ports.output.as_ref().is_some_and(|output| output.last_number() > 0) {
        return Err("it sends no event".into());
    }

    let mut digest = replay.handle().with(World::digest).await.ok();
    if !faulted {
        check_seeks(&mut replay, &game, life, dice, coverage).await?;
    }
    let world = replay.into_loop().shutdown().await.map_or_else(EndError::into_state, Some);
    digest = digest.or(world.map(|world| world.digest()));
    if cancelled {
        return Ok(());
    }
    let end = live.iter().find_map(|(_, event)| match event {
        Event::HookRan { digest, reason, .. } => Some((*digest, *reason)),
        _ => None,
    });
    if digest != end.map(|(digest, _)| digest) || (end.is_some_and(|(_, why)| why == EndReason::Fault) && !faulted) {
        return Err(format!("it ended in {digest:?} (by a fault: {faulted}), and the live loop in {end:?}"));
    }
    coverage.count(if faulted { Seen::ReplayedToFault } else { Seen::Replayed });
    coverage.count_if(life.is_restored, Seen::ReplayedFromRestore);
    coverage.count_if(last_rewind(live).is_some(), Seen::ReplayedWithRewind);
    Ok(())
}

async fn check_seeks(
    replay: &mut Replay<World>,
    game: &Game,
    life: &Life,
    dice: &mut Dice,
    coverage: &mut Coverage,
) -> Result<(), String> {
    let mut trail = life.game.trail.lock().unwrap().clone();
    // A change after the last rewind may have started a branch that has no frame of its own.
    if let Some((index, to)) = last_rewind(&life.journal)
        && ticks(&life.journal[index..]).next().is_none()
    {
        trail.retain(|(frame, _)| *frame < to);
    }
    for _ in 0..SEEKS.min(trail.len()) {
        let ((frame, digest), from) = (dice.pick(&trail), replay.handle().status().frame());
        let status = replay.seek(frame).await.map_err(|error| format!("a seek to frame {frame} failed: {error}"))?;
        let (found, expected) = ((status.frame(), game.published.load(Relaxed)), (frame, digest));
        if found != expected {
            return Err(format!("a seek from frame {from} shows {found:?}, where the last branch had {expected:?}"));
        }
        coverage.count(if frame < from { Seen::SoughtBack } else { Seen::SoughtForward });
        coverage.count_if(last_rewind(&life.journal).is_some(), Seen::SoughtAmongBranches);
    }
    Ok(())
}

/// Where in the journal the last rewind that worked is, and the frame that it went to.
fn last_rewind(journal: &[Entry]) -> Option<(usize, u64)> {
    journal.iter().enumerate().rev().find_map(|(index, (_, event))| match event {
        Event::Outside(Outside::Travel(Travel::Answered(Answer::Status(facts)))) => Some((index, facts.frame)),
        _ => None,
    })
}

/// Whether the grace period broke off the last frame. Its replay must then stop before that frame, with a gap.
fn was_cancelled(journal: &[Entry]) -> bool {
    // The subject's timeouts are longer than any wait that ends by itself.
    let mut runs = journal.iter().rev().map(|(_, event)| event).filter(|event| event.is_of_a_system());
    matches!(
        [runs.next(), runs.next()],
        [Some(Event::Woke { dropped: true }), Some(Event::Ran { trick: Trick::Wait(Some(_)), .. })]
    )
}

/// What the systems were told and given.
fn ticks(journal: &[Entry]) -> impl Iterator<Item = Event> {
    journal.iter().filter_map(|(_, event)| match *event {
        Event::Ran { system, reading, alpha, trick, worked } => {
            Some(Event::Ran { system, reading, alpha, trick, worked: worked && trick == Trick::Ask })
        }
        Event::Handled { .. } | Event::Controlled { .. } => Some(event.clone()),
        _ => None,
    })
}
