use std::sync::Arc;

use tokio::runtime;
use tokio::task::JoinSet;

use crate::base::log::{Span, log, span};
use crate::base::wait::{BoxFuture, race};
use crate::base::{fence, woken};
use crate::model::{BoxError, Cause, Error};

/// The background tasks of one loop, or of one hand-made tick. Dropping this cancels them.
#[derive(Default)]
pub(crate) struct Tasks(JoinSet<()>);

impl Tasks {
    /// How many are still running.
    pub fn running(&mut self) -> usize {
        while self.0.try_join_next().is_some() {}
        self.0.len()
    }

    pub fn spawn(
        &mut self,
        runtime: &runtime::Handle,
        loop_name: Option<Arc<str>>,
        frame: u64,
        task: BoxFuture<'static, Result<(), BoxError>>,
    ) {
        let span = span!(parent: None, "task", "loop" = loop_name.as_deref(), frame);
        let logged = async move {
            if let Err(cause) = Cause::of(fence::catch_future(task).await) {
                log!(error, "loop" = loop_name.as_deref(), "a background task {cause}");
                fence::discard(cause);
            }
        };
        self.0.spawn_on(async move { Span::scope(span.as_ref(), logged).await }, runtime);
        woken::share_if_in_system();
    }

    /// The runtime that new tasks go to.
    pub fn runtime() -> Result<runtime::Handle, Error> {
        runtime::Handle::try_current().map_err(|_| Error::NoRuntime { needs: "a tokio runtime" })
    }

    /// Cancels the tasks, and waits until they are gone.
    pub async fn cancel(&mut self) {
        self.0.shutdown().await;
    }

    /// Waits for the tasks until the grace period is over, and cancels the rest.
    pub async fn finish(&mut self, loop_name: &str, grace_over: impl Future<Output = ()>) {
        race(async { while self.0.join_next().await.is_some() {} }, grace_over).await;
        if !self.0.is_empty() {
            let tasks = self.0.len();
            log!(warn, "loop" = loop_name, tasks, "background tasks were cancelled after the grace period");
            self.cancel().await;
        }
    }
}
