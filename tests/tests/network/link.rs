//! A server, a client, and the link between them.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use frameloop::{BoxError, Builder, Control, Loop, Pacer, Rate, Seat, Stage, StepInput, Timing};
use frameloop_tests::{ms, secs};
use tokio::time::{Instant, sleep};

use crate::dice::Dice;

const STEP_SECS: f64 = 1.0 / 60.0;
const REPEATS: usize = 5;

/// A link, each way, and what a client must achieve on it.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub delay_ms: u64,
    /// Each packet is up to this much earlier or later, evenly.
    pub jitter_ms: u64,
    pub loss_percent: u64,
    pub frame_hz: u32,
    pub max_missed: f64,
    pub max_wait_steps: f64,
}

pub const ROWS: [Row; 4] = [
    Row { delay_ms: 10, jitter_ms: 1, loss_percent: 0, frame_hz: 60, max_missed: 0.001, max_wait_steps: 0.5 },
    Row { delay_ms: 50, jitter_ms: 10, loss_percent: 2, frame_hz: 60, max_missed: 0.001, max_wait_steps: 2.0 },
    Row { delay_ms: 50, jitter_ms: 10, loss_percent: 2, frame_hz: 20, max_missed: 0.001, max_wait_steps: 3.0 },
    Row { delay_ms: 100, jitter_ms: 20, loss_percent: 10, frame_hz: 60, max_missed: 0.005, max_wait_steps: 3.0 },
];

/// The link on which things go wrong.
pub const CLEAN: Row =
    Row { delay_ms: 30, jitter_ms: 2, loss_percent: 0, frame_hz: 60, max_missed: 0.0, max_wait_steps: 1.0 };

/// What one direction of a link does beyond its row.
#[derive(Clone, Copy, Debug, Default)]
pub struct Trouble {
    pub slower_ms: u64,
    /// Each packet takes up to this much longer, evenly.
    pub jitter_ms: u64,
    /// Packets wait for the next multiple of this.
    pub batch_ms: u64,
    pub is_cut: bool,
}

/// The time at which it was made, since the start.
type Value = Duration;

#[derive(Default)]
struct Log {
    /// When each step ran, and how long after its fresh value was made.
    steps: Vec<(Duration, Option<Duration>)>,
    /// For how long the next frame hangs.
    stall: Duration,
    cost: Cost,
}

/// How long the server takes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    /// For each step, in turn.
    pub steps_ms: &'static [u64],
    pub frame_ms: u64,
}

/// The steps of some stretches of play.
#[derive(Default)]
pub struct Tally {
    steps: usize,
    waits: Vec<f64>,
}

impl Tally {
    pub fn missed(&self) -> f64 {
        1.0 - self.waits.len() as f64 / self.steps as f64
    }

    pub fn steps(&self) -> usize {
        self.steps
    }

    /// In steps of 1/60 s.
    pub fn wait(&self) -> f64 {
        self.waits.iter().sum::<f64>() / self.waits.len() as f64 / STEP_SECS
    }

    #[track_caller]
    pub fn check(&self, what: &str, row: &Row) {
        let (missed, wait, Row { delay_ms, frame_hz, .. }) = (self.missed(), self.wait(), row);
        let figures = format!("{what}, {delay_ms} ms, {frame_hz} Hz: missed {:.3}%, wait {wait:.2}", missed * 100.0);
        println!("{figures}, of {} steps", self.steps);
        assert!(missed <= row.max_missed && wait <= row.max_wait_steps, "{figures}");
    }
}

pub struct Play {
    pub game: Loop<u64>,
    pub row: Row,
    pub pacer: Pacer,
    /// How often the client asks what is due.
    pub poll_ms: u64,
    /// The steps that the client has made, each with the time.
    pub made: Vec<(u64, Duration)>,
    pub uplink: Trouble,
    pub downlink: Trouble,
    /// What the client's clock read at the start.
    pub clock: Duration,
    pub seat: Seat<Value>,
    log: Arc<Mutex<Log>>,
    start: Instant,
    dice: Dice,
    /// Parts per million.
    drift: f64,
    millis: u64,
    sent: VecDeque<(u64, Value)>,
    up: BTreeMap<(Duration, u64), Vec<(u64, Value)>>,
    down: BTreeMap<(Duration, u64), Timing>,
}

fn server(row: &Row, controls: &StepInput<Value>, log: &Arc<Mutex<Log>>, start: Instant) -> Builder<u64> {
    let (steps, costs, stalls) = (log.clone(), log.clone(), log.clone());
    Loop::builder(0)
        .capture_state()
        .rate(Rate::hz(row.frame_hz))
        .schedule("physics", Rate::hz(60))
        .on_step_input("physics", controls, move |_, _, control, _| {
            let (now, steps) = (start.elapsed(), &mut steps.lock().unwrap().steps);
            match control {
                Control::Joined => {}
                Control::Fresh(made) => steps.push((now, Some(now - made))),
                _ => steps.push((now, None)),
            }
        })
        .async_fn("physics", "cost", async move |_, tick| {
            let costs_ms = costs.lock().unwrap().cost.steps_ms;
            if !costs_ms.is_empty() {
                sleep(ms(costs_ms[tick.number() as usize % costs_ms.len()])).await;
            }
            Ok(())
        })
        .async_fn(Stage::Late, "stall", async move |_, _| {
            let stall = {
                let mut log = stalls.lock().unwrap();
                std::mem::take(&mut log.stall) + ms(log.cost.frame_ms)
            };
            if !stall.is_zero() {
                sleep(stall).await;
            }
            Ok(())
        })
}

impl Play {
    pub fn new(row: Row, seed: u64) -> Result<Self, BoxError> {
        Self::with(row, seed, |builder| builder)
    }

    pub fn with(row: Row, seed: u64, extras: impl FnOnce(Builder<u64>) -> Builder<u64>) -> Result<Self, BoxError> {
        let (controls, log, start) = (StepInput::serializable("controls", 4), Arc::default(), Instant::now());
        Ok(Self {
            game: extras(server(&row, &controls, &log, start)).spawn()?,
            row,
            pacer: Pacer::new(),
            poll_ms: 1,
            made: Vec::new(),
            uplink: Trouble::default(),
            downlink: Trouble::default(),
            clock: secs(1_000),
            seat: controls.join(1)?,
            log,
            start,
            dice: Dice(seed),
            drift: if seed.is_multiple_of(2) { 200.0 } else { -200.0 },
            millis: seed * 37,
            sent: VecDeque::new(),
            up: BTreeMap::new(),
            down: BTreeMap::new(),
        })
    }

    /// Lets another loop have the match, and the client reconnect with the pacer that it has.
    pub fn replace_server(&mut self, extras: impl FnOnce(Builder<u64>) -> Builder<u64>) -> Result<(), BoxError> {
        let controls = StepInput::serializable("controls", 4);
        self.game = extras(server(&self.row, &controls, &self.log, self.start)).spawn()?;
        self.seat = controls.join(1)?;
        Ok(())
    }

    pub fn stall(&self, length: Duration) {
        self.log.lock().unwrap().stall = length;
    }

    pub fn set_cost(&self, cost: Cost) {
        self.log.lock().unwrap().cost = cost;
    }

    pub fn round_trip(&self) -> Duration {
        ms(2 * self.row.delay_ms + self.uplink.slower_ms + self.downlink.slower_ms)
    }

    /// When a packet that is sent now arrives, unless it is lost.
    fn arrival(&mut self, now: Duration, trouble: Trouble) -> Option<(Duration, u64)> {
        let Row { delay_ms, jitter_ms, loss_percent, .. } = self.row;
        let delay_ms = self.dice.between(delay_ms - jitter_ms, delay_ms + jitter_ms + trouble.jitter_ms);
        let mut arrival = now + ms(delay_ms + trouble.slower_ms);
        if trouble.batch_ms > 0 {
            arrival = ms((arrival.as_millis() as u64).next_multiple_of(trouble.batch_ms));
        }
        (self.dice.between(1, 100) > loss_percent && !trouble.is_cut).then(|| (arrival, self.dice.roll()))
    }

    pub async fn run(&mut self, length: Duration) {
        for _ in 0..length.as_millis() {
            let now = self.start.elapsed();
            let client_now = self.clock + now.mul_f64(1.0 + self.drift / 1e6);
            while let Some(packet) = self.up.first_entry().filter(|packet| packet.key().0 <= now) {
                packet.remove().into_iter().for_each(|(step, value)| drop(self.seat.send(step, value)));
            }
            if self.millis.is_multiple_of(100)
                && let Some(arrival) = self.arrival(now, self.downlink)
            {
                self.down.insert(arrival, self.seat.timing());
            }
            while let Some(timing) = self.down.first_entry().filter(|timing| timing.key().0 <= now) {
                self.pacer.observe(client_now, timing.remove());
            }
            if self.millis.is_multiple_of(self.poll_ms) {
                self.pacer.due(client_now).for_each(|step| self.make(step, now));
            }
            self.millis += 1;
            sleep(ms(1)).await;
        }
    }

    fn make(&mut self, step: u64, now: Duration) {
        self.made.push((step, now));
        self.sent.push_back((step, now));
        self.sent.drain(..self.sent.len().saturating_sub(REPEATS));
        if let Some(arrival) = self.arrival(now, self.uplink) {
            self.up.insert(arrival, self.sent.clone().into());
        }
    }

    /// Plays on, and counts the steps.
    pub async fn measure(&mut self, length: Duration, tally: &mut Tally) {
        let from = self.start.elapsed();
        self.run(length).await;
        self.count_since(from, tally);
    }

    pub fn elapsed(&self) -> Duration {
        self.start.elapsed()
    }

    pub fn count_since(&self, from: Duration, tally: &mut Tally) {
        let log = self.log.lock().unwrap();
        for (_, wait) in log.steps.iter().filter(|(ran, _)| *ran > from) {
            tally.steps += 1;
            tally.waits.extend(wait.map(|wait| wait.as_secs_f64() - ms(self.row.delay_ms).as_secs_f64()));
        }
    }
}
