//! The seam to loops that live in other processes.

use frameloop::{BoxError, async_trait};

/// How an inspector reaches the loops of other nodes; see [`Inspector::cluster`](crate::Inspector::cluster).
///
/// It says where loops are, and carries bytes. With `frameloop-cluster` you need none: use `Inspector::node`. The text of an
/// error is shown to whoever uses the inspector.
///
/// # Cancel safety
///
/// The inspector drops these futures when a node takes too long or a client hangs up, so that must harm nothing.
#[async_trait]
pub trait Cluster: Send + Sync + 'static {
    /// All the nodes but this one.
    ///
    /// # Errors
    ///
    /// If they cannot be found out.
    async fn others(&self) -> Result<Vec<RemoteNode>, BoxError>;

    /// The node that runs this loop, or `None` if there is no such loop. It is asked only about loops that are not here.
    ///
    /// # Errors
    ///
    /// If the loop exists and no node runs it, or if that cannot be found out.
    async fn locate(&self, name: &str) -> Result<Option<RemoteNode>, BoxError>;

    /// Hands the message to that node's [`Responder::answer`](crate::Responder::answer) at most once, and returns what
    /// that gives. Neither is over 2 MiB.
    ///
    /// # Errors
    ///
    /// If no answer comes. The error should say whether the message may have arrived.
    async fn call(&self, node: &RemoteNode, message: Vec<u8>) -> Result<Vec<u8>, BoxError>;

    /// A sentence for each loop that no node runs, with the cause. They are shown under the list.
    ///
    /// # Errors
    ///
    /// If they cannot be found out.
    async fn missing(&self) -> Result<Vec<String>, BoxError> {
        Ok(Vec::new())
    }
}

/// A node of a [`Cluster`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RemoteNode {
    /// What the cluster knows it by.
    pub id: u64,
    /// What its own inspector was told to call it.
    pub name: String,
}

impl RemoteNode {
    /// The node of this number, which people know by this name.
    pub fn new(id: u64, name: impl Into<String>) -> Self {
        Self { id, name: name.into() }
    }
}
