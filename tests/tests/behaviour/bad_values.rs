//! A bad value gets an error that names the cause, and changes nothing.

use crate::prelude::*;

#[apply(both_ways)]
async fn a_speed_out_of_range_is_refused_everywhere() -> Outcome {
    let handle = counter(10).speed(2.0).spawn()?.handle();
    for speed in [-0.001, 10_000.1, f64::NAN, f64::INFINITY] {
        let expected = format!("the speed {speed:?} is out of range: speeds run from 0 to 10,000");
        assert_eq!(refusal(handle.set_speed(speed).await), expected);
        assert_eq!(refusal(counter(10).speed(speed).spawn()), expected);
        assert_eq!(refusal(Tick::step(1, Rate::hz(1)).set_speed(speed)), expected);
    }
    assert_eq!(handle.status().speed(), 2.0);
    assert_eq!(handle.set_speed(10_000.0).await?.speed(), 10_000.0);
    Ok(())
}

#[apply(both_ways)]
async fn an_unknown_name_is_answered_with_the_known_ones() -> Outcome {
    let builder = || {
        let root = Root::new("lobby").system(Stage::Late, "chat", |_, _| {});
        Loop::builder(()).paused().schedule("physics", Rate::hz(1)).schedule("ai", Rate::hz(1)).mount(root, |all| all)
    };
    let handle = builder().spawn()?.handle();
    let schedule = [
        refusal(builder().system("physic", "move", |_, _| {}).spawn()),
        refusal(handle.set_schedule_rate("physic", Rate::hz(2)).await),
        refusal(handle.set_schedule_enabled("physic", false).await),
        refusal(handle.advance_steps("physic", 1).await),
    ];
    assert_eq!(schedule, [r#"no schedule named "physic" (known: physics, ai)"#; 4]);
    assert_eq!(
        refusal(handle.set_system_enabled("chat", false).await),
        r#"no system named "chat" (known: lobby/chat)"#
    );
    assert_eq!(refusal(handle.set_root_enabled("hall", false).await), r#"no root named "hall" (known: lobby)"#);
    assert_eq!((handle.status().frame(), handle.status().steps("physic")), (0, None));
    Ok(())
}

#[apply(both_ways)]
async fn spawn_refuses_repeated_names_and_leaves_no_task() -> Outcome {
    let handled = |builder: Builder<u64>| builder.on_input(Stage::Early, &Input::<()>::new("x", 1), |_, _, _| {});
    let refused = [
        ("system", counter(1).system(Stage::Late, "x", |_, _| {}).system(Stage::Early, "x", |_, _| {})),
        ("root", counter(1).mount(Root::new("x"), |all| all).mount(Root::new("x"), |all| all)),
        ("input", handled(handled(counter(1)))),
    ];
    for (kind, builder) in refused {
        let expected = format!(r#"the {kind} name "x" is used twice: give each {kind} a name of its own"#);
        assert_eq!(refusal(builder.spawn()), expected);
    }
    let twice = counter(1).schedule("x", Rate::hz(1)).schedule("x", Rate::hz(2));
    assert_eq!(refusal(twice.spawn()), r#"the schedule "x" is declared twice: give each schedule a name of its own"#);
    assert_eq!(alive_tasks(), 0);
    Ok(())
}

#[apply(both_ways)]
async fn sizes_out_of_range_are_refused_with_the_range() -> Outcome {
    let named = |length| counter(1).name("x".repeat(length)).spawn();
    assert_eq!(refusal(named(0)), "the length of the loop's name in bytes is 0, but must be from 1 to 256");
    assert_eq!(refusal(named(257)), "the length of the loop's name in bytes is 257, but must be from 1 to 256");
    assert_eq!(named(256)?.handle().name().len(), 256);
    for capacity in [0, usize::MAX] {
        let builder = counter(1).on_input(Stage::Early, &Input::<()>::new("moves", capacity), |_, _, _| {});
        let expected = format!(r#"the capacity of the input "moves" is {capacity}, but must be from 1 to 16777216"#);
        assert_eq!(refusal(builder.spawn()), expected);
    }
    Ok(())
}

#[apply(both_ways)]
async fn simulated_time_ends_at_500_years() -> Outcome {
    let handle = Loop::builder(()).paused().spawn()?.handle();
    let too_long = [
        handle.advance(Duration::MAX).await,
        handle.advance_frames(u64::MAX).await,
        handle.advance_steps("fixed", u64::MAX).await,
    ];
    for result in too_long {
        assert_eq!(
            refusal(result),
            "the advance is too long: simulated time ends at 500 years, which leaves 15778800000s"
        );
    }
    assert_eq!(handle.advance(secs(500 * 31_557_600)).await?.frame(), 1);
    assert!(refusal(handle.advance(ms(1)).await).ends_with("which leaves 0ns"));
    Ok(())
}

#[apply(both_ways)]
async fn the_longest_durations_cause_no_panic() -> Outcome {
    let game = counter(10)
        .on_demand()
        .grace_period(Duration::MAX)
        .catch_up(CatchUp::UpTo(Duration::MAX))
        .system(Stage::Early, "wake", |_, tick| tick.wake_at(Duration::MAX))
        .async_system_with_timeout(Stage::Late, "slow", Duration::MAX, waits(secs(1)))
        .on_end(|_, _| takes(secs(1)))
        .spawn()?;
    game.handle().request_frame();
    assert!(timeout(secs(5), game.handle().sleep(Duration::MAX)).await.is_err());
    assert_eq!(game.shutdown().await?, 1);
    Ok(())
}

#[test]
fn a_rate_parses_what_people_type() -> Outcome {
    for text in ["60", "60hz", " 60 Hz ", "60 fps"] {
        assert_eq!(text.parse::<Rate>()?, Rate::hz(60));
    }
    assert_eq!("59.94".parse::<Rate>()?, Rate::try_ratio(5_994, 100)?);
    assert_eq!("60000/1001".parse::<Rate>()?.as_ratio(), (60_000, 1_001));
    assert_eq!(("20ms".parse::<Rate>()?, "0.5 s".parse::<Rate>()?), (Rate::hz(50), Rate::hz(2)));
    assert_eq!(Rate::try_every(secs(86_400))?.period(), secs(86_400));
    for result in [Rate::try_hz(0), Rate::try_hz(1_000_001), Rate::try_every(secs(86_401)), Rate::try_every(ms(0))] {
        assert!(refusal(result).ends_with("rates run from one a day to 1,000,000 Hz"));
    }
    Ok(())
}

#[test]
fn spawning_without_a_runtime_or_its_timers_is_an_error() -> Outcome {
    assert_eq!(refusal(counter(1).spawn()), "frameloop needs a tokio runtime: spawn the loop from inside one");
    let untimed = tokio::runtime::Builder::new_current_thread().build()?;
    let error = untimed.block_on(async { refusal(counter(1).spawn()) });
    assert_eq!(error, "frameloop needs a tokio runtime with timers: build it with enable_time()");
    Ok(())
}

#[test]
fn a_refused_spawn_hands_the_state_back_wherever_it_is_refused() -> Outcome {
    let refused = |result: Result<Loop<String>, SpawnError<String>>| {
        let error = result.unwrap_err();
        (error.to_string(), error.into_state())
    };
    let builder = || Loop::builder(String::from("precious"));
    let mut refusals = vec![refused(builder().spawn())];
    paused_runtime().block_on(async {
        let (input, full) = (Input::<()>::new("moves", 1), Host::builder().max_loops(0).build()?);
        let handling = || builder().on_input(Stage::Early, &input, |_, _, _| {});
        refusals.push(refused(builder().speed(-1.0).spawn()));
        refusals.push(refused(handling().spawn_on(&full)));
        let _first = handling().spawn()?;
        refusals.push(refused(handling().spawn()));
        let snapshot = counter(10).game_version("other").spawn()?.handle().snapshot().await?;
        refusals.push(refused(builder().restore(snapshot).spawn()));
        Outcome::Ok(())
    })?;
    for ((message, state), cause) in refusals.into_iter().zip(["runtime", "speed", "no room", "in use", "game version"])
    {
        assert!(message.contains(cause) && state == "precious", "{message}");
    }
    Ok(())
}

#[apply(start_paused)]
async fn a_repeated_name_is_found_wherever_it_stands_among_many() -> Outcome {
    let add = |builder: Builder<()>, name: u32| builder.system(Stage::Late, name.to_string(), |(), _| {});
    let many = || (0..40).fold(Loop::builder(()), add);
    many().spawn()?.shutdown().await?;
    for name in 0..40 {
        let error = refusal(add(many(), name).spawn());
        assert!(error.starts_with(&format!(r#"the system name "{name}" is used twice"#)), "{error}");
    }
    Ok(())
}
