//! Late frames and overload.

use crate::prelude::*;

/// The deltas of the frames that follow a stall at once, and the time dropped.
async fn after_stall(builder: Builder<Vec<Duration>>, stall: Duration) -> Result<(Vec<Duration>, Duration), BoxError> {
    let game = builder.spawn()?;
    game.handle().with(|_| ()).await?;
    burn(stall);
    sleep(ms(2)).await;
    let dropped = game.handle().pause().await?.dropped();
    Ok((game.shutdown().await?, dropped))
}

#[apply(both_ways)]
async fn a_late_frame_covers_whole_periods_up_to_the_limit() -> Outcome {
    assert_eq!(after_stall(deltas(20), ms(170)).await?, (vec![ms(150)], ms(0)));
    assert_eq!(after_stall(deltas(20), ms(290)).await?, (vec![ms(250)], ms(0)));
    assert_eq!(after_stall(deltas(20), ms(300)).await?, (vec![ms(250)], ms(50)));
    assert_eq!(after_stall(deltas(20), secs(2)).await?, (vec![ms(250)], ms(1_750)));
    let limited = deltas(20).catch_up(CatchUp::UpTo(ms(120)));
    assert_eq!(after_stall(limited, secs(2)).await?, (vec![ms(100)], ms(1_900)));
    Ok(())
}

#[apply(both_ways)]
async fn the_limit_is_simulated_time() -> Outcome {
    assert_eq!(after_stall(deltas(20).speed(2.0), secs(2)).await?, (vec![ms(200)], ms(3_800)));
    assert_eq!(after_stall(deltas(20).speed(0.1), secs(2)).await?, (vec![ms(200)], ms(0)));
    assert_eq!(after_stall(deltas(20).speed(0.0), secs(2)).await?, (vec![ms(0)], ms(0)));
    Ok(())
}

#[apply(both_ways)]
async fn a_frame_may_always_cover_one_period_or_ten_real_milliseconds() -> Outcome {
    let strict = |hz| deltas(hz).catch_up(CatchUp::UpTo(Duration::ZERO));
    assert_eq!(after_stall(strict(1), secs(3)).await?, (vec![secs(1)], secs(2)));
    let (deltas, dropped) = after_stall(strict(1_000).speed(100.0), ms(30)).await?;
    assert_eq!((deltas[0], dropped), (secs(1), secs(2)));
    Ok(())
}

#[apply(both_ways)]
async fn catching_up_all_repays_the_debt_in_frames_of_250_ms() -> Outcome {
    let (deltas, dropped) = after_stall(deltas(20).catch_up(CatchUp::All), ms(2_100)).await?;
    assert_eq!((deltas, dropped), ([&[ms(250); 8][..], &[ms(100)]].concat(), ms(0)));
    Ok(())
}

#[apply(both_ways)]
async fn time_is_dropped_for_all_schedules_alike_with_no_cap_on_steps() -> Outcome {
    let game = counter(20).schedule("fine", Rate::hz(20_000)).system("fine", "nothing", |_, _| {}).spawn()?;
    burn(secs(2));
    let status = game.handle().pause().await?;
    assert_eq!((status.frame(), status.steps("fixed"), status.steps("fine")), (1, Some(5), Some(5_000)));
    assert_eq!((status.elapsed(), status.dropped()), (ms(250), ms(1_750)));
    Ok(())
}

#[apply(both_ways)]
async fn fast_schedules_slow_frames_and_high_speeds_are_no_overload() -> Outcome {
    for (frames, steps, speed, expected) in
        [(60, 1_000, 1.0, 2_000), (1, 60, 1.0, 120), (10, 1, 10_000.0, 20_000), (5_000, 10, 100.0, 2_000)]
    {
        let game = counter(frames).schedule("fixed", Rate::hz(steps)).speed(speed).spawn()?;
        sleep(secs(2)).await;
        assert_eq!(game.handle().pause().await?.dropped(), ms(0), "{frames} Hz frames");
        assert_eq!(game.shutdown().await?, expected, "{frames} Hz frames");
    }
    Ok(())
}

#[apply(start_paused)]
async fn frames_stay_bounded_when_each_step_costs_more_than_its_period() -> Outcome {
    let blocking = deltas(20).system(Stage::Fixed, "heavy", |_, _| burn(ms(80)));
    for builder in [blocking, deltas(20).async_system(Stage::Fixed, "slow", waits(ms(80)))] {
        let game = builder.spawn()?;
        sleep(secs(60)).await;
        let status = game.handle().pause().await?;
        let deltas = game.shutdown().await?;
        assert_eq!(deltas[..5], [50, 50, 100, 150, 250].map(ms));
        assert_eq!(deltas.iter().max(), Some(&ms(250)));
        assert_eq!(deltas.iter().sum::<Duration>(), status.elapsed());
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_growing_debt_starves_no_command() -> Outcome {
    let game = counter(20).catch_up(CatchUp::All).async_system(Stage::Fixed, "slow", waits(ms(80))).spawn()?;
    sleep(secs(10)).await;
    for _ in 0..5 {
        sleep(ms(130)).await;
        let before = game.handle().status().frame();
        assert_eq!(game.handle().set_speed(1.0).await?.frame(), before + 1);
    }
    Ok(())
}
