mod requests;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use self::requests::{JobWork, OpenRequests};
use super::base::MAX_CAPACITY;
use super::{Handler, Port, SendError};
use crate::base::fence::{self, lock};
use crate::model::{BoxError, Cause, Codec, JobError, Tick, typed};

/// Slow work, such as a database call or a path search, whose answer comes back in a known step. A system
/// [`start`](Self::start)s it with a request `Q`, and the handler given to
/// [`Builder::on_answer`](crate::Builder::on_answer) gets that request with its answer `A`, exactly once.
///
/// - The work runs off the frame, and goes on in a pause. Its error, panic or timeout is an answer, and no fault.
/// - Answers are recorded, and a replay runs no work.
/// - A snapshot holds the open requests and does not wait for them. A restore starts them again, so **the work must
///   bear repeating.**
/// - An ending loop gives the work its grace period, and handles no more answers. If the loop is to go on from a
///   snapshot, the work is cancelled at once.
///
/// ```
/// use frameloop::{Job, Loop, Stage};
///
/// # async fn look_up(_: u32) -> std::io::Result<u32> { Ok(1) }
/// let ranks = Job::new("ranks", 8, |player: u32| async move { Ok(look_up(player).await?) });
/// let builder = Loop::builder(None)
///     .on_answer(Stage::Fixed, &ranks, |best, _player, rank, _| *best = rank.ok())
///     .try_system(Stage::Fixed, "ask", move |_, tick| {
///         if tick.number() == 1 {
///             ranks.start(tick, 21)?;
///         }
///         Ok(())
///     });
/// ```
pub struct Job<Q, A> {
    requests: Arc<OpenRequests<Q, A>>,
}

/// An answer as a recording holds it, with the number of its request.
pub(crate) type JobAnswer<A> = (u64, Result<A, JobError>);

/// How a job's requests are saved, and how its answers are recorded.
pub(crate) type JobCodecs = Option<(Codec, Codec)>;

impl<Q: Clone + Send + 'static, A: Send + 'static> Job<Q, A> {
    /// A job whose work is async. Up to `limit` requests can be open: started, and with their answers not yet handled.
    /// [`spawn`](crate::Builder::spawn) refuses a limit that is not from 1 to 16,777,216.
    ///
    /// A restore takes all the requests that were saved, even past a limit that has been lowered.
    pub fn new<F>(name: impl AsRef<str>, limit: usize, work: impl Fn(Q) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<A, BoxError>> + Send + 'static,
    {
        Self::of_async(name.as_ref(), limit, None, work)
    }

    /// Like [`new`](Self::new), for work that blocks or computes. It runs on tokio's blocking pool, where nothing can
    /// cancel it: after a timeout it runs on, and its result is dropped. It takes at most `limit` threads even so.
    pub fn blocking(
        name: impl AsRef<str>,
        limit: usize,
        work: impl Fn(Q) -> Result<A, BoxError> + Send + Sync + 'static,
    ) -> Self {
        Self::of_blocking(name.as_ref(), limit, None, work)
    }

    pub(crate) fn of_async<F>(
        name: &str,
        limit: usize,
        codecs: JobCodecs,
        work: impl Fn(Q) -> F + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<A, BoxError>> + Send + 'static,
    {
        let work: JobWork<Q, A> = Box::new(move |request| {
            let work = work(request);
            Box::pin(async { work.await.map_err(Cause::from_error) })
        });
        Self { requests: Arc::new(OpenRequests::new(name, limit, codecs, work)) }
    }

    pub(crate) fn of_blocking(
        name: &str,
        limit: usize,
        codecs: JobCodecs,
        work: impl Fn(Q) -> Result<A, BoxError> + Send + Sync + 'static,
    ) -> Self {
        // Work that has timed out keeps its thread, so the limit on requests alone would not bound the threads.
        let work = Arc::new(work);
        let threads = Arc::new(Semaphore::new(limit.min(MAX_CAPACITY)));
        let work: JobWork<Q, A> = Box::new(move |request| {
            let work = work.clone();
            let threads = threads.clone();
            Box::pin(async {
                let thread = threads.acquire_owned().await;
                let running = tokio::task::spawn_blocking(move || {
                    let _thread = thread;
                    fence::catch(|| work(request))
                });
                match running.await {
                    Ok(done) => done?.map_err(Cause::from_error),
                    // The runtime is shutting down, and this task is next.
                    Err(_) => std::future::pending().await,
                }
            })
        });
        Self { requests: Arc::new(OpenRequests::new(name, limit, codecs, work)) }
    }

    /// Cancels work that takes over this much real time, and answers [`JobError::TimedOut`]. It holds for all clones.
    /// By default there is no time limit.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        *lock(&self.requests.timeout) = Some(timeout);
        self
    }

    /// The name that it was made with.
    pub fn name(&self) -> &str {
        &self.requests.base.name
    }

    /// How many requests are open.
    pub fn open_requests(&self) -> usize {
        self.requests.depth()
    }

    /// Starts the work for this request, and never waits. With a [hand-made tick](Tick::new), the request only counts
    /// as [open](Self::open_requests).
    ///
    /// # Errors
    ///
    /// Hands the request back if the limit is reached, which is counted in the status, and is so in a replay too; or if
    /// the tick's loop has no handler for this job.
    pub fn start(&self, tick: &mut Tick, request: Q) -> Result<(), SendError<Q>> {
        self.requests.start(tick, request)
    }

    pub(crate) fn port(&self) -> Arc<dyn Port> {
        self.requests.clone()
    }

    pub(crate) fn handled_by<S: 'static>(
        &self,
        mut handler: impl FnMut(&mut S, Q, Result<A, JobError>, &mut Tick) -> Result<(), BoxError> + Send + 'static,
    ) -> Handler {
        let requests = self.requests.clone();
        Box::new(move |state, tick, feed| {
            let Some((number, answer)) = feed.next(|until| requests.next_answer(until)) else { return Ok(()) };
            let Some(request) = requests.settle(number) else {
                if let Some(tap) = &mut feed.tap {
                    tap.misfit();
                }
                return Ok(());
            };
            Ok(handler(typed(state), request, answer, tick).map_err(Cause::from_error)?)
        })
    }
}

impl<Q, A> Clone for Job<Q, A> {
    fn clone(&self) -> Self {
        Self { requests: self.requests.clone() }
    }
}

impl<Q, A> fmt::Debug for Job<Q, A> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Job").field(&self.requests.base.name).finish()
    }
}
