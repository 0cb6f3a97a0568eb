//! Plain data for users' states.

pub(super) mod buttons;
pub(super) mod history;
pub(super) mod timer_queue;
