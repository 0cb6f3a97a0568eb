//! The loop that people write instead of using a library: a task with an `interval` and a command channel.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio::time::interval_at;

use crate::work::{State, Work};

/// Any small bound does: tokio allocates a channel's slots 32 at a time.
const COMMANDS: usize = 32;

/// The only command that a measure needs.
struct Pause(oneshot::Sender<()>);

#[derive(Debug)]
pub struct HandWritten<W> {
    commands: mpsc::Sender<Pause>,
    task: JoinHandle<State<W>>,
}

impl<W: Work> HandWritten<W> {
    pub fn spawn(mut state: State<W>, origin: Instant, period: Duration) -> Self {
        let (commands, mut mailbox) = mpsc::channel(COMMANDS);
        let task = tokio::spawn(async move {
            // By default it bursts after a stall, so it runs every step, as frameloop does.
            let mut interval = interval_at((origin + period).into(), period);
            let (mut number, mut paused) = (0, false);
            loop {
                tokio::select! {
                    // The cheapest order: no dice are thrown, and no command waits behind a backlog.
                    biased;
                    command = mailbox.recv() => {
                        let Some(Pause(done)) = command else { return state };
                        paused = true;
                        done.send(()).ok();
                    }
                    _ = interval.tick(), if !paused => {
                        number += 1;
                        state.frame(number);
                    }
                }
            }
        });
        Self { commands, task }
    }

    pub async fn pause(&self) -> Result<()> {
        let (done, paused) = oneshot::channel();
        self.commands.send(Pause(done)).await.ok().context("the loop has ended")?;
        Ok(paused.await?)
    }

    pub async fn shutdown(self) -> Result<State<W>> {
        drop(self.commands);
        Ok(self.task.await?)
    }
}
