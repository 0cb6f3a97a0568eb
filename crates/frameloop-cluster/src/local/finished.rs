use std::fmt;

use frameloop::BoxError;
use frameloop::replay::Snapshot;
use serde::de::DeserializeOwned;

use crate::model::params;

/// A match's result, as [`on_finished`](crate::NodeBuilder::on_finished) gets it.
#[derive(Clone)]
pub struct Finished {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) params: Vec<u8>,
    pub(crate) snapshot: Snapshot,
    /// The state in this node's game version, if the snapshot has an earlier one.
    pub(crate) upgraded: Option<Vec<u8>>,
}

impl Finished {
    /// 32 random hexadecimal digits. They are the same in each try, and no other result has them, not even that of a later
    /// match of the same name. Give them to whatever you pay as its idempotency key.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The match's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its final state, [upgraded](frameloop::Builder::upgrade_from) to the game version of this node.
    ///
    /// # Errors
    ///
    /// If it cannot be read as an `S`.
    pub fn state<S: DeserializeOwned>(&self) -> Result<S, BoxError> {
        match &self.upgraded {
            Some(bytes) => frameloop_value::from_slice_strictly(bytes)
                .map_err(|error| format!("its state cannot be read as this type: {error}").into()),
            None => Ok(self.snapshot.state()?),
        }
    }

    /// What the match was [spawned](crate::Node::spawn) with.
    ///
    /// # Errors
    ///
    /// If they cannot be read as a `P`.
    pub fn params<P: DeserializeOwned>(&self) -> Result<P, BoxError> {
        params::decode(&self.params)
    }

    /// Whether it was [stopped](crate::Remote::stop) from outside, before the game itself had ended it.
    pub fn was_stopped(&self) -> bool {
        !self.snapshot.is_finished()
    }
}

impl fmt::Debug for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Finished").field("id", &self.id).field("name", &self.name).finish_non_exhaustive()
    }
}
