use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::PortBase;
use crate::model::PortKind;

/// An [`Input`](crate::Input) or a [`Seat`](crate::Seat) did not take a value, or a [`Job`](crate::Job) a request, and
/// hands it back.
pub struct SendError<T> {
    /// Never locked: the mutex only makes the error `Sync`.
    value: Mutex<T>,
    kind: PortKind,
    port: Arc<str>,
    refusal: Refusal,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Refusal {
    Full,
    Ended,
    OwnLoop,
    Limit,
    NoHandler,
    TooFarAhead,
    Saving,
    NotHeld,
}

impl<T> SendError<T> {
    pub(super) fn new(port: &PortBase, value: T, refusal: Refusal) -> Self {
        Self { value: Mutex::new(value), kind: port.kind, port: port.name.clone(), refusal }
    }

    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        self.value.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Whether the port, or the sender's share of it, had no room. A later try may succeed.
    pub fn is_full(&self) -> bool {
        matches!(
            self.refusal,
            Refusal::Full | Refusal::OwnLoop | Refusal::Limit | Refusal::TooFarAhead | Refusal::Saving
        )
    }

    /// Whether the loop has ended, or the seat is no longer held, so that no try will succeed.
    pub fn is_ended(&self) -> bool {
        matches!(self.refusal, Refusal::Ended | Refusal::NotHeld)
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendError")
            .field(self.kind.name(), &self.port)
            .field("refusal", &self.refusal)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.refusal {
            Refusal::Full => "is full, or this sender's share of it is",
            Refusal::Ended => "takes no more values: its loop has ended",
            Refusal::OwnLoop => "is full, and a system cannot wait for room in an input of its own loop",
            Refusal::Limit => "is full: as many requests are open as its limit allows",
            Refusal::NoHandler => "has no handler in this loop: add one with on_answer",
            Refusal::TooFarAhead => "takes no value for a step that is so far ahead",
            Refusal::Saving => "takes no value while its match is being handed over",
            Refusal::NotHeld => "takes no more values from this holder: the seat has been left, or taken over",
        };
        write!(f, "the {} {:?} {why}", self.kind, self.port)
    }
}

impl<T> std::error::Error for SendError<T> {}
