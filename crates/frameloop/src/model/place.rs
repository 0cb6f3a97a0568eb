use std::fmt;
use std::sync::Arc;

/// The schedule that [`Stage::Fixed`] stands for.
pub(crate) const FIXED: &str = "fixed";

/// One of the four parts of a frame, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Stage {
    /// Once a frame, before any step.
    Early,
    /// The steps of all schedules. As a [`Place`], it means the schedule "fixed".
    Fixed,
    /// Once a frame, after the steps.
    Late,
    /// Once a frame, last. Output belongs here, since it goes on at speed 0.
    After,
}

impl Stage {
    /// The stages, in order.
    pub const ALL: [Self; 4] = [Self::Early, Self::Fixed, Self::Late, Self::After];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Early => "Early",
            Self::Fixed => "Fixed",
            Self::Late => "Late",
            Self::After => "After",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Where a system runs: made from a [`Stage`], or from a schedule's name.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    stage: Stage,
    schedule: Option<Arc<str>>,
}

impl Place {
    /// The stage; [`Stage::Fixed`] for any schedule.
    pub fn stage(&self) -> Stage {
        self.stage
    }

    /// The schedule's name, if the stage is Fixed.
    pub fn schedule(&self) -> Option<&str> {
        self.schedule.as_deref()
    }
}

impl From<Stage> for Place {
    fn from(stage: Stage) -> Self {
        Self { stage, schedule: (stage == Stage::Fixed).then(|| FIXED.into()) }
    }
}

impl From<&str> for Place {
    fn from(schedule: &str) -> Self {
        Self { stage: Stage::Fixed, schedule: Some(schedule.into()) }
    }
}

impl From<&String> for Place {
    fn from(schedule: &String) -> Self {
        schedule.as_str().into()
    }
}

impl From<String> for Place {
    fn from(schedule: String) -> Self {
        schedule.as_str().into()
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schedule {
            Some(schedule) => write!(f, "schedule {schedule:?}"),
            None => write!(f, "stage {}", self.stage),
        }
    }
}

/// A place as a number that sorts in the order of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PlaceId(u32);

impl PlaceId {
    /// For Fixed, this is a place that no system has: the stage between two steps.
    pub fn of_stage(stage: Stage) -> Self {
        Self(match stage {
            Stage::Early => 0,
            Stage::Fixed => 1,
            Stage::Late => u32::MAX - 1,
            Stage::After => u32::MAX,
        })
    }

    pub fn of_schedule(index: usize) -> Self {
        Self(index as u32 + 2)
    }

    pub fn schedule(self) -> Option<usize> {
        (2..u32::MAX - 1).contains(&self.0).then(|| self.0 as usize - 2)
    }
}
