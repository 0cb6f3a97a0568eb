//! The bounded ways between a loop and other tasks.

pub(crate) mod input;
