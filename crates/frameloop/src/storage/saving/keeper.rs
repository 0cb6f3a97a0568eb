//! Whoever looks after a loop's match beyond the life of that loop.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::destination::Store;
use super::snapshot::Snapshot;
use crate::base::fence::{self, Discarded};
use crate::base::log::log;
use crate::base::wait::BoxFuture;
use crate::link::{AskKeeper, Gate};
use crate::model::{BoxError, Cause, EndReason, Ending, Error, ReplayError};

/// Looks after a match that outlives its loop, as a cluster's node does. See [`Builder::kept_by`](crate::Builder::kept_by).
///
/// The loop waits for each of these, so none may wait for the loop.
#[async_trait]
pub trait Keeper: Send + Sync + 'static {
    /// Gets the snapshots that the function of [`store_every`](crate::Builder::store_every) would.
    async fn store(&self, snapshot: Snapshot) -> Result<(), BoxError>;

    /// Comes before each rewind, with the number of the [branch](crate::Status::branch) that can follow it, so that no other
    /// loop of the match is given that number. An error refuses the rewind.
    async fn reserve_branch(&self, branch: u64) -> Result<(), BoxError>;

    /// Comes after the last save, with its error if it has failed, and has no time limit. It returns the reason that the end
    /// hooks and [`Handle::ended`](crate::Handle::ended) get. If it panics, that is [`Abandoned`](EndReason::Abandoned).
    async fn confirm_end(&self, ending: &Ending, save_error: Option<&Error>) -> EndReason;
}

/// What a builder has been told about its keeper.
pub(crate) struct Keeping {
    pub keeper: Arc<dyn Keeper>,
    pub gate: Gate,
    pub period: Duration,
}

impl Keeping {
    pub fn store(&self) -> Arc<Store> {
        let keeper = self.keeper.clone();
        Store::new(Box::new(move |snapshot| {
            let keeper = keeper.clone();
            Box::pin(async move { keeper.store(snapshot).await })
        }))
    }

    pub fn fenced(&self) -> Box<dyn AskKeeper> {
        Box::new(Fenced(Discarded(Some(self.keeper.clone()))))
    }
}

struct Fenced(Discarded<Arc<dyn Keeper>>);

impl AskKeeper for Fenced {
    fn reserve_branch(&self, branch: u64) -> BoxFuture<'_, Result<(), Error>> {
        Box::pin(async move {
            let Some(keeper) = &self.0.0 else { return Ok(()) };
            let reserved = Cause::of(fence::catch_future(async { keeper.reserve_branch(branch).await }).await);
            let refusal = |cause| io::Error::other(format!("the keeper {cause}"));
            Ok(reserved.map_err(refusal).map_err(ReplayError::io("reserve the number of a branch"))?)
        })
    }

    fn confirm_end<'a>(&'a self, ending: &'a Ending, save_error: Option<&'a Error>) -> BoxFuture<'a, EndReason> {
        Box::pin(async move {
            let Some(keeper) = &self.0.0 else { return ending.reason() };
            fence::catch_future(async { keeper.confirm_end(ending, save_error).await }).await.unwrap_or_else(|panic| {
                log!(error, "a loop's keeper {panic}");
                EndReason::Abandoned
            })
        })
    }
}
