//! What users hold: builders, loops, handles and hosts.

pub(crate) mod builder;
pub(crate) mod game_loop;
pub(crate) mod handle;
pub(crate) mod host;
pub(crate) mod launch;
pub(crate) mod root;
