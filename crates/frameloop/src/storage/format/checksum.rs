//! Checksums of a state, by which a replay notices that it differs.

use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::blocks::VERSION;
use super::codec::{self, fenced};
use crate::base::fence::{self, lock};
use crate::model::{AnyValue, Checksum, ChecksumKind, Encoding, MAX_VALUE_BYTES, ReplayError, typed};

/// Once a second at the default rate.
const DEFAULT_EVERY_FRAMES: u64 = 60;

/// From this format on, a type that changes in saving has the checksum of its state as that would come back.
const FIRST_FORMAT_OF_SAVED_STATES: u16 = 3;

impl Checksum {
    fn new(
        every_frames: u64,
        kind: ChecksumKind,
        of: impl FnMut(&mut AnyValue, u16) -> Result<u64, String> + Send + 'static,
    ) -> Self {
        Self { every_frames, kind, is_default: false, function: Arc::new(Mutex::new(of)) }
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
            if !changes_in_saving || format < FIRST_FORMAT_OF_SAVED_STATES {
                return serialized(typed::<S>(state), format);
            }
            let codec = codec::of::<S>();
            let mut bytes = Vec::new();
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
        let checksum = fence::catch(|| lock(&self.function)(state, format));
        checksum
            .unwrap_or_else(|panic| Err(format!("its function {panic}")))
            .map_err(ReplayError::unsaveable("a checksum"))
    }
}

fn serialized<S: Serialize>(state: &S, format: u16) -> Result<u64, String> {
    match format {
        1 => hash(state),
        2 => fenced(|| frameloop_value::checksum_of_format_2(state)),
        _ => fenced(|| frameloop_value::checksum(state)),
    }
}

/// That of format 1: 64-bit FNV-1a over postcard bytes. The order of a map counts.
fn hash<T: Serialize>(value: &T) -> Result<u64, String> {
    struct Fnv(u64);

    impl Extend<u8> for Fnv {
        fn extend<I: IntoIterator<Item = u8>>(&mut self, bytes: I) {
            for byte in bytes {
                self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
            }
        }
    }

    fenced(|| postcard::to_extend(value, Fnv(0xcbf2_9ce4_8422_2325))).map(|hash| hash.0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn that_of_format_1_is_fnv_1a() {
        assert_eq!(super::serialized(b"foobar", 1), Ok(0x8594_4171_f739_67e8));
    }
}
