//! Reports through the `metrics` crate. Without the feature, each function here is empty.

#[cfg(feature = "metrics")]
mod names;
#[cfg_attr(feature = "metrics", path = "metrics/on.rs")]
#[cfg_attr(not(feature = "metrics"), path = "metrics/off.rs")]
mod report;

pub(crate) use self::report::*;
