//! What handles and actors share.

pub(crate) mod command;
pub(crate) mod metrics;
pub(crate) mod observer;
pub(crate) mod presence;
pub(crate) mod shared;
pub(crate) mod sleepers;
