//! Starting the actors of one line of loops, the way in to them, and their exit.

use std::sync::Arc;

use tokio::runtime;
use tokio::sync::mpsc::error::SendError;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::alarm::{Alarm, Pacing};
use super::clock::Clock;
use super::control::{Control, Message};
use super::meter::{Meter, Tally};
use super::rings::Rings;
use super::stage::Surroundings;
use super::supervisor::{Supervisor, is_actor_panicking};
use super::threads::Threads;
use super::watchdog::Watch;
use crate::base::fence;
use crate::base::time::Origin;
use crate::base::wait::BoxFuture;
use crate::base::woken;
use crate::driver::Driver;
use crate::link::{Command, Home};
use crate::model::{EndReason, Error};

/// A line's actors, which have been started.
pub(crate) struct Actors {
    pub open: Arc<OpenLine>,
    pub exit: Exit,
}

/// Keeps a line open for new loops. Without it, the actors exit after their last loop.
pub(crate) struct OpenLine {
    line: Arc<Line>,
}

/// The end of all their tasks.
pub(crate) enum Exit {
    Task(JoinHandle<Option<()>>),
    Thread(oneshot::Receiver<()>),
}

struct Line {
    origin: Origin,
    control: mpsc::UnboundedSender<Message>,
    runtime: runtime::Handle,
    supervisor: Arc<Supervisor>,
}

pub(super) fn current_runtime() -> Result<runtime::Handle, Error> {
    runtime::Handle::try_current()
        .map_err(|_| Error::NoRuntime { needs: "a tokio runtime: spawn the loop from inside one" })
}

impl Actors {
    /// Starts them for one loop, on the current runtime.
    pub fn start(pacing: Pacing, tally: Option<Tally>) -> Result<Self, Error> {
        Self::start_with(pacing, tally, Threads::pool(1))
    }

    pub(super) fn start_with(pacing: Pacing, tally: Option<Tally>, threads: Threads) -> Result<Self, Error> {
        let runtime = current_runtime()?;
        let workers = runtime.metrics().num_workers();
        let (origin, supervisor) = (Origin::now(), Supervisor::new(workers > 1));
        let alarm = Alarm::new(origin, pacing)?;
        let (control, control_mailbox) = mpsc::unbounded_channel();
        let (clock, mailbox) = mpsc::unbounded_channel();
        let watch =
            (workers > 1).then(|| Watch::new(origin, clock.clone(), supervisor.sleepers.clone())).transpose()?;

        let shared = Surroundings { supervisor: supervisor.clone(), origin, clock: clock.clone(), threads };
        let actor = Clock {
            _tripwire: supervisor.tripwire(),
            mailbox,
            control: control.clone(),
            rings: Rings::new(shared.clone(), Meter::new(tally), workers),
            shared,
            alarm,
            watch,
            agenda: Default::default(),
            due: Default::default(),
        };
        let clock_task = supervisor.spawn(&runtime, actor.run());
        let to_self = (workers > 1).then(|| control.clone());
        let actor = Control::new(origin, control_mailbox, clock, to_self, supervisor.tripwire());
        let exit = Exit::Task(supervisor.spawn(&runtime, actor.run(clock_task)));

        let line = Arc::new(Line { origin, control, runtime, supervisor });
        Ok(Self { open: Arc::new(OpenLine { line }), exit })
    }

    /// Starts them on a new thread, which ends when they do.
    pub fn start_on_thread(pacing: Pacing, tally: Option<Tally>) -> Result<Self, Error> {
        let (started, start) = std::sync::mpsc::sync_channel(1);
        let (exited, exit) = oneshot::channel::<()>();
        let serve = move || {
            let (errands, mut mailbox) = mpsc::unbounded_channel();

            let runtime = runtime::Builder::new_current_thread().enable_all().build();
            let owned = runtime.map_err(Error::io("build a runtime")).and_then(|runtime| {
                let actors = runtime.block_on(async { Self::start_with(pacing, tally, Threads::Own(errands)) })?;
                Ok((runtime, actors))
            });
            match owned {
                Ok((runtime, Self { open, exit })) => {
                    drop(started.send(Ok(open)));
                    // The clock and the stage actors hold the senders.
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

impl OpenLine {
    pub fn home(&self) -> Arc<dyn Home> {
        self.line.clone()
    }

    /// About how many loops it has: each one's link holds its home.
    pub fn loops(&self) -> usize {
        Arc::strong_count(&self.line) - 1
    }

    pub fn has_failed(&self) -> bool {
        self.line.supervisor.has_failed()
    }

    /// Hands the loop back if the actors are gone. They wait for `chore` before they exit.
    pub fn start_loop(&self, driver: Box<Driver>, chore: Option<BoxFuture<'static, ()>>) -> Result<(), Box<Driver>> {
        match self.line.send(Message::Arrive(driver, chore)) {
            Err(SendError(Message::Arrive(driver, _))) => Err(driver),
            _ => Ok(()),
        }
    }
}

impl Drop for OpenLine {
    fn drop(&mut self) {
        drop(self.line.send(Message::Close));
    }
}

impl Line {
    fn send(&self, message: Message) -> Result<(), SendError<Message>> {
        self.control.send(message)?;
        // A system may go on to block, perhaps for this very answer.
        woken::share_if_in_system();
        Ok(())
    }
}

impl Home for Line {
    fn command(&self, loop_id: u64, command: Box<Command>) -> Result<(), Box<Command>> {
        match self.send(Message::Command(loop_id, command)) {
            Err(SendError(Message::Command(_, command))) => Err(command),
            _ => Ok(()),
        }
    }

    fn signal(&self, loop_id: u64) {
        drop(self.send(Message::Signal(loop_id)));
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
