//! What is done to matches: creating, starting and moving them.

pub(crate) mod drain;
pub(crate) mod moving;
pub(crate) mod placing;
pub(crate) mod start;
