/// What one seat of a [`StepInput`](crate::StepInput) gives its handler in one step.
///
/// These six are all that there will be, so a `match` needs no wildcard.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Control<T> {
    /// The player has taken a seat. It comes once, just before the seat's first control, in the same step.
    Joined,
    /// A value was addressed to this step.
    Fresh(T),
    /// None was, but this one came after its own step, and is newer than any used.
    Late(T),
    /// None was, so this is the last one used, for [a few steps](crate::StepInput::with_max_repeats) in a row: 10 by default.
    Repeated(T),
    /// None was for longer than that, or none has come yet.
    Missing,
    /// The player has left, or nobody has held the seat for [a while](crate::StepInput::with_linger): 10 s by default. It comes once,
    /// instead of a control.
    Left,
}

impl<T> Control<T> {
    /// The value, whether fresh, late or repeated.
    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Fresh(value) | Self::Late(value) | Self::Repeated(value) => Some(value),
            Self::Joined | Self::Missing | Self::Left => None,
        }
    }

    /// Like [`value`](Self::value), by value.
    pub fn into_value(self) -> Option<T> {
        match self {
            Self::Fresh(value) | Self::Late(value) | Self::Repeated(value) => Some(value),
            Self::Joined | Self::Missing | Self::Left => None,
        }
    }

    pub(crate) fn outcome(&self) -> Outcome {
        match self {
            Self::Joined => Outcome::Joined,
            Self::Fresh(_) => Outcome::Fresh,
            Self::Late(_) => Outcome::Late,
            Self::Repeated(_) => Outcome::Repeated,
            Self::Missing => Outcome::Missing,
            Self::Left => Outcome::Left,
        }
    }
}

/// What became of a seat in a step, or of a value that was sent to it. The order is part of the file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "replay", derive(serde::Serialize, serde::Deserialize))]
pub(crate) enum Outcome {
    Joined,
    Fresh,
    Late,
    Repeated,
    Missing,
    Left,
    Stale,
    Replaced,
    Refused,
}

/// Which control one seat has given its handler.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SeatOutcome {
    pub player: u64,
    pub outcome: Outcome,
}

/// How often each [`Outcome`] has been.
pub(crate) type Outcomes = [u64; Outcome::NAMES.len()];

impl Outcome {
    pub const NAMES: [&str; 9] =
        ["joined", "fresh", "late", "repeated", "missing", "left", "stale", "replaced", "refused"];

    /// Whether the handler gets a value that it has not had before.
    pub fn has_new_value(self) -> bool {
        matches!(self, Self::Fresh | Self::Late)
    }
}
