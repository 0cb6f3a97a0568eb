//! How a node makes the loop of a match, without knowing the type of its state.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use frameloop::replay::Snapshot;
use frameloop::{AnyHandle, BoxError, Builder, Gate, Host};
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(crate) type UserFuture = BoxFuture<'static, Result<(), BoxError>>;
pub(crate) type Kind = Box<dyn Fn(&mut Start) -> Result<Box<dyn AnyBuilder>, BoxError> + Send + Sync>;
pub(crate) type Preparation = Box<dyn FnOnce(AnyHandle) -> UserFuture + Send>;

/// What a [kind](crate::NodeBuilder::kind)'s function is told about the match whose builder it makes.
pub struct Start {
    pub(crate) name: String,
    pub(crate) params: Vec<u8>,
    pub(crate) snapshot: Option<Snapshot>,
    pub(crate) ownership: Ownership,
    pub(crate) preparations: Vec<Preparation>,
}

impl Start {
    pub(crate) fn new(name: String, params: Vec<u8>, snapshot: Option<Snapshot>, ownership: Ownership) -> Self {
        Self { name, params, snapshot, ownership, preparations: Vec::new() }
    }

    /// The match's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it was [spawned](crate::Node::spawn) with. Fields are stored by name, so one with a default can be added.
    ///
    /// # Errors
    ///
    /// If they cannot be read as a `P`.
    pub fn params<P: DeserializeOwned>(&self) -> Result<P, BoxError> {
        rmp_serde::from_slice(&self.params).map_err(|error| {
            format!("its parameters cannot be read as a {}: {error}", std::any::type_name::<P>()).into()
        })
    }

    /// Whether it starts from the builder's state: the first time, and after a crash before its first checkpoint.
    ///
    /// A builder that is [`paused`](Builder::paused) also pauses a match that is restored, so ask this first.
    pub fn is_new(&self) -> bool {
        self.snapshot.is_none()
    }

    /// The checkpoint that the node will restore.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.snapshot.as_ref()
    }

    /// This node's ownership of the match, for its systems to keep.
    pub fn ownership(&self) -> Ownership {
        self.ownership.clone()
    }

    /// Runs `prepare` once the loop exists and before its first frame: the place to make the match known to the node's
    /// connections. The loop answers commands meanwhile. If it fails, panics or takes over 5 s, the match is not started.
    pub fn prepare<F>(&mut self, prepare: impl FnOnce(AnyHandle) -> F + Send + 'static)
    where
        F: Future<Output = Result<(), BoxError>> + Send + 'static,
    {
        self.preparations.push(Box::new(|handle| Box::pin(async { prepare(handle).await })));
    }
}

impl fmt::Debug for Start {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Start").field("name", &self.name).field("snapshot", &self.snapshot).finish_non_exhaustive()
    }
}

/// One node's ownership of one match.
#[derive(Clone, Debug, Default)]
pub struct Ownership(Arc<AtomicU64>);

impl Ownership {
    /// The match's epoch on this node, or `None` once the node knows that it has gone. Send it with each write to a store of
    /// your own, and have that refuse a lower one than it has seen. It grows if the node gets a lost lease back.
    pub fn epoch(&self) -> Option<u64> {
        Some(self.0.load(Ordering::Acquire)).filter(|epoch| *epoch != 0)
    }

    pub(crate) fn set(&self, epoch: Option<u64>) {
        self.0.store(epoch.unwrap_or(0), Ordering::Release);
    }
}

/// What the node adds to a builder.
pub(crate) struct LoopSetup {
    pub name: String,
    pub gate: Gate,
    pub snapshot: Option<Snapshot>,
    pub first_branch: u64,
    pub max_saved_bytes: usize,
    pub period: Duration,
    pub store: Box<dyn Fn(Snapshot) -> UserFuture + Send + Sync>,
}

/// A builder, without the type of its state.
pub(crate) trait AnyBuilder: Send {
    /// Its own, and then those that it upgrades from.
    fn versions(&self) -> Vec<&str>;

    fn spawn(self: Box<Self>, host: &Host, setup: LoopSetup) -> Result<Running, frameloop::Error>;
}

/// A loop, which this keeps alive.
pub(crate) struct Running {
    pub handle: AnyHandle,
    pub game_version: String,
    pub snapshot_and_stop: Box<dyn Fn() -> BoxFuture<'static, Result<Snapshot, frameloop::Error>> + Send + Sync>,
}

impl<S: Serialize + DeserializeOwned + Send + 'static> AnyBuilder for Builder<S> {
    fn versions(&self) -> Vec<&str> {
        self.game_versions()
    }

    fn spawn(self: Box<Self>, host: &Host, setup: LoopSetup) -> Result<Running, frameloop::Error> {
        let LoopSetup { name, gate, snapshot, first_branch, max_saved_bytes, period, store } = setup;
        let game_version = self.versions()[0].to_owned();
        // A recording starts wherever the match has got to, so it needs the state.
        let builder = self.name(name).gate(&gate).capture_state().first_branch(first_branch);
        let mut builder = builder.max_saved_bytes(max_saved_bytes).store_every(period, store);
        if let Some(snapshot) = snapshot {
            builder = builder.restore(snapshot);
        }
        let handle = builder.spawn_on(host)?.handle();
        Ok(Running {
            handle: handle.erase(),
            game_version,
            snapshot_and_stop: Box::new(move || {
                let handle = handle.clone();
                Box::pin(async move { handle.snapshot_and_stop().await })
            }),
        })
    }
}
