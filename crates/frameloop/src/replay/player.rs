//! The loop's side of a replay: it plays the frames that have been read ahead, and compares the state with the record.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop_core::SavedFrame;

use super::builder::Checksum;
use super::codec::{self, Overwrite};
use super::format::Opening;
use crate::base::fence::{self, lock};
use crate::model::{AnyValue, Error, Fault, ReplayError, SystemId, Timer};
use crate::ports::Port;
use crate::sim::{Listener, Sim, Source};

/// How many checksums a check keeps from one run of frames. Any further ones are folded into the last.
const MAX_PROBES: usize = 1 << 20;

pub(super) struct Player {
    pub opening: Opening,
    pub playback: Arc<Mutex<Playback>>,
}

/// What a [`Replay`](super::Replay) shares with its loop.
#[derive(Default)]
pub(super) struct Playback {
    pub ahead: VecDeque<ReadyFrame>,
    playing: Option<ReadyFrame>,
    /// The number of the last recorded frame that has begun.
    pub frame: u64,
    /// The loop's ports with their handlers, in the order of the file's.
    pub ports: Vec<(SystemId, Arc<dyn Port>)>,
    /// Whether the recorded loop was paused at this point.
    pub paused: bool,
    /// Why the replay must stop before the next frame.
    pub finding: Option<ReplayError>,
    /// In a check, the checksum after every system.
    pub probes: Option<Vec<Probe>>,
    pub checksum: Option<Checksum>,
    overwrite: Option<Overwrite>,
    last_good: Option<u64>,
}

/// A recorded frame, ready to play.
pub(super) struct ReadyFrame {
    pub times: SavedFrame,
    /// Each with its handler, and the number of the step or frame that handled it.
    pub values: VecDeque<(SystemId, u64, Box<AnyValue>)>,
    pub cut_after_steps: Option<u64>,
    pub checksum: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Probe {
    pub frame: u64,
    pub system: SystemId,
    pub number: u64,
    checksum: u64,
}

impl Player {
    pub(super) fn install(
        self,
        sim: &mut Sim,
        now: Duration,
        checksum: Option<Checksum>,
        overwrite: Option<Overwrite>,
    ) -> Result<(), ReplayError> {
        let saved = self.opening.saved();
        sim.load(&saved, now)?;
        let port = |name| sim.find_port(name).map(|entry| (sim.handler(entry).id(), entry.port.clone()));
        let ports = saved.ports.iter().map(|saved| port(&saved.name)).collect::<Result<_, _>>()?;
        let (frame, paused) = (saved.timer.frame(), saved.timer.is_paused());
        let mut playback = Playback { frame, ports, paused, checksum, overwrite, ..Playback::default() };
        if let Some(state) = &self.opening.state {
            playback.load_state(state, sim.state())?;
        }
        playback.compare(self.opening.checksum, sim.state());
        *lock(&self.playback) = playback;

        sim.ports().iter().for_each(|entry| entry.port.close());
        sim.add_listener(Playing(self.playback.clone()));
        sim.swap_source(Some(Box::new(Playing(self.playback))));
        Ok(())
    }
}

impl Playback {
    pub fn load_state(&self, saved: &[u8], state: &mut AnyValue) -> Result<(), ReplayError> {
        let overwrite =
            self.overwrite.ok_or_else(|| ReplayError::mismatch("it holds states: use Builder::capture_state"))?;
        overwrite(saved, state).map_err(codec::unreadable_state)
    }

    pub fn compare(&mut self, recorded: Option<u64>, state: &mut AnyValue) {
        let Some((recorded, checksum)) = recorded.zip(self.checksum.as_mut()) else { return };
        match checksum.of(state) {
            Ok(checksum) if checksum == recorded => self.last_good = Some(self.frame),
            Ok(_) => self.desync(),
            Err(error) => self.finding = Some(error),
        }
    }

    fn desync(&mut self) {
        self.finding.get_or_insert(ReplayError::Desync { last_good: self.last_good, frame: self.frame });
    }
}

/// The recording as the loop's source, and the listener that compares the state with it.
struct Playing(Arc<Mutex<Playback>>);

impl Source for Playing {
    fn begin_frame(&mut self, timer: &mut Timer) -> Result<Option<u64>, Error> {
        let playback = &mut *lock(&self.0);
        if let Some(finding) = &playback.finding {
            return Err(finding.clone().into());
        }
        let frame = playback.ahead.pop_front().filter(|_| timer.frame() == playback.frame).ok_or_else(|| {
            ReplayError::misuse("the loop was moved on by hand, so the rest of the recording no longer fits it")
        })?;
        let impossible = ReplayError::Corrupt { offset: 0, problem: "a frame's times cannot follow the one before" };
        timer.repeat_frame(&frame.times).ok_or(impossible)?;
        playback.frame += 1;
        Ok(playback.playing.insert(frame).cut_after_steps)
    }

    fn deliver(&mut self, handler: SystemId, number: u64) -> Option<Box<AnyValue>> {
        let mut playback = lock(&self.0);
        let values = &mut playback.playing.as_mut()?.values;
        values.front().filter(|(to, step, _)| (*to, *step) == (handler, number))?;
        Some(values.pop_front()?.2)
    }
}

impl Listener for Playing {
    fn system_ran(&mut self, system: SystemId, number: u64, state: &mut AnyValue) {
        let playback = &mut *lock(&self.0);
        let Some((probes, checksum)) = playback.probes.as_mut().zip(playback.checksum.as_mut()) else { return };
        match (checksum.of(state), probes.get_mut(MAX_PROBES - 1)) {
            (Ok(checksum), Some(last)) => last.checksum = last.checksum.rotate_left(1) ^ checksum,
            (Ok(checksum), None) => probes.push(Probe { frame: playback.frame, system, number, checksum }),
            (Err(error), _) => playback.finding = Some(error),
        }
    }

    fn wants_review(&self, _: &Timer) -> bool {
        let playback = lock(&self.0);
        let is_comparable = |frame: &ReadyFrame| frame.checksum.is_some() && frame.values.is_empty();
        playback.checksum.is_some() && playback.playing.as_ref().is_some_and(is_comparable)
    }

    fn review(&mut self, state: &mut AnyValue) {
        let mut playback = lock(&self.0);
        let recorded = playback.playing.as_ref().and_then(|frame| frame.checksum);
        playback.compare(recorded, state);
    }

    fn frame_ended(&mut self, _: Option<u64>, fault: Option<&Fault>) {
        let mut playback = lock(&self.0);
        if playback.playing.take().is_some_and(|frame| !frame.values.is_empty()) && fault.is_none() {
            playback.desync();
        }
    }
}

impl Drop for ReadyFrame {
    fn drop(&mut self) {
        self.values.drain(..).for_each(fence::discard);
    }
}
