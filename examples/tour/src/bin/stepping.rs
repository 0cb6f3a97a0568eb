//! A paused loop moves only when it is told to: by time, by frames or by steps. A long advance can be interrupted.

use std::time::Duration;

use frameloop::{BoxError, Loop, Rate, Status};

fn show(what: &str, status: &Status) {
    let steps = |schedule| status.steps(schedule).unwrap_or_default();
    let (frame, elapsed) = (status.frame(), status.elapsed());
    println!("{what}: frame {frame} at {elapsed:?}, {} physics steps, {} ai steps", steps("physics"), steps("ai"));
}

pub async fn run() -> Result<(), BoxError> {
    let game = Loop::builder(0.0_f64)
        .paused()
        .rate(Rate::hz(60))
        .schedule("physics", Rate::hz(120))
        .schedule("ai", Rate::hz(10))
        .system("physics", "walk", |metres, tick| *metres += 2.0 * tick.delta_secs())
        .spawn()?;
    let handle = game.handle();

    show("advance 100 ms", &handle.advance(Duration::from_millis(100)).await?);
    show("advance 3 frames", &handle.advance_frames(3).await?);
    show("advance to the next ai step", &handle.advance_steps("ai", 1).await?);
    println!("walked {:.2} m", handle.with(|metres| *metres).await?);

    let century = Duration::from_secs(100 * 365 * 86_400);
    let impatient = async {
        handle.wait_for(|status| status.elapsed() >= Duration::from_secs(60)).await.ok();
        println!("the status shows over a minute of the century done, which is enough");
        handle.interrupt();
    };
    if let (Err(error), ()) = tokio::join!(handle.advance(century), impatient) {
        println!("{error}");
    }
    println!("the loop is {}", handle.status().mode());
    game.shutdown().await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
