use std::any::Any;
use std::fmt;
use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use super::AnyHandle;
use crate::actors::{Group, GroupRules, OpenLine, Tally};
use crate::base::fence::lock;
use crate::base::shield::shield;
use crate::link::{KeepAlive, Registry};
use crate::model::{EndReason, Error, HostStats, Pacing, Status, check_range};

/// The loops of a clock are numbered in 32 bits, and memory gives out long before this.
const MAX_LOOPS: usize = 100_000_000;

/// All that the process keeps for systems that block.
const MAX_BLOCKING_THREADS: usize = 512;

/// Actors shared by many loops, of any state types. See [`Builder::spawn_on`](crate::Builder::spawn_on).
///
/// It lists, limits, measures and ends its loops together. Those that are due wait in one line, and any free worker thread
/// takes the next batch of them. Each loop keeps its own time, and a fault, an await or a hang in one holds up no other.
///
/// A host is cheap to clone. It does not keep its loops alive, and they outlive it if it is dropped.
///
/// ```
/// use frameloop::{Host, Loop};
///
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), frameloop::Error> {
/// let host = Host::builder().max_loops(10_000).build()?;
/// let room = Loop::builder(0_u64).name("room-1").spawn_on(&host)?;
///
/// host.pause_all().await?;
/// assert!(host.find("room-1").is_some_and(|room| room.status().is_paused()));
/// host.shutdown().await?;
/// assert_eq!(room.join().await?, 0);
/// # Ok(()) }
/// ```
///
/// # How loops share the actors
///
/// This and the next section also hold for the loops of a plain [`spawn`](crate::Builder::spawn).
///
/// A clock sends the loops that are due through a ring of four stage actors, first come, first served, in batches of up
/// to 128 loops or about 125 µs of work. Rings are started as they are needed: up to three for every two worker
/// threads, and one more for each that is stuck.
///
/// - A loop whose async system waits for longer than one yield leaves its batch. When its wait is over, it goes to the
///   head of the line.
/// - A frame with many steps leaves its batch after a millisecond, and lets other tasks run between steps.
/// - Loops whose frames cost 500 µs or more take every other batch at most, so a light loop waits for one of them and
///   not for a whole run.
/// - A runtime with more than eight workers gets a line, with its own control actor and clock, for every eight. A new
///   loop joins the shortest, and stays there. The rings of every line run on any thread.
///
/// # When a system blocks
///
/// A system that blocks, or never returns, costs one worker thread. While the runtime has another, every other loop
/// goes on within 50 ms, and so do tokio's timers. The same holds for a condition, a publisher, and a closure given to
/// `with` or `update`. A system may block on another loop, and gets its answer.
///
/// When a system has held its batch for 10 to 16 ms, the clock takes the other loops back and sends them through
/// another ring, each from the stage that it has come to. One thread in the process, the watchdog, wakes the clock for
/// that, since tokio's timers can stop with a worker. It sleeps while the loops do. A runtime with one worker has no
/// watchdog, so there is none under paused time.
///
/// A system that keeps its thread for 25 ms is named in the log and in [`Health::blocker`](crate::Health::blocker). Its
/// loop's stages then run on [other threads](HostBuilder::blocking_threads), until it has gone 5 s without a block.
/// That never happens under paused time. A light loop's systems are timed in every frame only for two minutes after it
/// was in a slow batch, so the first block may go unnamed, and so may blocks that are further apart than that.
///
/// tokio keeps two kinds of task with a worker that is blocked: the last that it woke, and those that yielded on it.
/// frameloop frees its own tasks, and those that its ports wake. A task that a system has woken through a channel of
/// yours can wait for as long as the block lasts.
#[derive(Clone)]
pub struct Host(Arc<Inner>);

struct Inner {
    actors: Arc<Group>,
    registry: Arc<Registry>,
    tally: Tally,
    shared: Mutex<Vec<Arc<dyn Any + Send + Sync>>>,
}

/// Describes a [`Host`].
#[derive(Clone, Debug)]
#[must_use = "a builder does nothing until it is built"]
pub struct HostBuilder {
    rules: GroupRules,
    max_loops: usize,
}

impl HostBuilder {
    /// Chooses how the host waits for deadlines.
    pub fn pacing(self, pacing: Pacing) -> Self {
        Self { rules: GroupRules { pacing, ..self.rules }, ..self }
    }

    /// Makes the host refuse a new loop while it has this many. The default, and the most, is 100,000,000.
    pub fn max_loops(self, max_loops: usize) -> Self {
        Self { max_loops, ..self }
    }

    /// Sets how many threads the loops that block may take at once, from 1 to 512. Beyond that they wait for each
    /// other. The default is 64, which is also what the plain loops of a runtime share.
    pub fn blocking_threads(self, blocking_threads: usize) -> Self {
        Self { rules: GroupRules { blocking_threads, ..self.rules }, ..self }
    }

    /// Starts the host's actors on the current runtime.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, or there is no tokio runtime with the drivers that the pacing needs.
    pub fn build(self) -> Result<Host, Error> {
        check_range("max_loops", self.max_loops, 0, MAX_LOOPS)?;
        check_range("blocking_threads", self.rules.blocking_threads, 1, MAX_BLOCKING_THREADS)?;
        let host = self.unstarted();
        host.shortest_line()?;
        Ok(host)
    }

    fn unstarted(self) -> Host {
        let registry = Arc::new(Registry::new(self.max_loops));
        let tally = Tally::default();
        let actors = Group::new(self.rules, Some(tally.clone()));
        Host(Arc::new(Inner { actors, registry, tally, shared: Mutex::default() }))
    }
}

impl Host {
    /// A host with the default settings, on the current runtime; outside one, on that of its first loop.
    pub fn new() -> Self {
        let host = Self::builder().unstarted();
        // If this fails it is tried again, and reported, when a loop is spawned.
        host.shortest_line().ok();
        host
    }

    /// Starts to describe a host.
    pub fn builder() -> HostBuilder {
        HostBuilder { rules: GroupRules::default(), max_loops: MAX_LOOPS }
    }

    /// The loops, oldest first. Each handle keeps its loop alive, so do not keep the list.
    pub fn loops(&self) -> Vec<AnyHandle> {
        self.registry().all().into_iter().filter_map(KeepAlive::join).map(AnyHandle::new).collect()
    }

    /// The loop of this name.
    pub fn find(&self, name: &str) -> Option<AnyHandle> {
        KeepAlive::join(self.registry().find(name)?).map(AnyHandle::new)
    }

    /// The last statuses of the latest 64 loops that a fault has ended, oldest first. Such a loop is no longer listed.
    pub fn failed_loops(&self) -> Vec<Status> {
        self.registry().failed()
    }

    /// How many loops there are, counting those that are still ending.
    pub fn len(&self) -> usize {
        self.registry().len()
    }

    /// Whether there is no loop.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether [`shutdown`](Self::shutdown) has been called.
    pub fn is_shut_down(&self) -> bool {
        self.registry().is_closed()
    }

    /// Counts, lateness and frame costs of all the host's loops, since it started.
    pub fn stats(&self) -> HostStats {
        lock(&self.0.tally).clone()
    }

    /// Pauses every loop that is there now, all at once, and returns how many. Those that end meanwhile are left out.
    ///
    /// # Errors
    ///
    /// [`Error::OwnLoop`], before any is paused, in a system of one of the host's loops.
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, some loops may be paused and others not.
    pub async fn pause_all(&self) -> Result<usize, Error> {
        self.command_all(|handle| async move { handle.pause().await }).await
    }

    /// Resumes every loop that is there now, whoever paused it, and returns how many.
    ///
    /// # Errors
    ///
    /// As [`pause_all`](Self::pause_all).
    ///
    /// # Cancel safety
    ///
    /// If the future is dropped, some loops may be resumed and others not.
    pub async fn resume_all(&self) -> Result<usize, Error> {
        self.command_all(|handle| async move { handle.resume().await }).await
    }

    async fn command_all<F>(&self, command: impl Fn(AnyHandle) -> F) -> Result<usize, Error>
    where
        F: Future<Output = Result<Status, Error>>,
    {
        let loops = self.loops();
        for handle in &loops {
            handle.link().check_outside()?;
        }
        // Every command is sent before any answer is awaited, so that a stuck loop holds up no other.
        let mut done = 0;
        let mut waiting = Vec::new();
        for handle in loops {
            let mut answer = Box::pin(tokio::task::unconstrained(command(handle)));
            match poll_fn(|cx| Poll::Ready(answer.as_mut().poll(cx))).await {
                Poll::Ready(answer) => done += usize::from(answer.is_ok()),
                Poll::Pending => waiting.push(answer),
            }
            tokio::task::coop::consume_budget().await;
        }
        for answer in waiting {
            done += usize::from(answer.await.is_ok());
        }
        Ok(done)
    }

    /// Refuses new loops, ends all the others gracefully and at once, and waits for their end hooks and for the
    /// actors. Each [`Loop`](crate::Loop) still hands its state back through `join`.
    ///
    /// # Errors
    ///
    /// [`Error::OwnLoop`], before any is ended, in a system or end hook of one of the host's loops.
    ///
    /// [`Error::NotSaved`], once all have ended. It names each loop whose `save_on_end` has failed since the host
    /// started, and each that had a fault during the shutdown and so was not saved.
    ///
    /// # Cancel safety
    ///
    /// Once polled, the loops end even if the future is dropped. Call it again to wait for them.
    pub async fn shutdown(&self) -> Result<(), Error> {
        for link in self.registry().all() {
            link.check_outside()?;
        }
        self.registry().close();
        let loops = self.registry().all();
        for link in &loops {
            // A keeper has the match go on elsewhere, and must be able to tell that from a stop.
            link.end(if link.about.keeper.is_some() { EndReason::HandedOver } else { EndReason::Shutdown });
        }
        shield(async {
            for link in loops {
                link.life.finished().await;
            }
            self.0.actors.close().await;
        })
        .await;
        self.registry().check_saved()
    }

    pub(super) fn shortest_line(&self) -> Result<Arc<OpenLine>, Error> {
        self.0.actors.shortest_line()
    }

    pub(super) fn pacing(&self) -> Pacing {
        self.0.actors.rules.pacing
    }

    pub(super) fn tally(&self) -> Tally {
        self.0.tally.clone()
    }

    pub(super) fn registry(&self) -> &Arc<Registry> {
        &self.0.registry
    }
}

/// # For libraries
impl Host {
    /// The host's one value of this type, which is made when it is first asked for. There the
    /// [attachments](crate::Attachment) of its loops can leave what must outlast them.
    pub fn shared<T: Default + Send + Sync + 'static>(&self) -> Arc<T> {
        let new = Arc::<T>::default();
        let mut shared = lock(&self.0.shared);
        let found = shared.iter().find_map(|value| value.clone().downcast().ok());
        found.unwrap_or_else(|| {
            shared.push(new.clone());
            new
        })
    }
}

impl Default for Host {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Host").field("loops", &self.len()).field("pacing", &self.pacing()).finish_non_exhaustive()
    }
}
