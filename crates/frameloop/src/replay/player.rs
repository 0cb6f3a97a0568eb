//! The loop's side of a replay: it plays the frames that it is cued, and compares the state with the record.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use frameloop_core::SavedFrame;

use super::builder::Checksum;
use super::format::Opening;
use super::{Codec, ReplayError, opening};
use crate::base::guard::lock;
use crate::body::Body;
use crate::link::observer::Observer;
use crate::model::system::AnyState;
use crate::{Error, Timer};

/// How many checksums a check keeps from one run of frames. Any further ones are folded into the last.
const MAX_PROBES: usize = 1 << 20;

pub(crate) struct Player {
    pub(super) opening: Opening,
    pub(super) deck: Arc<Mutex<Deck>>,
}

/// What a [`Replay`](super::Replay) shares with its loop.
#[derive(Default)]
pub(super) struct Deck {
    pub cued: VecDeque<Cue>,
    playing: Option<Cue>,
    /// The number of the last recorded frame that has begun.
    pub frame: u64,
    /// For each of the file's inputs, its position among the loop's.
    pub inputs: Vec<usize>,
    /// Whether the recorded loop was paused at this point.
    pub paused: bool,
    /// Why the replay must stop before the next frame.
    pub finding: Option<ReplayError>,
    /// In a check, the checksum after every system.
    pub probes: Option<Vec<Probe>>,
    pub checksum: Option<Checksum>,
    state: Option<Codec>,
    last_good: Option<u64>,
}

/// A recorded frame, ready to play.
pub(super) struct Cue {
    pub times: SavedFrame,
    /// Each with its handler's position, and the number of the step or frame that handled it.
    pub inputs: VecDeque<(u32, u64, Box<AnyState>)>,
    pub cut_after_steps: Option<u64>,
    pub checksum: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Probe {
    pub frame: u64,
    pub system: u32,
    pub number: u64,
    checksum: u64,
}

impl Player {
    pub(super) fn install(
        self,
        body: &mut Body,
        checksum: Option<Checksum>,
        state: Option<Codec>,
    ) -> Result<(), ReplayError> {
        let inputs = self.opening.apply(body)?;
        let (frame, paused) = (self.opening.timer.frame(), self.opening.timer.is_paused());
        let mut deck = Deck { frame, inputs, paused, checksum, state, ..Deck::default() };
        if let Some(saved) = &self.opening.state {
            deck.load_state(saved, body.state.get())?;
        }
        deck.compare(self.opening.checksum, body.state.get());
        *lock(&self.deck) = deck;

        body.shared.about.inputs.iter().for_each(|(_, queue)| queue.close());
        body.tick.observer = Some(Box::new(Playing(self.deck)));
        Ok(())
    }
}

impl Deck {
    pub fn load_state(&self, saved: &[u8], state: &mut AnyState) -> Result<(), ReplayError> {
        let codec = self.state.ok_or_else(|| ReplayError::mismatch("it holds states: use Builder::capture_state"))?;
        (codec.overwrite)(saved, state).map_err(opening::unreadable_state)
    }

    pub fn compare(&mut self, recorded: Option<u64>, state: &mut AnyState) {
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

    /// Begins the next cued frame, and returns the number of steps after which it was cut short.
    pub fn begin_frame(&mut self, body: &mut Body) -> Result<Option<u64>, Error> {
        if let Some(finding) = &self.finding {
            return Err(finding.clone().into());
        }
        let cue = self.cued.pop_front().filter(|_| body.tick.timer.frame() == self.frame).ok_or_else(|| {
            ReplayError::misuse("the loop was moved on by hand, so the rest of the recording no longer fits it")
        })?;
        let impossible = ReplayError::Corrupt { offset: 0, problem: "a frame's times cannot follow the one before" };
        body.tick.timer.repeat_frame(&cue.times).ok_or(impossible)?;
        self.frame += 1;
        Ok(self.playing.insert(cue).cut_after_steps)
    }
}

struct Playing(Arc<Mutex<Deck>>);

impl Observer for Playing {
    fn is_replay(&self) -> bool {
        true
    }

    fn supply_input(&mut self, system: u32, number: u64) -> Option<Box<dyn Any>> {
        let mut deck = lock(&self.0);
        let inputs = &mut deck.playing.as_mut()?.inputs;
        inputs.front().filter(|(handler, step, _)| (*handler, *step) == (system, number))?;
        Some(inputs.pop_front()?.2)
    }

    fn system_ran(&mut self, system: u32, number: u64, state: &mut AnyState) {
        let deck = &mut *lock(&self.0);
        let Some((probes, checksum)) = deck.probes.as_mut().zip(deck.checksum.as_mut()) else { return };
        match (checksum.of(state), probes.get_mut(MAX_PROBES - 1)) {
            (Ok(checksum), Some(last)) => last.checksum = last.checksum.rotate_left(1) ^ checksum,
            (Ok(checksum), None) => probes.push(Probe { frame: deck.frame, system, number, checksum }),
            (Err(error), _) => deck.finding = Some(error),
        }
    }

    fn frame_ended(&mut self, _: &Timer, _: Option<u64>, state: Option<&mut AnyState>) {
        let mut deck = lock(&self.0);
        let Some((cue, state)) = deck.playing.take().zip(state) else { return };
        if cue.inputs.is_empty() { deck.compare(cue.checksum, state) } else { deck.desync() }
    }
}
