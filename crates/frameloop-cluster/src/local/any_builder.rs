//! A match's builder and its loop, without the type of its state.

use std::sync::Arc;
use std::time::Duration;

use frameloop::replay::{Keeper, Snapshot};
use frameloop::{AnyHandle, BoxError, Builder, Gate, Host};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// What the node adds to a builder.
pub(crate) struct LoopSetup {
    pub name: String,
    pub keeper: Arc<dyn Keeper>,
    pub gate: Gate,
    pub period: Duration,
    pub snapshot: Option<Snapshot>,
    pub first_branch: u64,
    pub max_saved_bytes: usize,
}

pub(crate) trait AnyBuilder: Send {
    /// Its own game version, and then those that it upgrades from.
    fn versions(&self) -> Vec<&str>;

    fn spawn(self: Box<Self>, host: &Host, setup: LoopSetup) -> Result<Running, frameloop::Error>;

    /// Fails where [`spawn`](Self::spawn) would, and starts nothing.
    fn rehearse(self: Box<Self>, setup: LoopSetup) -> Result<(), frameloop::Error>;

    /// The snapshot's state in this builder's version, encoded with its names.
    fn upgrade(self: Box<Self>, snapshot: &Snapshot) -> Result<Vec<u8>, BoxError>;
}

/// A loop, which this keeps alive.
pub(crate) struct Running {
    pub handle: AnyHandle,
    pub game_version: String,
    pub has_end_hooks: bool,
    pub snapshot_and_stop: Box<dyn Fn() -> BoxFuture<'static, Result<Snapshot, frameloop::Error>> + Send + Sync>,
}

impl LoopSetup {
    fn apply<S: Serialize + DeserializeOwned + Send + 'static>(self, builder: Builder<S>) -> Builder<S> {
        // A recording starts wherever the match has got to, so it needs the state.
        let builder = builder.name(self.name).capture_state().first_branch(self.first_branch);
        let builder = builder.max_saved_bytes(self.max_saved_bytes).kept_by(self.keeper, &self.gate, self.period);
        match self.snapshot {
            Some(snapshot) => builder.restore(snapshot),
            None => builder,
        }
    }
}

impl<S: Serialize + DeserializeOwned + Send + 'static> AnyBuilder for Builder<S> {
    fn versions(&self) -> Vec<&str> {
        self.game_versions()
    }

    fn spawn(self: Box<Self>, host: &Host, setup: LoopSetup) -> Result<Running, frameloop::Error> {
        let game_version = self.versions()[0].to_owned();
        let has_end_hooks = self.has_end_hooks();
        let handle = setup.apply(*self).spawn_on(host)?.handle();
        Ok(Running {
            handle: handle.erase(),
            game_version,
            has_end_hooks,
            snapshot_and_stop: Box::new(move || {
                let handle = handle.clone();
                Box::pin(async move { handle.snapshot_and_stop().await })
            }),
        })
    }

    fn rehearse(self: Box<Self>, setup: LoopSetup) -> Result<(), frameloop::Error> {
        setup.apply(*self).rehearse()
    }

    fn upgrade(self: Box<Self>, snapshot: &Snapshot) -> Result<Vec<u8>, BoxError> {
        Ok(frameloop_value::to_vec(&self.state_of(snapshot)?)?)
    }
}
