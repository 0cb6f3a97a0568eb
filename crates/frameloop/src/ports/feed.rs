//! How values get from a port to its handler: live, or from a recording.

use std::any::Any;

use crate::model::{AnyValue, Cause, Tick};

/// One call of a system that does not await. A port's handler is called once for each value, with a fresh tick.
///
/// The cause is boxed to keep the common result in registers.
pub(crate) type Handler = Box<dyn FnMut(&mut AnyValue, &mut Tick, &mut Feed<'_>) -> Result<Flow, Box<Cause>> + Send>;

/// Whether a system wants another call in this run of its place.
#[derive(PartialEq, Eq)]
pub(crate) enum Flow {
    Done,
    More,
}

/// What a handler needs in one call, to get its value.
pub(crate) struct Feed<'a> {
    /// Whether this is the first call in this run of its place.
    pub first: bool,
    /// `None` in a live loop that nobody listens to.
    pub tap: Option<&'a mut dyn Tap>,
}

/// Sits between a port and its handler, to hear the values or to supply them.
pub(crate) trait Tap {
    fn is_replay(&self) -> bool;
    /// In a replay, the handler's next value.
    fn recorded(&mut self) -> Option<Box<AnyValue>>;
    /// The handler is about to get this value.
    fn delivered(&mut self, value: &dyn Any);
}

impl Feed<'_> {
    /// The handler's next value. `take` gives the port's own.
    #[inline]
    pub fn next<T: 'static>(&mut self, take: impl FnOnce() -> Option<T>) -> Option<T> {
        let Some(tap) = &mut self.tap else { return take() };
        let value = if tap.is_replay() { *tap.recorded()?.downcast().ok()? } else { take()? };
        tap.delivered(&value);
        Some(value)
    }
}
