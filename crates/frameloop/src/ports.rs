//! Ports: the named, bounded ways between a loop and other tasks. A loop sees each through [`Port`] alone.

mod feed;
mod input;

use std::any::Any;
use std::sync::{Arc, Weak};

use tokio::sync::Notify;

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
    /// Notifies once, the next time that something outside the loop changes what the port holds.
    fn watch(&self, changed: &Arc<Notify>);
    /// Takes no more values.
    fn seal(&self);
    /// Takes no more values, and drops those that are waiting.
    fn close(&self);

    /// Brings the port's part of a snapshot up to date. Values that `saved` has already are not encoded again.
    fn save(&self, saved: &mut PortData, encode: &mut Encoder<'_>) -> Result<(), ReplayError>;
    /// Seals the port if `saved` is up to date and `others` agree, with no value coming in meanwhile.
    fn seal_if_saved(&self, saved: &PortData, others: &mut dyn FnMut() -> bool) -> bool;
    /// Makes room for a saved part. The port takes it when the result is called, which cannot fail.
    fn load(self: Arc<Self>, data: PortData<Box<AnyValue>>) -> Result<Loading, ReplayError>;
}

pub(crate) type Encoder<'a> = dyn FnMut(&dyn Any) -> Result<Vec<u8>, ReplayError> + 'a;
pub(crate) type Loading = Box<dyn FnOnce()>;

/// What a port holds. The order of the fields is part of the file format.
#[derive(Clone)]
#[cfg_attr(feature = "replay", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct PortData<V = Vec<u8>> {
    /// The port's own counts.
    pub counts: Vec<u64>,
    /// Users' values, each with what the port notes about it.
    pub values: Vec<([u64; 2], V)>,
}

impl<V> Default for PortData<V> {
    fn default() -> Self {
        Self { counts: Vec::new(), values: Vec::new() }
    }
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
