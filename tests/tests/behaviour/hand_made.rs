//! Ticks made by hand, for unit tests of one system.

use crate::prelude::*;

#[test]
fn a_hand_made_tick_reads_what_it_was_given() {
    let tick = Tick::new(3, ms(20), ms(60));
    assert_eq!((tick.number(), tick.frame(), tick.delta(), tick.elapsed()), (3, 3, ms(20), ms(60)));
    assert_eq!((tick.delta_secs(), tick.real_elapsed(), tick.alpha("ai")), (0.02, ms(60), None));
    let tick = tick.with_alpha("ai", 0.25).with_real_elapsed(secs(9));
    assert_eq!((tick.alpha("ai"), tick.real_elapsed(), tick.is_replay()), (Some(0.25), secs(9), false));
}

#[apply(both_ways)]
async fn a_hand_made_step_equals_a_real_one() -> Outcome {
    let read = |tick: &Tick| (tick.number(), tick.delta(), tick.delta_secs(), tick.elapsed());
    let game = list(60).paused().system(Stage::Fixed, "note", move |seen, tick| seen.push(read(tick))).spawn()?;
    game.handle().advance(secs(1)).await?;
    assert_eq!(game.shutdown().await?, Vec::from_iter((1..=60).map(|number| read(&Tick::step(number, Rate::hz(60))))));
    Ok(())
}

#[test]
fn a_hand_made_tick_shows_what_the_system_asked_for() -> Outcome {
    let asked = |tick: &Tick| {
        (tick.is_pause_requested(), tick.is_stop_requested(), tick.requested_speed(), tick.requested_wake())
    };
    let mut tick = Tick::step(1, Rate::hz(10));
    assert_eq!(asked(&tick), (false, false, None, None));
    tick.pause();
    tick.wake_at(secs(3));
    assert_eq!(asked(&tick), (true, false, None, Some(secs(3))));
    tick.stop();
    tick.set_speed(0.5)?;
    tick.wake_at(None);
    assert_eq!(asked(&tick), (true, true, Some(0.5), None));
    assert_eq!(refusal(tick.spawn(takes(ms(0)))), "frameloop needs a tokio runtime");
    Ok(())
}

#[apply(start_paused)]
async fn a_system_that_replaces_its_tick_changes_nothing_for_the_loop() -> Outcome {
    let input = Input::new("moves", 4);
    let replace = |tick: &mut Tick| {
        *tick = Tick::new(99, secs(9), secs(99));
        tick.wake_at(secs(1));
        tick.stop();
    };
    let game = list(10)
        .schedule("slow", Rate::hz(4))
        .try_system(Stage::Early, "before", |_, tick| {
            tick.wake_at(secs(60));
            Ok(tick.set_speed(2.0)?)
        })
        .on_input(Stage::Early, &input, move |seen, (), tick| {
            seen.push((tick.number(), tick.elapsed(), None, None));
            replace(tick);
        })
        .system("slow", "plain", move |_, tick| replace(tick))
        .async_fn(Stage::Late, "async", async move |_, tick| {
            replace(tick);
            Ok(())
        })
        .try_system(Stage::After, "look", |seen, tick| {
            let alpha = tick.alpha("slow").map(|alpha| (alpha * 10.0).round() as u8);
            seen.push((tick.number(), tick.elapsed(), alpha, tick.requested_wake()));
            Ok(tick.spawn(takes(ms(1)))?)
        })
        .spawn()?;
    (0..2).try_for_each(|_| input.try_send(()))?;
    sleep(ms(250)).await;
    let (handled, wake) = ((1, ms(100), None, None), Some(secs(60)));
    assert_eq!(game.shutdown().await?, [handled, handled, (1, ms(100), Some(4), wake), (2, ms(300), Some(2), wake)]);
    Ok(())
}
