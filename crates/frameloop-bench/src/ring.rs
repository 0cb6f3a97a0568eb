//! The least that a frame through the actors can cost: five tokio tasks that pass the state round, with no timer.

use anyhow::{Context, Result};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::work::{Trivial, Work};

/// The clock's place in the ring, between the last stage and the first.
#[derive(Debug)]
pub struct Ring {
    pub work: Box<Trivial>,
    first: UnboundedSender<Box<Trivial>>,
    last: UnboundedReceiver<Box<Trivial>>,
}

impl Ring {
    pub fn start() -> Self {
        let (first, mut last) = mpsc::unbounded_channel::<Box<Trivial>>();
        for stage in 0..4 {
            let (onward, next) = mpsc::unbounded_channel();
            let mut mailbox = std::mem::replace(&mut last, next);
            tokio::spawn(async move {
                while let Some(mut work) = mailbox.recv().await {
                    work.count(stage);
                    drop(onward.send(work));
                }
            });
        }
        Self { work: Box::new(Trivial::new(0)), first, last }
    }

    /// Spawn this: a future that the runtime blocks on is woken in another and slower way than a task.
    pub async fn advance(mut self, frames: u64) -> Result<Self> {
        for _ in 0..frames {
            self.first.send(self.work)?;
            self.work = self.last.recv().await.context("a stage has ended")?;
        }
        Ok(self)
    }
}
