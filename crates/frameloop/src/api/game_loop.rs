use std::fmt;

use tokio::sync::oneshot;

use super::{Builder, EndError, Handle};
use crate::actors::LastExit;
use crate::base::shield::shield;
use crate::driver::FinalState;
use crate::model::{Ending, Error};

/// One running simulation, and the right to its state when it ends.
///
/// # How a loop ends
///
/// A loop ends on its own or its host's [`shutdown`](Self::shutdown), [`Handle::stop`], its
/// [token](Builder::cancel_on), [`Tick::stop`](crate::Tick::stop), [`Builder::stop_at`], a hand-over,
/// [`Handle::abandon`] or a fault. It also ends when this and all its handles are dropped, unless it was
/// [detached](Self::detach). Hosts, ports, subscribers, presence guards and weak handles do not keep it alive.
///
/// 1. The frame under way finishes, and a long advance is cut short. An async system that is still waiting after the
///    [grace period](Builder::grace_period) is cancelled, which is a fault.
/// 2. Commands fail at once from here on, and inputs hand their values back.
/// 3. A loop that saves at its end writes its snapshot.
/// 4. [Jobs](crate::Job) and background tasks get the rest of the grace period, and are then cancelled.
/// 5. Each [end hook](Builder::on_end) gets the final state, with a grace period of its own. In a cluster, the hooks
///    first wait for the database.
/// 6. [`ended`](Self::ended) returns, and [`join`](Self::join) hands the state back. No task is left behind.
///
/// A state that nobody takes back is dropped on another thread. If the runtime itself shuts down, callers get errors
/// and no hook runs, but the loop still saves, and its recording is written.
#[must_use = "a loop ends when it and all its handles are dropped"]
pub struct Loop<S> {
    handle: Handle<S>,
    outcome: oneshot::Receiver<FinalState>,
    /// Set unless its actors are a host's.
    actors: Option<LastExit>,
}

impl<S: Send + 'static> Loop<S> {
    /// Starts to describe a loop over this state.
    pub fn builder(state: S) -> Builder<S> {
        Builder::new(state)
    }

    pub(crate) fn new(handle: Handle<S>, outcome: oneshot::Receiver<FinalState>, actors: Option<LastExit>) -> Self {
        Self { handle, outcome, actors }
    }

    /// A handle to control the loop with.
    pub fn handle(&self) -> Handle<S> {
        self.handle.clone()
    }

    /// Gives up the right to the state, and leaves the loop to run with no handle, until it ends in some other way or
    /// its host shuts down. [`Host::find`](crate::Host::find) gets a handle back, and an
    /// [end hook](Builder::on_end) sees the final state.
    pub fn detach(self) -> Handle<S> {
        self.handle.keep_alive.hold_for_good();
        self.handle
    }

    /// Waits for the loop to end, and leaves its state for [`join`](Self::join).
    ///
    /// # Errors
    ///
    /// As [`Handle::ended`].
    ///
    /// # Cancel safety
    ///
    /// Cancel safe, so this is the one to use in a `select!`.
    pub async fn ended(&self) -> Result<Ending, Error> {
        self.handle.ended().await
    }

    /// Ends the loop and hands its state back. A frame that is due runs first, and a long advance is cut short.
    ///
    /// # Errors
    ///
    /// As [`join`](Self::join).
    ///
    /// # Cancel safety
    ///
    /// Once polled, the loop ends even if the future is dropped, and the state is dropped with it.
    pub async fn shutdown(self) -> Result<S, EndError<S>> {
        self.handle.stop();
        self.join().await
    }

    /// Waits for the loop to end, and hands its state back.
    ///
    /// # Errors
    ///
    /// If a fault broke off the last frame (an async system cancelled after the grace period is one), or the end hook or
    /// the final save failed: the error then [holds the state](EndError::into_state). Also if the runtime shut down, or the caller is
    /// one of the loop's own systems.
    ///
    /// # Cancel safety
    ///
    /// Dropping the future gives up the state. To wait in a `select!`, use [`ended`](Self::ended) and join afterwards.
    pub async fn join(self) -> Result<S, EndError<S>> {
        let Self { handle, outcome, actors } = self;
        handle.link().check_outside().map_err(|error| EndError::new(error, None))?;
        let outcome = shield(async {
            let outcome = outcome.await;
            if let Some(actors) = actors {
                actors.wait().await;
            }
            outcome
        });
        let (state, error) =
            outcome.await.map_or((None, None), |mut outcome| (outcome.state.take(), outcome.error.take()));
        match (state.and_then(|state| state.downcast::<S>().ok()), error) {
            (Some(state), None) => Ok(*state),
            (state, error) => {
                Err(EndError::new(error.map_or_else(|| handle.link().ended_error(), |error| *error), state))
            }
        }
    }
}

impl<S> fmt::Debug for Loop<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loop").field(&self.handle.name()).finish()
    }
}
