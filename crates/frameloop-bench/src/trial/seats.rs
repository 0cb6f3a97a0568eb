//! What a step costs when it serves many seats.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use cpu_time::ThreadTime;
use frameloop::{Control, Loop, StepInput};

use super::Readings;
use crate::probe::micros;

/// As many as a seat buffers, so that each step has a fresh value for every seat.
const STEPS: u64 = 64;

pub async fn step(seats: u64, window: Duration) -> Result<Readings> {
    let controls = StepInput::<u64>::new("controls", seats as usize);
    let count = |fresh: &mut u64, _, control, _: &mut _| *fresh += u64::from(matches!(control, Control::Fresh(_)));
    let game = Loop::builder(0).paused().on_step_input("fixed", &controls, count).spawn()?;
    let held = (0..seats).map(|player| controls.join(player)).collect::<Result<Vec<_>, _>>()?;

    let (started, mut sending, mut stepping, mut steps) = (Instant::now(), Duration::ZERO, Duration::ZERO, 0);
    while steps == 0 || started.elapsed() < window {
        let cpu = ThreadTime::now();
        for step in steps + 1..=steps + STEPS {
            for seat in held.iter() {
                seat.send(step, step)?;
            }
        }
        sending += cpu.elapsed();
        let cpu = ThreadTime::now();
        game.handle().advance_steps("fixed", STEPS).await?;
        (stepping, steps) = (stepping + cpu.elapsed(), steps + STEPS);
    }
    ensure!(game.shutdown().await? == steps * seats, "some values were not fresh");
    Readings::new([("step_us", micros(stepping) / steps as f64), ("send_us", micros(sending) / (steps * seats) as f64)])
}
