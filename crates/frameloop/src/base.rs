//! The ground floor: fences around foreign code, and small tools that know nothing of loops.
//!
//! Foreign code is whatever the application supplies: systems, destructors, the log's subscriber, the metrics'
//! recorder, wakers. Any of it may panic, and none of it may take an actor down.

pub(crate) mod apart;
pub(crate) mod fence;
pub(crate) mod inside;
pub(crate) mod log;
pub(crate) mod numbers;
pub(crate) mod prefetch;
pub(crate) mod shield;
pub(crate) mod throttle;
pub(crate) mod time;
pub(crate) mod wait;
pub(crate) mod woken;
