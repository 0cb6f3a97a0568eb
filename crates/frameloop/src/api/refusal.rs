//! The two errors that hand a state back.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::model::{AnyValue, Error};

/// A loop ended badly. This is `Send + Sync + Debug` whatever the state is, and still gives the state back.
pub struct EndError<S> {
    error: Box<Error>,
    /// Never locked: the mutex only makes the error `Sync`.
    state: Mutex<Option<Box<S>>>,
}

impl<S> EndError<S> {
    pub(super) fn new(error: Error, state: Option<Box<S>>) -> Self {
        Self { error: Box::new(error), state: Mutex::new(state) }
    }

    /// The state as the loop left it, perhaps half updated; or `None` if it went down with the runtime.
    pub fn into_state(self) -> Option<S> {
        self.state.into_inner().unwrap_or_else(PoisonError::into_inner).map(|state| *state)
    }
}

/// A loop was not spawned. This is `Send + Sync + Debug` whatever the state is, and gives the state back.
pub struct SpawnError<S> {
    error: Box<Error>,
    /// Never locked: the mutex only makes the error `Sync`.
    state: Mutex<Box<S>>,
}

impl<S> SpawnError<S> {
    pub(super) fn new(error: Error, state: Option<Box<AnyValue>>) -> Self
    where
        S: 'static,
    {
        let state = state.and_then(|state| state.downcast().ok()).expect("a loop that never ran has its state");
        Self { error: Box::new(error), state: Mutex::new(state) }
    }

    /// The builder's state; or a snapshot's, if that had already taken its place.
    pub fn into_state(self) -> S {
        *self.state.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

macro_rules! errors_with_a_state {
    ($($name:ident),*) => {$(
        impl<S> $name<S> {
            /// What went wrong. It is also the [`source`](std::error::Error::source).
            pub fn error(&self) -> &Error {
                &self.error
            }
        }

        impl<S> fmt::Debug for $name<S> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&format_args!("{}", self.error)).finish()
            }
        }

        impl<S> fmt::Display for $name<S> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.error.fmt(f)
            }
        }

        impl<S> std::error::Error for $name<S> {
            fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
                Some(&*self.error)
            }
        }

        impl<S> From<$name<S>> for Error {
            fn from(error: $name<S>) -> Self {
                *error.error
            }
        }
    )*};
}

errors_with_a_state!(EndError, SpawnError);
