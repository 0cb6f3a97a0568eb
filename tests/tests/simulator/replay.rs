//! A recording must play what happened live, end in the same state, and seek to any frame of its last branch.

use std::io::Cursor;
use std::sync::atomic::Ordering::Relaxed;

use frameloop::replay::{Recording, Replay, ReplayError};
use frameloop::{Control, EndError, Error, FaultPolicy};
use tokio::time::Instant;

use crate::coverage::{Coverage, Seen};
use crate::dice::Dice;
use crate::game::Game;
use crate::journal::{Answer, Entry, Event, Journal, Outside, Travel, same};
use crate::plan::Trick;
use crate::play::Life;
use crate::recording::{Start, Take};
use crate::world::World;

const SEEKS: usize = 3;

pub async fn check(life: &Life, take: &Take, dice: &mut Dice, coverage: &mut Coverage) -> Result<(), String> {
    take.recorder.result().map_err(|error| format!("it is written whole: {error}"))?;
    let bytes = take.bytes();
    if take.stop.as_ref().is_some_and(|stop| stop.bytes != bytes.len()) {
        return Err("it is finished by the time that stop_recording answers".into());
    }
    let recording = Recording::seekable(Cursor::new(bytes)).map_err(|error| error.to_string())?;
    let first_frame = recording.first_frame();
    if take.start.as_ref().is_some_and(|start| *start.frames.start() != first_frame) {
        return Err(format!("it begins with the kept past, or where the loop stands: not at frame {first_frame}"));
    }
    let game = Game::new(&life.game.plan, Journal::new(Instant::now()));
    let mut replay = game.builder().replay(recording).map_err(|error| error.to_string())?;

    let live = &life.journal[..take.stop.as_ref().map_or(life.journal.len(), |stop| stop.entries)];
    let cancelled = was_cancelled(live);
    let fault = match replay.run().await {
        Err(Error::Replay(ReplayError::Gap { .. })) if cancelled => None,
        Ok(_) if replay.is_finished() && !replay.is_cut_off() && !cancelled => None,
        Err(fault @ Error::Fault(_)) if !cancelled => Some(Answer::from(fault)),
        other => return Err(format!("it ended with {other:?}")),
    };
    check_runs(live, take.start.as_ref(), &game, cancelled)?;

    let digest = replay.handle().with(World::digest).await.map_err(|error| error.to_string())?;
    let expected = match &take.stop {
        Some(stop) => Some((stop.digest, false)),
        None => live.iter().find_map(|(_, event)| match event {
            Event::HookRan { digest, .. } => Some((*digest, ended_in_fault(&life.game, live))),
            _ => None,
        }),
    };
    if !cancelled && Some((digest, fault.is_some())) != expected {
        return Err(format!("it ended in {digest} and {fault:?}, and the live loop in {expected:?}"));
    }

    let mut trail = match &take.stop {
        Some(stop) => stop.trail.clone(),
        None => life.game.trail.lock().unwrap().clone(),
    };
    trail.retain(|(frame, _)| *frame >= first_frame);
    let has_sought = check_seeks(&mut replay, &game, live, trail, dice, coverage).await?;
    if fault.is_some() {
        coverage.count_if(has_sought, Seen::SoughtFromFault);
        let again = replay.run().await.err().map(Answer::from);
        let world = replay.into_loop().join().await.err().and_then(EndError::into_state);
        if (&again, world.map(|world| world.digest())) != (&fault, Some(digest)) {
            return Err(format!("after a seek, it runs into {fault:?} again, with the same state: got {again:?}"));
        }
    } else {
        replay.into_loop().shutdown().await.map_err(|error| error.to_string())?;
    }

    coverage.count(if fault.is_some() { Seen::ReplayedToFault } else { Seen::Replayed });
    coverage.count_if(life.is_restored, Seen::ReplayedFromRestore);
    coverage.count_if(last_rewind(live).is_some(), Seen::ReplayedWithRewind);
    if let Some(start) = &take.start {
        let has_past = start.frames.start() < start.frames.end();
        coverage.count(if has_past { Seen::RecordedWithPast } else { Seen::RecordedLate });
        coverage.count_if(start.in_past, Seen::RecordedFromPast);
    }
    if let Some(stop) = &take.stop {
        coverage.count(if stop.in_past { Seen::RecordingStoppedInPast } else { Seen::RecordingStopped });
    }
    Ok(())
}

/// `game` is the replay's, and has run to its end.
fn check_runs(live: &[Entry], start: Option<&Start>, game: &Game, cancelled: bool) -> Result<(), String> {
    let replayed = game.journal.take();
    let (before, after) = live.split_at(start.map_or(0, |start| start.entries));
    let expected = start.map_or(Vec::new(), |start| kept_ticks(before, start)).into_iter().chain(ticks(after));
    let count = if cancelled { ticks(&replayed).count() } else { usize::MAX };
    same("its systems run as they did live", expected.take(count), ticks(&replayed))?;
    if replayed.iter().any(|(_, event)| matches!(event, Event::Outside(_))) {
        return Err("it starts no task and no work".into());
    }
    if game.ports.output.as_ref().is_some_and(|output| output.last_number() > 0) {
        return Err("it sends no event".into());
    }
    Ok(())
}

/// Those of the frames that the past held when a recording started. It has no frame that a branch has abandoned.
fn kept_ticks(journal: &[Entry], start: &Start) -> Vec<Event> {
    let mut frames: Vec<(u64, Vec<Event>)> = Vec::new();
    for event in ticks(journal) {
        if let Event::Ran { system: 0, reading, .. } = event {
            frames.truncate(frames.partition_point(|(frame, _)| *frame < reading.frame));
            frames.push((reading.frame, Vec::new()));
        }
        frames.last_mut().expect("each frame begins with system 0").1.push(event);
    }
    frames.retain(|(frame, _)| frame > start.frames.start() && frame <= start.frames.end());
    frames.into_iter().flat_map(|(_, events)| events).collect()
}

/// Says whether there was a frame to go to.
async fn check_seeks(
    replay: &mut Replay<World>,
    game: &Game,
    live: &[Entry],
    mut trail: Vec<(u64, u64)>,
    dice: &mut Dice,
    coverage: &mut Coverage,
) -> Result<bool, String> {
    let rewind = last_rewind(live);
    // A change after the last rewind may have started a branch that has no frame of its own.
    if let Some((index, to)) = rewind
        && ticks(&live[index..]).next().is_none()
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
        coverage.count_if(rewind.is_some(), Seen::SoughtAmongBranches);
    }
    Ok(!trail.is_empty())
}

/// Whether a fault has ended the live loop, even if something else had asked for its end before.
fn ended_in_fault(game: &Game, journal: &[Entry]) -> bool {
    let is_fault = |event: &Event| match *event {
        Event::Ran { trick, .. } => matches!(trick, Trick::Panic | Trick::Fail),
        Event::Handled { value, .. } | Event::Controlled { control: Control::Fresh(value), .. } => {
            game.plan.is_poison(value)
        }
        _ => *event == Event::Woke { dropped: true },
    };
    game.plan.policy == FaultPolicy::Stop && journal.iter().any(|(_, event)| is_fault(event))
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
