mod cursor;
mod log;
mod reader;

use std::fmt;
use std::sync::Arc;

pub use self::cursor::{Cursor, ParseCursorError};
pub(crate) use self::log::EventLog;
use self::reader::Position;
pub use self::reader::{Event, EventReader, RecvError};
use super::Port;
use crate::model::{Codec, Tick};

/// A numbered log of events from a loop's systems to any number of readers. Declare it with
/// [`Builder::output`](crate::Builder::output), and clone it for each system that sends.
///
/// Events count 1, 2, 3, and reach readers when their frame ends. The last `capacity` are kept, so a slow reader holds
/// up nobody, and is told how many it has missed. An output does not keep its loop alive.
///
/// ```
/// use frameloop::{BoxError, Loop, Output, Stage};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), BoxError> {
/// let kills = Output::new("kills", 64);
/// let mut reader = kills.read_from(1);
/// let builder = Loop::builder(()).paused().output(&kills);
/// let game = builder.system(Stage::Fixed, "shoot", move |_, tick| kills.send(tick, "red")).spawn()?;
///
/// game.handle().advance_frames(1).await?;
/// assert_eq!(reader.recv().await?.into_value(), "red");
/// # Ok(()) }
/// ```
pub struct Output<T> {
    pub(crate) log: Arc<EventLog<T>>,
}

impl<T: Send + 'static> Output<T> {
    /// An output that keeps the last `capacity` events. A snapshot holds only its count.
    /// [`spawn`](crate::Builder::spawn) refuses a capacity that is not from 1 to 16,777,216.
    ///
    /// Room for up to 1 MiB of events is taken with the first, so that later ones allocate nothing.
    pub fn new(name: impl AsRef<str>, capacity: usize) -> Self {
        Self::with_codec(name.as_ref(), capacity, None)
    }

    pub(crate) fn with_codec(name: &str, capacity: usize, codec: Option<Codec>) -> Self {
        Self { log: Arc::new(EventLog::new(name, capacity, codec)) }
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.log.base.name
    }

    /// Adds an event, and never waits. In a replay it does nothing.
    ///
    /// With a [hand-made tick](Tick::new), the event reaches readers at once. So it does, with a warning in the log, if
    /// the tick's loop has not declared this output; its readers then never hear of that loop's end.
    pub fn send(&self, tick: &mut Tick, value: T) {
        if !tick.is_replay() {
            self.log.push(tick, value);
        }
    }

    /// The number of the last event that has reached readers, or 0.
    pub fn last_number(&self) -> u64 {
        self.log.last_number()
    }

    /// A reader that starts at this number: 1 for all events, or one more than [`last_number`](Self::last_number) for
    /// new ones only. For a number that has not been reached yet, it waits. A reader that comes back
    /// wants [`resume`](Self::resume) instead.
    pub fn read_from(&self, number: u64) -> EventReader<T> {
        EventReader::new(self.log.clone(), Position::Number(number.max(1)))
    }

    /// A reader that goes on from another's [`cursor`](EventReader::cursor), in this process or a later one, and gets
    /// every event that the other has not seen.
    ///
    /// If the match has gone on from an older snapshot since, it starts with the first event after that snapshot, although
    /// the other has seen an event of that number. With a cursor of another match, it starts at 1.
    ///
    /// An output remembers the last 1,024 restores after which events were sent, and a cursor names the last 4 that its
    /// reader has seen. If the two have none in common, the reader starts at 1 too.
    pub fn resume(&self, cursor: Cursor) -> EventReader<T> {
        EventReader::new(self.log.clone(), Position::Cursor(cursor))
    }

    pub(crate) fn port(&self) -> Arc<dyn Port> {
        self.log.clone()
    }
}

impl<T> Clone for Output<T> {
    fn clone(&self) -> Self {
        Self { log: self.log.clone() }
    }
}

impl<T> fmt::Debug for Output<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Output").field(&self.log.base.name).finish()
    }
}
