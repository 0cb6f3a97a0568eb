//! Ports whose values go into files.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec;
use crate::ports::Input;

impl<T: Serialize + DeserializeOwned + Send + 'static> Input<T> {
    /// Like [`new`](Self::new), for values that go into recordings and snapshots.
    pub fn serializable(name: impl AsRef<str>, capacity: usize) -> Self {
        Self::with_codec(name.as_ref(), capacity, Some(codec::of::<T>()))
    }
}
