//! What nodes say to each other. Two releases meet in a rolling deploy, so it is MessagePack with names: a variant or a
//! field with a default can be added, and none renamed.

use std::time::Duration;

use frameloop::Rate;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::model::error::check_size;
use crate::{Error, NodeId};

/// For the bytes of a call, and those of its answer.
pub(crate) const MAX_CALL_BYTES: usize = 4 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// Answered with whether the node restores this version.
    Fits { kind: String, game_version: String, example: String },
    /// Answered with what came of each match that the node could claim.
    Take { names: Vec<String> },
    /// For a node that drains, and may have stayed. Answered with what came of the match, if the node could claim it.
    Wake { name: String, kind: String, game_version: String },
    /// Answered with the match's status.
    Command { name: String, command: Command },
    /// Answered once the match runs there.
    Move { name: String, to: NodeId },
    /// Answered by one of the node's services.
    CallService { service: String, bytes: ByteBuf },
    /// Answered by the application.
    Call(ByteBuf),
    /// Answered once the node has left, with where its matches are.
    Drain,
    /// Asks the node to move up to so many of its matches, and is answered with how many it has.
    Shed { to: NodeId, count: usize },
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Command {
    Status,
    Pause,
    Resume,
    Rate(Rate),
    Speed(f64),
    ScheduleRate(String, Rate),
    ScheduleEnabled(String, bool),
    SystemEnabled(String, bool),
    RootEnabled(String, bool),
    Advance(Duration),
    AdvanceFrames(u64),
    AdvanceSteps(String, u64),
    Interrupt,
    RewindTo(u64),
    Stop,
}

#[derive(Serialize, Deserialize)]
enum Denial {
    NotDelivered { cause: String },
    Refused { cause: String },
}

pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>, Error> {
    let bytes = rmp_serde::to_vec_named(value).map_err(|error| Error::invalid(error.to_string()))?;
    check_size("the message", bytes.len(), 2 * MAX_CALL_BYTES).map(|()| bytes)
}

pub(crate) fn decode_request(bytes: &[u8]) -> Result<Request, Error> {
    rmp_serde::from_slice(bytes)
        .map_err(|error| Error::refused(format!("the node is of a release that lacks this: {error}")))
}

pub(crate) fn encode_reply<T: Serialize>(reply: Result<T, Error>) -> Vec<u8> {
    let reply = reply.map_err(|error| match error {
        Error::NotDelivered { cause } => Denial::NotDelivered { cause },
        other => Denial::Refused { cause: other.to_string() },
    });
    encode(&reply)
        .or_else(|error| encode(&Err::<(), _>(Denial::Refused { cause: error.to_string() })))
        .unwrap_or_default()
}

pub(crate) fn decode_reply<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    match rmp_serde::from_slice(bytes) {
        Ok(Ok(answer)) => Ok(answer),
        Ok(Err(Denial::NotDelivered { cause })) => Err(Error::NotDelivered { cause }),
        Ok(Err(Denial::Refused { cause })) => Err(Error::Refused { cause }),
        Err(error) => Err(Error::refused(format!("the node has answered in a way that this one cannot read: {error}"))),
    }
}
