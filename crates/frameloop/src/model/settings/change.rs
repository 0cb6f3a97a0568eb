use std::time::Duration;

use crate::model::{CatchUp, Rate};

/// A new setting, which takes effect between frames.
///
/// The order of the variants and of their fields is part of the recording format: add new ones at the end.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(feature = "replay", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Change {
    Pause,
    Resume,
    Rate(Rate),
    Speed(f64),
    ScheduleRate(String, Rate),
    ScheduleEnabled(String, bool),
    SystemEnabled(String, bool),
    RootEnabled(String, bool),
    CatchUp(SavedCatchUp),
}

/// A [`CatchUp`] as files hold it: its limit, or none for `All`.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "replay", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct SavedCatchUp(Option<Duration>);

impl SavedCatchUp {
    pub fn of(catch_up: CatchUp) -> Self {
        Self(if let CatchUp::UpTo(limit) = catch_up { Some(limit) } else { None })
    }

    pub fn get(self) -> CatchUp {
        self.0.map_or(CatchUp::All, CatchUp::UpTo)
    }
}

impl std::fmt::Debug for SavedCatchUp {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.get().fmt(f)
    }
}
