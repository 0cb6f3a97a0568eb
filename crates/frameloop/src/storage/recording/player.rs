//! The loop's side of a replay: it plays the frames that have been read ahead, and compares the state with the record.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop_core::SavedFrame;

use crate::base::fence::{self, lock};
use crate::model::{
    AnyValue, Change, Checksum, ChecksumKind, Encoding, Error, Fault, ReplayError, SaveRules, StateCodec, SystemId,
    Timer, TimerSlack,
};
use crate::ports::RecordedControl;
use crate::sim::{Listener, Look, Reviewer, Sim, SimEvent, Source};
use crate::storage::format::blocks::VERSION;
use crate::storage::format::codec::{Overwrite, Stopwatch, unreadable_state};
use crate::storage::format::event::{Frame, Value};
use crate::storage::format::keyframe::Keyframe;
use crate::storage::format::records::Opening;
use crate::storage::format::upgrade::{Fit, Route};
use crate::storage::format::values::Held;

/// How many checksums a check keeps from one run of frames. Any further ones are folded into the last.
const MAX_PROBES: usize = 1 << 20;

pub(crate) struct Player {
    pub opening: Opening,
    pub state: Vec<u8>,
    /// The recording's format version.
    pub format: u16,
    pub playback: Arc<Mutex<Playback>>,
}

/// What a [`Replay`](crate::replay::Replay) shares with its loop.
#[derive(Default)]
pub(crate) struct Playback {
    pub ahead: VecDeque<ReadyFrame>,
    playing: Option<ReadyFrame>,
    /// The number of the last recorded frame that has begun.
    pub frame: u64,
    fit: Option<Fit>,
    /// Those of the file's ports, in their order.
    handlers: Vec<SystemId>,
    pub encoding: Encoding,
    format: u16,
    /// Whether the recorded loop was paused at this point.
    pub paused: bool,
    /// Why the replay must stop before the next frame.
    pub finding: Option<ReplayError>,
    pub standstill: Arc<Mutex<Standstill>>,
    /// In a check, the checksum after every system.
    pub probes: Option<Vec<Probe>>,
    pub checksum: Option<Checksum>,
    overwrite: Option<Overwrite>,
    /// The builder's state, if the recording starts from that.
    built: Option<(Vec<u8>, Encoding, StateCodec)>,
    has_strayed: bool,
    stopwatch: Stopwatch,
    pub last_good: Option<u64>,
}

/// It has a lock of its own, since the playback's is held while the game's code runs.
#[derive(Default)]
pub(crate) struct Standstill {
    /// The fatal fault that the loop stands at, until it loads a keyframe.
    pub fault: Option<Fault>,
    /// Whether a [`Replay`](crate::replay::Replay) has the loop, and so can take it away from a fault.
    pub has_replay: bool,
}

/// A recorded frame, ready to play.
pub(crate) struct ReadyFrame {
    pub times: SavedFrame,
    values: VecDeque<ReadyValue>,
    pub cut_after_steps: Option<u64>,
    pub checksum: Option<u64>,
}

struct ReadyValue {
    handler: SystemId,
    /// Of the step or frame that handled it.
    number: u64,
    value: Box<AnyValue>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Probe {
    pub frame: u64,
    pub system: SystemId,
    pub number: u64,
    checksum: u64,
}

impl Player {
    /// `overwrite` reads a state of the builder's own version.
    pub fn install(
        self,
        sim: &mut Sim,
        now: Duration,
        mut fit: Fit,
        rules: &SaveRules,
        overwrite: Option<Overwrite>,
    ) -> Result<(), ReplayError> {
        let Self { opening, state, format, playback: shared } = self;
        let mut checksum = checksum_for(&opening, rules).cloned();
        let kinds = [checksum.as_ref().map(|checksum| checksum.kind), opening.checksum.map(|(kind, _)| kind)];
        if fit.is_upgrade
            && kinds.contains(&Some(ChecksumKind::Serialized))
            && checksum.take().is_some()
            && kinds[1].is_some()
        {
            fit.log_dropped(format_args!("the comparison by checksum_serialized, since the state has another layout"));
        }
        let overwrite = fit.upgrade_state.take().or(overwrite);
        let standstill = lock(&shared).standstill.clone();
        let mut playback = Playback { overwrite, format, standstill, ..Playback::new(sim, &opening, fit, checksum) };
        if let Some(captured) = rules.captured.filter(|_| opening.state.is_none()) {
            let built = rules.encode_state(captured.codec.encode, sim.state());
            playback.built = built.ok().map(|built| (built, rules.encoding, captured));
        }

        let loaded = opening.state.map_or(Ok(()), |encoding| playback.load_state(&state, encoding, sim.state()));
        let held = playback.load_timer(sim, &opening, now)?;
        // A builder that cannot read the state will do if its checksum shows that it has that state already.
        if playback.overwrite.is_some() || playback.last_good.is_none() {
            loaded?;
        }
        for entry in sim.ports().iter() {
            entry.port.close();
        }
        load_ports(sim, held);
        *lock(&shared) = playback;
        Playing::install(sim, &shared);
        Ok(())
    }
}

impl Playback {
    /// For the recording that starts with `opening`.
    pub fn new(sim: &Sim, opening: &Opening, fit: Fit, checksum: Option<Checksum>) -> Self {
        let handlers = sim.handler_ids();
        let handler = |route: &Route| route.to.as_ref().map_or(SystemId::NONE, |(index, _)| handlers[*index]);
        let handlers = fit.routes.iter().map(handler).collect();
        Self { handlers, fit: Some(fit), encoding: opening.encoding, format: VERSION, checksum, ..Self::default() }
    }

    /// Gives the loop all of a keyframe but the state, which it has already.
    pub fn load_keyframe(&mut self, sim: &mut Sim, opening: &Opening, now: Duration) -> Result<(), ReplayError> {
        let held = self.load_timer(sim, opening, now)?;
        load_ports(sim, held);
        Ok(())
    }

    /// The part of that which can fail. Returns what is for the ports.
    fn load_timer(
        &mut self,
        sim: &mut Sim,
        opening: &Opening,
        now: Duration,
    ) -> Result<Vec<Option<Held>>, ReplayError> {
        let ports = &opening.saved.ports;
        let held = self.fit.as_mut().map_or(Ok(Vec::new()), |fit| fit.read_ports(ports, sim.ports().len()))?;
        // Answers name their requests by position.
        let saved: usize = ports.iter().map(|port| port.data.values.len()).sum();
        if held.iter().flatten().map(|held| held.values.len()).sum::<usize>() != saved {
            return Err(ReplayError::mismatch("it holds open requests or seats' values, and a replay cannot drop any"));
        }
        sim.load(&opening.saved, false, now)?;
        self.frame = opening.saved.timer.frame();
        self.paused = opening.saved.timer.is_paused();
        self.last_good = None;
        self.has_strayed = false;
        lock(&self.standstill).fault = None;
        self.compare(opening.checksum.map(|(_, checksum)| checksum), sim.state());
        Ok(held)
    }

    /// Puts a replay at a keyframe, or at an opening.
    pub fn jump_to(&mut self, sim: &mut Sim, keyframe: &Keyframe, now: Duration) -> Result<(), ReplayError> {
        match (keyframe.opening.state, &self.built) {
            (Some(encoding), _) => self.load_state(&keyframe.state, encoding, sim.state())?,
            (None, Some((built, encoding, captured))) => {
                let mut state = (captured.codec.decode)(built, *encoding).map_err(unreadable_state)?;
                (captured.swap)(sim.state(), &mut *state);
                fence::discard(state);
            }
            (None, None) => return Err(cannot_load()),
        }
        self.load_keyframe(sim, &keyframe.opening, now)
    }

    /// Whether the builder can read a state.
    pub fn can_load(&self) -> bool {
        self.overwrite.is_some()
    }

    pub fn check_can_load(&self) -> Result<(), ReplayError> {
        if self.can_load() { Ok(()) } else { Err(cannot_load()) }
    }

    /// Whether nothing has been missing or different since the last keyframe that was loaded.
    pub fn is_sound(&self) -> bool {
        !self.has_strayed && self.finding.is_none()
    }

    /// Why the replay must stop here, if it must.
    pub fn take_finding(&mut self) -> Result<(), ReplayError> {
        self.has_strayed |= self.finding.is_some();
        self.finding.take().map_or(Ok(()), Err)
    }

    pub fn load_state(&mut self, saved: &[u8], encoding: Encoding, state: &mut AnyValue) -> Result<(), ReplayError> {
        let unreadable = || ReplayError::mismatch("it holds states: use Builder::capture_state");
        self.overwrite.as_mut().ok_or_else(unreadable)?(saved, encoding, state)
    }

    /// Makes a recorded frame ready to play.
    pub fn prepare(
        &mut self,
        Frame { times, values, cut_after_steps, checksum, .. }: Frame,
    ) -> Result<(), ReplayError> {
        let mut ready = ReadyFrame { times, values: VecDeque::new(), cut_after_steps, checksum };
        for Value { port, number, control, bytes } in values {
            let mut value =
                self.fit.as_mut().zip(bytes).map_or(Ok(None), |(fit, bytes)| fit.read(port, &bytes, true))?;
            if let Some(control) = control {
                value = Some(Box::new(RecordedControl { control, value }));
            }
            ready.values.extend(value.map(|value| ReadyValue { handler: self.handlers[port], number, value }));
        }
        self.ahead.push_back(ready);
        Ok(())
    }

    /// What to make of a recorded change that the loop has refused.
    pub fn refused(&self, change: &Change, error: &Error) -> Result<(), ReplayError> {
        match (change, self.fit.as_ref().filter(|fit| fit.is_upgrade)) {
            (Change::SystemEnabled(..) | Change::RootEnabled(..), Some(fit)) => {
                fit.log_dropped(format_args!("a switch: {error}"));
                Ok(())
            }
            _ => Err(ReplayError::mismatch(error.to_string())),
        }
    }

    pub fn compare(&mut self, recorded: Option<u64>, state: &mut AnyValue) {
        let Some((recorded, checksum)) = recorded.zip(self.checksum.as_ref()) else { return };
        match self.stopwatch.time(|| checksum.in_format(state, self.format)) {
            Ok(checksum) if checksum == recorded => self.last_good = Some(self.frame),
            Ok(_) => self.desync(),
            Err(error) => self.finding = Some(error),
        }
    }

    fn desync(&mut self) {
        self.finding.get_or_insert(ReplayError::Desync { last_good: self.last_good, frame: self.frame });
    }
}

/// The builder's checksum of the kind that the recording has. The default one is compared with no other kind.
fn checksum_for<'a>(opening: &Opening, rules: &'a SaveRules) -> Option<&'a Checksum> {
    let named = rules.checksum.as_ref();
    match opening.checksum.map(|(kind, _)| kind) {
        Some(ChecksumKind::Own) => named,
        Some(kind) => named.filter(|named| named.kind == kind).or(rules.whole_checksum.as_ref()).or(named),
        None => rules.recorded_checksum(),
    }
}

fn load_ports(sim: &Sim, held: Vec<Option<Held>>) {
    for (entry, held) in sim.ports().iter().zip(held) {
        if let Some(port) = entry.port.clone().replayed() {
            drop(port.load_keyframe(held.unwrap_or_default()));
        }
    }
}

fn cannot_load() -> ReplayError {
    ReplayError::misuse("going back needs a builder that can read the state: use Builder::capture_state")
}

/// The recording as the loop's source.
pub(crate) struct Playing {
    playback: Arc<Mutex<Playback>>,
    /// The loop asks for this while it loads a keyframe, when the playback is locked.
    format_1: bool,
}

impl Playing {
    pub fn install(sim: &mut Sim, playback: &Arc<Mutex<Playback>>) {
        let playing = Self { playback: playback.clone(), format_1: lock(playback).format == 1 };
        sim.swap_source(Some(Box::new(playing)));
    }

    /// In a check, notes the checksum of the state that a system has left.
    fn probe(&self, system: SystemId, number: u64, state: &mut AnyValue) {
        let playback = &mut *lock(&self.playback);
        let Some((probes, checksum)) = playback.probes.as_mut().zip(playback.checksum.as_ref()) else { return };
        match (checksum.in_format(state, playback.format), probes.get_mut(MAX_PROBES - 1)) {
            (Ok(checksum), Some(last)) => last.checksum = last.checksum.rotate_left(1) ^ checksum,
            (Ok(checksum), None) => probes.push(Probe { frame: playback.frame, system, number, checksum }),
            (Err(error), _) => playback.finding = Some(error),
        }
    }
}

impl Source for Playing {
    fn begin_frame(&mut self, timer: &mut Timer) -> Result<Option<u64>, Error> {
        let playback = &mut *lock(&self.playback);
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
        let mut playback = lock(&self.playback);
        let values = &mut playback.playing.as_mut()?.values;
        values.front().filter(|next| next.handler == handler && next.number == number)?;
        Some(values.pop_front()?.value)
    }

    fn misfit(&mut self) {
        lock(&self.playback).desync();
    }

    fn stands_at(&mut self, fault: &Fault) -> bool {
        let playback = lock(&self.playback);
        let mut standstill = lock(&playback.standstill);
        standstill.fault = Some(fault.clone());
        standstill.has_replay
    }

    /// When format 1 was written, no timer fired early.
    fn timer_slack(&self) -> TimerSlack {
        if self.format_1 { TimerSlack(Duration::ZERO) } else { TimerSlack::default() }
    }
}

impl Listener for Playing {
    fn hear(&mut self, event: &mut SimEvent<'_>) {
        match event {
            SimEvent::SystemRan { system, number, state } => self.probe(*system, *number, *state),
            SimEvent::FrameEnded { fault, .. } => {
                let mut playback = lock(&self.playback);
                lock(&playback.standstill).fault = fault.cloned();
                if playback.playing.take().is_some_and(|frame| !frame.values.is_empty()) && fault.is_none() {
                    playback.desync();
                }
            }
            _ => {}
        }
    }
}

impl Reviewer for Playing {
    fn wants_review(&self) -> bool {
        let playback = lock(&self.playback);
        let is_comparable = |frame: &ReadyFrame| frame.checksum.is_some() && frame.values.is_empty();
        playback.checksum.is_some() && playback.playing.as_ref().is_some_and(is_comparable)
    }

    fn review(&mut self, state: &mut AnyValue) {
        let mut playback = lock(&self.playback);
        let recorded = playback.playing.as_ref().and_then(|frame| frame.checksum);
        playback.compare(recorded, state);
    }

    fn is_slow(&self, look: Look) -> bool {
        look == Look::Review && lock(&self.playback).stopwatch.was_slow
    }
}

impl Drop for ReadyFrame {
    fn drop(&mut self) {
        fence::discard_all(self.values.drain(..));
    }
}
