// rustdoc lists the methods in this order.
mod basics;

mod advance;
mod commands;
mod ports;
mod watch;

use std::any::{Any, TypeId};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::marker::PhantomData;
use std::sync::{Arc, Weak};
use std::time::Duration;

use crate::base::shield::shield;
use crate::link::{Command, KeepAlive, Link, Reply};
use crate::model::{EndReason, Error};
use crate::sim::Sim;

/// Controls a loop from any task. It is cheap to clone, and keeps the loop alive.
///
/// A command acts between frames, and answers when it is done, with the [`Status`](crate::Status) as of then. A frame
/// that is due when it arrives runs first, but never more than one, so overload starves no command. One that arrives
/// during an advance waits for its end, except in [`advance_frames`](Self::advance_frames). The methods that are not
/// async never wait in a queue.
///
/// The methods are listed by task: [the basics](#the-basics), [the state](#reading-and-changing-the-state),
/// [stepping](#stepping-and-waiting), [settings](#further-settings), [ports](#ports) and [watching](#watching-and-measuring). The
/// feature `replay` adds snapshots, recordings and rewinds.
///
/// # Errors
///
/// Every command fails at once on an ended loop, with [`Error::Fault`] if a fault ended it and [`Error::Ended`]
/// otherwise; and with [`Error::OwnLoop`] in one of the loop's own systems, where it could only deadlock.
///
/// A system may await another loop. A cycle through a second loop or task cannot be detected, and lasts until a
/// system's timeout or a shutdown breaks it.
///
/// # Cancel safety
///
/// Dropping a command's future harms nothing. The command then acts in full if it had been sent, and otherwise not at
/// all. Up to 64 commands can be waiting for one loop; further callers wait for room.
pub struct Handle<S: ?Sized> {
    pub(super) keep_alive: KeepAlive,
    state: PhantomData<fn(&S)>,
}

/// A handle without the state's type, for code that holds loops of many types. See [`Handle::erase`].
pub type AnyHandle = Handle<dyn Any>;

/// # Other forms of a handle, and abandoning a loop
impl<S: ?Sized> Handle<S> {
    pub(super) fn new(keep_alive: KeepAlive) -> Self {
        Self { keep_alive, state: PhantomData }
    }

    pub(crate) fn link(&self) -> &Arc<Link> {
        &self.keep_alive
    }

    /// The loop's name.
    pub fn name(&self) -> &str {
        self.link().name()
    }

    /// A handle to the same loop without the state's type. It has every command but `with` and `update`.
    pub fn erase(&self) -> AnyHandle {
        Handle::new(self.keep_alive.clone())
    }

    /// A handle that does not keep the loop alive, and so can live in its state.
    pub fn downgrade(&self) -> WeakHandle<S> {
        WeakHandle { link: Arc::downgrade(self.link()), state: PhantomData }
    }

    /// Like [`stop`](Self::stop), for a loop whose match has gone on elsewhere: it is not saved at its end, and its jobs
    /// are cancelled. Its end hooks run, and can tell by [`EndReason::Abandoned`].
    ///
    /// It overrides an earlier stop, until the loop has closed and begun to save. A loop with a
    /// [gate](crate::Builder::gate) starts no further frame, even if the gate opens.
    pub fn abandon(&self) {
        self.link().end(EndReason::Abandoned);
    }

    /// Sends a command, and waits for its answer.
    pub(crate) async fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> Result<T, Error> {
        shield(self.link().ask(command)).await
    }

    /// Runs a closure on the loop and its clock's reading, between frames.
    pub(crate) async fn call<T: Send + 'static>(
        &self,
        name: &'static str,
        call: impl FnOnce(&mut Sim, Duration) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(|reply| Command::call(name, |_| false, call, reply)).await
    }

    /// The same on another thread, for a closure that encodes or decodes the state.
    #[cfg(feature = "replay")]
    pub(crate) async fn call_slowly<T: Send + 'static>(
        &self,
        name: &'static str,
        call: impl FnOnce(&mut Sim, Duration) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.ask(|reply| Command::call(name, |_| true, call, reply)).await
    }
}

impl AnyHandle {
    /// The typed handle, if the loop's state is an `S`.
    pub fn downcast<S: 'static>(&self) -> Option<Handle<S>> {
        (self.link().about.state_type == TypeId::of::<S>()).then(|| Handle::new(self.keep_alive.clone()))
    }
}

impl<S> From<Handle<S>> for AnyHandle {
    fn from(handle: Handle<S>) -> Self {
        Self::new(handle.keep_alive)
    }
}

impl<S: ?Sized> Clone for Handle<S> {
    fn clone(&self) -> Self {
        Self::new(self.keep_alive.clone())
    }
}

/// Handles are equal if they control the same loop.
impl<S: ?Sized> PartialEq for Handle<S> {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(self.link(), other.link())
    }
}

impl<S: ?Sized> Eq for Handle<S> {}

impl<S: ?Sized> Hash for Handle<S> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.link().about.id.hash(state);
    }
}

impl<S: ?Sized> fmt::Debug for Handle<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Handle").field(&self.name()).finish()
    }
}

/// A handle that does not keep its loop alive. The default one belongs to no loop.
pub struct WeakHandle<S: ?Sized> {
    link: Weak<Link>,
    state: PhantomData<fn(&S)>,
}

impl<S: ?Sized> WeakHandle<S> {
    /// A handle, unless the [`Loop`](crate::Loop) and all its handles have been dropped.
    pub fn upgrade(&self) -> Option<Handle<S>> {
        self.link.upgrade().and_then(KeepAlive::join).map(Handle::new)
    }
}

impl<S: ?Sized> Default for WeakHandle<S> {
    fn default() -> Self {
        Self { link: Weak::new(), state: PhantomData }
    }
}

impl<S: ?Sized> Clone for WeakHandle<S> {
    fn clone(&self) -> Self {
        Self { link: self.link.clone(), state: PhantomData }
    }
}

impl<S: ?Sized> fmt::Debug for WeakHandle<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WeakHandle").finish_non_exhaustive()
    }
}
