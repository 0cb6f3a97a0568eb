use super::Rate;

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
}
