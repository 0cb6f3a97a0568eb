//! A host's statistics and a loop's profile. Costs are simulated, so they are exact.

use crate::prelude::*;

#[track_caller]
fn assert_in_bucket(reported: Duration, time: Duration) {
    assert!((time..=time + time / 16).contains(&reported), "{time:?} was reported as {reported:?}");
}

#[apply(start_paused)]
async fn statistics_count_frames_steps_wake_ups_and_dropped_time() -> Outcome {
    let host = Host::new();
    let game = counter(10).schedule("fixed", Rate::hz(50)).spawn_on(&host)?;
    let counts = |stats: &HostStats| (stats.frames(), stats.steps(), stats.dropped(), stats.lateness().count());
    sleep(ms(1_010)).await;
    let first = host.stats();
    assert_eq!((counts(&first), first.wakeups(), first.lateness().max()), ((10, 50, ms(0), 10), 10, ms(0)));

    burn(secs(1));
    game.handle().pause().await?;
    game.handle().advance(secs(1)).await?;
    let since = host.stats().since(&first);
    assert_eq!(counts(&since), (2, 60, ms(800), 1));
    assert_in_bucket(since.lateness().max(), ms(910));
    Ok(())
}

#[apply(start_paused)]
async fn lateness_runs_to_the_end_of_after_and_frame_cost_leaves_out_waiting() -> Outcome {
    let host = Host::new();
    let _game = counter(10)
        .system(Stage::Early, "work", |_, _| burn(ms(3)))
        .async_system(Stage::After, "wait", waits(ms(7)))
        .async_system(Stage::After, "hiccup", waits_in(50, ms(40)))
        .spawn_on(&host)?;
    sleep(ms(10_050)).await;
    let stats = host.stats();
    assert_eq!((stats.lateness().count(), stats.frame_cost().count()), (100, 6));
    assert_in_bucket(stats.lateness().percentile(99.0), ms(10));
    assert_in_bucket(stats.lateness().max(), ms(50));
    assert_in_bucket(stats.frame_cost().percentile(50.0), ms(3));
    Ok(())
}

#[apply(start_paused)]
async fn a_profile_has_each_systems_cost_in_each_frame() -> Outcome {
    let game = Loop::builder(())
        .rate(Rate::hz(10))
        .profiling()
        .schedule("physics", Rate::hz(40))
        .system("physics", "solve", |_, _| burn(ms(2)))
        .system(Stage::Late, "spike", once_in(2, |_| burn(ms(9))))
        .async_system(Stage::After, "save", waits(ms(5)))
        .spawn()?;
    sleep(ms(350)).await;
    let profile = game.handle().profile();
    assert_eq!(Vec::from_iter(profile.systems().iter().map(SystemInfo::name)), ["solve", "spike", "save"]);
    let frame = &profile.frames()[1];
    assert_eq!((frame.frame(), frame.delta(), frame.steps()), (2, ms(100), &[4][..]));
    assert_eq!(frame.system_costs(), [8, 9, 5].map(ms));
    assert_eq!(Stage::ALL.map(|stage| frame.stage_cost(stage)), [0, 8, 9, 5].map(ms));
    assert_eq!((frame.cost(), frame.lateness()), (ms(22), Some(ms(22))));
    assert_eq!((profile.mean_cost("spike"), profile.max_cost("spike")), (Some(ms(3)), Some(ms(9))));
    assert_eq!(profile.mean_cost("none"), None);
    Ok(())
}

#[apply(both_ways)]
async fn profiling_is_opt_in_and_keeps_the_last_240_frames() -> Outcome {
    let handle = counter(10).paused().spawn()?.handle();
    handle.advance_frames(10).await?;
    assert_eq!((handle.is_profiling(), handle.profile().mean_cost("count")), (false, None));
    handle.set_profiling(true);
    handle.advance_frames(300).await?;
    handle.set_profiling(false);
    handle.advance_frames(10).await?;
    let frames = Vec::from_iter(handle.profile().frames().iter().map(|frame| (frame.frame(), frame.lateness())));
    assert_eq!(frames, Vec::from_iter((71..=310).map(|frame| (frame, None))));
    Ok(())
}
