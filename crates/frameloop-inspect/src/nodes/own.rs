//! The way to the other nodes of a `frameloop-cluster`.

use std::time::Duration;

use frameloop::{BoxError, async_trait};
use frameloop_cluster::{MatchInfo, MatchState, Node, NodeId};
use tokio::time::{Instant, sleep};

use super::responder::Responder;
use crate::cluster::{Cluster, RemoteNode};

/// What the inspectors of a cluster call each other by.
const SERVICE: &str = "frameloop-inspect";

/// For a match that is on its way to a node. The page takes 4 s of silence for a lost connection.
const PATIENCE: Duration = Duration::from_secs(2);
const LOOK_REST: Duration = Duration::from_millis(25);

/// Of each sort of match that does not run, under the list. `/api/matches` has them all.
const MAX_MISSING: usize = 5;

#[derive(Clone)]
pub(crate) struct OwnNode(pub Node);

impl OwnNode {
    /// From now on, the node passes the other inspectors' messages to `responder`.
    pub fn new(node: &Node, responder: &Responder) -> Self {
        let responder = responder.clone();
        node.serve(SERVICE, move |message| {
            let responder = responder.clone();
            async move { Ok(responder.answer(&message).await) }
        });
        Self(node.clone())
    }

    pub fn name(&self) -> String {
        name_of(self.0.id(), self.0.address())
    }
}

/// What people know a node by.
pub(crate) fn name_of(id: NodeId, address: &str) -> String {
    if address.is_empty() { format!("node {id}") } else { address.into() }
}

/// Why no node runs a match.
fn absence(MatchInfo { name, state, problem, .. }: &MatchInfo) -> String {
    let cause = problem.as_ref().map(|problem| format!(" ({problem})")).unwrap_or_default();
    match state {
        MatchState::Live => format!("{name} is waiting for a node{cause}"),
        MatchState::Finished => format!("{name} has finished{cause}"),
        MatchState::Failed => format!("{name} has failed{cause}"),
        _ => format!("{name} is {state}{cause}"),
    }
}

#[async_trait]
impl Cluster for OwnNode {
    async fn others(&self) -> Result<Vec<RemoteNode>, BoxError> {
        let others = self.0.nodes().await?.into_iter().filter(|node| node.id != self.0.id());
        Ok(others.map(|node| RemoteNode::new(node.id.into(), name_of(node.id, &node.address))).collect())
    }

    async fn locate(&self, name: &str) -> Result<Option<RemoteNode>, BoxError> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let Some(found) = self.0.find(name).await? else { return Ok(None) };
            if found.state != MatchState::Live {
                return Err(absence(&found).into());
            }
            // The database names this node a moment before a match has started here, and after it has stopped.
            if let Some(id) = found.node.filter(|id| *id != self.0.id() || self.0.host().find(name).is_some()) {
                return Ok(Some(RemoteNode::new(id.into(), name_of(id, &found.address.unwrap_or_default()))));
            }
            if Instant::now() >= deadline {
                return Err(absence(&found).into());
            }
            sleep(LOOK_REST).await;
        }
    }

    async fn call(&self, node: &RemoteNode, message: Vec<u8>) -> Result<Vec<u8>, BoxError> {
        Ok(self.0.call_service(node.id.into(), SERVICE, message).await?)
    }

    async fn missing(&self) -> Result<Vec<String>, BoxError> {
        let mut matches = self.0.list_without_node("", MAX_MISSING).await?;
        // One with no problem is only moving.
        matches.retain(|waiting| waiting.problem.is_some());
        for state in [MatchState::Failed, MatchState::SetAside] {
            matches.extend(self.0.list_in_state(state, "", MAX_MISSING).await?);
        }
        Ok(matches.iter().map(|stopped| absence(stopped) + ".").collect())
    }
}
