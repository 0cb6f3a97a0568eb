use std::fmt;
use std::sync::Arc;

use super::{Cursor, EventLog};
use crate::base::shield::shield;

/// Reads an [`Output`](crate::Output)'s events in order. A clone goes on from the same place.
pub struct EventReader<T> {
    log: Arc<EventLog<T>>,
    next: Position,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Position {
    Number(u64),
    /// It becomes a number once the output has events, since a restore may be yet to come.
    Cursor(Cursor),
}

impl<T> EventReader<T> {
    pub(super) fn new(log: Arc<EventLog<T>>, next: Position) -> Self {
        Self { log, next }
    }

    /// How far it has come, for a client that may come back; see [`Output::resume`](crate::Output::resume).
    pub fn cursor(&self) -> Cursor {
        match self.next {
            Position::Number(next) => self.log.cursor(next),
            Position::Cursor(cursor) => cursor,
        }
    }

    /// Waits for the next event.
    ///
    /// # Errors
    ///
    /// If events are no longer kept: the error says how many were [missed](RecvError::missed), and the next call goes
    /// on after them. And from then on for good, once the loop has ended and its last event has been read. Also in
    /// one of the loop's own systems, where waiting could only deadlock.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: no event is lost.
    pub async fn recv(&mut self) -> Result<Event<T>, RecvError>
    where
        T: Clone,
    {
        loop {
            let released = self.log.released.notified();
            if let Some(read) = self.log.read(&mut self.next) {
                return read;
            }
            shield(released).await;
        }
    }
}

impl<T> Clone for EventReader<T> {
    fn clone(&self) -> Self {
        Self::new(self.log.clone(), self.next)
    }
}

impl<T> fmt::Debug for EventReader<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("EventReader").field("output", &self.log.base.name).field("next", &self.next).finish()
    }
}

/// A value that a system has sent to an [`Output`](crate::Output).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event<T> {
    pub(super) number: u64,
    pub(super) frame: u64,
    pub(super) branch: u64,
    pub(super) value: T,
}

impl<T> Event<T> {
    /// Its place in the output: 1, 2, 3. The count goes on after a restore.
    pub fn number(&self) -> u64 {
        self.number
    }

    /// The frame that sent it.
    pub fn frame(&self) -> u64 {
        self.frame
    }

    /// The loop's [branch](crate::Status::branch) at that frame. When it goes up, the events before may tell of frames
    /// that have been abandoned; and after a restore of an older snapshot, their numbers come again.
    pub fn branch(&self) -> u64 {
        self.branch
    }

    /// What was sent.
    pub fn value(&self) -> &T {
        &self.value
    }

    /// What was sent, by value.
    pub fn into_value(self) -> T {
        self.value
    }
}

/// An [`EventReader`] has fallen behind, or has come to the end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RecvError {
    pub(super) output: Arc<str>,
    pub(super) why: Why,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Why {
    Missed(u64),
    Ended,
    OwnLoop,
}

impl RecvError {
    /// How many events the reader has missed, after which it goes on; or `None` if waiting is of no use.
    pub fn missed(&self) -> Option<u64> {
        if let Why::Missed(missed) = self.why { Some(missed) } else { None }
    }
}

impl fmt::Display for RecvError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the output {:?} ", self.output)?;
        match self.why {
            Why::Missed(missed) => write!(f, "no longer keeps {missed} of the reader's events"),
            Why::Ended => f.write_str("has no more events: its loop has ended"),
            Why::OwnLoop => f.write_str("has no event yet, and a system cannot wait for one from its own loop"),
        }
    }
}

impl std::error::Error for RecvError {}
