//! The ground floor: fences around foreign code, and small tools that know nothing of loops.

pub(crate) mod guard;
pub(crate) mod prefetch;
pub(crate) mod throttle;
pub(crate) mod wait;
