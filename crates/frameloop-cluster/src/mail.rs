//! Requests between nodes, which travel through the database.

pub(crate) mod post;
pub(crate) mod protocol;
