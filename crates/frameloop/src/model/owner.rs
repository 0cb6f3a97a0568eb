use super::{BoxError, Error};
use crate::base::wait::BoxFuture;

/// What ticks and ports can ask of a running loop. No method waits.
pub(crate) trait Owner: Send + Sync {
    /// A system has stopped the loop, so the grace period starts.
    fn stopped_itself(&self);

    /// Starts a background task, for a system in this frame.
    fn spawn(&self, frame: u64, task: BoxFuture<'static, Result<(), BoxError>>) -> Result<(), Error>;

    /// Has the loop look at its ports again, between frames.
    fn signal(&self);

    /// A port has handed a value back for lack of room.
    fn count_refusal(&self);
}
