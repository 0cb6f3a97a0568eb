//! How values get from a port to its handler: live, or from a recording.

use std::any::Any;

use crate::model::{AnyValue, Cause, Outcome, Tick};

/// One call of a system that does not await. A port's handler is called once for each value, with a fresh tick.
///
/// The cause is boxed to keep the common result in a register.
pub(crate) type Handler = Box<dyn FnMut(&mut AnyValue, &mut Tick, &mut Feed<'_>) -> Result<(), Box<Cause>> + Send>;

/// What a handler needs in one call, to get its value.
pub(crate) struct Feed<'a> {
    /// Whether this is the first call in this run of its place.
    pub first: bool,
    /// Set once the handler has been given a value, so that it is called again, even if that value faults.
    pub delivered: bool,
    /// `None` in a live loop that nobody listens to.
    pub tap: Option<&'a mut dyn Tap>,
}

/// Sits between a port and its handler, to hear the values or to supply them.
pub(crate) trait Tap {
    fn is_replay(&self) -> bool;
    /// In a replay, the handler's next value.
    fn recorded(&mut self) -> Option<Box<AnyValue>>;
    /// That value is of no use to the handler, so the replay differs from its recording.
    fn misfit(&mut self);
    /// The handler is about to get this value.
    fn delivered(&mut self, value: &dyn Any);
    /// The same for a seat's control. It comes with its value if that is new.
    fn delivered_control(&mut self, player: u64, outcome: Outcome, value: Option<&dyn Any>);
}

/// What a recording delivers to a step input.
pub(crate) struct RecordedControl {
    pub player: u64,
    pub outcome: Outcome,
    pub value: Option<Box<AnyValue>>,
}

impl Feed<'_> {
    /// The handler's next value. `take` gives the port's own.
    #[inline]
    pub fn next<T: 'static>(&mut self, take: impl FnOnce() -> Option<T>) -> Option<T> {
        let value = match &mut self.tap {
            Some(tap) if tap.is_replay() => *tap.recorded()?.downcast().ok()?,
            _ => take()?,
        };
        if let Some(tap) = &mut self.tap {
            tap.delivered(&value);
        }
        self.delivered = true;
        Some(value)
    }
}
