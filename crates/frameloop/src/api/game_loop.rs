use std::fmt;
use std::sync::{Mutex, PoisonError};

use tokio::sync::oneshot;

use crate::actors::Exit;
use crate::body::Outcome;
use crate::{Builder, Ending, Error, Handle};

/// One running simulation, and the right to its state when it ends.
///
/// A loop ends on [`shutdown`](Self::shutdown), [`Handle::stop`], its token, [`Tick::stop`](crate::Tick::stop) or a
/// fault, or when this and all its handles are dropped. The frame under way finishes first.
#[must_use = "a loop ends when it and all its handles are dropped"]
pub struct Loop<S> {
    handle: Handle<S>,
    outcome: oneshot::Receiver<Outcome>,
    /// Set if the loop has actors of its own.
    actors: Option<Exit>,
}

impl<S: Send + 'static> Loop<S> {
    /// Starts to describe a loop over this state.
    pub fn builder(state: S) -> Builder<S> {
        Builder::new(state)
    }

    pub(crate) fn new(handle: Handle<S>, outcome: oneshot::Receiver<Outcome>, actors: Option<Exit>) -> Self {
        Self { handle, outcome, actors }
    }

    /// A handle to control the loop with.
    pub fn handle(&self) -> Handle<S> {
        self.handle.clone()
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
        let shared = self.handle.shared();
        shared.check_outside().map_err(|error| EndError::new(error, None))?;
        let outcome = self.outcome.await;
        if let Some(actors) = self.actors {
            actors.wait().await;
        }
        let Outcome { state, error } = outcome.unwrap_or(Outcome { state: None, error: None });
        match (state.and_then(|state| state.downcast::<S>().ok()), error) {
            (Some(state), None) => Ok(*state),
            (state, error) => Err(EndError::new(error.unwrap_or_else(|| shared.ended_error()), state)),
        }
    }
}

impl<S> fmt::Debug for Loop<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Loop").field(&self.handle.name()).finish()
    }
}

/// A loop ended badly. This is `Send + Sync + Debug` whatever the state is, and still gives the state back.
pub struct EndError<S> {
    error: Box<Error>,
    /// Never locked: the mutex only makes the error `Sync`.
    state: Mutex<Option<Box<S>>>,
}

impl<S> EndError<S> {
    fn new(error: Error, state: Option<Box<S>>) -> Self {
        Self { error: Box::new(error), state: Mutex::new(state) }
    }

    /// What went wrong.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The state as the loop left it, perhaps half updated; or `None` if it went down with the runtime.
    pub fn into_state(self) -> Option<S> {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner).map(|state| *state)
    }
}

impl<S> fmt::Debug for EndError<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("EndError").field(&format_args!("{}", self.error)).finish()
    }
}

impl<S> fmt::Display for EndError<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<S> std::error::Error for EndError<S> {}

impl<S> From<EndError<S>> for Error {
    fn from(error: EndError<S>) -> Self {
        *error.error
    }
}
