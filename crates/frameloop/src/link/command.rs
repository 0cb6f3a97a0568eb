//! What a handle sends to the control actor.

use std::time::Duration;

use tokio::sync::oneshot;

use super::{Link, Sleeper};
use crate::base::wait::{BoxFuture, race};
use crate::model::{Change, Error, Status};
use crate::sim::{Advance, Sim};

pub(crate) type Reply<T> = oneshot::Sender<Result<T, Error>>;

pub(crate) enum Command {
    /// The answer comes with what the caller must still wait for, such as a recording's flush.
    Change(Change, Reply<(Status, Vec<BoxFuture<'static, ()>>)>),
    /// The number is how many interrupts the loop had seen when this was sent.
    Advance(Advance, u64, Reply<Status>),
    /// Does nothing, once the advances ahead of it are over.
    AfterAdvances(Reply<Status>),
    Sleep(Duration, Reply<Sleeper>),
    /// The name is for the log. It runs on another thread if the function says that it is slow.
    Call(&'static str, fn(&Sim) -> bool, Call),
    Work {
        name: &'static str,
        waits_for_advance: bool,
        work: Work,
    },
}

/// What is left of a slow command. The loop runs no frame until it is done, and its neighbours go on.
pub(crate) enum Work {
    /// A step for another thread, such as encoding the state.
    Blocking(BlockingStep),
    Awaiting(AwaitingStep),
    Done(Answer),
}

type BlockingStep = Box<dyn FnOnce(&mut Sim, Duration) -> Work + Send>;
type AwaitingStep = Box<dyn for<'a> FnOnce(&'a mut Sim) -> BoxFuture<'a, Work> + Send>;

impl Work {
    pub fn blocking(step: impl FnOnce(&mut Sim, Duration) -> Self + Send + 'static) -> Self {
        Self::Blocking(Box::new(step))
    }

    pub fn awaiting(step: impl for<'a> FnOnce(&'a mut Sim) -> BoxFuture<'a, Self> + Send + 'static) -> Self {
        Self::Awaiting(Box::new(step))
    }

    pub fn done(answer: impl FnOnce() + Send + 'static) -> Self {
        Self::Done(Box::new(answer))
    }
}

/// A closure over the loop and the time. It returns its answer, which is sent once the status shows what it did.
pub(crate) type Call = Box<dyn FnOnce(&mut Sim, Duration) -> Answer + Send>;

pub(crate) type Answer = Box<dyn FnOnce() + Send>;

impl Command {
    pub fn call<T: Send + 'static>(
        name: &'static str,
        is_slow: fn(&Sim) -> bool,
        call: impl FnOnce(&mut Sim, Duration) -> Result<T, Error> + Send + 'static,
        reply: Reply<T>,
    ) -> Self {
        let call = move |sim: &mut Sim, now| -> Answer {
            let result = call(sim, now);
            Box::new(move || drop(reply.send(result)))
        };
        Self::Call(name, is_slow, Box::new(call))
    }

    /// Whether this cannot be served between the frames of an advance.
    pub fn waits_for_advance(&self) -> bool {
        matches!(
            self,
            Self::Advance(..)
                | Self::AfterAdvances(_)
                | Self::Work { waits_for_advance: true, .. }
                | Self::Change(Change::Pause | Change::Resume, _)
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
