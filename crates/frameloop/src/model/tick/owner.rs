use std::sync::Arc;

use crate::base::wait::BoxFuture;
use crate::model::{BoxError, Error, PortKind};

/// What ticks and ports can ask of a running loop. No method waits.
pub(crate) trait Owner: Send + Sync {
    fn name(&self) -> &Arc<str>;

    /// The runtime that the loop runs on.
    fn runtime(&self) -> tokio::runtime::Handle;

    /// What a command gets once the loop has ended.
    fn ended_error(&self) -> Error;

    /// A system has stopped the loop, so the grace period starts.
    fn stopped_itself(&self);

    /// Starts a background task, for a system in this frame.
    fn spawn(&self, frame: u64, task: BoxFuture<'static, Result<(), BoxError>>) -> Result<(), Error>;

    /// Has the loop look at its ports again, between frames.
    fn signal(&self);

    /// A port has had no room for this many values.
    fn count_refusals(&self, kind: PortKind, port: &str, count: u64);
}
