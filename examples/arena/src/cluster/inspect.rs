//! The inspector's way to the other nodes.

use std::sync::Arc;

use frameloop::{BoxError, async_trait};
use frameloop_cluster::{Node, NodeId};
use frameloop_inspect::{Cluster, RemoteNode};

use super::calls;
use super::directory::{self, Absence, Directory};

pub struct Others {
    pub node: Node,
    pub directory: Arc<Directory>,
}

/// What the inspector calls a node.
pub fn name_of(id: NodeId, address: &str) -> String {
    if address.is_empty() { format!("node {id}") } else { address.into() }
}

fn remote(id: NodeId, address: &str) -> RemoteNode {
    RemoteNode::new(id.into(), name_of(id, address))
}

#[async_trait]
impl Cluster for Others {
    async fn others(&self) -> Result<Vec<RemoteNode>, BoxError> {
        let nodes = self.directory.nodes().await?;
        Ok(nodes.iter().filter(|node| node.id != self.node.id()).map(|node| remote(node.id, &node.address)).collect())
    }

    async fn locate(&self, name: &str) -> Result<Option<RemoteNode>, BoxError> {
        match self.directory.locate(name).await {
            Ok(place) => Ok(Some(remote(place.node, &place.address))),
            Err(Absence::Unknown) => Ok(None),
            Err(absence) => Err(absence.explain(name).into()),
        }
    }

    async fn call(&self, node: &RemoteNode, message: Vec<u8>) -> Result<Vec<u8>, BoxError> {
        Ok(calls::inspect(&self.node, node.id.into(), &message).await?)
    }

    async fn missing(&self) -> Result<Vec<String>, BoxError> {
        let rooms = self.directory.rooms().await?;
        Ok(rooms.iter().filter_map(directory::trouble).map(|trouble| trouble + ".").collect())
    }
}
