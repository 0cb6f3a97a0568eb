//! Prints what the Rust pacer answers on simulated links to a real match, for `e2e/pacer.test.js` to hold the
//! client's pacer to. Each line is one story, as JSON. Time is simulated, so it takes no waiting.

use std::time::Duration;

use fastrand::Rng;
use frameloop::{BoxError, Loop, Pacer, Rate, Seat, StepInput, Timing};
use serde_json::{Value, json};

/// Long enough for the pacer's memory of 2,048 delays to fill.
const STORY_MS: u64 = 24_000;
/// When a story takes its turn, and when it turns back: soon, or late.
const TURN_MS: u64 = 4_000;
const BACK_MS: u64 = 5_500;
const LATE_MS: u64 = 9_000;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Story {
    Jitter,
    Loss,
    Pause,
    Speed,
    ServerStall,
    ClientStall,
    Outage,
    SlowerLink,
    NewBranch,
    FreshServer,
    Overload,
    ClockLeaps,
    SlowerDownlink,
    SlowerUplink,
    RoughSpell,
    Batches,
    SlowSteps,
}

/// One direction, which reorders and loses packets.
struct Link<T> {
    dice: Rng,
    mean_ms: u64,
    jitter_ms: u64,
    /// Packets wait for the next multiple of this.
    batch_ms: u64,
    loss_percent: u64,
    on_the_way: Vec<(u64, T)>,
}

impl<T> Link<T> {
    fn new(seed: u64, loss_percent: u64) -> Self {
        Self {
            dice: Rng::with_seed(seed),
            mean_ms: 100,
            jitter_ms: 20,
            batch_ms: 1,
            loss_percent,
            on_the_way: Vec::new(),
        }
    }

    fn send(&mut self, now_ms: u64, packet: T) {
        if self.dice.u64(..100) >= self.loss_percent {
            let delay_ms = self.mean_ms - self.jitter_ms + self.dice.u64(..=2 * self.jitter_ms);
            self.on_the_way.push(((now_ms + delay_ms).next_multiple_of(self.batch_ms), packet));
        }
    }

    fn receive(&mut self, now_ms: u64) -> Vec<T> {
        self.on_the_way.extract_if(.., |(due_ms, _)| *due_ms <= now_ms).map(|(_, packet)| packet).collect()
    }
}

/// The state is how many milliseconds each step takes.
fn start(snapshot: Option<frameloop::replay::Snapshot>) -> Result<(Loop<u64>, Seat<()>), BoxError> {
    let controls = StepInput::serializable("controls", 1);
    let mut builder = Loop::builder(0)
        .schedule("physics", Rate::hz(120))
        .on_step_input("physics", &controls, |_, _, _, _| ())
        .async_fn("physics", "cost", async |cost_ms, _| {
            if *cost_ms > 0 {
                tokio::time::sleep(Duration::from_millis(*cost_ms)).await;
            }
            Ok(())
        });
    if let Some(snapshot) = snapshot {
        builder = builder.restore(snapshot);
    }
    Ok((builder.spawn()?, controls.join(1)?))
}

async fn tell(story: Story) -> Result<Vec<Value>, BoxError> {
    let loss_percent = if story == Story::Loss { 10 } else { 0 };
    let (mut up, mut down) = (Link::<(u64, u64)>::new(1, loss_percent), Link::<Timing>::new(2, loss_percent));
    let ((mut game, mut seat), mut saved) = (start(None)?, None);
    let (mut pacer, mut calls) = (Pacer::new(), Vec::new());
    // The client's clock began earlier, and runs 200 ppm fast.
    let mut clock = Duration::from_secs(1_000);
    let began = tokio::time::Instant::now();
    for turn_ms in 0..STORY_MS {
        match (story, turn_ms) {
            (Story::Pause, TURN_MS) => _ = game.handle().pause().await?,
            (Story::Pause, BACK_MS) => _ = game.handle().resume().await?,
            (Story::Speed, TURN_MS) => _ = game.handle().set_speed(2.5).await?,
            (Story::Speed, BACK_MS) => _ = game.handle().set_speed(0.5).await?,
            (Story::ServerStall, TURN_MS) => tokio::time::advance(Duration::from_millis(700)).await,
            (Story::SlowerLink, TURN_MS) => (up.mean_ms, down.mean_ms) = (150, 150),
            (Story::SlowerLink, BACK_MS) => (up.mean_ms, down.mean_ms) = (30, 30),
            (Story::NewBranch, TURN_MS) => saved = Some(game.handle().snapshot().await?),
            (Story::NewBranch, BACK_MS) => (game, seat) = start(saved.take())?,
            (Story::FreshServer, TURN_MS) => (game, seat) = start(None)?,
            (Story::Overload, TURN_MS) => game.handle().update(|cost_ms| *cost_ms = 14).await?,
            (Story::ClockLeaps, TURN_MS) => clock += Duration::from_secs(3),
            (Story::ClockLeaps, BACK_MS) => clock -= Duration::from_secs(2),
            (Story::SlowerDownlink, TURN_MS) => down.mean_ms = 2_100,
            (Story::SlowerDownlink, LATE_MS) => down.mean_ms = 100,
            (Story::SlowerUplink, TURN_MS) => up.mean_ms = 1_500,
            (Story::SlowerUplink, LATE_MS) => up.mean_ms = 100,
            (Story::RoughSpell, TURN_MS) => (up.mean_ms, up.jitter_ms) = (500, 420),
            (Story::RoughSpell, LATE_MS) => (up.mean_ms, up.jitter_ms) = (100, 20),
            (Story::Batches, TURN_MS) => up.batch_ms = 150,
            (Story::SlowSteps, TURN_MS) => _ = game.handle().set_speed(0.04).await?,
            (Story::SlowSteps, BACK_MS) => up.mean_ms = 400,
            (Story::SlowSteps, LATE_MS) => _ = game.handle().set_speed(1.0).await?,
            _ => {}
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
        let (now_ms, is_turned) = (began.elapsed().as_millis() as u64, (TURN_MS..BACK_MS).contains(&turn_ms));
        if !(story == Story::Outage && is_turned) {
            for step in up.receive(now_ms).into_iter().flat_map(|(start, end)| start..end) {
                _ = seat.send(step, ());
            }
        }
        if turn_ms % 100 == 0 {
            // Twice, so that timings are also repeated and overtaken.
            for late in 0..2 {
                down.send(now_ms + late * 90, seat.timing());
            }
        }
        if turn_ms % 16 != 0 || story == Story::ClientStall && is_turned {
            continue;
        }
        let now = clock + began.elapsed().mul_f64(1.0002);
        let timings = down.receive(now_ms);
        for timing in &timings {
            pacer.observe(now, *timing);
        }
        let due = pacer.due(now);
        if !due.is_empty() {
            up.send(now_ms, (due.start.saturating_sub(4), due.end));
        }
        let [lead, round_trip] = [pacer.lead(), pacer.round_trip()].map(|time| Some(time?.as_secs_f64()));
        calls.push(json!({
            "now": now.as_secs_f64(), "timings": timings, "due": [due.start, due.end],
            "position": pacer.position(now), "lead": lead, "round_trip": round_trip,
        }));
    }
    Ok(calls)
}

#[tokio::main(flavor = "current_thread", start_paused = true)]
pub async fn print_stories() -> Result<(), BoxError> {
    use Story::*;
    let of_server = [Pause, Speed, SlowSteps, ServerStall, Overload, NewBranch, FreshServer];
    let of_link = [Jitter, Loss, Outage, SlowerLink, SlowerDownlink, SlowerUplink, RoughSpell, Batches];
    for story in of_server.into_iter().chain(of_link).chain([ClientStall, ClockLeaps]) {
        println!("{}", json!({"story": format!("{story:?}"), "calls": tell(story).await?}));
    }
    Ok(())
}
