use std::sync::Arc;

use super::{BoxError, Place, Stage, Tick};
use crate::base::wait::BoxFuture;

/// A system that can await. The frame waits for it; other loops do not.
///
/// An `async fn` of the state and the tick is one, and so is an async closure: see
/// [`Builder::async_fn`](crate::Builder::async_fn). Implement this for a system that changes data of its own:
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
    note = "an `async fn(&mut {S}, &mut Tick) -> Result<(), BoxError>` is one, if all that it holds across an await is `Send`",
    note = "`async_fn` takes a closure without types, and names any value that is not `Send`",
    note = "a type of your own implements `frameloop::System<{S}>` under `#[frameloop::async_trait]`",
    note = "a closure that does not await goes to `system` or `try_system`, and slow work to a `Job`"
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

/// Each run calls a clone. That is what lets the future borrow what the closure has captured, and still be `Send`.
#[diagnostic::do_not_recommend]
impl<S, F> System<S> for F
where
    F: AsyncFn(&mut S, &mut Tick) -> Result<(), BoxError> + for<'a> SendFn<'a, S> + Clone + Send + 'static,
{
    fn run<'me, 'state, 'tick, 'run>(
        &'me mut self,
        state: &'state mut S,
        tick: &'tick mut Tick,
    ) -> BoxFuture<'run, Result<(), BoxError>>
    where
        'me: 'run,
        'state: 'run,
        'tick: 'run,
    {
        self.clone().start(state, tick)
    }
}

/// An async function whose future is `Send`, which Rust has no bound for yet. It cannot be named from outside.
pub trait SendFn<'a, S> {
    fn start(self, state: &'a mut S, tick: &'a mut Tick) -> BoxFuture<'a, Result<(), BoxError>>;
}

impl<'a, S: 'a, F, R> SendFn<'a, S> for F
where
    F: FnOnce(&'a mut S, &'a mut Tick) -> R,
    R: Future<Output = Result<(), BoxError>> + Send + 'a,
{
    fn start(self, state: &'a mut S, tick: &'a mut Tick) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(self(state, tick))
    }
}

/// A system's name and place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SystemInfo {
    id: SystemId,
    name: Arc<str>,
    place: Place,
    root: Option<Arc<str>>,
}

impl SystemInfo {
    /// The name: `input:moves` for the handler of the input "moves", `answer:ranks` for that of the job "ranks",
    /// `controls:sticks` for that of the step input "sticks", and `root/name` inside a root.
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

impl SystemInfo {
    pub(crate) fn new(name: &str, place: Place, root: Option<Arc<str>>) -> Self {
        Self { id: SystemId::of(name), name: name.into(), place, root }
    }

    pub(crate) fn id(&self) -> SystemId {
        self.id
    }

    /// What costs and health call the look that a loop's listeners take at its state, at the end of After.
    pub(crate) fn review() -> Self {
        Self::new("checksum", Stage::After.into(), None)
    }
}

/// Tells a loop's systems apart. It comes from the name alone, so it stays when systems are added, moved or reordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct SystemId(u64);

impl SystemId {
    /// That of a tick which no loop made.
    pub const NONE: Self = Self(0);

    /// 64-bit FNV-1a, with the lowest bit set.
    pub fn of(name: &str) -> Self {
        let mut hash: u64 = 0xcbf2_9ce4_8422_2325;
        for byte in name.bytes() {
            hash = (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
        Self(hash.rotate_left(32) | 1)
    }
}
