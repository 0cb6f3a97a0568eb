//! How values get from a port to its handler: live, or from a recording.

use std::any::Any;

use crate::model::{AnyValue, Cause, SeatOutcome, Tick};

/// One call of a system that does not await. A port's handler is called once for each value, with a fresh tick.
///
/// The cause is boxed to keep the common result in a register.
pub(crate) type Handler = Box<dyn FnMut(&mut AnyValue, &mut Tick, &mut Feed<'_>) -> Result<(), Box<Cause>> + Send>;

/// What a handler needs in one call, to get its value.
pub(crate) struct Feed<'a> {
    /// The port's count of values at which this run of the handler ends, so that later ones wait for the next run. It is `None`
    /// in the first call. The handler is called again for as long as it leaves this set, even after a fault.
    pub until: &'a mut Option<u64>,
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
    /// The handler is about to get this value, or this seat's control. A control comes with its value if that is new.
    fn delivered(&mut self, control: Option<SeatOutcome>, value: Option<&dyn Any>);
}

/// What a recording delivers to a step input.
pub(crate) struct RecordedControl {
    pub control: SeatOutcome,
    pub value: Option<Box<AnyValue>>,
}

impl Feed<'_> {
    /// The handler's next value, or `None` at the end of its run. `take` gives the port's own, and sets `until` in the first call.
    #[inline]
    pub fn next<T: 'static>(&mut self, take: impl FnOnce(&mut Option<u64>) -> Option<T>) -> Option<T> {
        let value = match &mut self.tap {
            Some(tap) if tap.is_replay() => {
                *self.until = Some(u64::MAX);
                tap.recorded().and_then(|value| Some(*value.downcast().ok()?))
            }
            _ => take(self.until),
        };
        match (&value, &mut self.tap) {
            (None, _) => *self.until = None,
            (Some(value), Some(tap)) => tap.delivered(None, Some(value)),
            (Some(_), None) => {}
        }
        value
    }
}
