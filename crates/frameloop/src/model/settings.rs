//! What builders and commands can set.

pub(super) mod change;
pub(super) mod choices;
pub(super) mod pacing;
#[cfg(feature = "replay")]
pub(super) mod save_rules;
