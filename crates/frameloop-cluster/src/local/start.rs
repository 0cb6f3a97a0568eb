//! What a kind's function is given.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use frameloop::replay::Snapshot;
use frameloop::{AnyHandle, BoxError};
use futures_util::future::BoxFuture;
use serde::de::DeserializeOwned;

use crate::model::params;

pub(crate) type UserFuture = BoxFuture<'static, Result<(), BoxError>>;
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
        params::decode(&self.params)
    }

    /// Whether it starts from the builder's state: the first time, and after a crash before its first checkpoint.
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
