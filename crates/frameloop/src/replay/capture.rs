//! Taking a snapshot of a loop. All of it runs on the blocking pool.

use std::any::Any;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use serde::Serialize;

use super::Snapshot;
use super::checksum::Checksum;
use super::codec::{self, MAX_VALUE_BYTES, StateCodec};
use super::format::{END_REASONS, Opening};
use super::ports::how_to_serialize;
use super::upgrade::Held;
use crate::api::Handle;
use crate::base::fence;
use crate::link::{Answer, Command};
use crate::model::{AnyValue, Encode, Encoding, EndReason, Error, PortKind, ReadBack, ReplayError};
use crate::ports::{PortBase, PortData};
use crate::sim::{PortEntry, SavedPort, Sim};

/// A larger state or value is not read back, since its copy could be what memory lacks.
const MAX_READ_BACK_BYTES: usize = 64 << 20;

/// How a builder wants its loop saved.
pub(super) struct SaveRules {
    pub game_version: Arc<str>,
    pub encoding: Encoding,
    pub max_bytes: usize,
    /// Set if the builder knows how to read the state.
    pub read_back: Option<ReadBack>,
    /// Set if recordings hold the state.
    pub captured: Option<StateCodec>,
    pub checksum: Option<Checksum>,
    /// Set if the builder has chosen one.
    pub keyframe_period: Option<Duration>,
}

/// The checksum's function is foreign code.
impl Drop for SaveRules {
    fn drop(&mut self) {
        fence::discard(self.checksum.take());
    }
}

impl Default for SaveRules {
    fn default() -> Self {
        Self {
            game_version: Arc::default(),
            encoding: Encoding::default(),
            max_bytes: MAX_VALUE_BYTES,
            read_back: None,
            captured: None,
            checksum: None,
            keyframe_period: None,
        }
    }
}

impl SaveRules {
    pub fn of(sim: &Sim) -> Arc<Self> {
        static DEFAULT: LazyLock<Arc<SaveRules>> = LazyLock::new(Arc::default);
        sim.saving().unwrap_or_else(|| DEFAULT.clone())
    }

    /// The loop without its state, and with empty ports.
    pub fn opening(&self, sim: &Sim, now: Duration) -> Opening {
        let (game_version, saved) = (self.game_version.to_string(), sim.save(now));
        Opening {
            game_version,
            note: String::new(),
            encoding: self.encoding,
            saved,
            end: None,
            checksum: None,
            state: None,
        }
    }

    pub fn encode_state(&self, encode: Encode, state: &AnyValue) -> Result<Vec<u8>, ReplayError> {
        self.encode(encode, None, state).map_err(ReplayError::unsaveable("the state"))
    }

    /// What a recording that starts from a restore needs of each port. Answers are recorded without their requests, and
    /// repeats without their values, so that is the requests which are open, and the seats.
    pub fn encode_requests(&self, ports: &[PortEntry], held: &[Option<Held>]) -> Result<Vec<PortData>, ReplayError> {
        let encode = |(entry, held): (&PortEntry, &Option<Held>)| {
            let held = held.iter().filter(|_| matches!(entry.port.base().kind, PortKind::Job | PortKind::StepInput));
            let (counts, requests) = (held.clone().flat_map(|held| &held.counts), held.flat_map(|held| &held.values));
            let values = requests.map(|(notes, request)| Ok((*notes, self.encode_value(entry, &**request, false)?)));
            Ok(PortData { counts: counts.copied().collect(), values: values.collect::<Result<_, ReplayError>>()? })
        };
        ports.iter().zip(held).map(encode).collect()
    }

    /// One of the values that a port holds.
    pub fn encode_value(&self, entry: &PortEntry, value: &dyn Any, read_back: bool) -> Result<Vec<u8>, ReplayError> {
        let PortBase { kind, codec, .. } = entry.port.base();
        let or_else = if *kind == PortKind::Input { ", or clear it first" } else { "" };
        let codec = codec.ok_or_else(|| how_to_serialize(*kind) + or_else);
        let bytes = codec.and_then(|codec| self.encode(codec.encode, read_back.then_some(codec.read_back), value));
        bytes.map_err(unsaveable_values(entry))
    }

    fn encode(&self, encode: Encode, read_back: Option<ReadBack>, value: &dyn Any) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        encode(value, self.encoding, self.max_bytes, &mut bytes)?;
        bytes.shrink_to_fit();
        self.check(read_back, &bytes, Some(value))?;
        Ok(bytes)
    }

    fn check(&self, read_back: Option<ReadBack>, bytes: &[u8], original: Option<&dyn Any>) -> Result<(), String> {
        let Some(read_back) = read_back.filter(|_| bytes.len() <= MAX_READ_BACK_BYTES) else { return Ok(()) };
        read_back(bytes, self.encoding, original).map_err(|problem| format!("it cannot be read back: {problem}"))
    }

    /// Checks that a snapshot of a loop that has gone on can be read.
    pub fn check_readable(&self, snapshot: &Snapshot, ports: &[PortEntry]) -> Result<(), ReplayError> {
        self.check(self.read_back, snapshot.state_bytes()?.0, None).map_err(ReplayError::unsaveable("the state"))?;
        for (entry, saved) in ports.iter().zip(&snapshot.opening().saved.ports) {
            let read_back = entry.port.base().codec.map(|codec| codec.read_back);
            let checked = saved.data.values.iter().try_for_each(|(_, bytes)| self.check(read_back, bytes, None));
            checked.map_err(unsaveable_values(entry))?;
        }
        Ok(())
    }
}

fn unsaveable_values(entry: &PortEntry) -> impl FnOnce(String) -> ReplayError {
    let PortBase { kind, name, .. } = entry.port.base();
    move |problem| ReplayError::unsaveable(format!("the values waiting in the {kind} {name:?}"))(problem)
}

/// A snapshot in the making.
pub(super) struct Capture {
    rules: Arc<SaveRules>,
    opening: Opening,
    state: Vec<u8>,
}

impl Capture {
    /// If the loop ends with this snapshot, all that can be is read back first.
    pub fn new(sim: &mut Sim, now: Duration, encode: Encode, end: Option<EndReason>) -> Result<Self, ReplayError> {
        let rules = SaveRules::of(sim);
        let state = rules.encode(encode, end.and(rules.read_back), sim.state());
        let state = state.map_err(ReplayError::unsaveable("the state"))?;
        let code = (0..).zip(END_REASONS).find(|(_, reason)| Some(*reason) == end).map(|(code, _)| code);
        let mut opening = Opening { end: code, state: Some(rules.encoding), ..rules.opening(sim, now) };
        // Whoever restores a loop that stands in its past goes on from there.
        opening.saved.branch = opening.saved.branch.saturating_add(sim.is_rewound().into());
        let mut capture = Self { rules, opening, state };
        capture.save_ports(sim.ports())?;
        Ok(capture)
    }

    pub fn finish(self) -> Snapshot {
        Snapshot::new(self.opening, self.state)
    }

    fn save_ports(&mut self, ports: &[PortEntry]) -> Result<(), ReplayError> {
        let (rules, is_last) = (&self.rules, self.opening.end.is_some());
        for (entry, saved) in ports.iter().zip(&mut self.opening.saved.ports) {
            entry.port.save(&mut saved.data, &mut |value| rules.encode_value(entry, value, is_last))?;
        }
        Ok(())
    }

    /// Saves the values that keep coming in until none is missing, and seals all the ports in that instant. This ends,
    /// since the ports are bounded and the loop takes nothing out of them meanwhile.
    fn seal_ports(&mut self, ports: &[PortEntry]) -> Result<(), ReplayError> {
        fn seal(ports: &[PortEntry], saved: &[SavedPort]) -> bool {
            let ([entry, ports @ ..], [first, saved @ ..]) = (ports, saved) else { return true };
            entry.port.seal_if_saved(&first.data, &mut || seal(ports, saved))
        }
        while !seal(ports, &self.opening.saved.ports) {
            self.save_ports(ports)?;
        }
        Ok(())
    }
}

impl<S: Serialize + Send + 'static> Handle<S> {
    /// Takes a snapshot between frames. The loop waits while the state is encoded on tokio's blocking pool, and goes on.
    ///
    /// # Errors
    ///
    /// If the state cannot be serialized or passes [its limit](crate::Builder::max_saved_bytes), or a port
    /// that is not [`serializable`](crate::Input::serializable) holds values; and those of
    /// [every command](Handle#errors).
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let take = |sim: &mut Sim, now| Ok(Capture::new(sim, now, codec::encode_any::<S>, None)?.finish());
        self.call_slowly("snapshot", take).await
    }

    /// Takes a snapshot and ends the loop in one step, to hand a match over to another process: no frame runs after
    /// it, and every value is either in it or handed back to its sender.
    ///
    /// The waiting values are read back first, and so is the state if the builder knows how, from
    /// [`capture_state`](crate::Builder::capture_state) or [`restore`](crate::Builder::restore); each up to 64 MiB.
    ///
    /// # Errors
    ///
    /// As [`snapshot`](Self::snapshot), and if something cannot be read back. The loop then goes on, with every value
    /// that it has accepted.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped before the state has been encoded, the loop goes on. Later, it may end with the
    /// snapshot lost.
    pub async fn snapshot_and_stop(&self) -> Result<Snapshot, Error> {
        self.ask(|reply| {
            let hand_over = move |sim: &mut Sim, now| -> Answer {
                let capture = Capture::new(sim, now, codec::encode_any::<S>, Some(EndReason::HandedOver));
                let snapshot = capture.and_then(|mut capture| {
                    if !reply.is_closed() {
                        capture.seal_ports(sim.ports())?;
                        sim.hand_over();
                    }
                    Ok(capture.finish())
                });
                Box::new(move || drop(reply.send(snapshot.map_err(Error::from))))
            };
            Command::Call("snapshot_and_stop", |_| true, Box::new(hand_over))
        })
        .await
    }
}
