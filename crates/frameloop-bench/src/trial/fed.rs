//! Loops that get inputs and have an async system, with the tasks that send to them.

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
use crate::probe::{Probe, micros};
use crate::work::RATE;

pub const INPUTS_PER_FRAME: u64 = 4;
const CAPACITY: usize = 64;

/// Each sends to its part of the loops once in a period, at a moment of its own.
const SENDERS: usize = 50;

/// One loop in this many counts its frames.
const PROBE_EVERY: usize = 11;

struct State {
    probe: Option<Arc<Probe>>,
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
        if let Some(probe) = &self.probe {
            probe.end_frame(|| 0);
        }
        Ok(())
    }
}

enum Game {
    Frameloop(Loop<State>),
    HandWritten(mpsc::Sender<()>, JoinHandle<Result<State, BoxError>>),
}

impl Game {
    async fn shutdown(self) -> Result<State> {
        match self {
            Self::Frameloop(game) => Ok(game.shutdown().await?),
            Self::HandWritten(commands, task) => {
                drop(commands);
                task.await?.map_err(anyhow::Error::from_boxed)
            }
        }
    }
}

enum Sender {
    Frameloop(Input<u64>),
    HandWritten(mpsc::Sender<u64>),
}

fn start(spawner: &Spawner, mut state: State, yields: bool) -> Result<(Game, Sender)> {
    if let Spawner::HandWritten = spawner {
        let ((commands, mut mailbox), (sender, mut values)) = (mpsc::channel(32), mpsc::channel(CAPACITY));
        let mut interval = interval_at((Instant::now() + RATE.period()).into(), RATE.period());
        let task = tokio::spawn(async move {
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
    let builder = Loop::builder(state)
        .rate(RATE)
        .on_input(Stage::Fixed, &input, |state, value, _| state.take(value))
        .async_fn(Stage::Late, "report", async move |state, _| state.report(yields).await);
    let game = if let Spawner::Host(host) = spawner { builder.spawn_on(host) } else { builder.spawn() };
    Ok((Game::Frameloop(game?), Sender::Frameloop(input)))
}

/// The whole process's CPU time, senders included, over the frames that really ran.
pub fn cpu(spawner: &Spawner, loops: usize, yields: bool, window: Duration) -> Result<Readings> {
    let (mut games, mut senders, mut phases) = (Vec::new(), Vec::new(), Phases::new(loops, RATE.period()));
    let mut probes = Vec::new();
    for number in 0..loops {
        let probe = (number % PROBE_EVERY == 0).then(Probe::counting);
        probes.extend(probe.clone());
        phases.wait();
        let (game, sender) = start(spawner, State { probe, values: 0, sum: 0 }, yields)?;
        games.push(game);
        senders.push(sender);
    }
    let (sent, mut tasks) = (Arc::new(AtomicU64::new(0)), Vec::new());
    for number in 0..SENDERS {
        let part = senders.split_off(loops * (SENDERS - 1 - number) / SENDERS);
        let first = Instant::now() + RATE.period() * number as u32 / SENDERS as u32;
        tasks.push(tokio::spawn(send(part, first, sent.clone())));
    }
    thread::sleep(WARM_UP);

    let frames = || probes.iter().map(|probe| probe.frames()).sum::<u64>() as f64 * loops as f64 / probes.len() as f64;
    let (frames_before, sent_before) = (frames(), sent.load(Ordering::Relaxed));
    let (started, cpu) = (Instant::now(), ProcessTime::now());
    thread::sleep(window);
    let (cpu, due) = (cpu.elapsed(), started.elapsed().as_secs_f64() * RATE.as_hz() * loops as f64);
    let (frames, sent_after) = (frames() - frames_before, sent.load(Ordering::Relaxed));

    for task in &tasks {
        task.abort();
    }
    thread::sleep(WARM_UP);
    let mut values = 0;
    for game in games {
        values += Handle::current().block_on(game.shutdown())?.values;
    }
    ensure!(values == sent.load(Ordering::Relaxed), "{values} of {sent:?} values were handled");
    Readings::new([
        ("frame_us", micros(cpu) / frames),
        ("frames_run_percent", 100.0 * frames / due),
        ("inputs_per_frame", (sent_after - sent_before) as f64 / due),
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
