use std::any::Any;
use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use crate::base::wait::BoxFuture;
use crate::ports::input::Queue;
use crate::{BoxError, Cause, Place, Tick};

/// A system that can await. The frame waits for it; other loops do not.
///
/// ```
/// use frameloop::{BoxError, System, Tick, async_trait};
///
/// struct Report(tokio::sync::mpsc::Sender<u64>);
///
/// #[async_trait]
/// impl System<u64> for Report {
///     async fn run(&mut self, score: &mut u64, _: &mut Tick) -> Result<(), BoxError> {
///         Ok(self.0.send(*score).await?)
///     }
/// }
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an async system over the state `{S}`",
    note = "implement `frameloop::System<{S}>` for a struct, under `#[frameloop::async_trait]`",
    note = "a closure that does not await goes to `system` or `try_system`, and slow work to `tick.spawn`"
)]
#[async_trait::async_trait]
pub trait System<S>: Send + 'static {
    /// Runs once, in the place that the system was added to.
    ///
    /// The future is dropped at an await if the system's timeout passes, or the grace period of an ending loop.
    ///
    /// # Errors
    ///
    /// An error is a [`Fault`](crate::Fault), as a panic is.
    async fn run(&mut self, state: &mut S, tick: &mut Tick) -> Result<(), BoxError>;
}

#[async_trait::async_trait]
impl<S: Send + 'static> System<S> for Box<dyn System<S>> {
    async fn run(&mut self, state: &mut S, tick: &mut Tick) -> Result<(), BoxError> {
        (**self).run(state, tick).await
    }
}

/// A system's name and place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SystemInfo {
    pub(crate) name: Arc<str>,
    pub(crate) place: Place,
    pub(crate) root: Option<Arc<str>>,
}

impl SystemInfo {
    /// The name: `input:moves` for the handler of the input "moves", and `root/name` inside a root.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its stage or schedule.
    pub fn place(&self) -> &Place {
        &self.place
    }

    /// The name of its [`Root`](crate::Root), if it is in one.
    pub fn root(&self) -> Option<&str> {
        self.root.as_deref()
    }
}

/// A state without its type, so that the actors serve loops of every type with one copy of the code.
pub(crate) type AnyState = dyn Any + Send;

#[inline]
pub(crate) fn typed<S: 'static>(state: &mut AnyState) -> &mut S {
    state.downcast_mut().expect("builders and handles are tied to their state's type")
}

/// A system as it was added to a builder.
pub(crate) struct Declared {
    pub info: SystemInfo,
    pub run: Run,
    /// The input that it handles, if any.
    pub input: Option<Arc<dyn Queue>>,
}

/// The cause is boxed to keep the common result in a register.
pub(crate) type SyncRun = Box<dyn FnMut(&mut AnyState, &mut Tick) -> Result<(), Box<Cause>> + Send>;

pub(crate) enum Run {
    Sync(SyncRun),
    Async(Box<AsyncRun>),
}

pub(crate) struct AsyncRun {
    pub system: Box<dyn AnySystem>,
    pub timeout: Option<Duration>,
}

pub(crate) trait AnySystem: Send {
    fn run<'a>(&'a mut self, state: &'a mut AnyState, tick: &'a mut Tick) -> BoxFuture<'a, Result<(), BoxError>>;
}

impl Run {
    pub fn from_system<S: 'static>(system: impl System<S>, timeout: Option<Duration>) -> Self {
        Self::Async(Box::new(AsyncRun { system: Box::new(Typed(system, PhantomData)), timeout }))
    }

    /// Turns a system over a part of `S` into one over `S`.
    pub fn through<S: 'static, T: Send + 'static>(self, part: impl Fn(&mut S) -> &mut T + Send + 'static) -> Self {
        match self {
            Self::Sync(mut run) => Self::Sync(Box::new(move |state, tick| run(part(typed(state)), tick))),
            Self::Async(run) => {
                let system = Box::new(Mounted { system: run.system, part, types: PhantomData });
                Self::Async(Box::new(AsyncRun { system, timeout: run.timeout }))
            }
        }
    }
}

struct Typed<Y, S>(Y, PhantomData<fn(S)>);

impl<S: 'static, Y: System<S>> AnySystem for Typed<Y, S> {
    fn run<'a>(&'a mut self, state: &'a mut AnyState, tick: &'a mut Tick) -> BoxFuture<'a, Result<(), BoxError>> {
        self.0.run(typed(state), tick)
    }
}

struct Mounted<F, S, T> {
    system: Box<dyn AnySystem>,
    part: F,
    types: PhantomData<fn(S, T)>,
}

impl<S: 'static, T: Send + 'static, F: Fn(&mut S) -> &mut T + Send> AnySystem for Mounted<F, S, T> {
    fn run<'a>(&'a mut self, state: &'a mut AnyState, tick: &'a mut Tick) -> BoxFuture<'a, Result<(), BoxError>> {
        self.system.run((self.part)(typed(state)), tick)
    }
}
