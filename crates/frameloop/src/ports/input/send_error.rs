use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

/// An [`Input`](crate::Input) did not take a value, and hands it back.
pub struct SendError<T> {
    /// Never locked: the mutex only makes the error `Sync`.
    pub(super) value: Mutex<T>,
    pub(super) input: Arc<str>,
    pub(super) refusal: Refusal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Full,
    Ended,
    OwnLoop,
}

impl<T> SendError<T> {
    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        self.value.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the input, or the sender's share of it, had no room. A later try may succeed.
    pub fn is_full(&self) -> bool {
        !self.is_ended()
    }

    /// Whether the loop has ended, so that no try will succeed.
    pub fn is_ended(&self) -> bool {
        self.refusal == Refusal::Ended
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendError").field("input", &self.input).field("refusal", &self.refusal).finish_non_exhaustive()
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.refusal {
            Refusal::Full => "is full, or this sender's share of it is",
            Refusal::Ended => "takes no more values: its loop has ended",
            Refusal::OwnLoop => "is full, and a system cannot wait for room in an input of its own loop",
        };
        write!(f, "the input {:?} {why}", self.input)
    }
}

impl<T> std::error::Error for SendError<T> {}
