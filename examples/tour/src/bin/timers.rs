//! Timers in simulated time: a `TimerQueue` in the state for systems, and `Handle::sleep` for other tasks.

use std::time::Duration;

use frameloop::{BoxError, Loop, Rate, Stage, Tick, TimerId, TimerQueue};

#[derive(Clone)]
enum Event {
    Poison,
    Respawn,
}

struct Hero {
    health: u32,
    poison: Option<TimerId>,
    timers: TimerQueue<Event>,
}

fn live(hero: &mut Hero, tick: &mut Tick) -> Result<(), BoxError> {
    if tick.number() == 5 {
        println!("{:?}: poisoned", tick.elapsed());
        hero.poison = Some(hero.timers.every(tick, Rate::hz(1), Event::Poison)?);
    }
    while let Some(event) = hero.timers.pop_due(tick) {
        hero.health = match event {
            Event::Poison => hero.health.saturating_sub(10),
            Event::Respawn => 30,
        };
        println!("{:?}: health {}", tick.elapsed(), hero.health);
        if let Some(poison) = hero.poison.take_if(|_| hero.health == 0) {
            println!("{:?}: the poison is cancelled, respawn in 3 s", tick.elapsed());
            hero.timers.cancel(poison);
            hero.timers.after(tick, Duration::from_secs(3), Event::Respawn)?;
        }
    }
    Ok(())
}

pub async fn run() -> Result<(), BoxError> {
    let game = Loop::builder(Hero { health: 30, poison: None, timers: TimerQueue::new() })
        .schedule("fixed", Rate::hz(10))
        .speed(10.0)
        .try_system(Stage::Fixed, "live", live)
        .spawn()?;

    game.handle().sleep(Duration::from_secs(8)).await?;
    println!("another task slept for 8 s of simulated time, at speed 10");
    game.shutdown().await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
