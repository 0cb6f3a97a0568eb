//! Stepping a paused loop, with progress and interrupts.

use crate::prelude::*;

#[apply(both_ways)]
async fn an_advance_is_one_frame_that_is_never_scaled_clamped_or_dropped() -> Outcome {
    for speed in [0.0, 0.5, 100.0] {
        let game = deltas(60).speed(speed).paused().spawn()?;
        let status = game.handle().advance(secs(10)).await?;
        assert_eq!((status.frame(), status.steps("fixed"), status.dropped()), (1, Some(600), ms(0)));
        let status = game.handle().advance(Duration::ZERO).await?;
        assert_eq!((status.frame(), status.elapsed(), status.mode()), (2, secs(10), Mode::Paused));
        sleep(secs(1)).await;
        assert_eq!(game.shutdown().await?, [secs(10), ms(0)]);
    }
    Ok(())
}

#[apply(both_ways)]
async fn an_advance_answers_after_all_its_steps_and_after() -> Outcome {
    let (sender, seen) = tokio::sync::watch::channel(0);
    let game = counter(100)
        .paused()
        .async_system(Stage::Fixed, "slow", waits(ms(3)))
        .async_system(Stage::After, "slower", waits(ms(30)))
        .try_system(Stage::After, "publish", move |steps, _| Ok(sender.send(*steps)?))
        .spawn()?;
    game.handle().advance(secs(1)).await?;
    assert_eq!((*seen.borrow(), game.handle().status().steps("fixed")), (100, Some(100)));
    Ok(())
}

#[apply(both_ways)]
async fn advance_frames_runs_unscaled_periods_in_no_time() -> Outcome {
    let (game, start) = (deltas(20).speed(3.0).paused().spawn()?, Instant::now());
    assert_eq!(game.handle().advance_frames(0).await?.frame(), 0);
    let status = game.handle().advance_frames(40).await?;
    assert_eq!((status.frame(), status.elapsed(), status.is_paused()), (40, secs(2), true));
    assert_eq!(start.elapsed(), ms(0));
    assert_eq!(game.shutdown().await?, [ms(50); 40]);
    Ok(())
}

#[apply(both_ways)]
async fn advance_steps_runs_one_frame_up_to_the_nth_next_step() -> Outcome {
    let game = counter(60).schedule("ai", Rate::hz(10)).paused().spawn()?;
    game.handle().advance(ms(130)).await?;
    let status = game.handle().advance_steps("ai", 3).await?;
    assert_eq!((status.frame(), status.elapsed(), status.steps("ai")), (2, ms(400), Some(4)));
    assert_eq!(game.shutdown().await?, 24);
    Ok(())
}

#[apply(both_ways)]
async fn a_running_loop_refuses_every_advance() -> Outcome {
    let handle = counter(10).spawn()?.handle();
    for result in
        [handle.advance(secs(1)).await, handle.advance_frames(0).await, handle.advance_steps("fixed", 1).await]
    {
        assert!(matches!(result, Err(Error::NotPaused { .. })), "{result:?}");
    }
    assert_eq!((handle.status().frame(), handle.status().mode()), (0, Mode::Running));
    Ok(())
}

#[apply(both_ways)]
async fn a_period_rounded_to_nanoseconds_runs_one_step_call_after_call() -> Outcome {
    for hz in [7, 30, 60, 144] {
        let handle = counter(hz).paused().spawn()?.handle();
        for call in 1..=u64::from(hz) {
            assert_eq!(handle.advance(secs(1) / hz).await?.steps("fixed"), Some(call), "at {hz} Hz");
        }
        assert_eq!(handle.status().elapsed(), secs(1));
        assert_eq!(handle.advance(secs(1)).await?.steps("fixed"), Some(2 * u64::from(hz)));
    }
    let handle = counter(50).paused().spawn()?.handle();
    assert_eq!(handle.advance(ms(20) - Duration::from_nanos(1)).await?.steps("fixed"), Some(0));
    Ok(())
}

#[apply(both_ways)]
async fn advances_from_several_callers_run_one_after_another() -> Outcome {
    let game = deltas(10).paused().spawn()?;
    let handle = game.handle();
    let (first, second, resumed) =
        tokio::join!(biased; handle.advance_frames(2), handle.advance(secs(1)), handle.resume());
    assert_eq!([first?.frame(), second?.frame(), resumed?.frame()], [2, 3, 3]);
    assert_eq!(game.shutdown().await?, [100, 100, 1_000].map(ms));
    Ok(())
}

/// Each step takes 10 ms of real time.
fn slow(hz: u32) -> Builder<u64> {
    counter(hz).paused().async_system(Stage::Fixed, "slow", waits(ms(10)))
}

#[apply(start_paused)]
async fn a_long_advance_shows_its_progress_and_any_handle_can_interrupt_it() -> Outcome {
    let handle = slow(10).spawn()?.handle();
    let mut advance = pin!(handle.advance(secs(100)));
    assert!(timeout(ms(55), &mut advance).await.is_err());
    assert_eq!((handle.status().elapsed(), handle.status().advancing_to()), (ms(500), Some(secs(100))));

    handle.erase().interrupt();
    assert_eq!(refusal(advance.await), "the advance was cut short at 600ms of simulated time: it was interrupted");
    let status = handle.status();
    assert_eq!((status.elapsed(), status.advancing_to(), status.dropped()), (ms(600), None, ms(0)));
    assert_eq!(handle.advance(ms(200)).await?.steps("fixed"), Some(8));
    Ok(())
}

#[apply(start_paused)]
async fn the_status_names_the_very_time_at_which_advance_frames_will_end() -> Outcome {
    let handle = slow(60).spawn()?.handle();
    let mut advance = pin!(handle.advance_frames(60));
    assert!(timeout(ms(35), &mut advance).await.is_err());
    assert_eq!((handle.status().frame(), handle.status().advancing_to()), (3, Some(secs(1))));
    assert_eq!(advance.await?.elapsed(), secs(1));
    Ok(())
}

#[apply(start_paused)]
async fn a_command_is_served_between_the_frames_of_a_long_advance() -> Outcome {
    let handle = slow(10).spawn()?.handle();
    let mut advance = pin!(handle.advance_frames(100));
    assert!(timeout(ms(35), &mut advance).await.is_err());
    assert_eq!(handle.with(|steps| *steps).await?, 4);
    assert_eq!(advance.await?.frame(), 100);
    Ok(())
}

#[apply(both_ways)]
async fn a_read_sent_with_an_advance_sees_all_of_a_short_one_and_is_not_starved_by_a_long_one() -> Outcome {
    let handle = slow(10).spawn()?.handle();
    let (advanced, seen) = tokio::join!(biased; handle.advance_frames(100), handle.with(|steps| *steps));
    assert_eq!((advanced?.frame(), seen?), (100, 100));
    let (advanced, seen) = tokio::join!(biased; handle.advance_frames(1_000), handle.with(|steps| *steps));
    assert_eq!((advanced?.frame(), seen?), (1_100, 356));
    Ok(())
}

#[apply(start_paused)]
async fn an_interrupt_calls_off_waiting_advances_and_spares_later_ones() -> Outcome {
    let handle = slow(10).spawn()?.handle();
    let interrupt = async {
        sleep(ms(25)).await;
        handle.interrupt();
        handle.advance(ms(100)).await
    };
    let (running, waiting, later) =
        tokio::join!(biased; handle.advance_frames(100), handle.advance(secs(9)), interrupt);
    for result in [running, waiting] {
        assert_eq!(refusal(result), "the advance was cut short at 300ms of simulated time: it was interrupted");
    }
    assert_eq!(later?.elapsed(), ms(400));
    Ok(())
}

#[apply(both_ways)]
async fn an_interrupt_leaves_a_running_loop_alone() -> Outcome {
    let game = counter(10).schedule("fixed", Rate::hz(100)).spawn()?;
    game.handle().interrupt();
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, 100);
    Ok(())
}

#[apply(both_ways)]
async fn a_year_of_sync_steps_lets_other_tasks_and_loops_run() -> Outcome {
    let host = Host::new();
    let (long, other) = (counter(1_000).paused().spawn_on(&host)?, counter(10).paused().spawn_on(&host)?);
    let handle = long.handle();
    let mut advance = pin!(handle.advance(secs(365 * 86_400)));
    assert!(is_pending(advance.as_mut()));
    while handle.status().elapsed() < secs(5) {
        tokio::task::yield_now().await;
    }
    assert_eq!(other.handle().advance_frames(3).await?.frame(), 3);
    handle.interrupt();
    let Err(Error::AdvanceCut { by: CutBy::Interrupt, elapsed, .. }) = advance.await else { panic!("it was not cut") };
    assert_eq!(ms(long.shutdown().await?), elapsed);
    Ok(())
}

#[apply(both_ways)]
async fn a_billion_sync_frames_let_commands_and_an_interrupt_through() -> Outcome {
    let handle = counter(10).paused().spawn()?.handle();
    let mut advance = pin!(handle.advance_frames(1_000_000_000));
    assert!(is_pending(advance.as_mut()));
    while handle.status().frame() < 100 {
        tokio::task::yield_now().await;
    }
    // One more frame may end while the command is on its way to the clock.
    let before = handle.status().frame();
    let frames = handle.with(|steps| *steps).await? - before;
    assert!((1..=2).contains(&frames), "the command waited for {frames} frames");
    handle.interrupt();
    assert!(matches!(advance.await, Err(Error::AdvanceCut { by: CutBy::Interrupt, .. })));
    Ok(())
}
