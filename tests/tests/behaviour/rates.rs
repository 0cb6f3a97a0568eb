//! Changing the frame rate and a schedule's rate.

use crate::prelude::*;

fn timeline(hz: u32) -> Builder<Vec<[u128; 3]>> {
    let start = Instant::now();
    list(hz).system(Stage::After, "note", move |seen, tick| {
        seen.push([tick.number().into(), start.elapsed().as_millis(), tick.elapsed().as_millis()]);
    })
}

#[apply(start_paused)]
async fn the_next_frame_is_due_one_new_period_after_the_last() -> Outcome {
    let game = timeline(10).spawn()?;
    sleep(ms(130)).await;
    assert_eq!(game.handle().set_rate(Rate::hz(4)).await?.rate(), Rate::hz(4));
    sleep(ms(500)).await;
    assert_eq!(game.shutdown().await?, [[1, 100, 100], [2, 350, 350], [3, 600, 600]]);
    Ok(())
}

#[apply(start_paused)]
async fn a_new_period_that_has_passed_gives_one_frame_at_once_and_loses_no_time() -> Outcome {
    let game = timeline(1).spawn()?;
    sleep(ms(1_900)).await;
    game.handle().set_rate(Rate::hz(50)).await?;
    sleep(ms(45)).await;
    assert_eq!(game.handle().status().dropped(), ms(0));
    assert_eq!(game.shutdown().await?, [[1, 1_000, 1_000], [2, 1_900, 1_900], [3, 1_920, 1_920], [4, 1_940, 1_940]]);
    Ok(())
}

#[apply(both_ways)]
async fn set_rate_leaves_the_schedules_alone() -> Outcome {
    let game = counter(60).spawn()?;
    game.handle().set_rate(Rate::hz(10)).await?;
    sleep(secs(1)).await;
    let status = game.handle().pause().await?;
    assert_eq!((status.frame(), status.steps("fixed"), status.schedules()[0].rate()), (10, Some(60), Rate::hz(60)));
    Ok(())
}

#[apply(both_ways)]
async fn a_schedules_next_step_is_due_one_new_period_after_its_last_or_at_once() -> Outcome {
    let game = list(10)
        .paused()
        .schedule("other", Rate::hz(100))
        .system(Stage::Fixed, "note", |seen, tick| seen.push((tick.number(), tick.elapsed().as_millis())))
        .spawn()?;
    let handle = game.handle();
    handle.advance(ms(130)).await?;
    handle.set_schedule_rate("fixed", Rate::hz(2)).await?;
    handle.advance(ms(870)).await?;
    let status = handle.set_schedule_rate("fixed", Rate::hz(50)).await?;
    let rates = Vec::from_iter(status.schedules().iter().map(|schedule| (schedule.name(), schedule.rate())));
    assert_eq!((status.rate(), rates), (Rate::hz(10), vec![("other", Rate::hz(100)), ("fixed", Rate::hz(50))]));
    assert_eq!(handle.advance(ms(40)).await?.steps("other"), Some(104));
    assert_eq!(game.shutdown().await?, [(1, 100), (2, 600), (3, 1_000), (4, 1_020), (5, 1_040)]);
    Ok(())
}

#[apply(start_paused)]
async fn retuning_very_often_starves_nothing() -> Outcome {
    let handle = counter(60).spawn()?.handle();
    for _ in 0..1_000 {
        handle.set_rate(Rate::hz(60)).await?;
        handle.set_schedule_rate("fixed", Rate::hz(60)).await?;
        handle.set_speed(1.0).await?;
        sleep(ms(1)).await;
    }
    let status = handle.pause().await?;
    assert_eq!((status.frame(), status.steps("fixed"), status.elapsed()), (60, Some(60), secs(1)));
    Ok(())
}

#[apply(start_paused)]
async fn elapsed_neither_loses_nor_gains_over_many_changes_of_rate() -> Outcome {
    let handle = counter(50).spawn()?.handle();
    for hz in [7, 60, 1, 144, 13].repeat(20) {
        handle.set_rate(Rate::hz(hz)).await?;
        sleep(ms(30)).await;
    }
    handle.set_rate(Rate::hz(1_000_000)).await?;
    let status = handle.pause().await?;
    assert_eq!((status.elapsed(), status.dropped(), status.steps("fixed")), (secs(3), ms(0), Some(150)));
    Ok(())
}
