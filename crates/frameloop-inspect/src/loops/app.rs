//! What the routes share.

use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use frameloop::{AnyHandle, Mode, Status};
use futures_util::FutureExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::sync::CancellationToken;

use super::census::{Found, Loops};
use super::shown::States;
use super::tickets::Tickets;
use super::waiting::Waiting;
use super::watches::Watches;
use crate::refusal::Refusal;
use crate::view::{Shown, StatusView};

/// It also bounds how many loops are profiled for them.
const MAX_STREAMS: usize = 32;

/// Each holds a copy of a past, which can be tens of megabytes.
pub(crate) const MAX_DOWNLOADS: usize = 2;

pub(crate) struct App {
    /// What this node is called, in a cluster.
    pub node: Option<String>,
    pub loops: Arc<Loops>,
    pub states: States,
    pub waiting: Waiting,
    pub tickets: Tickets,
    pub watches: Watches,
    streams: Arc<Semaphore>,
    pub downloads: Arc<Semaphore>,
    pub cancel: CancellationToken,
    stuck_after: Duration,
}

impl App {
    pub fn new(
        node: Option<String>,
        loops: Loops,
        states: States,
        stuck_after: Duration,
        cancel: CancellationToken,
    ) -> Self {
        Self {
            node,
            loops: Arc::new(loops),
            states,
            waiting: Waiting::new(stuck_after),
            tickets: Tickets::default(),
            watches: Watches::default(),
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
            downloads: Arc::new(Semaphore::new(MAX_DOWNLOADS)),
            cancel,
            stuck_after,
        }
    }

    /// Hold it for as long as the stream is open.
    pub fn enter_stream(&self) -> Result<OwnedSemaphorePermit, Refusal> {
        self.streams.clone().try_acquire_owned().map_err(|_| {
            let cause = format!("{MAX_STREAMS} streams are open already: close one");
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, cause)
        })
    }

    /// Runs work to its end, even if its request is dropped.
    pub async fn detached<T: Send + 'static, F: Future<Output = Result<T, Refusal>> + Send + 'static>(
        self: Arc<Self>,
        work: impl FnOnce(Arc<Self>) -> F,
    ) -> Result<T, Refusal> {
        let broken = |error| Refusal::conflict(format_args!("the request was broken off: {error}"));
        tokio::spawn(work(self)).await.map_err(broken)?
    }

    pub fn view(&self, handle: &AnyHandle, status: &Status) -> StatusView {
        let ending = (status.mode() == Mode::Ended).then(|| handle.ended().now_or_never()?.ok()).flatten();
        StatusView::new(status, Some(&handle.health()), self.stuck_after, self.states.shown(handle))
            .ended_by(ending.map(|ending| ending.reason()))
            .on(self.node.clone())
    }

    pub fn view_now(&self, found: &Found) -> StatusView {
        match found {
            Found::Loop(handle) => self.view(handle, &handle.status()),
            Found::Failed(status) => {
                StatusView::new(status, None, self.stuck_after, Shown::Nothing).on(self.node.clone())
            }
        }
    }
}
