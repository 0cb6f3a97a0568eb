//! Pausing and resuming.

use crate::prelude::*;

#[apply(both_ways)]
async fn no_system_runs_after_a_pause_at_the_very_instant_of_a_frame() -> Outcome {
    for stage in Stage::ALL {
        let game = Loop::builder(0).rate(Rate::hz(10)).system(stage, "count", |runs, _| *runs += 1).spawn()?;
        burn(ms(100));
        let status = game.handle().pause().await?;
        assert_eq!((status.frame(), status.mode()), (1, Mode::Paused));
        sleep(secs(60)).await;
        assert_eq!(game.shutdown().await?, 1, "in {stage}");
    }
    Ok(())
}

#[apply(both_ways)]
async fn paused_time_never_shows_in_a_delta() -> Outcome {
    let game = deltas(20).spawn()?;
    sleep(secs(1)).await;
    game.handle().pause().await?;
    sleep(secs(5)).await;
    assert_eq!(game.handle().resume().await?.elapsed(), secs(1));
    let tick = game.handle().subscribe().recv().await?;
    assert_eq!((tick.frame(), tick.elapsed(), tick.real_elapsed()), (21, ms(1_050), ms(1_050)));
    assert_eq!(game.shutdown().await?, [ms(50); 21]);
    Ok(())
}

#[apply(start_paused)]
async fn resume_goes_on_with_the_rest_of_the_period_and_both_are_idempotent() -> Outcome {
    let start = Instant::now();
    let game = list(10).system(Stage::Early, "note", move |times, _| times.push(start.elapsed())).spawn()?;
    sleep(ms(130)).await;
    for _ in 0..2 {
        assert!(game.handle().pause().await?.is_paused());
        sleep(ms(500)).await;
    }
    for _ in 0..2 {
        assert!(!game.handle().resume().await?.is_paused());
        sleep(ms(40)).await;
    }
    sleep(ms(100)).await;
    assert_eq!(game.shutdown().await?, [100, 1_200, 1_300].map(ms));
    Ok(())
}

#[apply(both_ways)]
async fn a_loop_can_start_paused() -> Outcome {
    let game = counter(10).paused().spawn()?;
    assert_eq!(game.handle().status().mode(), Mode::Paused);
    sleep(secs(5)).await;
    assert_eq!(game.handle().resume().await?.frame(), 0);
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, 10);
    Ok(())
}

#[apply(start_paused)]
async fn pausing_very_often_starves_nothing() -> Outcome {
    let game = counter(60).spawn()?;
    for _ in 0..1_000 {
        sleep(ms(1)).await;
        game.handle().pause().await?;
        sleep(ms(3)).await;
        game.handle().resume().await?;
    }
    assert_eq!(game.handle().status().elapsed(), secs(1));
    assert_eq!(game.shutdown().await?, 60);
    Ok(())
}

#[test]
fn a_paused_loop_leaves_the_runtime_asleep_for_an_hour() -> Outcome {
    let parks_in_an_hour = |with_loop: bool| {
        paused_runtime().block_on(async {
            let game = with_loop.then(|| counter(60).spawn()).transpose()?;
            sleep(ms(105)).await;
            if let Some(game) = &game {
                game.handle().pause().await?;
            }
            tokio::task::yield_now().await;
            let metrics = tokio::runtime::Handle::current().metrics();
            let before = metrics.worker_park_count(0);
            sleep(secs(3_600)).await;
            Ok::<_, BoxError>(metrics.worker_park_count(0) - before)
        })
    };
    assert_eq!(parks_in_an_hour(true)?, parks_in_an_hour(false)?);
    Ok(())
}
