//! Starting a set of actors, the way in to it, and its exit.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::runtime;
use tokio::sync::mpsc::error::SendError;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::alarm::{Alarm, Pacing};
use super::balance::Balancer;
use super::clock::Clock;
use super::control::{Control, Luggage, Message, Move};
use super::meter::{Meter, Tally};
use super::stage::{Onward, StageActor};
use super::supervisor::{Supervisor, is_actor_panicking};
use super::threads::Threads;
use crate::base::fence;
use crate::base::time::Origin;
use crate::base::wait::BoxFuture;
use crate::driver::Driver;
use crate::link::{Command, Home};
use crate::model::{EndReason, Error, Stage};

/// A set of actors that has been started.
pub(crate) struct Actors {
    pub open: Arc<OpenSet>,
    pub exit: Exit,
}

/// Keeps a set of actors open for new loops. Without it, they exit after their last loop.
pub(crate) struct OpenSet {
    pub(super) set: Arc<Set>,
}

/// The end of all six tasks.
pub(crate) enum Exit {
    Task(JoinHandle<Option<()>>),
    Thread(oneshot::Receiver<()>),
}

pub(super) struct Set {
    origin: Origin,
    pub control: mpsc::UnboundedSender<Message>,
    runtime: runtime::Handle,
    /// The nanoseconds of each second that the loops here are likely to take.
    load: AtomicU64,
    moves_loops: bool,
    supervisor: Arc<Supervisor>,
}

/// What a set shares with others.
pub(super) struct Outfit {
    pub tally: Option<Tally>,
    pub threads: Threads,
    /// Set if its loops may be moved unasked.
    pub balancer: Option<Balancer>,
}

pub(super) fn current_runtime() -> Result<runtime::Handle, Error> {
    runtime::Handle::try_current()
        .map_err(|_| Error::NoRuntime { needs: "a tokio runtime: spawn the loop from inside one" })
}

impl Actors {
    /// Starts six tasks for one loop, on the current runtime.
    pub fn start(pacing: Pacing, tally: Option<Tally>) -> Result<Self, Error> {
        Self::start_with(pacing, Outfit { tally, threads: Threads::pool(1), balancer: None })
    }

    pub(super) fn start_with(pacing: Pacing, Outfit { tally, threads, balancer }: Outfit) -> Result<Self, Error> {
        let (runtime, moves_loops) = (current_runtime()?, balancer.is_some());
        let (origin, supervisor) = (Origin::now(), Supervisor::new());
        let alarm = Alarm::new(origin, pacing)?;
        let (control, control_mailbox) = mpsc::unbounded_channel();
        let (clock, clock_mailbox) = mpsc::unbounded_channel();

        let mut tasks = Vec::with_capacity(5);
        let mut onward = Onward::Clock(clock.clone());
        for stage in Stage::ALL.into_iter().rev() {
            let (sender, mailbox) = mpsc::unbounded_channel();
            let onward = std::mem::replace(&mut onward, Onward::Stage(sender));
            let actor = StageActor {
                stage,
                origin,
                mailbox,
                onward,
                threads: threads.clone(),
                supervisor: supervisor.tripwire(),
            };
            tasks.push(supervisor.spawn(&runtime, actor.run()));
        }
        let actor =
            Clock::new(supervisor.tripwire(), origin, clock_mailbox, onward, control.clone(), alarm, Meter::new(tally));
        tasks.push(supervisor.spawn(&runtime, actor.run(balancer)));
        let last =
            supervisor.spawn(&runtime, Control::new(origin, control_mailbox, clock, supervisor.tripwire()).run(tasks));

        let set = Arc::new(Set { origin, control, runtime, load: AtomicU64::new(0), moves_loops, supervisor });
        Ok(Self { open: Arc::new(OpenSet { set }), exit: Exit::Task(last) })
    }

    /// Starts them on a new thread, which ends when they do.
    pub fn start_on_thread(pacing: Pacing, tally: Option<Tally>) -> Result<Self, Error> {
        let (started, start) = std::sync::mpsc::sync_channel(1);
        let (exited, exit) = oneshot::channel::<()>();
        let serve = move || {
            let (errands, mut mailbox) = mpsc::unbounded_channel();
            let outfit = Outfit { tally, threads: Threads::Own(errands), balancer: None };
            let runtime = runtime::Builder::new_current_thread().enable_all().build();
            let owned = runtime.map_err(Error::io("build a runtime")).and_then(|runtime| {
                let actors = runtime.block_on(async { Self::start_with(pacing, outfit) })?;
                Ok((runtime, actors))
            });
            match owned {
                Ok((runtime, Self { open, exit })) => {
                    drop(started.send(Ok(open)));
                    // The stage actors hold the senders.
                    while let Some(errand) = runtime.block_on(mailbox.recv()) {
                        let _runtime = runtime.enter();
                        errand();
                    }
                    runtime.block_on(exit.wait());
                    drop(exited);
                }
                Err(error) => drop(started.send(Err(error))),
            }
        };
        std::thread::Builder::new().name("frameloop".into()).spawn(serve).map_err(Error::io("start a thread"))?;
        let open = start.recv().unwrap_or(Err(Error::Ended { reason: EndReason::RuntimeGone }))?;
        Ok(Self { open, exit: Exit::Thread(exit) })
    }
}

impl Exit {
    pub fn is_over(&self) -> bool {
        matches!(self, Self::Task(task) if task.is_finished())
    }

    pub async fn wait(self) {
        match self {
            Self::Task(task) => drop(task.await),
            Self::Thread(exited) => drop(exited.await),
        }
    }
}

impl OpenSet {
    pub fn home(&self) -> Arc<dyn Home> {
        self.set.clone()
    }

    pub fn load(&self) -> u64 {
        self.set.load.load(Ordering::Relaxed)
    }

    pub fn has_failed(&self) -> bool {
        self.set.supervisor.has_failed()
    }

    /// Hands the loop back if the actors are gone. They wait for `chore` before they exit.
    pub fn start_loop(&self, driver: Box<Driver>, chore: Option<BoxFuture<'static, ()>>) -> Result<(), Box<Driver>> {
        match self.set.control.send(Message::Arrive(driver, Luggage { commands: Box::default(), chore })) {
            Err(SendError(Message::Arrive(driver, _))) => Err(driver),
            _ => Ok(()),
        }
    }

    /// Moves one of these actors' loops, between two of its frames, to others on the same runtime. The answer is an
    /// error if it did not move.
    pub fn move_loop(&self, loop_id: u64, to: Arc<Self>) -> oneshot::Receiver<()> {
        let (done, moved) = oneshot::channel();
        drop(self.set.control.send(Message::Move(loop_id, Box::new(Move { to, done }))));
        moved
    }
}

impl Drop for OpenSet {
    fn drop(&mut self) {
        drop(self.set.control.send(Message::Close));
    }
}

impl Home for Set {
    fn command(&self, loop_id: u64, command: Box<Command>) -> Result<(), Box<Command>> {
        match self.control.send(Message::Command(loop_id, command)) {
            Err(SendError(Message::Command(_, command))) => Err(command),
            _ => Ok(()),
        }
    }

    fn signal(&self, loop_id: u64) {
        drop(self.control.send(Message::Signal(loop_id)));
    }

    fn reweigh(&self, old: u64, new: u64) {
        self.load.fetch_add(new.wrapping_sub(old), Ordering::Relaxed);
    }

    fn moves_loops(&self) -> bool {
        self.moves_loops
    }

    fn runtime(&self) -> &runtime::Handle {
        &self.runtime
    }

    fn now(&self) -> Instant {
        // A handle can be dropped where no runtime can be entered: while its thread's locals are being destroyed, and
        // inside `tokio::spawn`, if that runtime is shutting down. Only a panic tells of the second.
        let enters = match runtime::Handle::try_current() {
            Ok(current) => current.id() != self.runtime.id(),
            Err(error) => !error.is_thread_local_destroyed(),
        };
        let _runtime = enters.then(|| fence::catch(|| self.runtime.enter()));
        Instant::now()
    }

    fn origin(&self) -> Origin {
        self.origin
    }

    fn why_gone(&self) -> EndReason {
        if self.supervisor.has_failed() || is_actor_panicking() {
            EndReason::ActorPanicked
        } else {
            EndReason::RuntimeGone
        }
    }
}
