//! Coming from react-three-fiber: its three effects are deprecated names for systems in Early, Late and After.

use std::time::Duration;

use frameloop::{BoxError, Loop, Stage};

#[expect(deprecated)]
pub async fn run() -> Result<(), BoxError> {
    let game = Loop::builder(())
        .paused()
        .add_tail(|_, _| println!("add_tail runs in After"))
        .add_after_effect(|_, _| println!("add_after_effect runs in Late"))
        .add_effect(|_, _| println!("add_effect runs in Early"))
        .system(Stage::Fixed, "step", |_, _| println!("a step runs in Fixed"))
        .spawn()?;

    tokio::time::sleep(Duration::from_millis(100)).await;
    println!("no effect runs while the loop is paused; here is one frame");
    game.handle().advance_frames(1).await?;
    game.shutdown().await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
