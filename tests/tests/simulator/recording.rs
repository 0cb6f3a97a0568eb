//! The subject's recordings, and where in its life each begins and ends.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};

use frameloop::replay::{Recorder, ReplayError};
use frameloop::{Error, Handle};

use crate::play::Life;
use crate::world::World;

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

/// One recording.
pub struct Take {
    pub recorder: Recorder,
    tape: Tape,
    /// `None` if it begins with its loop's spawn.
    pub start: Option<Start>,
    /// `None` if it goes on to its loop's end.
    pub stop: Option<Stop>,
}

pub struct Start {
    /// How long the journal was.
    pub entries: usize,
    /// The kept past, or else the one frame that the loop stood at.
    pub frames: RangeInclusive<u64>,
    pub in_past: bool,
}

pub struct Stop {
    pub entries: usize,
    pub digest: u64,
    /// The game's, as it was then.
    pub trail: Vec<(u64, u64)>,
    pub in_past: bool,
    /// All that had been written when `stop_recording` answered.
    pub bytes: usize,
}

impl Take {
    pub fn new() -> Self {
        let tape = Tape::default();
        Self { recorder: Recorder::new(tape.clone()), tape, start: None, stop: None }
    }

    pub fn bytes(&self) -> Vec<u8> {
        self.tape.0.lock().unwrap().clone()
    }
}

/// The loop is between frames, and has nothing more to do in this instant.
pub async fn start_or_stop(life: &mut Life, handle: &Handle<World>, wrongly: bool) -> Result<(), String> {
    let Ok(digest) = handle.with(World::digest).await else { return Ok(()) };
    let (status, entries) = (handle.status(), life.game.journal.len());
    let frames = status.past().unwrap_or(status.frame()..=status.frame());
    let in_past = status.frame() < *frames.end();

    let running = life.takes.last_mut().filter(|take| take.stop.is_none());
    if wrongly {
        let answer = match running {
            Some(_) => handle.start_recording(&Take::new().recorder).await,
            None => handle.stop_recording().await,
        };
        return match answer {
            Err(Error::Replay(ReplayError::Misuse { .. })) => Ok(()),
            other => Err(format!("only a recording that is under way can be stopped, and no second starts: {other:?}")),
        };
    }
    if let Some(take) = running {
        handle.stop_recording().await.map_err(|error| format!("a recording stops at any time: {error}"))?;
        let trail = life.game.trail.lock().unwrap().clone();
        take.stop = Some(Stop { entries, digest, trail, in_past, bytes: take.bytes().len() });
    } else {
        let take = Take { start: Some(Start { entries, frames, in_past }), ..Take::new() };
        let started = handle.start_recording(&take.recorder).await;
        started.map_err(|error| format!("a recording starts at any time: {error}"))?;
        life.takes.push(take);
    }
    Ok(())
}
