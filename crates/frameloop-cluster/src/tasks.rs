//! The tasks that each node runs in the background.

pub(crate) mod audit;
pub(crate) mod lease;
pub(crate) mod problems;
pub(crate) mod results;
pub(crate) mod server;
pub(crate) mod services;
pub(crate) mod sleep;
pub(crate) mod takeover;
pub(crate) mod wake;
pub(crate) mod writers;
