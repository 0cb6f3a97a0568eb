//! Plain values: what the database says, errors, settings, and the names of metrics.

pub(crate) mod error;
pub(crate) mod info;
pub(crate) mod metrics;
pub(crate) mod params;
pub(crate) mod settings;
pub(crate) mod status;
