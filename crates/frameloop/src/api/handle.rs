mod advance;
mod commands;
mod watch;

use std::any::{Any, TypeId};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::{Arc, Weak};

use tokio::sync::oneshot;

use crate::base::wait::race;
use crate::body::Body;
use crate::link::command::{Command, Reply};
use crate::link::shared::Shared;
use crate::{EndReason, Ending, Error};

/// Controls a loop from any task. It is cheap to clone, and keeps the loop alive.
///
/// A command acts between frames, and answers when it is done, with the [`Status`](crate::Status) as of then. A frame
/// that is due when it arrives runs first, but never more than one.
///
/// # Errors
///
/// Every command fails at once on an ended loop, with [`Error::Fault`] if a fault ended it and [`Error::Ended`]
/// otherwise; and with [`Error::OwnLoop`] in one of the loop's own systems, where it could only deadlock.
///
/// # Cancel safety
///
/// Dropping a command's future harms nothing. The command then acts in full if it had been sent, and otherwise not at
/// all. Up to 64 commands can be waiting for one loop; further callers wait for room.
pub struct Handle<S: ?Sized> {
    keep: Arc<Keep>,
    state: PhantomData<fn(&S)>,
}

/// A handle without the state's type, for code that holds loops of many types. See [`Handle::erase`].
pub type AnyHandle = Handle<dyn Any>;

/// Ends the loop when the last handle lets go of it.
pub(crate) struct Keep(Arc<Shared>);

impl Drop for Keep {
    fn drop(&mut self) {
        self.0.end(EndReason::Dropped);
    }
}

impl<S: ?Sized> Handle<S> {
    pub(crate) fn new(shared: impl FnOnce(Weak<Keep>) -> Shared) -> Self {
        Self::from_keep(Arc::new_cyclic(|keep| Keep(Arc::new(shared(keep.clone())))))
    }

    pub(crate) fn from_keep(keep: Arc<Keep>) -> Self {
        Self { keep, state: PhantomData }
    }

    pub(crate) fn shared(&self) -> &Arc<Shared> {
        &self.keep.0
    }

    /// The loop's name.
    pub fn name(&self) -> &str {
        &self.shared().about.name
    }

    /// A handle to the same loop without the state's type. It has every command but `with` and `update`.
    pub fn erase(&self) -> AnyHandle {
        Handle::from_keep(self.keep.clone())
    }

    /// A handle that does not keep the loop alive, and so can live in its state.
    pub fn downgrade(&self) -> WeakHandle<S> {
        WeakHandle { keep: Arc::downgrade(&self.keep), state: PhantomData }
    }

    /// Asks the loop to end, as [`Loop::shutdown`](crate::Loop::shutdown) does, and returns at once.
    pub fn stop(&self) {
        self.shared().end(EndReason::Shutdown);
    }

    /// Waits until the loop has ended, and its background tasks and end hook are through.
    ///
    /// # Errors
    ///
    /// [`Error::OwnLoop`] in one of the loop's own systems, or in its end hook.
    ///
    /// # Cancel safety
    ///
    /// Cancel safe: it changes nothing.
    pub async fn ended(&self) -> Result<Ending, Error> {
        self.shared().check_outside()?;
        Ok(self.shared().finished().await.clone())
    }

    /// Sends a command, and waits for its answer.
    pub(crate) async fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> Result<T, Error> {
        let shared = self.shared();
        shared.check_outside()?;
        // The control actor gives the room back when it has served the command.
        shared.room.acquire().await.map_err(|_| shared.ended_error())?.forget();
        let (reply, answer) = oneshot::channel();
        shared.about.actors.command(shared.about.id, command(reply));
        self.answer(answer).await
    }

    async fn answer<T>(&self, mut answer: oneshot::Receiver<Result<T, Error>>) -> Result<T, Error> {
        // A message can be stranded in the mailbox of an actor that its runtime drops, so the end counts as an answer.
        let ended = async {
            self.shared().finished().await;
            None
        };
        let early = race(async { (&mut answer).await.ok() }, ended).await;
        early.or_else(|| answer.try_recv().ok()).unwrap_or_else(|| Err(self.shared().ended_error()))
    }

    /// Runs a closure on the loop, between frames.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        name: &'static str,
        call: impl FnOnce(&mut Body) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(|reply| Command::Call(name, Box::new(move |body| drop(reply.send(call(body)))))).await
    }
}

impl AnyHandle {
    /// The typed handle, if the loop's state is an `S`.
    pub fn downcast<S: 'static>(&self) -> Option<Handle<S>> {
        (self.shared().about.state_type == TypeId::of::<S>()).then(|| Handle::from_keep(self.keep.clone()))
    }
}

impl<S> From<Handle<S>> for AnyHandle {
    fn from(handle: Handle<S>) -> Self {
        Self::from_keep(handle.keep)
    }
}

impl<S: ?Sized> Clone for Handle<S> {
    fn clone(&self) -> Self {
        Self::from_keep(self.keep.clone())
    }
}

/// Handles are equal if they control the same loop.
impl<S: ?Sized> PartialEq for Handle<S> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.keep, &other.keep)
    }
}

impl<S: ?Sized> Eq for Handle<S> {}

impl<S: ?Sized> Hash for Handle<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.shared().about.id.hash(state);
    }
}

impl<S: ?Sized> fmt::Debug for Handle<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.name()).finish()
    }
}

/// A handle that does not keep its loop alive. The default one belongs to no loop.
pub struct WeakHandle<S: ?Sized> {
    keep: Weak<Keep>,
    state: PhantomData<fn(&S)>,
}

impl<S: ?Sized> WeakHandle<S> {
    /// A handle, unless the [`Loop`](crate::Loop) and all its handles have been dropped.
    pub fn upgrade(&self) -> Option<Handle<S>> {
        self.keep.upgrade().map(Handle::from_keep)
    }
}

impl<S: ?Sized> Default for WeakHandle<S> {
    fn default() -> Self {
        Self { keep: Weak::new(), state: PhantomData }
    }
}

impl<S: ?Sized> Clone for WeakHandle<S> {
    fn clone(&self) -> Self {
        Self { keep: self.keep.clone(), state: PhantomData }
    }
}

impl<S: ?Sized> fmt::Debug for WeakHandle<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakHandle").finish_non_exhaustive()
    }
}
