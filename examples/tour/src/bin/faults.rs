//! What a failing system does under each policy, and how a health check finds one that hangs.
//!
//! The library's own log goes to standard error.

use std::io::IsTerminal;
use std::time::Duration;

use frameloop::{BoxError, FaultPolicy, Loop, Mode, Stage, System, Tick, async_trait};

/// A save to a database that never answers.
struct Save;

#[async_trait]
impl System<u64> for Save {
    async fn run(&mut self, _: &mut u64, _: &mut Tick) -> Result<(), BoxError> {
        tracing::info!("saving");
        std::future::pending().await
    }
}

async fn try_policy(policy: FaultPolicy) -> Result<(), BoxError> {
    let game = Loop::builder(0_u64)
        .name(format!("{policy:?}"))
        .paused()
        .on_fault(policy)
        .try_system(Stage::Early, "rules", |_, tick| if tick.frame() == 3 { Err("two balls".into()) } else { Ok(()) })
        .system(Stage::Late, "score", |score, _| *score += 1)
        .spawn()?;

    match game.handle().advance_frames(5).await {
        Ok(status) => println!("{policy:?}: all {} frames ran, with {} fault", status.frame(), status.faults()),
        Err(error) => println!("{policy:?}: {error}"),
    }
    let fate = if game.handle().status().mode() == Mode::Ended { "has ended" } else { "lives on" };
    let score = match game.shutdown().await {
        Ok(score) => score,
        Err(error) => error.into_state().ok_or("the state went down with the runtime")?,
    };
    println!("  the loop {fate}, and the score is {score}");
    Ok(())
}

async fn find_the_hang() -> Result<(), BoxError> {
    let timeout = Duration::from_secs(1);
    let game = Loop::builder(0).name("hang").async_system_with_timeout(Stage::After, "save", timeout, Save).spawn()?;
    let handle = game.handle();
    let watchdog = async {
        while !handle.health().is_stuck(Duration::from_millis(100)) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        println!("health: {}", handle.health());
        std::future::pending().await
    };
    tokio::select! {
        Err(error) = game.join() => println!("then: {error}"),
        () = watchdog => {}
    }
    Ok(())
}

pub async fn run() -> Result<(), BoxError> {
    for policy in [FaultPolicy::Stop, FaultPolicy::Pause, FaultPolicy::Continue] {
        try_policy(policy).await?;
    }
    find_the_hang().await
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    tracing_subscriber::fmt().with_writer(std::io::stderr).with_ansi(std::io::stderr().is_terminal()).init();
    run().await
}
