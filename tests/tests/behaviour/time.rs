//! One timer, exact rates, interleaved schedules and speed.

use crate::prelude::*;

#[apply(both_ways)]
async fn every_stage_of_a_slow_frame_reads_the_same_time() -> Outcome {
    let note = |seen: &mut Vec<_>, tick: &mut Tick| seen.push((tick.number(), tick.delta(), tick.elapsed()));
    let game = list(20)
        .system(Stage::Early, "early", note)
        .async_system(Stage::Early, "slow", waits(ms(7)))
        .system(Stage::Late, "late", note)
        .system(Stage::Late, "busy", |_, _| burn(ms(7)))
        .system(Stage::After, "after", note)
        .spawn()?;
    sleep(ms(130)).await;
    assert_eq!(game.shutdown().await?, [[(1, ms(50), ms(50)); 3], [(2, ms(50), ms(100)); 3]].concat());
    Ok(())
}

#[apply(both_ways)]
async fn systems_run_by_stage_and_then_in_the_order_added() -> Outcome {
    let game = list(10)
        .system(Stage::After, "h", |log, _| log.push('h'))
        .system(Stage::Late, "z", |log, _| log.push('f'))
        .system(Stage::Fixed, "y", |log, _| log.push('c'))
        .system(Stage::Early, "x", |log, _| log.push('a'))
        .async_system(
            "fixed",
            "w",
            awaiting(|log: &mut Vec<_>, _| {
                log.push('d');
                takes(ms(3))
            }),
        )
        .system(Stage::Fixed, "v", |log, _| log.push('e'))
        .try_system(Stage::Early, "u", |log, _| {
            log.push('b');
            Ok(())
        })
        .system(Stage::Late, "t", |log, _| log.push('g'))
        .spawn()?;
    let names: String = game.handle().systems().iter().map(SystemInfo::name).collect();
    assert_eq!(names, "xuywvzth");
    sleep(ms(250)).await;
    assert_eq!(String::from_iter(game.shutdown().await?), "abcdefghabcdefgh");
    Ok(())
}

#[apply(start_paused)]
async fn deadlines_count_from_the_spawn_and_nothing_runs_at_zero() -> Outcome {
    let (host, start) = (Host::new(), Instant::now());
    sleep(ms(7)).await;
    let game = list(60).system(Stage::Early, "note", move |times, _| times.push(start.elapsed())).spawn_on(&host)?;
    assert_eq!(game.handle().with(Vec::len).await?, 0);
    sleep(ms(100)).await;
    assert_eq!(game.shutdown().await?, [24, 41, 57, 74, 91, 107].map(ms));
    Ok(())
}

#[apply(both_ways)]
async fn the_default_rate_gives_3600_steps_in_a_minute() -> Outcome {
    let game = Loop::builder(0).system(Stage::Fixed, "count", |steps, _| *steps += 1).spawn()?;
    sleep(secs(60)).await;
    let status = game.handle().pause().await?;
    assert_eq!((status.frame(), status.elapsed(), status.dropped()), (3_600, secs(60), ms(0)));
    assert_eq!(game.shutdown().await?, 3_600);
    Ok(())
}

#[apply(both_ways)]
async fn an_hour_adds_up_no_error() -> Outcome {
    let game = Loop::builder([0_u64; 3])
        .rate(Rate::hz(1))
        .schedule("fast", Rate::hz(60))
        .schedule("slow", Rate::hz(20))
        .schedule("video", "60000/1001".parse()?)
        .system("fast", "fast", |steps, _| steps[0] += 1)
        .system("slow", "slow", |steps, _| steps[1] += 1)
        .system("video", "video", |steps, _| steps[2] += 1)
        .system(Stage::After, "ratio", |steps, _| assert_eq!(steps[0], 3 * steps[1]))
        .spawn()?;
    sleep(secs(3_600)).await;
    assert_eq!(game.shutdown().await?, [216_000, 72_000, 215_784]);
    Ok(())
}

#[apply(both_ways)]
async fn a_step_reads_its_own_number_its_due_time_and_a_constant_delta() -> Outcome {
    let game = list(30)
        .schedule("physics", Rate::hz(60))
        .system("physics", "note", |seen, tick| {
            seen.push((tick.frame(), tick.number(), tick.elapsed().as_nanos(), tick.delta_secs()));
        })
        .spawn()?;
    sleep(ms(70)).await;
    let step = 1.0 / 60.0;
    let expected =
        [(1, 1, 16_666_666, step), (1, 2, 33_333_333, step), (2, 3, 50_000_000, step), (2, 4, 66_666_666, step)];
    assert_eq!(game.shutdown().await?, expected);
    Ok(())
}

#[apply(start_paused)]
async fn late_wake_ups_do_not_add_up() -> Outcome {
    let start = Instant::now();
    let game = list(20).system(Stage::Early, "note", move |seen, tick| seen.push((start.elapsed(), tick.delta())));
    let game = game.spawn()?;
    for frame in 1..=200 {
        burn(ms(frame * 50 + 4) - start.elapsed());
        game.handle().with(|_| ()).await?;
    }
    let seen = game.shutdown().await?;
    assert_eq!(seen[199].0, ms(10_004));
    assert_eq!(seen, Vec::from_iter((1..=200).map(|frame| (ms(frame * 50 + 4), ms(50)))));
    Ok(())
}

fn steps_per_frame(hz: u32) -> Builder<Vec<u32>> {
    list(hz)
        .system(Stage::Early, "open", |steps, _| steps.push(0))
        .system(Stage::Fixed, "count", |steps, _| *steps.last_mut().unwrap() += 1)
}

#[apply(both_ways)]
async fn jitter_leaves_one_step_in_every_frame() -> Outcome {
    for hz in [30, 60, 128, 144] {
        let (game, start) = (steps_per_frame(hz).spawn()?, Instant::now());
        for frame in 1..=300 {
            let jitter = Duration::from_micros(1 + frame * 7_919 % 2_000);
            burn(Rate::hz(hz).periods(frame) + jitter - start.elapsed());
            game.handle().with(|_| ()).await?;
        }
        assert_eq!(game.shutdown().await?, [1; 300], "at {hz} Hz");
    }
    Ok(())
}

#[apply(both_ways)]
async fn frames_have_one_step_each_after_a_pause_an_advance_and_a_stall() -> Outcome {
    let game = steps_per_frame(60).spawn()?;
    let handle = game.handle();
    let check = async || {
        handle.update(Vec::clear).await?;
        sleep(secs(1)).await;
        let steps = handle.with(Vec::clone).await?;
        assert_eq!(steps[..60], [1; 60]);
        Outcome::Ok(())
    };
    sleep(ms(109)).await;
    handle.pause().await?;
    sleep(ms(333)).await;
    handle.resume().await?;
    check().await?;

    handle.pause().await?;
    handle.advance(Duration::from_nanos(7_654_321)).await?;
    handle.resume().await?;
    check().await?;

    burn(ms(1_234));
    check().await
}

fn two_schedules(hz: u32) -> Builder<Vec<(char, u128)>> {
    list(hz)
        .schedule("slow", Rate::hz(20))
        .schedule("fast", Rate::hz(50))
        .system("fast", "fast", |log, tick| log.push(('f', tick.elapsed().as_millis())))
        .system("slow", "slow", |log, tick| log.push(('s', tick.elapsed().as_millis())))
}

#[apply(both_ways)]
async fn the_sequence_of_steps_does_not_depend_on_how_time_is_cut() -> Outcome {
    let whole = two_schedules(60).paused().spawn()?;
    whole.handle().advance(secs(1)).await?;
    let whole = whole.shutdown().await?;
    assert_eq!(whole[..7], [('f', 20), ('f', 40), ('s', 50), ('f', 60), ('f', 80), ('s', 100), ('f', 100)]);
    assert_eq!(whole.len(), 70);

    for hz in [1, 7, 60, 240] {
        let game = two_schedules(hz).spawn()?;
        sleep(secs(1)).await;
        assert_eq!(game.shutdown().await?, whole, "in frames of {hz} Hz");
    }
    Ok(())
}

#[apply(both_ways)]
async fn fixed_runs_at_the_builders_rate_unless_it_is_declared() -> Outcome {
    let (implied, declared) = (counter(25).spawn()?, counter(25).schedule("fixed", Rate::hz(5)).spawn()?);
    sleep(secs(1)).await;
    assert_eq!((implied.shutdown().await?, declared.shutdown().await?), (25, 5));
    Ok(())
}

#[apply(both_ways)]
async fn alpha_is_the_fraction_of_a_step_left_over() -> Outcome {
    let game = list(40)
        .schedule("ai", Rate::hz(10))
        .system(Stage::After, "note", |alphas, tick| alphas.push((tick.alpha("ai"), tick.alpha("none"))))
        .spawn()?;
    sleep(ms(130)).await;
    assert_eq!(game.shutdown().await?, [0.25, 0.5, 0.75, 0.0, 0.25].map(|alpha| (Some(alpha), None)));
    Ok(())
}

#[apply(both_ways)]
async fn speed_changes_how_many_steps_run_and_never_their_size() -> Outcome {
    let mut runs = Vec::new();
    for (speed, real) in [(4.0, 1), (1.0, 4), (0.5, 8)] {
        let game = list(50).speed(speed).system(Stage::Fixed, "note", |seen, tick| seen.push(tick.delta())).spawn()?;
        sleep(secs(real)).await;
        runs.push(game.shutdown().await?);
    }
    assert_eq!(runs, [[ms(20); 200]; 3]);
    Ok(())
}

#[apply(both_ways)]
async fn a_new_speed_counts_from_the_next_frame() -> Outcome {
    let game = deltas(10).system(Stage::Early, "slow", once_in(3, |tick| tick.set_speed(0.5).unwrap())).spawn()?;
    sleep(ms(150)).await;
    assert_eq!(game.handle().set_speed(2.0).await?.speed(), 2.0);
    sleep(ms(300)).await;
    assert_eq!(game.handle().status().speed(), 0.5);
    assert_eq!(game.shutdown().await?, [100, 200, 200, 50].map(ms));
    Ok(())
}

#[apply(both_ways)]
async fn at_speed_zero_frames_go_on_with_no_steps() -> Outcome {
    let note = |seen: &mut Vec<_>, tick: &mut Tick| seen.push([tick.delta(), tick.elapsed(), tick.real_elapsed()]);
    let game = list(10).system(Stage::After, "note", note).spawn()?;
    sleep(ms(100)).await;
    assert_eq!(game.handle().set_speed(0.0).await?.mode(), Mode::Frozen);
    sleep(ms(200)).await;
    let status = game.handle().set_speed(1.0).await?;
    assert_eq!((status.mode(), status.steps("fixed"), status.dropped()), (Mode::Running, Some(1), ms(0)));
    sleep(ms(100)).await;
    let expected = [[100, 100, 100], [0, 100, 200], [0, 100, 300], [100, 200, 400]];
    assert_eq!(game.shutdown().await?, expected.map(|times| times.map(ms)));
    Ok(())
}
