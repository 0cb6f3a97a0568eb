//! Starting the actors of one line of loops, the way in to them, and their exit.

use std::sync::Arc;

use tokio::runtime;
use tokio::sync::mpsc::error::SendError;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::Instant;

use super::alarm::Alarm;
use super::clock::Clock;
use super::control::{ControlActor, Message};
use super::meter::{Meter, Tally};
use super::rings::Rings;
use super::stage::Shared;
use super::supervisor::{PanicGuard, Supervisor, is_actor_panicking};
use super::threads::Threads;
use super::watchdog::Watch;
use crate::base::fence;
use crate::base::time::Origin;
use crate::base::wait::BoxFuture;
use crate::base::woken;
use crate::driver::Driver;
use crate::link::{Command, Home};
use crate::model::{EndReason, Error, Pacing};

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
    /// Starts them on the current runtime.
    pub fn start(pacing: Pacing, tally: Option<Tally>, threads: Threads) -> Result<Self, Error> {
        let runtime = current_runtime()?;
        let workers = runtime.metrics().num_workers();
        let origin = Origin::now();
        let supervisor = Supervisor::new(workers > 1);
        let alarm = Alarm::new(origin, pacing)?;
        let (control, control_mailbox) = mpsc::unbounded_channel();
        let (clock, mailbox) = mpsc::unbounded_channel();
        let watch = (workers > 1).then(|| Watch::new(origin, clock.clone(), supervisor.wake_all.clone()));

        let shared = Shared { supervisor: supervisor.clone(), origin, clock: clock.clone(), threads };
        let actor = Clock {
            watch: watch.transpose()?,
            _panic_guard: PanicGuard(supervisor.clone()),
            mailbox,
            control: control.clone(),
            rings: Rings::new(shared.clone(), Meter::new(tally), workers),
            shared,
            alarm,
            agenda: Default::default(),
            due: Default::default(),
        };
        let clock_task = supervisor.spawn(actor.run());
        let actor = ControlActor {
            guard: PanicGuard(supervisor.clone()),
            origin,
            mailbox: control_mailbox,
            to_self: control.clone(),
            clock,
            loops: Default::default(),
            free_indices: Vec::new(),
            tasks: Default::default(),
        };
        let exit = Exit::Task(supervisor.spawn(actor.run(clock_task)));

        let line = Arc::new(Line { origin, control, runtime, supervisor });
        Ok(Self { open: Arc::new(OpenLine { line }), exit })
    }

    /// Starts them on a new thread, which ends when they do.
    pub fn start_on_thread(pacing: Pacing, tally: Option<Tally>) -> Result<Self, Error> {
        let (started, start) = std::sync::mpsc::sync_channel(1);
        let (exited, exit) = oneshot::channel::<()>();
        let serve = move || {
            let (work_queue, mut mailbox) = mpsc::unbounded_channel();

            let runtime = runtime::Builder::new_current_thread().enable_all().build();
            let owned = runtime.map_err(Error::io("build a runtime")).and_then(|runtime| {
                let actors = runtime.block_on(async { Self::start(pacing, tally, Threads::Own(work_queue)) })?;
                Ok((runtime, actors))
            });
            match owned {
                Ok((runtime, Self { open, exit })) => {
                    drop(started.send(Ok(open)));
                    // The clock and the stage actors hold the senders.
                    while let Some(call) = runtime.block_on(mailbox.recv()) {
                        let _runtime = runtime.enter();
                        call();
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

    /// Hands the loop back if the actors are gone. They wait for `task` before they exit.
    pub fn start_loop(&self, driver: Box<Driver>, task: Option<BoxFuture<'static, ()>>) -> Result<(), Box<Driver>> {
        match self.line.send(Message::Arrive { driver, task }) {
            Err(SendError(Message::Arrive { driver, .. })) => Err(driver),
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
        match self.send(Message::Command { loop_id, command }) {
            Err(SendError(Message::Command { command, .. })) => Err(command),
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
