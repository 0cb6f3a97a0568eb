//! The encoding and checking of one value, by a builder's rules.

use std::any::Any;
use std::time::Duration;

use super::records::Opening;
use crate::base::fence;
use crate::model::{AnyValue, Checksum, Codec, Encode, Encoding, PortKind, ReplayError, SaveRules};
use crate::ports::{PortBase, PortData};
use crate::sim::{PortEntry, Sim};

/// What a file has for one of a loop's ports.
pub(crate) type Held = PortData<Box<AnyValue>>;

/// A larger state or value is not read back, since its copy could be what memory lacks.
const MAX_READ_BACK_BYTES: usize = 64 << 20;

/// What is left to do to know that some bytes read back as the value that they were made from.
pub(crate) struct ReadBack {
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
            let counts = held.clone().flat_map(|held| &held.counts);
            let requests = held.flat_map(|held| &held.values);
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

    /// Refuses a recording's first state if it cannot be read, since nothing could then be replayed.
    pub fn check_opening_state(&self, encoding: Option<Encoding>, bytes: &[u8]) -> Result<(), ReplayError> {
        let Some((captured, encoding)) = self.captured.zip(encoding).filter(|_| bytes.len() <= MAX_READ_BACK_BYTES)
        else {
            return Ok(());
        };
        let read_back = ReadBack { codec: captured.codec, encoding, checksum: Ok(None) };
        read_back.check(bytes).map_err(ReplayError::unsaveable("the state"))
    }

    /// Takes from the value what the check of its bytes needs, so that it can change meanwhile.
    pub fn read_back(&self, codec: Codec, value: &dyn Any, bytes: &[u8]) -> Option<ReadBack> {
        (bytes.len() <= MAX_READ_BACK_BYTES).then(|| {
            let checksum = self.compares.then(|| (codec.checksum)(value)).transpose();
            ReadBack { codec, encoding: self.encoding, checksum }
        })
    }
}

pub(crate) fn unsaveable_values(entry: &PortEntry) -> impl FnOnce(String) -> ReplayError {
    let PortBase { kind, name, .. } = entry.port.base();
    move |problem| ReplayError::unsaveable(format!("the values waiting in the {kind} {name:?}"))(problem)
}

/// What to say of a port whose values cannot go into a file.
pub(crate) fn how_to_serialize(kind: PortKind) -> String {
    let or_blocking = if kind == PortKind::Job { " or serializable_blocking" } else { "" };
    format!("make it with {kind:?}::serializable{or_blocking}")
}

/// Refuses a loop with a port whose values would be missing from its files, however seldom it holds one.
pub(crate) fn check_serializable(sim: &Sim) -> Result<(), ReplayError> {
    let mut ports = sim.ports().iter().map(|entry| entry.port.base());
    let Some(port) = ports.find(|port| port.codec.is_none() && port.kind != PortKind::Output) else { return Ok(()) };
    let kind = port.kind;
    let name = &port.name;
    Err(ReplayError::misuse(format!(
        "a loop that saves, records or keeps its past needs the values of the {kind} {name:?}: {}",
        how_to_serialize(kind)
    )))
}
