//! A host's list, limit, bulk commands and pacing.

use crate::prelude::*;

fn rooms(host: &Host, count: usize, room: impl Fn() -> Builder<u64>) -> Result<Vec<Loop<u64>>, Error> {
    (0..count).map(|_| Ok(room().spawn_on(host)?)).collect()
}

fn names(host: &Host) -> String {
    host.loops().iter().map(Handle::name).collect()
}

#[apply(both_ways)]
async fn a_host_lists_and_finds_its_loops_until_they_end() -> Outcome {
    let host = Host::new();
    let [c, a, _b] = ["c", "a", "b"].map(|name| counter(10).name(name).spawn_on(&host).unwrap());
    assert_eq!((names(&host).as_str(), host.len()), ("cab", 3));
    assert_eq!(host.find("a").ok_or("not found")?.set_speed(2.0).await?.name(), "a");
    a.shutdown().await?;
    drop(c);
    sleep(ms(1)).await;
    assert_eq!((names(&host).as_str(), host.len(), host.find("a").is_none()), ("b", 1, true));
    Ok(())
}

#[apply(both_ways)]
async fn a_name_is_free_again_once_its_loop_is_ending() -> Outcome {
    let host = Host::new();
    let old = counter(10).name("room").on_end(|_, _| takes(secs(1))).spawn_on(&host)?;
    assert!(refusal(counter(20).name("room").spawn_on(&host)).starts_with(r#"the loop name "room" is used twice"#));
    assert_eq!(host.find("room").map(|room| room.status().rate()), Some(Rate::hz(10)));
    old.handle().stop();
    let _new = counter(30).name("room").spawn_on(&host)?;
    old.join().await?;
    assert_eq!(host.find("room").map(|room| room.status().rate()), Some(Rate::hz(30)));
    Ok(())
}

#[apply(both_ways)]
async fn a_default_name_passes_over_those_that_were_given() -> Outcome {
    const RESTORED: u64 = 1_000;
    let host = Host::new();
    let first = counter(10).spawn_on(&host)?;
    let number: u64 = first.handle().name().strip_prefix("loop-").ok_or("another default")?.parse()?;
    // Rooms that kept their default names from an earlier process. Spawning them takes the count up to the first.
    let restore = |offset| counter(10).name(format!("loop-{}", number + RESTORED + offset)).spawn_on(&host);
    let _restored = (1..=RESTORED).map(restore).collect::<Result<Vec<_>, _>>()?;

    let unnamed = counter(10).spawn_on(&host)?.handle();
    assert_eq!((host.len() as u64, host.find(unnamed.name())), (RESTORED + 2, Some(unnamed.erase())));
    Ok(())
}

#[apply(both_ways)]
async fn a_full_host_refuses_a_loop_until_one_has_ended() -> Outcome {
    let host = Host::builder().max_loops(2).build()?;
    let mut games = rooms(&host, 2, || counter(10))?;
    assert_eq!(refusal(counter(10).spawn_on(&host)), "no room: the limit of 2 loops on this host is reached");
    games.remove(0).shutdown().await?;
    games.push(counter(20).spawn_on(&host)?);
    sleep(secs(1)).await;
    assert_eq!((games.remove(0).shutdown().await?, games.remove(0).shutdown().await?), (10, 20));
    Ok(())
}

#[apply(both_ways)]
async fn loops_that_come_and_go_leave_the_others_their_time() -> Outcome {
    let host = Host::new();
    let mut games = rooms(&host, 300, || counter(10))?;
    for round in 0..100 {
        games.swap_remove(round * 7 % games.len()).shutdown().await?;
        counter(10).spawn_on(&host)?.shutdown().await?;
    }
    sleep(secs(1)).await;
    for game in games {
        assert_eq!(game.shutdown().await?, 10);
    }
    Ok(())
}

#[apply(both_ways)]
async fn pause_all_is_not_held_up_by_a_stuck_loop() -> Outcome {
    let host = Host::new();
    let stuck = counter(10).async_system(Stage::Late, "slow", waits_in(1, secs(5))).spawn_on(&host)?;
    let games = rooms(&host, 300, || counter(10))?;
    sleep(secs(1)).await;
    assert_eq!(host.pause_all().await?, 301);
    assert!(stuck.handle().status().is_paused());
    assert_eq!(host.resume_all().await?, 301);
    sleep(secs(1)).await;
    for game in games {
        assert_eq!(game.shutdown().await?, 20);
    }
    Ok(())
}

#[apply(both_ways)]
async fn shutdown_lets_5000_rooms_save_at_once_and_leaves_no_task() -> Outcome {
    let (host, (save, saved)) = (Host::new(), mpsc::channel(5_000));
    let games = rooms(&host, 5_000, || {
        let save = save.clone();
        counter(1).on_end(|steps, _| {
            let steps = *steps;
            async move {
                sleep(secs(2)).await;
                Ok(save.send(steps).await?)
            }
        })
    })?;
    sleep(secs(1)).await;
    assert_eq!(alive_tasks(), 6);
    let start = Instant::now();
    host.shutdown().await?;
    assert_eq!((start.elapsed().as_secs(), saved.len(), host.is_empty(), alive_tasks()), (2, 5_000, true, 0));
    assert_eq!(refusal(counter(1).spawn_on(&host)), "the host has been shut down, and takes no new loops");
    for game in games {
        assert_eq!(game.join().await?, 1);
    }
    Ok(())
}

#[apply(both_ways)]
async fn loops_outlive_a_dropped_host_and_its_actors_end_with_the_last() -> Outcome {
    let game = counter(10).spawn_on(&Host::new())?;
    sleep(secs(1)).await;
    assert_eq!(game.shutdown().await?, 10);
    sleep(ms(1)).await;
    assert_eq!(alive_tasks(), 0);
    Ok(())
}

#[apply(both_ways)]
async fn a_system_cannot_wait_for_its_own_host() -> Outcome {
    let host = Host::new();
    let (other, own) = (counter(10).spawn_on(&host)?, host.clone());
    let asks = awaiting(move |_, _| {
        let own = own.clone();
        async move {
            assert!(matches!(own.pause_all().await, Err(Error::OwnLoop { .. })));
            Ok(own.shutdown().await?)
        }
    });
    let error = refusal(counter(10).async_system(Stage::Late, "ask", asks).spawn_on(&host)?.join().await);
    assert!(error.contains("failed: a system cannot wait for its own loop"), "{error}");
    assert_eq!(other.handle().status().mode(), Mode::Running);
    Ok(())
}

#[test]
fn a_host_made_outside_a_runtime_starts_with_its_first_loop() -> Outcome {
    let host = Host::new();
    run_start_paused(async {
        assert_eq!(counter(10).paused().spawn_on(&host)?.handle().advance(secs(1)).await?.steps("fixed"), Some(10));
        Ok(())
    })
}

#[apply(start_paused)]
async fn ten_thousand_paused_loops_make_no_wake_ups() -> Outcome {
    let host = Host::new();
    let _games = rooms(&host, 10_000, || counter(10))?;
    sleep(ms(250)).await;
    assert_eq!(host.pause_all().await?, 10_000);
    assert_eq!((host.stats().wakeups(), host.stats().frames()), (2, 20_000));
    sleep(secs(3_600)).await;
    assert_eq!((host.stats().wakeups(), host.stats().frames()), (2, 20_000));
    Ok(())
}

#[apply(start_paused)]
async fn loops_that_are_due_within_a_millisecond_share_a_wake_up() -> Outcome {
    let (host, mut games) = (Host::new(), Vec::new());
    for _ in 0..100 {
        burn(Duration::from_micros(10));
        games.push(counter(10).spawn_on(&host)?);
    }
    sleep(ms(1_050)).await;
    assert_eq!((host.stats().wakeups(), host.stats().frames()), (10, 1_000));
    Ok(())
}

#[apply(start_paused)]
async fn under_paused_time_precise_pacing_does_just_what_standard_does() -> Outcome {
    let mut runs = Vec::new();
    for pacing in [Pacing::Standard, Pacing::Precise] {
        let (host, start) = (Host::builder().pacing(pacing).build()?, Instant::now());
        let game =
            list(128).system(Stage::Early, "note", move |times, _| times.push(start.elapsed())).spawn_on(&host)?;
        sleep(ms(500)).await;
        std::thread::sleep(ms(20));
        sleep(ms(502)).await;
        runs.push((game.shutdown().await?, host.stats().wakeups()));
    }
    assert_eq!((runs[0].0.len(), runs[0].1), (128, 128));
    assert_eq!(runs[0], runs[1]);
    Ok(())
}

/// It starts in real time, so that the precise timer is set when time is paused.
#[tokio::test]
async fn precise_pacing_follows_time_that_is_paused_half_way() -> Outcome {
    let host = Host::builder().pacing(Pacing::Precise).build()?;
    let handle = counter(50).catch_up(CatchUp::All).spawn_on(&host)?.handle();
    handle.sleep(ms(60)).await?;
    tokio::time::pause();
    sleep(ms(500)).await;
    handle.subscribe().recv().await?;
    let before = handle.with(|steps| *steps).await?;
    std::thread::sleep(ms(50));
    assert_eq!(handle.with(|steps| *steps).await?, before);
    sleep(ms(10_005)).await;
    assert_eq!(handle.with(|steps| *steps).await?, before + 500);
    Ok(())
}

#[apply(both_ways)]
async fn a_host_remembers_the_latest_loops_that_a_fault_ended() -> Outcome {
    let host = Host::new();
    for number in 0..70 {
        let bad = counter(10).name(number.to_string()).try_system(Stage::Late, "bad", |_, _| Err("no".into()));
        refusal(bad.spawn_on(&host)?.join().await);
        counter(10).spawn_on(&host)?.shutdown().await?;
    }
    let failed = Vec::from_iter(host.failed_loops().iter().map(|status| (status.name().to_string(), status.faults())));
    assert_eq!(failed, Vec::from_iter((6..70).map(|number| (number.to_string(), 1))));
    Ok(())
}
