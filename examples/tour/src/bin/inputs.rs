//! Players' keys reach the loop through a bounded input, and `Buttons` shows each edge to exactly one step.

use std::time::Duration;

use frameloop::{BoxError, Buttons, Input, Loop, Rate, Stage, Tick};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Key {
    Jump,
    Run,
}

enum Event {
    Down(Key),
    Up(Key),
}

fn handle(buttons: &mut Buttons<Key>, event: Event, _: &mut Tick) {
    match event {
        Event::Down(key) => _ = buttons.press(key),
        Event::Up(key) => buttons.release(key),
    }
}

fn control(buttons: &mut Buttons<Key>, tick: &mut Tick) {
    let now = buttons.at(tick);
    let gait = if now.held(&Key::Run) { "runs" } else { "stands" };
    let jump = if now.just_pressed(&Key::Jump) { " and jumps" } else { "" };
    println!("  step {}: {gait}{jump}", tick.number());
}

pub async fn run() -> Result<(), BoxError> {
    let keys = Input::new("keys", 64);
    let game = Loop::builder(Buttons::new())
        .paused()
        .rate(Rate::hz(10))
        .on_input(Stage::Fixed, &keys, handle)
        .system(Stage::Fixed, "control", control)
        .spawn()?;
    let player = keys.share(8);

    println!("Run goes down, Jump is tapped, and one frame takes three steps");
    for event in [Event::Down(Key::Run), Event::Down(Key::Jump), Event::Up(Key::Jump)] {
        player.send(event).await?;
    }
    game.handle().advance(Duration::from_millis(300)).await?;

    let flooder = keys.share(8);
    let accepted = (0..1_000).filter(|_| flooder.try_send(Event::Up(Key::Jump)).is_ok()).count();
    println!("another client sends 1000 events: {accepted} fit its share, and Run can still go up");
    player.try_send(Event::Up(Key::Run))?;
    let status = game.handle().advance_frames(1).await?;
    println!("the status counts {} refusals", status.ports()[0].refused());
    game.shutdown().await?;
    Ok(())
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    run().await
}
