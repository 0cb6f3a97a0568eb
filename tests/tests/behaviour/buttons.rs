//! Each edge of a button is seen in exactly one step.

use crate::prelude::*;

#[derive(Default)]
struct Pad {
    buttons: Buttons<char>,
    /// For each step: `v` just pressed, `^` just released, `x` both, `#` held, `.` up.
    trace: String,
}

fn pad(input: &Input<bool>) -> Builder<Pad> {
    Loop::builder(Pad::default())
        .rate(Rate::hz(20))
        .on_input(
            Stage::Early,
            input,
            |pad, down, _| {
                if down { assert!(pad.buttons.press('a')) } else { pad.buttons.release('a') }
            },
        )
        .system(Stage::Fixed, "read", |pad, tick| {
            let now = pad.buttons.at(tick);
            pad.trace.push(match (now.just_pressed(&'a'), now.just_released(&'a'), now.held(&'a')) {
                (true, true, _) => 'x',
                (true, false, _) => 'v',
                (false, true, _) => '^',
                (false, false, true) => '#',
                (false, false, false) => '.',
            });
        })
}

#[apply(both_ways)]
async fn a_press_in_a_frame_that_catches_up_is_seen_in_the_first_step_only() -> Outcome {
    let input = Input::new("keys", 8);
    let game = pad(&input).spawn()?;
    for down in [true, false] {
        input.try_send(down)?;
        burn(ms(250));
        game.handle().with(|_| ()).await?;
    }
    assert_eq!(game.shutdown().await?.trace, "v####^....");
    Ok(())
}

#[apply(both_ways)]
async fn a_tap_between_two_steps_survives_frames_without_steps_and_a_pause() -> Outcome {
    let input = Input::new("keys", 8);
    let game = pad(&input).paused().spawn()?;
    for down in [true, false] {
        input.try_send(down)?;
        game.handle().advance(ms(10)).await?;
    }
    sleep(secs(60)).await;
    game.handle().resume().await?;
    sleep(ms(150)).await;
    assert_eq!(game.shutdown().await?.trace, "x..");
    Ok(())
}

#[apply(both_ways)]
async fn quick_taps_each_get_a_step_and_repeats_change_nothing() -> Outcome {
    let input = Input::new("keys", 16);
    let game = pad(&input).paused().spawn()?;
    [false, true, true, false, false, true, false, true].into_iter().try_for_each(|down| input.try_send(down))?;
    game.handle().advance_frames(4).await?;
    game.handle().update(|pad| pad.buttons.release_all()).await?;
    game.handle().advance_frames(2).await?;
    assert_eq!(game.shutdown().await?.trace, "xxv#^.");
    Ok(())
}

#[test]
fn every_reader_in_one_step_sees_the_same() {
    let (mut buttons, step) = (Buttons::new(), |number| Tick::step(number, Rate::hz(60)));
    buttons.press('a');
    assert!(buttons.at(&step(1)).just_pressed(&'a'));
    buttons.press('b');
    assert!(buttons.at(&step(1)).just_pressed(&'a') && !buttons.at(&step(1)).held(&'b'));
    assert!(!buttons.at(&step(2)).just_pressed(&'a') && buttons.at(&step(2)).just_pressed(&'b'));
}

#[test]
fn a_flood_of_keys_and_edges_is_bounded_and_leaves_the_right_key_down() {
    let mut buttons = Buttons::new();
    assert_eq!((0..1_000).filter(|key| buttons.press(*key)).count(), 256);
    for _ in 0..1_000 {
        buttons.release(0);
        buttons.press(0);
    }
    let presses = (1..=50).filter(|number| buttons.at(&Tick::step(*number, Rate::hz(60))).just_pressed(&0)).count();
    assert_eq!(presses, 8);
    assert!(buttons.at(&Tick::step(51, Rate::hz(60))).held(&0));
}
