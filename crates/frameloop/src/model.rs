//! Plain values, which every floor above uses.

pub(crate) mod buttons;
pub(crate) mod ending;
pub(crate) mod error;
pub(crate) mod fault;
pub(crate) mod frame_tick;
pub(crate) mod health;
pub(crate) mod place;
pub(crate) mod profile;
pub(crate) mod status;
pub(crate) mod system;
pub(crate) mod tasks;
pub(crate) mod tick;
pub(crate) mod timer_queue;
