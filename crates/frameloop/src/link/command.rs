//! What a handle sends to the control actor.

use std::collections::VecDeque;
use std::time::Duration;

use tokio::sync::oneshot;

use super::{Link, Sleeper};
use crate::base::fence;
use crate::base::wait::{BoxFuture, race};
use crate::model::{Change, Error, Status};
use crate::sim::{Advance, Sim};

pub(crate) type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub(crate) enum Command {
    /// The answer comes with what the caller must still wait for: a recording's flush.
    Change {
        change: Change,
        reply: Reply<(Status, Option<BoxFuture<'static, ()>>)>,
    },
    /// `interrupts` is how many the loop had seen when this was sent.
    Advance {
        plan: Advance,
        interrupts: u64,
        reply: Reply<Status>,
    },
    /// Does nothing, once the advances ahead of it are over.
    AfterAdvances(Reply<Status>),
    Sleep {
        duration: Duration,
        reply: Reply<Sleeper>,
    },
    /// One closure over the loop. The name is for the debug log.
    Call {
        name: &'static str,
        work: Work,
    },
    /// Several steps, for a rewind or a hand-over. The name is for the log.
    Work {
        name: &'static str,
        waits_for_advance: bool,
        work: Work,
    },
}

/// The commands that wait for one loop. Dropping one tells its sender that the loop has ended.
#[derive(Default)]
pub(crate) struct Commands(pub VecDeque<Command>);

/// Each may hold a foreign closure.
impl Drop for Commands {
    fn drop(&mut self) {
        fence::discard_all(self.0.drain(..));
    }
}

/// What is left of a command that runs in a task of its own. The loop runs no frame until it is done.
pub(crate) enum Work {
    /// It runs on another thread if `is_slow` says so when its turn comes.
    Step {
        is_slow: fn(&Sim) -> bool,
        step: Step,
    },
    Awaiting(AwaitingStep),
    /// The answer is sent once the status shows what the command has done.
    Done(Answer),
}

/// A closure over the loop and the time.
pub(crate) type Step = Box<dyn FnOnce(&mut Sim, Duration) -> Work + Send>;
type AwaitingStep = Box<dyn for<'a> FnOnce(&'a mut Sim) -> BoxFuture<'a, Work> + Send>;
pub(crate) type Answer = Box<dyn FnOnce() + Send>;

impl Work {
    /// A step for another thread, such as encoding the state.
    pub fn blocking(step: impl FnOnce(&mut Sim, Duration) -> Self + Send + 'static) -> Self {
        Self::Step { is_slow: |_| true, step: Box::new(step) }
    }

    pub fn awaiting(step: impl for<'a> FnOnce(&'a mut Sim) -> BoxFuture<'a, Self> + Send + 'static) -> Self {
        Self::Awaiting(Box::new(step))
    }

    pub fn done(answer: impl FnOnce() + Send + 'static) -> Self {
        Self::Done(Box::new(answer))
    }
}

impl Command {
    pub fn call<T: Send + 'static>(
        name: &'static str,
        is_slow: fn(&Sim) -> bool,
        call: impl FnOnce(&mut Sim, Duration) -> Result<T, Error> + Send + 'static,
        reply: Reply<T>,
    ) -> Self {
        let step = move |sim: &mut Sim, now| {
            let result = call(sim, now);
            Work::done(move || drop(reply.send(result)))
        };
        Self::Call { name, work: Work::Step { is_slow, step: Box::new(step) } }
    }

    /// Whether this cannot be served between the frames of an advance.
    pub fn waits_for_advance(&self) -> bool {
        matches!(
            self,
            Self::Advance { .. }
                | Self::AfterAdvances(_)
                | Self::Work { waits_for_advance: true, .. }
                | Self::Change { change: Change::Pause | Change::Resume, .. }
        )
    }
}

impl Link {
    /// Sends a command, and waits for its answer.
    pub async fn ask<T>(&self, command: impl FnOnce(Reply<T>) -> Command) -> Result<T, Error> {
        self.check_outside()?;
        let (reply, answer) = oneshot::channel();
        if !self.mailbox.send(command(reply)).await {
            return Err(self.ended_error());
        }
        self.answer(answer).await
    }

    pub async fn answer<T>(&self, mut answer: oneshot::Receiver<Result<T, Error>>) -> Result<T, Error> {
        // A message can be stranded in the mailbox of an actor that its runtime drops, so the end counts as an answer.
        let ended = async {
            self.life.finished().await;
            None
        };
        let early = race(async { (&mut answer).await.ok() }, ended).await;
        early.or_else(|| answer.try_recv().ok()).unwrap_or_else(|| Err(self.ended_error()))
    }
}
