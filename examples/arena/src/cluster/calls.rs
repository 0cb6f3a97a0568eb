//! What nodes ask of each other. Calls go through the database, so only those who may write to that can make one.

use std::sync::Arc;

use frameloop::BoxError;
use frameloop_cluster::{Error, Node, NodeId};
use serde::{Deserialize, Serialize};

use super::Attend;
use super::origins::{Heritage, Origins};
use super::residents::Residents;

const UNKNOWN_CALL: &str = "this node's release does not know that call";

/// Two releases meet in a rolling deploy, and a variant travels as its position, so add new ones at the end.
#[derive(Serialize, Deserialize)]
enum Call<'a> {
    /// Position 0 is not to be used again.
    Reserved,
    /// The answer is empty if the room is not there.
    Console { room: &'a str, line: &'a str },
    /// The answer is the other node's.
    Greeting(Heritage),
}

/// All that answers calls, which must exist before the node does.
pub struct Switchboard {
    pub residents: Residents,
    pub origins: Origins,
    pub attend: Attend,
}

impl Switchboard {
    pub async fn answer(self: Arc<Self>, call: Vec<u8>) -> Result<Vec<u8>, BoxError> {
        match postcard::from_bytes(&call).map_err(|_| UNKNOWN_CALL)? {
            Call::Reserved => Err(UNKNOWN_CALL.into()),
            Call::Console { room, line } => match self.residents.get(room) {
                Some(room) => Ok((self.attend)(room, line.into()).await.unwrap_or_default()),
                None => Ok(Vec::new()),
            },
            Call::Greeting(theirs) => {
                self.origins.inherit(&theirs);
                Ok(encode(&self.origins.heritage()))
            }
        }
    }

    /// Trades origins with another node, and returns its number if that has worked.
    pub async fn greet(&self, node: &Node, other: NodeId) -> Option<NodeId> {
        let theirs = node.call(other, encode(&Call::Greeting(self.origins.heritage()))).await;
        let theirs = theirs.inspect_err(|error| tracing::debug!("node {other} was not greeted: {error}")).ok()?;
        self.origins.inherit(&postcard::from_bytes(&theirs).ok()?);
        Some(other)
    }
}

/// `None` if the room is not there.
pub async fn tell(node: &Node, other: NodeId, room: &str, line: &str) -> Result<Option<Vec<u8>>, Error> {
    Ok(Some(node.call(other, encode(&Call::Console { room, line })).await?).filter(|answer| !answer.is_empty()))
}

fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("plain data always serialises")
}
