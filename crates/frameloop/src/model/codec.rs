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
    /// A changed type, a skipped variant or `skip_serializing_if` **reads back as another value**, and `tag`,
    /// `untagged` and `flatten` cannot be read at all. Nesting has no limit but the stack.
    Compact,
}

/// How to turn one type into bytes and back. No function panics.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub value_type: fn() -> TypeId,
    /// Appends at most this many bytes.
    pub encode: Encode,
    pub decode: Decode,
    pub read_back: ReadBack,
}

pub(crate) type Encode = fn(&dyn Any, Encoding, usize, &mut Vec<u8>) -> Result<(), String>;
pub(crate) type Decode = fn(&[u8], Encoding) -> Result<Box<AnyValue>, String>;
/// Checks that the bytes can be read, and as this value, if it is at hand.
pub(crate) type ReadBack = fn(&[u8], Encoding, Option<&dyn Any>) -> Result<(), String>;
