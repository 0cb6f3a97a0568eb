//! Checksums of a state, by which a replay notices that it differs.

use std::sync::{Arc, Mutex};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::blocks::VERSION;
use super::codec::{self, MAX_VALUE_BYTES, fenced};
use super::value;
use crate::base::fence::{self, lock};
use crate::model::{AnyValue, Encoding, Error, ReplayError, typed};

/// A builder's checksum. Clones share its function.
#[derive(Clone)]
pub(super) struct Checksum {
    pub every_frames: u64,
    pub kind: ChecksumKind,
    /// It is there only because the builder has named none.
    pub is_default: bool,
    /// The second argument is the format version of the recording that it is for.
    of: Arc<Mutex<HashState>>,
}

type HashState = dyn FnMut(&mut AnyValue, u16) -> Result<u64, String> + Send;

/// Once a second at the default rate.
const DEFAULT_EVERY_FRAMES: u64 = 60;

/// The order of the variants is part of the file format.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ChecksumKind {
    /// The game's own function, which can stay the same from one version to the next.
    Own,
    /// Of the serialized state, and so of its layout.
    Serialized,
}

impl Checksum {
    fn new(
        every_frames: u64,
        kind: ChecksumKind,
        of: impl FnMut(&mut AnyValue, u16) -> Result<u64, String> + Send + 'static,
    ) -> Self {
        Self { every_frames, kind, is_default: false, of: Arc::new(Mutex::new(of)) }
    }

    pub fn own<S: 'static>(every_frames: u64, mut of: impl FnMut(&S) -> u64 + Send + 'static) -> Self {
        Self::new(every_frames, ChecksumKind::Own, move |state, _| Ok(of(typed(state))))
    }

    pub fn serialized<S: Serialize + 'static>(every_frames: u64) -> Self {
        Self::new(every_frames, ChecksumKind::Serialized, |state, format| serialized(typed::<S>(state), format))
    }

    /// The default. Of a type that is meant to change in saving, it is the checksum of the state as it would come back.
    pub fn whole<S>(changes_in_saving: bool, encoding: Encoding) -> Self
    where
        S: Serialize + DeserializeOwned + Send + 'static,
    {
        let of = move |state: &mut AnyValue, format| {
            if !changes_in_saving || format < VERSION {
                return serialized(typed::<S>(state), format);
            }
            let (codec, mut bytes) = (codec::of::<S>(), Vec::new());
            (codec.encode)(state, encoding, MAX_VALUE_BYTES, &mut bytes)?;
            (codec.checksum)(&*(codec.decode)(&bytes, encoding)?)
        };
        Self { is_default: true, ..Self::new(DEFAULT_EVERY_FRAMES, ChecksumKind::Serialized, of) }
    }

    /// As a new recording has it.
    pub fn of(&self, state: &mut AnyValue) -> Result<u64, ReplayError> {
        self.in_format(state, VERSION)
    }

    pub fn in_format(&self, state: &mut AnyValue, format: u16) -> Result<u64, ReplayError> {
        let checksum = fence::catch(|| lock(&self.of)(state, format));
        checksum
            .unwrap_or_else(|panic| Err(format!("its function {panic}")))
            .map_err(ReplayError::unsaveable("a checksum"))
    }
}

fn serialized<S: Serialize>(state: &S, format: u16) -> Result<u64, String> {
    match format {
        1 => hash(state),
        2 => fenced(|| value::checksum_of_format_2(state)),
        _ => fenced(|| value::checksum(state)),
    }
}

/// A checksum of any value: 64-bit FNV-1a over its postcard bytes, the same on every machine and in every release.
///
/// A `HashMap` or `HashSet` breaks it. Each one lists its entries in an order of its own, so two equal states give
/// different bytes; and a system that iterates over one is not deterministic either. Use a `BTreeMap`.
///
/// # Errors
///
/// If the value cannot be serialized.
pub fn checksum<T: Serialize>(value: &T) -> Result<u64, Error> {
    Ok(hash(value).map_err(ReplayError::unsaveable("a checksum"))?)
}

fn hash<T: Serialize>(value: &T) -> Result<u64, String> {
    struct Fnv(u64);

    impl Extend<u8> for Fnv {
        fn extend<I: IntoIterator<Item = u8>>(&mut self, bytes: I) {
            self.0 =
                bytes.into_iter().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        }
    }

    fenced(|| postcard::to_extend(value, Fnv(0xcbf2_9ce4_8422_2325))).map(|hash| hash.0)
}
