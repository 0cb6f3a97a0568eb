use std::fmt;
use std::sync::Arc;

/// What sort of way a port is between a loop and other tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "replay", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum PortKind {
    // The order of the variants is part of the file format.
    /// An [`Input`](crate::Input).
    Input,
    /// An [`Output`](crate::Output).
    Output,
    /// A [`Job`](crate::Job).
    Job,
    /// A [`StepInput`](crate::StepInput).
    StepInput,
}

impl PortKind {
    pub(crate) const ALL: [Self; 4] = [Self::Input, Self::Output, Self::Job, Self::StepInput];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Input => "input",
            Self::Output => "output",
            Self::Job => "job",
            Self::StepInput => "step input",
        }
    }
}

impl fmt::Display for PortKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// One port in a [`Status`](crate::Status).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PortStatus {
    pub(crate) kind: PortKind,
    pub(crate) name: Arc<str>,
    pub(crate) capacity: usize,
    pub(crate) depth: usize,
    pub(crate) refused: u64,
}

impl PortStatus {
    /// What sort of port it is.
    pub fn kind(&self) -> PortKind {
        self.kind
    }

    /// Its name, which is unique among its kind.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The bound on its [`depth`](Self::depth).
    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// How many values wait in an input, events are kept in an output, requests are open in a job, or seats are taken
    /// in a step input.
    pub fn depth(&self) -> usize {
        self.depth
    }

    /// How many values, requests or joins it has refused for lack of room; or how many events an output's readers have
    /// missed, all together.
    pub fn refused(&self) -> u64 {
        self.refused
    }
}
