//! Checksums of a state, by which a replay notices that it differs.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::codec::fenced;
use super::value;
use crate::base::fence::{self, lock};
use crate::model::{AnyValue, Error, ReplayError, typed};

/// A builder's checksum. Clones share its function.
#[derive(Clone)]
pub(super) struct Checksum {
    pub every_frames: u64,
    pub kind: ChecksumKind,
    /// The second argument says whether it is for a recording in format 1.
    of: Arc<Mutex<HashState>>,
}

type HashState = dyn FnMut(&mut AnyValue, bool) -> Result<u64, String> + Send;

/// The order of the variants is part of the file format.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ChecksumKind {
    /// The game's own function, which can stay the same from one version to the next.
    Own,
    /// Of the serialized state, and so of its layout.
    Serialized,
}

impl Checksum {
    pub fn own<S: 'static>(every_frames: u64, mut of: impl FnMut(&S) -> u64 + Send + 'static) -> Self {
        Self {
            every_frames,
            kind: ChecksumKind::Own,
            of: Arc::new(Mutex::new(move |state: &mut AnyValue, _| Ok(of(typed(state))))),
        }
    }

    pub fn serialized<S: Serialize + 'static>(every_frames: u64) -> Self {
        let of = |state: &mut AnyValue, format_1| match typed::<S>(state) {
            state if format_1 => hash(state),
            state => fenced(|| value::checksum_of_format_2(state)),
        };
        Self { every_frames, kind: ChecksumKind::Serialized, of: Arc::new(Mutex::new(of)) }
    }

    pub fn of(&self, state: &mut AnyValue, format_1: bool) -> Result<u64, ReplayError> {
        let checksum = fence::catch(|| lock(&self.of)(state, format_1));
        checksum
            .unwrap_or_else(|panic| Err(format!("its function {panic}")))
            .map_err(ReplayError::unsaveable("a checksum"))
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
