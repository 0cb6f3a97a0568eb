//! The inspector through its routes. Time is paused wherever no socket or thread is involved.

mod cluster;
mod commands;
mod guard;
mod list;
mod mount;
#[cfg(feature = "cluster")]
mod operate;
mod past;
mod poll;
mod seats;
mod serve;
mod state;
mod stream;
mod stuck;
mod tickets;
mod util;
