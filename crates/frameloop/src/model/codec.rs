//! Users' values without their types, so that one copy of the code serves every loop.

use std::any::{Any, TypeId};

/// A state, or a value in a port.
pub(crate) type AnyValue = dyn Any + Send;

#[inline]
pub(crate) fn typed<S: 'static>(state: &mut AnyValue) -> &mut S {
    state.downcast_mut().expect("builders and handles are tied to their state's type")
}

/// How users' values are stored in recordings and snapshots. Each file says which it has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "replay", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum Encoding {
    // The order of the variants is part of the file format.
    /// The default: MessagePack, with the names of fields and variants. All of serde's attributes work, and types can gain, lose and
    /// reorder fields and variants.
    #[default]
    Named,
    /// postcard, which is several times as fast and stores no names.
    ///
    /// A file is right only for the very type that wrote it. A value with a skipped variant, `skip_serializing_if`, `tag`,
    /// `untagged` or `flatten` does not read back, so saving it fails.
    Compact,
}

/// How to turn one type into bytes and back. No function panics.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub value_type: fn() -> TypeId,
    /// Appends at most this many bytes.
    pub encode: Encode,
    pub decode: Decode,
    /// Like `decode`, but refuses a value in which a field looks renamed.
    pub decode_same: Decode,
    /// The same for two values that serialize alike, whatever the order of their maps and hash sets.
    pub checksum: fn(&dyn Any) -> Result<u64, String>,
}

pub(crate) type Encode = fn(&dyn Any, Encoding, usize, &mut Vec<u8>) -> Result<(), String>;
pub(crate) type Decode = fn(&[u8], Encoding) -> Result<Box<AnyValue>, String>;
