//! What users call: a node, its builder, and a remote handle to a match.

pub(crate) mod builder;
pub(crate) mod node;
pub(crate) mod remote;
