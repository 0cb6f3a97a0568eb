use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::PortBase;
use crate::model::PortKind;

/// An [`Input`](crate::Input) or a [`Seat`](crate::Seat) did not take a value, or a [`Job`](crate::Job) a request, and
/// hands it back.
pub struct SendError<T> {
    /// Never locked: the mutex only makes the error `Sync`.
    value: Mutex<T>,
    port_kind: PortKind,
    port: Arc<str>,
    kind: SendErrorKind,
}

/// Why a port did not take a value; see [`SendError::kind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum SendErrorKind {
    /// The input, or the sender's share of it, has no room; or the job has as many open requests as its limit allows.
    Full,
    /// The input has no room, and the sender is one of its loop's own systems, which cannot wait for any.
    OwnLoop,
    /// The step is [further ahead](crate::StepInput::with_max_ahead) than a seat buffers.
    TooFarAhead,
    /// The seat's match is being handed over. If that fails, the seat takes values again.
    HandingOver,
    /// The seat has been left, or another connection has taken it over.
    NotHeld,
    /// The loop has ended.
    Ended,
    /// The job has no handler in the loop that tried to start it.
    NoHandler,
}

impl<T> SendError<T> {
    pub(super) fn new(port: &PortBase, value: T, kind: SendErrorKind) -> Self {
        Self { value: Mutex::new(value), port_kind: port.kind, port: port.name.clone(), kind }
    }

    /// The value that was not sent.
    pub fn into_inner(self) -> T {
        self.value.into_inner().unwrap_or_else(PoisonError::into_inner)
    }

    /// Why it was not sent.
    pub fn kind(&self) -> SendErrorKind {
        self.kind
    }

    /// Whether the port has no room for the value now, but may have later. [`kind`](Self::kind) tells why.
    pub fn is_full(&self) -> bool {
        use SendErrorKind::{Full, HandingOver, OwnLoop, TooFarAhead};
        matches!(self.kind, Full | OwnLoop | TooFarAhead | HandingOver)
    }

    /// Whether the loop has ended, or the seat is no longer held, so that no try will succeed.
    pub fn is_ended(&self) -> bool {
        matches!(self.kind, SendErrorKind::Ended | SendErrorKind::NotHeld)
    }
}

impl<T> fmt::Debug for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendError")
            .field(self.port_kind.name(), &self.port)
            .field("kind", &self.kind)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Display for SendError<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let why = match self.kind {
            SendErrorKind::Full if self.port_kind == PortKind::Job => {
                "is full: as many requests are open as its limit allows"
            }
            SendErrorKind::Full => "is full, or this sender's share of it is",
            SendErrorKind::OwnLoop => "is full, and a system cannot wait for room in an input of its own loop",
            SendErrorKind::TooFarAhead => "takes no value for a step that is so far ahead",
            SendErrorKind::HandingOver => "takes no value while its match is being handed over",
            SendErrorKind::NotHeld => "takes no more values from this holder: the seat has been left, or taken over",
            SendErrorKind::Ended => "takes no more values: its loop has ended",
            SendErrorKind::NoHandler => "has no handler in this loop: add one with on_answer",
        };
        write!(f, "the {} {:?} {why}", self.port_kind, self.port)
    }
}

impl<T> std::error::Error for SendError<T> {}
