use std::sync::Arc;

use crate::model::{Outcome, Outcomes};

/// One seat of a [`StepInput`](crate::StepInput). Its counts run from the join, through reconnects and restores.
#[derive(Clone, Debug, PartialEq)]
pub struct SeatStatus {
    pub(crate) port: Arc<str>,
    pub(crate) player: u64,
    pub(crate) is_held: bool,
    pub(crate) buffered: usize,
    pub(crate) early: Option<f64>,
    pub(crate) outcomes: Outcomes,
}

impl SeatStatus {
    /// The step input's name.
    pub fn port(&self) -> &str {
        &self.port
    }

    /// The number that it was joined with.
    pub fn player(&self) -> u64 {
        self.player
    }

    /// Whether anyone holds it. If not, it waits for a reconnect, or for the step in which it leaves.
    pub fn is_held(&self) -> bool {
        self.is_held
    }

    /// How many values wait for their steps.
    pub fn buffered(&self) -> usize {
        self.buffered
    }

    /// See [`Timing::early_secs`](crate::Timing::early_secs).
    pub fn early_secs(&self) -> Option<f64> {
        self.early
    }

    /// How many steps had a value addressed to them.
    pub fn fresh(&self) -> u64 {
        self.outcomes[Outcome::Fresh as usize]
    }

    /// How many steps used a value that came after its own.
    pub fn late(&self) -> u64 {
        self.outcomes[Outcome::Late as usize]
    }

    /// How many steps used the last value again.
    pub fn repeated(&self) -> u64 {
        self.outcomes[Outcome::Repeated as usize]
    }

    /// How many steps had no value.
    pub fn missing(&self) -> u64 {
        self.outcomes[Outcome::Missing as usize]
    }

    /// How many steps had no fresh value: the last three counts together.
    pub fn missed(&self) -> u64 {
        self.late().saturating_add(self.repeated()).saturating_add(self.missing())
    }

    /// How many values were of no use any more. A client that repeats itself against loss causes many.
    pub fn stale(&self) -> u64 {
        self.outcomes[Outcome::Stale as usize]
    }

    /// How many values took the place of one for the same step.
    pub fn replaced(&self) -> u64 {
        self.outcomes[Outcome::Replaced as usize]
    }

    /// How many values were handed back for being too far ahead.
    pub fn refused(&self) -> u64 {
        self.outcomes[Outcome::Refused as usize]
    }
}
