//! The loops of a cluster's other nodes: asking their inspectors, and answering them.

pub(crate) mod forward;
pub(crate) mod merge;
pub(crate) mod others;
#[cfg(feature = "cluster")]
pub(crate) mod own;
mod remote_stream;
pub(crate) mod responder;
mod wire;
