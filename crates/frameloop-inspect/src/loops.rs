//! This node's loops: which there are, what may be shown of them, and the requests that wait for them.

pub(crate) mod app;
pub(crate) mod census;
pub(crate) mod diff;
pub(crate) mod natural;
pub(crate) mod order;
pub(crate) mod profiling;
mod serial;
pub(crate) mod share;
pub(crate) mod shown;
pub(crate) mod tickets;
pub(crate) mod update;
pub(crate) mod waiting;
pub(crate) mod watches;
