//! Switching systems and schedules on and off.

use crate::prelude::*;

#[apply(both_ways)]
async fn a_disabled_schedule_leaves_the_others_alone_and_does_not_make_up_the_time() -> Outcome {
    let game = list(60)
        .schedule("fast", Rate::hz(20))
        .schedule("slow", Rate::hz(1))
        .system("fast", "fast", |log, tick| log.push(("fast", tick.number(), tick.elapsed())))
        .system("slow", "slow", |log, tick| log.push(("slow", tick.number(), tick.elapsed())))
        .spawn()?;
    let handle = game.handle();
    let status = handle.set_schedule_enabled("fast", false).await?;
    assert_eq!(Vec::from_iter(status.schedules().iter().map(ScheduleStatus::is_enabled)), [false, true]);
    sleep(secs(5)).await;
    assert_eq!(handle.update(std::mem::take).await?, [1, 2, 3, 4, 5].map(|step| ("slow", step, secs(step))));
    handle.set_schedule_enabled("fast", true).await?;
    sleep(ms(100)).await;
    assert_eq!(game.shutdown().await?, [("fast", 1, ms(5_050)), ("fast", 2, ms(5_100))]);
    Ok(())
}

#[apply(both_ways)]
async fn a_disabled_schedule_has_no_step_to_advance_to() -> Outcome {
    let handle = counter(10).paused().spawn()?.handle();
    handle.set_schedule_enabled("fixed", false).await?;
    assert!(refusal(handle.advance_steps("fixed", 1).await).starts_with(r#"the schedule "fixed" is disabled"#));
    assert_eq!(handle.advance(secs(1)).await?.frame(), 1);
    Ok(())
}

#[apply(both_ways)]
async fn a_disabled_system_is_skipped_and_its_input_waits() -> Outcome {
    let input = Input::new("bonus", 4);
    let game = counter(10).paused().on_input(Stage::Late, &input, |total, bonus: u64, _| *total += bonus).spawn()?;
    let handle = game.handle();
    handle.set_system_enabled("count", false).await?;
    assert_eq!(handle.set_system_enabled("input:bonus", false).await?.disabled_systems(), ["count", "input:bonus"]);
    input.try_send(100)?;
    assert_eq!(handle.advance_frames(5).await?.steps("fixed"), Some(5));
    assert_eq!(handle.with(|total| *total).await?, 0);

    assert_eq!(handle.set_system_enabled("count", true).await?.disabled_systems(), ["input:bonus"]);
    handle.set_system_enabled("input:bonus", true).await?;
    handle.advance_frames(2).await?;
    assert_eq!(game.shutdown().await?, 102);
    Ok(())
}

#[apply(both_ways)]
#[expect(deprecated)]
async fn effects_go_into_early_late_and_after_and_stop_for_a_pause() -> Outcome {
    let game = list(10)
        .add_tail(|log, _| log.push("tail"))
        .add_after_effect(|log, _| log.push("after effect"))
        .system(Stage::Fixed, "step", |log, _| log.push("step"))
        .add_effect(|log, _| log.push("effect"))
        .add_effect(|log, _| log.push("second effect"))
        .spawn()?;
    let stages = Vec::from_iter(game.handle().systems().iter().map(|system| system.place().stage()));
    assert_eq!(stages, [Stage::Early, Stage::Early, Stage::Fixed, Stage::Late, Stage::After]);
    sleep(ms(100)).await;
    game.handle().pause().await?;
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, ["effect", "second effect", "step", "after effect", "tail"]);
    Ok(())
}
