//! A tournament pause is speed 0: the world stands still, and After goes on talking to the clients.

use std::time::Duration;

use frameloop::{BoxError, Loop, Rate, Stage};
use tokio::sync::mpsc;

const HEARTBEAT: Duration = Duration::from_millis(200);

pub async fn run() -> Result<(), BoxError> {
    let (network, mut client) = mpsc::channel(64);
    let mut next_beat = HEARTBEAT;
    let game = Loop::builder(0_u32)
        .rate(Rate::hz(50))
        .system(Stage::Fixed, "roll", |ball_cm, _| *ball_cm += 1)
        .system(Stage::After, "heartbeat", move |ball_cm, tick| {
            // `elapsed` stands still at speed 0, and `real_elapsed` does not.
            if tick.real_elapsed() >= next_beat {
                next_beat = tick.real_elapsed() + HEARTBEAT;
                // A client that is far behind misses a beat, which is better than holding up the match.
                network.try_send((tick.frame(), *ball_cm)).ok();
            }
        })
        .spawn()?;

    for (call, speed) in [("kick-off", 1.0), ("tournament pause", 0.0), ("play on", 1.0)] {
        let status = game.handle().set_speed(speed).await?;
        println!("{call}: the loop is {}", status.mode());
        let mut heard = 0;
        while heard < 3
            && let Some((frame, ball_cm)) = client.recv().await
        {
            if frame > status.frame() {
                println!("  heartbeat in frame {frame}, ball at {ball_cm} cm");
                heard += 1;
            }
        }
    }
    game.shutdown().await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
