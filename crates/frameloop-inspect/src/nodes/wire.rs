//! What the inspectors of a cluster say to each other: a line of JSON, and then a body.
//!
//! Two releases meet in a rolling deploy, so a field that is added needs a default.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::loops::share::Wanted;

#[derive(Serialize, Deserialize)]
pub(crate) enum Ask {
    /// An HTTP request that the guard of the node that received it has let in.
    Request {
        /// The loop that it is for, if any.
        name: Option<String>,
        is_post: bool,
        /// The path and the query.
        target: String,
        prefers_ticket: bool,
    },
    /// The node's part of the list.
    Share(Wanted),
    /// The next part of a long answer.
    Rest(u64),
    /// As `Share`, with only the names, and any number of them.
    Names(Wanted),
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Reply {
    /// The loop is not on this node, so nothing was done.
    NotHere,
    Answer {
        status: u16,
        headers: Vec<(String, String)>,
        /// What to ask for, if the body goes on.
        rest: Option<u64>,
    },
}

pub(crate) fn encode(head: &impl Serialize, body: &[u8]) -> Vec<u8> {
    [&serde_json::to_vec(head).unwrap_or_default(), b"\n".as_slice(), body].concat()
}

pub(crate) fn decode<T: DeserializeOwned>(message: &[u8]) -> Result<(T, &[u8]), String> {
    let end = message.iter().position(|byte| *byte == b'\n').unwrap_or(message.len());
    let head = serde_json::from_slice(&message[..end])
        .map_err(|error| format!("a message between the nodes cannot be read, as if from another release: {error}"))?;
    Ok((head, message.get(end + 1..).unwrap_or_default()))
}
