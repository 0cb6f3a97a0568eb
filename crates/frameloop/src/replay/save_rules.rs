//! How a builder wants its loop saved, and the encoding and checking of one value by those rules.

use std::any::Any;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use super::checksum::Checksum;
use super::codec::{MAX_VALUE_BYTES, StateCodec};
use super::format::Opening;
use super::ports::how_to_serialize;
use super::stamp::SaveId;
use super::upgrade::Held;
use crate::base::fence;
use crate::model::{AnyValue, Codec, Encode, Encoding, PortKind, ReplayError};
use crate::ports::{PortBase, PortData};
use crate::sim::{PortEntry, Sim};

/// A larger state or value is not read back, since its copy could be what memory lacks.
const MAX_READ_BACK_BYTES: usize = 64 << 20;

pub(super) struct SaveRules {
    pub game_version: Arc<str>,
    pub encoding: Encoding,
    pub max_bytes: usize,
    /// Whether what is read back must equal what was saved.
    pub compares: bool,
    /// Set if recordings hold the state.
    pub captured: Option<StateCodec>,
    /// The one that the builder has named.
    pub checksum: Option<Checksum>,
    /// Set with `captured`, once the loop is spawned.
    pub whole_checksum: Option<Checksum>,
    /// Set if the builder has chosen one.
    pub keyframe_period: Option<Duration>,
    /// The snapshots that the loop has been restored from.
    pub ancestors: Vec<SaveId>,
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
            compares: true,
            captured: None,
            checksum: None,
            whole_checksum: None,
            keyframe_period: None,
            ancestors: Vec::new(),
        }
    }
}

/// What is left to do to know that some bytes read back as the value that they were made from.
pub(super) struct ReadBack {
    codec: Codec,
    encoding: Encoding,
    /// The value's, unless it is meant to change in saving.
    checksum: Result<Option<u64>, String>,
}

impl ReadBack {
    pub fn check(self, bytes: &[u8]) -> Result<(), String> {
        let copy = (self.codec.decode)(bytes, self.encoding);
        let copy = copy.map_err(|problem| format!("it cannot be read back: {problem}"))?;
        let is_same = match self.checksum {
            Ok(Some(checksum)) => (self.codec.checksum)(&*copy).map(|of_copy| of_copy == checksum),
            Ok(None) => Ok(true),
            Err(problem) => Err(problem),
        };
        fence::discard(copy);
        let problem = match is_same {
            Ok(true) => return Ok(()),
            Ok(false) => "it comes back as another value, as when an untagged variant passes for an earlier one".into(),
            Err(problem) => format!("it cannot be compared with what comes back: {problem}"),
        };
        Err(format!("{problem} (for a type that is meant to change in saving, see Builder::compare_saves)"))
    }
}

impl SaveRules {
    pub fn of(sim: &Sim) -> Arc<Self> {
        static DEFAULT: LazyLock<Arc<SaveRules>> = LazyLock::new(Arc::default);
        sim.saving().unwrap_or_else(|| DEFAULT.clone())
    }

    /// The checksum that goes into recordings.
    pub fn recorded_checksum(&self) -> Option<&Checksum> {
        self.checksum.as_ref().or(self.whole_checksum.as_ref())
    }

    /// The loop without its state, and with empty ports.
    pub fn opening(&self, sim: &Sim, now: Duration) -> Opening {
        Opening {
            game_version: self.game_version.to_string(),
            note: String::new(),
            encoding: self.encoding,
            saved: sim.save(now),
            end: None,
            checksum: None,
            state: None,
        }
    }

    pub fn encode_state(&self, encode: Encode, state: &AnyValue) -> Result<Vec<u8>, ReplayError> {
        self.encode(encode, state).map_err(ReplayError::unsaveable("the state"))
    }

    /// What a recording that starts from a restore needs of each port. Answers are recorded without their requests, and
    /// repeats without their values, so that is the requests which are open, and the seats.
    pub fn encode_requests(&self, ports: &[PortEntry], held: &[Option<Held>]) -> Result<Vec<PortData>, ReplayError> {
        let encode = |(entry, held): (&PortEntry, &Option<Held>)| {
            let held = held.iter().filter(|_| matches!(entry.port.base().kind, PortKind::Job | PortKind::StepInput));
            let (counts, requests) = (held.clone().flat_map(|held| &held.counts), held.flat_map(|held| &held.values));
            let values = requests.map(|(notes, request)| Ok((*notes, self.encode_value(entry, &**request)?)));
            Ok(PortData { counts: counts.copied().collect(), values: values.collect::<Result<_, ReplayError>>()? })
        };
        ports.iter().zip(held).map(encode).collect()
    }

    /// One of the values that a port holds.
    pub fn encode_value(&self, entry: &PortEntry, value: &dyn Any) -> Result<Vec<u8>, ReplayError> {
        let PortBase { kind, codec, .. } = entry.port.base();
        let or_else = if *kind == PortKind::Input { ", or clear it first" } else { "" };
        let codec = codec.ok_or_else(|| how_to_serialize(*kind) + or_else);
        codec.and_then(|codec| self.encode(codec.encode, value)).map_err(unsaveable_values(entry))
    }

    fn encode(&self, encode: Encode, value: &dyn Any) -> Result<Vec<u8>, String> {
        let mut bytes = Vec::new();
        encode(value, self.encoding, self.max_bytes, &mut bytes)?;
        bytes.shrink_to_fit();
        Ok(bytes)
    }

    /// Takes from the value what the check of its bytes needs, so that it can change meanwhile.
    pub fn read_back(&self, codec: Codec, value: &dyn Any, bytes: &[u8]) -> Option<ReadBack> {
        (bytes.len() <= MAX_READ_BACK_BYTES).then(|| {
            let checksum = self.compares.then(|| (codec.checksum)(value)).transpose();
            ReadBack { codec, encoding: self.encoding, checksum }
        })
    }
}

pub(super) fn unsaveable_values(entry: &PortEntry) -> impl FnOnce(String) -> ReplayError {
    let PortBase { kind, name, .. } = entry.port.base();
    move |problem| ReplayError::unsaveable(format!("the values waiting in the {kind} {name:?}"))(problem)
}
