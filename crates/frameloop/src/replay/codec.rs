//! Users' values as bytes. Their `Serialize` and `Deserialize` are fenced like any other code of theirs.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::fence;
use crate::model::{AnyValue, Codec, Error, ReplayError, typed};

pub(super) type Overwrite = fn(&[u8], &mut AnyValue) -> Result<(), String>;

pub(super) fn of<T: Serialize + DeserializeOwned + Send + 'static>() -> Codec {
    Codec {
        encode: |value| encode(value.downcast_ref::<T>().ok_or("it has another type")?),
        decode: |bytes| Ok(Box::new(decode::<T>(bytes)?)),
    }
}

pub(super) fn unreadable_state(problem: String) -> ReplayError {
    ReplayError::mismatch(format!("its state cannot be read as the builder's: {problem}"))
}

pub(super) fn overwrite<T: DeserializeOwned + 'static>(bytes: &[u8], target: &mut AnyValue) -> Result<(), String> {
    let old = std::mem::replace(typed::<T>(target), decode(bytes)?);
    fence::discard(old);
    Ok(())
}

pub(super) fn encode<T: Serialize>(value: &T) -> Result<Vec<u8>, String> {
    fenced(|| postcard::to_stdvec(value))
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, String> {
    match fenced(|| postcard::take_from_bytes(bytes))? {
        (value, []) => Ok(value),
        (_, rest) => Err(format!("{} bytes are left over", rest.len())),
    }
}

fn fenced<T>(call: impl FnOnce() -> postcard::Result<T>) -> Result<T, String> {
    fence::catch(call).map_err(|cause| format!("it {cause}"))?.map_err(|error| error.to_string())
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

pub(super) fn hash<T: Serialize>(value: &T) -> Result<u64, String> {
    struct Fnv(u64);

    impl Extend<u8> for Fnv {
        fn extend<I: IntoIterator<Item = u8>>(&mut self, bytes: I) {
            self.0 =
                bytes.into_iter().fold(self.0, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
        }
    }

    fenced(|| postcard::to_extend(value, Fnv(0xcbf2_9ce4_8422_2325))).map(|hash| hash.0)
}
