//! Loops that get inputs and have an async system, with the tasks that send to them.

use std::mem::ManuallyDrop;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cpu_time::ProcessTime;
use frameloop::{BoxError, Input, Loop, Stage};
use tokio::runtime::Handle;
use tokio::sync::mpsc;
use tokio::task::JoinHandle;
use tokio::time::interval_at;

use super::{Readings, WARM_UP};
use crate::fleet::Spawner;
use crate::phases::Phases;
use crate::probe::micros;
use crate::work::RATE;

pub const INPUTS_PER_FRAME: u64 = 4;
const CAPACITY: usize = 64;

/// Each sends to its part of the loops once in a period, at a moment of its own.
const SENDERS: usize = 50;

#[derive(Clone, Copy, Default)]
struct State {
    frames: u64,
    values: u64,
    sum: u64,
}

impl State {
    fn take(&mut self, value: u64) {
        (self.values, self.sum) = (self.values + 1, self.sum.wrapping_add(value));
    }

    async fn report(&mut self, yields: bool) -> Result<(), BoxError> {
        if yields {
            tokio::task::yield_now().await;
        }
        self.frames += 1;
        Ok(())
    }
}

enum Game {
    Frameloop(Loop<State>),
    HandWritten(mpsc::Sender<()>, JoinHandle<Result<State, BoxError>>),
}

enum Sender {
    Frameloop(Input<u64>),
    HandWritten(mpsc::Sender<u64>),
}

fn start(spawner: &Spawner, yields: bool) -> Result<(Game, Sender)> {
    if let Spawner::HandWritten = spawner {
        let ((commands, mut mailbox), (sender, mut values)) = (mpsc::channel(32), mpsc::channel(CAPACITY));
        let mut interval = interval_at((Instant::now() + RATE.period()).into(), RATE.period());
        let task = tokio::spawn(async move {
            let mut state = State::default();
            loop {
                tokio::select! {
                    biased;
                    _ = mailbox.recv() => return Ok(state),
                    _ = interval.tick() => {
                        while let Ok(value) = values.try_recv() {
                            state.take(value);
                        }
                        state.report(yields).await?;
                    }
                }
            }
        });
        return Ok((Game::HandWritten(commands, task), Sender::HandWritten(sender)));
    }
    let input = Input::new("values", CAPACITY);
    let builder = Loop::builder(State::default())
        .rate(RATE)
        .on_input(Stage::Fixed, &input, |state, value, _| state.take(value))
        .async_fn(Stage::Late, "report", async move |state, _| state.report(yields).await);
    let game = if let Spawner::Host(host) = spawner { builder.spawn_on(host) } else { builder.spawn() };
    Ok((Game::Frameloop(game?), Sender::Frameloop(input)))
}

/// The whole process's CPU time, senders included, over the frames that really ran.
pub fn cpu(spawner: &Spawner, loops: usize, yields: bool, window: Duration) -> Result<Readings> {
    let (mut games, mut senders, mut phases) = (Vec::new(), Vec::new(), Phases::new(loops, RATE.period()));
    for _ in 0..loops {
        phases.wait();
        let (game, sender) = start(spawner, yields)?;
        games.push((game, Instant::now()));
        senders.push(sender);
    }
    let (sent, mut tasks) = (Arc::new(AtomicU64::new(0)), ManuallyDrop::new(Vec::new()));
    for number in 0..SENDERS {
        let part = senders.split_off(loops * (SENDERS - 1 - number) / SENDERS);
        let first = Instant::now() + RATE.period() * number as u32 / SENDERS as u32;
        tasks.push(tokio::spawn(send(part, first, sent.clone())));
    }
    thread::sleep(WARM_UP);

    let (started, cpu, sent_before) = (Instant::now(), ProcessTime::now(), sent.load(Ordering::Relaxed));
    thread::sleep(window);
    let (cpu, sent_after, elapsed) = (cpu.elapsed(), sent.load(Ordering::Relaxed), started.elapsed());

    let (mut frames, mut due, mut values) = (0, 0.0, 0);
    for (game, born) in games {
        let state = Handle::current().block_on(async {
            match game {
                Game::Frameloop(game) => anyhow::Ok(game.shutdown().await?),
                Game::HandWritten(commands, task) => (drop(commands), task.await?).1.map_err(anyhow::Error::from_boxed),
            }
        })?;
        (frames, due, values) =
            (frames + state.frames, due + (born.elapsed().as_secs_f64() * RATE.as_hz()).floor(), values + state.values);
    }
    ensure!(values * 100 >= sent_after * 98, "only {values} of {sent_after} values were handled");
    let (due_in_window, run_share) = (elapsed.as_secs_f64() * RATE.as_hz() * loops as f64, frames as f64 / due);
    Readings::new([
        ("frame_us", micros(cpu) / (due_in_window * run_share)),
        ("frames_run_percent", 100.0 * run_share),
        ("inputs_per_frame", (sent_after - sent_before) as f64 / due_in_window),
    ])
}

async fn send(senders: Vec<Sender>, first: Instant, sent: Arc<AtomicU64>) {
    let mut interval = interval_at(first.into(), RATE.period());
    loop {
        interval.tick().await;
        let mut accepted = 0;
        for sender in &senders {
            for value in 0..INPUTS_PER_FRAME {
                accepted += u64::from(match sender {
                    Sender::Frameloop(input) => input.try_send(value).is_ok(),
                    Sender::HandWritten(channel) => channel.try_send(value).is_ok(),
                });
            }
        }
        sent.fetch_add(accepted, Ordering::Relaxed);
    }
}
