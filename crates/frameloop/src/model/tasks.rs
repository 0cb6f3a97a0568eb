use std::sync::Arc;

use tokio::runtime;
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::base::wait::race;
use crate::link::shared::Shared;
use crate::{BoxError, Error, base::guard};

/// The background tasks of one loop.
#[derive(Default)]
pub(crate) struct Tasks(JoinSet<()>);

impl Tasks {
    /// `shared` is `None` for a hand-made tick.
    pub fn spawn(
        &mut self,
        shared: Option<&Shared>,
        task: impl Future<Output = Result<(), BoxError>> + Send + 'static,
    ) -> Result<(), Error> {
        let runtime = runtime::Handle::try_current().map_err(|_| Error::NoRuntime { needs: "a tokio runtime" })?;
        while self.0.try_join_next().is_some() {}
        if let Some(limit) = shared.map(|shared| shared.about.max_tasks).filter(|limit| self.0.len() >= *limit) {
            return Err(Error::Full { what: "background tasks", limit });
        }
        let name: Option<Arc<str>> = shared.map(|shared| shared.about.name.clone());
        let logged = async move {
            if let Err(cause) = guard::catch_future(task).await {
                tracing::error!("loop" = name.as_deref(), "a background task {cause}");
            }
        };
        self.0.spawn_on(logged.in_current_span(), &runtime);
        Ok(())
    }

    /// Waits for the tasks until the grace period is over, and cancels the rest.
    pub async fn finish(&mut self, shared: &Shared) {
        race(async { while self.0.join_next().await.is_some() {} }, shared.grace_over()).await;
        if !self.0.is_empty() {
            let (name, tasks) = (&*shared.about.name, self.0.len());
            tracing::warn!("loop" = name, tasks, "background tasks were cancelled after the grace period");
            self.0.shutdown().await;
        }
    }
}
