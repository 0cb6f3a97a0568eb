//! What this node has: its kinds, its lease, and the matches that it owns.

pub(crate) mod any_builder;
pub(crate) mod finished;
pub(crate) mod kind;
pub(crate) mod member;
pub(crate) mod resident;
pub(crate) mod start;
