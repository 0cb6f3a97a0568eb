//! Where a loop saves itself to: a file, or a store of the user's.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::landing::save_within;
use super::save_file::{Save, SaveFile, broken};
use super::snapshot::Snapshot;
use crate::base::fence::{self, Discarded};
use crate::base::wait::{BoxFuture, expiry, race};
use crate::model::{BoxError, Cause, ReplayError};

#[derive(Clone)]
pub(crate) enum Destination {
    File(Arc<SaveFile>),
    Store(Arc<Store>),
}

pub(crate) struct Store(Discarded<Box<StoreFn>>);

type StoreFn = dyn Fn(Snapshot) -> BoxFuture<'static, Result<(), BoxError>> + Send + Sync;

impl Store {
    pub fn new(store: Box<StoreFn>) -> Arc<Self> {
        Arc::new(Self(Discarded(Some(store))))
    }

    /// Calls it, until `limit` is ready.
    async fn save(&self, save: Save, limit: impl Future<Output = Cause>) -> Result<bool, ReplayError> {
        if let Some(rejection) = save.rejection {
            return Err(rejection);
        }
        // There is no telling what the store has, so it is taken to be a good save.
        if save.snapshot.stamp().is_broken {
            return Err(broken());
        }
        let Some(store) = &self.0.0 else { return Ok(false) };
        let stored = async { Cause::of(fence::catch_future(async { store(save.snapshot).await }).await) };
        let stored = race(stored, async { Err(limit.await) }).await;
        stored.map(|()| true).map_err(|cause| not_stored(format!("the store {cause}")))
    }
}

impl Destination {
    /// Says whether it has landed. If not, and without an error, it was no longer wanted.
    pub async fn save(&self, save: Save, limit: Duration) -> Result<bool, ReplayError> {
        match self {
            Self::File(file) => save_within(save, file.clone(), limit).await,
            Self::Store(store) => store.save(save, async { Cause::Timeout(expiry(Some(limit)).await) }).await,
        }
    }

    /// Saves without a runtime. A file blocks the thread, and a store gets as far as it can without waiting.
    pub fn save_at_once(&self, save: Save) -> Result<bool, ReplayError> {
        match self {
            Self::File(file) => file.save(&save, &|| true),
            Self::Store(store) => {
                match pin!(store.save(save, std::future::pending())).poll(&mut Context::from_waker(Waker::noop())) {
                    Poll::Ready(result) => result,
                    Poll::Pending => Err(runtime_gone()),
                }
            }
        }
    }
}

pub(crate) fn runtime_gone() -> ReplayError {
    not_stored("the runtime shut down while the store waited: await the loop's shutdown before that".into())
}

fn not_stored(problem: String) -> ReplayError {
    ReplayError::io("store the snapshot")(io::Error::other(problem))
}
