//! Users' values without their types, so that one copy of the code serves every loop.

use std::any::Any;

/// A state, or a value in a port.
pub(crate) type AnyValue = dyn Any + Send;

#[inline]
pub(crate) fn typed<S: 'static>(state: &mut AnyValue) -> &mut S {
    state.downcast_mut().expect("builders and handles are tied to their state's type")
}

/// How to turn one type into bytes and back. Neither function panics.
#[derive(Clone, Copy)]
pub(crate) struct Codec {
    pub encode: fn(&dyn Any) -> Result<Vec<u8>, String>,
    pub decode: fn(&[u8]) -> Result<Box<AnyValue>, String>,
}
