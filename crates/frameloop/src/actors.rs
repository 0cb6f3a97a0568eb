//! One set of actors, which serves one loop or tens of thousands.
//!
//! ```text
//! Handle ──commands──▶ control ──▶ clock ──tick──▶ Early ──▶ Fixed ──▶ Late ──▶ After ──┐
//!   ▲                     │  ▲      │ ▲ │                                               │
//!   └────── replies ──────┘  └──────┘ │ └──▶ broadcast to subscribers                   │
//!                                     └─────────────────────────────────────────────────┘
//! ```
//!
//! The actors form a ring, so none may ever wait to send. Their mailboxes are therefore bounded by what can be sent,
//! not by making a sender wait:
//!
//! | mailbox | holds at most |
//! | --- | --- |
//! | control | for each loop: its body, one signal, and the 64 commands that its handles have room for |
//! | clock | the ticks in flight; for each loop, its body and two recalls |
//! | a stage | the ticks in flight; one tick for each loop that left its batch |

mod agenda;
mod alarm;
mod clock;
mod control;
mod lanes;
mod meter;
mod stage;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::runtime;
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use self::alarm::Alarm;
pub use self::alarm::Pacing;
use self::clock::Clock;
use self::control::Control;
use self::lanes::Lane;
use self::meter::Meter;
use self::stage::{Onward, StageActor};
use crate::api::host::Tally;
use crate::base::wait::nanos;
use crate::body::Body;
use crate::link::command::Command;
use crate::{EndReason, Error, Stage};

/// The tick as it travels: every loop in it has begun a frame.
struct Batch {
    loops: Vec<Box<Body>>,
    /// `None` for a loop that left its batch to wait, and goes on alone.
    lane: Option<Lane>,
    /// When it set out. Light loops make do with this reading of the clock.
    sent_ns: u64,
}

/// The zero of the actors' time.
#[derive(Clone, Copy)]
struct Origin(Instant);

impl Origin {
    #[inline]
    fn now_ns(self) -> u64 {
        nanos(Instant::now().saturating_duration_since(self.0))
    }

    fn instant(self, time_ns: u64) -> Option<Instant> {
        self.0.checked_add(Duration::from_nanos(time_ns))
    }
}

/// The way in to one set of actors.
pub(crate) struct Actors {
    origin: Origin,
    control: mpsc::UnboundedSender<control::Message>,
    runtime: runtime::Handle,
    /// The nanoseconds of each second that the loops here are likely to take.
    load: AtomicU64,
}

impl Actors {
    /// Starts the six tasks on the current runtime.
    pub fn start(pacing: Pacing, tally: Option<Arc<Tally>>) -> Result<Owner, Error> {
        let needs = "a tokio runtime: spawn the loop from inside one";
        let runtime = runtime::Handle::try_current().map_err(|_| Error::NoRuntime { needs })?;
        let origin = Origin(Instant::now());
        let alarm = Alarm::new(origin, pacing)?;
        let (control, control_mailbox) = mpsc::unbounded_channel();
        let (clock, clock_mailbox) = mpsc::unbounded_channel();

        let mut tasks = Vec::new();
        let mut onward = Onward::Clock(clock.clone());
        for stage in Stage::ALL.into_iter().rev() {
            let (sender, mailbox) = mpsc::unbounded_channel();
            let onward = std::mem::replace(&mut onward, Onward::Stage(sender));
            tasks.push(runtime.spawn(StageActor { stage, origin, mailbox, onward }.run()));
        }
        let meter = Meter::new(tally);
        tasks.push(runtime.spawn(Clock::new(origin, clock_mailbox, onward, control.clone(), alarm, meter).run()));
        let last = runtime.spawn(Control::new(origin, control_mailbox, clock).run(tasks));

        let actors = Arc::new(Self { origin, control, runtime, load: AtomicU64::new(0) });
        Ok(Owner { closer: Closer(actors), exit: Exit::Task(last) })
    }

    /// Starts them on a new thread, which ends when they do.
    pub fn start_on_thread(pacing: Pacing, tally: Option<Arc<Tally>>) -> Result<Owner, Error> {
        let (started, start) = std::sync::mpsc::sync_channel(1);
        let (exited, exit) = oneshot::channel::<()>();
        let serve = move || {
            let runtime = runtime::Builder::new_current_thread().enable_all().build();
            let owned = runtime.map_err(Error::io("build a runtime")).and_then(|runtime| {
                let owner = runtime.block_on(async { Self::start(pacing, tally) })?;
                Ok((runtime, owner))
            });
            match owned {
                Ok((runtime, Owner { closer, exit })) => {
                    drop(started.send(Ok(closer)));
                    runtime.block_on(exit.wait());
                    drop(exited);
                }
                Err(error) => drop(started.send(Err(error))),
            }
        };
        std::thread::Builder::new().name("frameloop".into()).spawn(serve).map_err(Error::io("start a thread"))?;
        let closer = start.recv().unwrap_or(Err(Error::Ended { reason: EndReason::RuntimeGone }))?;
        Ok(Owner { closer, exit: Exit::Thread(exit) })
    }

    /// The time, for code that runs on these actors' runtime.
    #[inline]
    pub fn now_ns(&self) -> u64 {
        self.origin.now_ns()
    }

    /// The time, for code that may run anywhere: each runtime has its own clock, which can be paused.
    pub fn now_ns_from_outside(&self) -> u64 {
        // A handle can be dropped while its thread's locals are being destroyed, when no runtime can be entered.
        let can_enter = !runtime::Handle::try_current().is_err_and(|error| error.is_thread_local_destroyed());
        let _runtime = can_enter.then(|| self.runtime.enter());
        self.now_ns()
    }

    #[cfg(feature = "replay")]
    pub fn runtime(&self) -> &runtime::Handle {
        &self.runtime
    }

    pub fn load(&self) -> u64 {
        self.load.load(Ordering::Relaxed)
    }

    pub fn reweigh(&self, old: u64, new: u64) {
        self.load.fetch_add(new.wrapping_sub(old), Ordering::Relaxed);
    }

    pub fn start_loop(&self, body: Box<Body>, token: Option<CancellationToken>) -> Result<(), Error> {
        let sent = self.control.send(control::Message::Start(body, token));
        sent.map_err(|_| Error::Ended { reason: EndReason::RuntimeGone })
    }

    /// If the actors are gone, the command is dropped, which its sender hears.
    pub fn command(&self, loop_id: u64, command: Command) {
        drop(self.control.send(control::Message::Command(loop_id, Box::new(command))));
    }

    pub fn signal(&self, loop_id: u64) {
        drop(self.control.send(control::Message::Signal(loop_id)));
    }
}

/// Keeps a set of actors open for new loops. Without it, they exit after their last loop.
pub(crate) struct Owner {
    closer: Closer,
    exit: Exit,
}

struct Closer(Arc<Actors>);

impl Drop for Closer {
    fn drop(&mut self) {
        drop(self.0.control.send(control::Message::Close));
    }
}

impl Owner {
    pub fn actors(&self) -> &Arc<Actors> {
        &self.closer.0
    }

    pub fn close(self) -> Exit {
        self.exit
    }
}

/// The end of all six tasks.
pub(crate) enum Exit {
    Task(JoinHandle<()>),
    Thread(oneshot::Receiver<()>),
}

impl Exit {
    pub async fn wait(self) {
        match self {
            Self::Task(task) => drop(task.await),
            Self::Thread(exited) => drop(exited.await),
        }
    }
}
