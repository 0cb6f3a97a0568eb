//! Ports: the named, bounded ways between a loop and other tasks. A loop sees each through [`Port`] alone.

mod feed;
mod input;

use std::sync::{Arc, Weak};

pub(crate) use self::feed::{Feed, Handler, Tap};
pub use self::input::{Input, SendError};
use crate::model::{AnyValue, Codec, Error, InputStatus, Owner, ReplayError};

/// A port without the type of its values.
pub(crate) trait Port: Send + Sync {
    fn name(&self) -> &str;
    fn status(&self) -> InputStatus;
    fn counts(&self) -> Counts;
    /// How its values are saved and recorded, if they can be.
    fn codec(&self) -> Option<Codec>;

    /// Refuses settings that are out of range.
    fn check(&self) -> Result<(), Error>;
    /// Ties the port to its one loop.
    fn claim(&self, claim: Claim) -> Result<(), Error>;
    /// Undoes this loop's claim, if it has one.
    fn release(&self, loop_id: u64);
    /// Takes no more values.
    fn seal(&self);
    /// Takes no more values, and drops those that are waiting.
    fn close(&self);

    /// The port's part of a snapshot.
    fn save(&self) -> Result<PortData, ReplayError>;
    /// Reads a saved part and makes room for it. The port takes it when the result is called, which cannot fail.
    fn load(self: Arc<Self>, data: &PortData) -> Result<Loading, ReplayError>;
}

/// One of a port's values, from its bytes.
pub(crate) fn decode(port: &dyn Port, bytes: &[u8]) -> Result<Box<AnyValue>, ReplayError> {
    let codec = port.codec().ok_or_else(|| "make it with Input::serializable".into());
    codec.and_then(|codec| (codec.decode)(bytes)).map_err(|problem| {
        ReplayError::mismatch(format!("a value of the input {:?} cannot be read: {problem}", port.name()))
    })
}

pub(crate) type Loading = Box<dyn FnOnce()>;

/// What a port holds, as bytes.
#[derive(Clone, Default)]
pub(crate) struct PortData {
    pub values: Vec<Vec<u8>>,
}

/// How many values have come to a port's handler, and gone.
pub(crate) struct Counts {
    pub accepted: u64,
    /// Handled or cleared.
    pub gone: u64,
}

impl Counts {
    pub fn any_waiting(&self) -> bool {
        self.accepted > self.gone
    }
}

/// All that a port knows of its loop.
#[derive(Clone)]
pub(crate) struct Claim {
    pub loop_id: u64,
    /// Whether the loop sleeps until it is signalled.
    pub on_demand: bool,
    pub owner: Weak<dyn Owner>,
}
