//! What the routes share.

use std::sync::Arc;
use std::time::Duration;

use frameloop::{AnyHandle, Status};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use crate::census::{Found, Loops};
use crate::poll::Watches;
use crate::state::States;
use crate::tickets::Tickets;
use crate::view::StatusView;
use crate::waiting::Waiting;

/// It also bounds how many loops are profiled for them.
pub(crate) const MAX_STREAMS: usize = 32;

pub(crate) struct App {
    pub loops: Arc<Loops>,
    pub states: States,
    pub waiting: Waiting,
    pub tickets: Tickets,
    pub watches: Watches,
    pub streams: Arc<Semaphore>,
    pub cancel: CancellationToken,
    stuck_after: Duration,
}

impl App {
    pub fn new(loops: Loops, states: States, stuck_after: Duration, cancel: CancellationToken) -> Self {
        Self {
            loops: Arc::new(loops),
            states,
            waiting: Waiting::new(stuck_after),
            tickets: Tickets::default(),
            watches: Watches::default(),
            streams: Arc::new(Semaphore::new(MAX_STREAMS)),
            cancel,
            stuck_after,
        }
    }

    pub fn view(&self, handle: &AnyHandle, status: &Status) -> StatusView {
        StatusView::new(status, Some(&handle.health()), self.stuck_after, self.states.shows(handle))
    }

    pub fn view_now(&self, found: &Found) -> StatusView {
        match found {
            Found::Loop(handle) => self.view(handle, &handle.status()),
            Found::Failed(status) => StatusView::new(status, None, self.stuck_after, false),
        }
    }
}
