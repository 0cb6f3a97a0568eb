//! Loops that share actors.

use crate::prelude::*;

/// Notes when each of its frames ends.
fn punctual() -> Builder<Vec<Duration>> {
    let start = Instant::now();
    list(10).system(Stage::After, "note", move |times, _| times.push(start.elapsed()))
}

#[apply(both_ways)]
async fn a_panic_in_one_loop_costs_the_others_no_step() -> Outcome {
    for stage in Stage::ALL {
        let host = Host::new();
        let before = counter(60).spawn_on(&host)?;
        let bad = counter(60).system(stage, "bad", once_in(30, |_| panic!("boom"))).spawn_on(&host)?;
        let after = counter(60).spawn_on(&host)?;
        sleep(secs(1)).await;
        assert_eq!((before.shutdown().await?, after.shutdown().await?), (60, 60));
        assert!(refusal(bad.join().await).ends_with("frame 30) panicked: boom"));
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_panic_in_a_states_destructor_touches_no_other_loop() -> Outcome {
    struct Bomb;
    impl Drop for Bomb {
        fn drop(&mut self) {
            panic!("boom");
        }
    }
    let host = Host::new();
    let other = counter(10).spawn_on(&host)?;
    drop(Loop::builder(Bomb).spawn_on(&host)?);
    assert!(is_pending(pin!(other.handle().with(|_| Bomb))));
    sleep(secs(1)).await;
    assert_eq!((host.len(), other.shutdown().await?), (1, 10));
    Ok(())
}

#[apply(start_paused)]
async fn a_loop_that_waits_delays_no_neighbour() -> Outcome {
    for stage in Stage::ALL {
        let host = Host::new();
        let waiter = punctual().async_system(stage, "slow", waits_in(1, ms(170))).spawn_on(&host)?;
        let neighbour = punctual().spawn_on(&host)?;
        sleep(ms(300)).await;
        assert_eq!(neighbour.shutdown().await?, [100, 200, 300].map(ms));
        let first = if stage == Stage::After { 100 } else { 270 };
        assert_eq!(waiter.shutdown().await?, [first, 270, 300].map(ms), "waiting in {stage}");
    }
    Ok(())
}

#[apply(both_ways)]
async fn a_crowd_of_ready_async_systems_spends_no_shared_budget() -> Outcome {
    let (host, (send, received)) = (Host::new(), mpsc::channel(5_000));
    let mut games = Vec::new();
    for _ in 0..500 {
        let send = send.clone();
        let report = awaiting(move |_, _| {
            let send = send.clone();
            async move { Ok(send.send(()).await?) }
        });
        games.push(counter(10).async_system_with_timeout(Stage::After, "report", ms(1), report).spawn_on(&host)?);
    }
    sleep(secs(1)).await;
    host.shutdown().await?;
    assert_eq!((received.len(), host.stats().frames()), (5_000, 5_000));
    Ok(())
}

#[apply(both_ways)]
async fn a_system_that_never_stops_being_busy_still_times_out() -> Outcome {
    let spins = awaiting(|_, _| async {
        loop {
            burn(Duration::from_micros(10));
            tokio::task::coop::consume_budget().await;
        }
    });
    let game = counter(10).async_system_with_timeout(Stage::Late, "spin", ms(20), spins).spawn()?;
    assert!(refusal(game.join().await).ends_with("timed out after 20ms"));
    Ok(())
}

#[apply(start_paused)]
async fn a_run_of_heavy_loops_does_not_hold_up_a_light_one() -> Outcome {
    let host = Host::new();
    let heavy = || counter(10).system(Stage::Fixed, "heavy", |_, _| burn(ms(2))).spawn_on(&host);
    let _heavy = (0..30).map(|_| heavy()).collect::<Result<Vec<_>, _>>()?;
    let with_them = punctual().spawn_on(&host)?;
    sleep(ms(20)).await;
    let among_them = punctual().spawn_on(&host)?;
    sleep(ms(1_070)).await;
    for light in [with_them, among_them] {
        // The first frame is where the host learns which loops are heavy.
        let late = Vec::from_iter((1..).zip(light.shutdown().await?).map(|(frame, end)| end - ms(100 * frame)).skip(1));
        assert_eq!(late.len(), 9);
        assert!(late.iter().all(|late| *late <= ms(4)), "60 ms of heavy frames made it late by {late:?}");
    }
    Ok(())
}

/// How many loops each tick of their second frame carries, told by the runs of Early between those of After.
async fn tick_sizes(loops: usize, cost: Duration) -> Result<Vec<usize>, BoxError> {
    let (host, (log, mut logged)) = (Host::new(), mpsc::channel(2 * loops));
    let note = |stage| {
        let log = log.clone();
        once_in(2, move |_| log.try_send(stage).unwrap())
    };
    let room = |_| {
        let builder = counter(10).system(Stage::Late, "work", move |_, _| burn(cost));
        builder
            .system(Stage::Early, "in", note(Stage::Early))
            .system(Stage::After, "out", note(Stage::After))
            .spawn_on(&host)
    };
    let _games = (0..loops).map(room).collect::<Result<Vec<_>, _>>()?;
    sleep(ms(250)).await;
    let stages = Vec::from_iter(std::iter::from_fn(|| logged.try_recv().ok()));
    Ok(stages.chunk_by(|a, b| a == b).step_by(2).map(<[_]>::len).collect())
}

#[apply(start_paused)]
async fn one_tick_carries_the_loops_that_are_due_up_to_a_bound_on_number_and_cost() -> Outcome {
    assert_eq!(tick_sizes(300, Duration::ZERO).await?, [128, 128, 44]);
    assert_eq!(tick_sizes(12, Duration::from_micros(50)).await?, [3, 3, 3, 3]);
    assert_eq!(tick_sizes(3, ms(2)).await?, [1, 1, 1]);
    Ok(())
}

#[apply(start_paused)]
async fn commands_to_some_loops_move_no_deadline_of_theirs_or_of_others() -> Outcome {
    let host = Host::new();
    let games = (0..20).map(|_| punctual().spawn_on(&host)).collect::<Result<Vec<_>, _>>()?;
    for round in 0..100 {
        sleep(ms(3)).await;
        games[round * 7 % 20].handle().with(|_| ()).await?;
    }
    for game in games {
        assert_eq!(game.shutdown().await?, [100, 200, 300].map(ms));
    }
    Ok(())
}
